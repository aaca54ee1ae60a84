// Level Zero memory belongs to a context, which only the application knows. So the drop-in also stands in
// front of the call that allocates it.
#include <dlfcn.h>
#include <level_zero/ze_api.h>

#include <map>
#include <mutex>

#include "tutti/backends/device/level_zero/level_zero.hpp"
#include "tutti/backends/mpi/drop_in/gpus.hpp"

namespace tutti::mpi {
namespace {

struct Contexts {
  std::mutex mutex;
  std::map<ze_context_handle_t, bool> is_adopted;
  std::vector<ze_context_handle_t> own;
  Gpu latest{};  // Where a rank that has only host buffers so far is likely to have its others.
};

Contexts& contexts() {
  static auto* all = new Contexts;  // Applications free theirs as the process exits.
  return *all;
}

#define LOADERS(function)                                                                             \
  [] {                                                                                                \
    static const auto found =                                                                         \
        reinterpret_cast<decltype(&(function))>(dlsym(already_loaded(level_zero_loader), #function)); \
    return found;                                                                                     \
  }()

// An application that looks its functions up gets past this library. Intel's driver answers for its memory in
// any context, which is what MPI libraries rely on too.
void make_own_contexts(std::vector<ze_context_handle_t>& own) {
  ze_driver_handle_t drivers[8];
  auto count = static_cast<std::uint32_t>(std::size(drivers));
  if (LOADERS(zeDriverGet)(&count, drivers) != ZE_RESULT_SUCCESS) return;
  const ze_context_desc_t description{ZE_STRUCTURE_TYPE_CONTEXT_DESC};
  for (ze_driver_handle_t driver : std::span(drivers, count))
    if (ze_context_handle_t made = nullptr;
        LOADERS(zeContextCreate)(driver, &description, &made) == ZE_RESULT_SUCCESS)
      own.push_back(made);
}

// Shared allocations are left out, as the host can use them.
std::optional<Gpu> find_in(ze_context_handle_t context, const void* pointer) {
  ze_memory_allocation_properties_t properties{ZE_STRUCTURE_TYPE_MEMORY_ALLOCATION_PROPERTIES};
  ze_device_handle_t device = nullptr;
  if (LOADERS(zeMemGetAllocProperties)(context, pointer, &properties, &device) != ZE_RESULT_SUCCESS ||
      properties.type != ZE_MEMORY_TYPE_DEVICE)
    return {};
  return Gpu{GpuKind::level_zero, 0, context, device};
}

}  // namespace

std::optional<Gpu> level_zero_gpu_holding(const void* pointer) {
  Contexts& all = contexts();
  const std::lock_guard lock(all.mutex);
  for (const auto& [context, adopted] : all.is_adopted)
    if (const std::optional<Gpu> found = find_in(context, pointer)) return found;
  if (all.own.empty()) make_own_contexts(all.own);
  for (ze_context_handle_t context : all.own)
    if (const std::optional<Gpu> found = find_in(context, pointer)) return found;
  return {};
}

std::shared_ptr<Device> open_level_zero_gpu(Gpu gpu) {
  if (const std::lock_guard lock(contexts().mutex); !gpu.context && contexts().latest.context)
    gpu = contexts().latest;
  if (!gpu.context) return level_zero::open(gpu.index);
  auto* context = static_cast<ze_context_handle_t>(gpu.context);
  std::shared_ptr<Device> device = level_zero::adopt(context, static_cast<ze_device_handle_t>(gpu.device));
  const std::lock_guard lock(contexts().mutex);
  contexts().is_adopted[context] = true;
  return device;
}

}  // namespace tutti::mpi

using namespace tutti::mpi;

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
ze_result_t zeMemAllocDevice(ze_context_handle_t context, const ze_device_mem_alloc_desc_t* description,
                             std::size_t size, std::size_t alignment, ze_device_handle_t device,
                             void** memory) {
  const ze_result_t result = LOADERS(zeMemAllocDevice)(context, description, size, alignment, device, memory);
  const std::lock_guard lock(contexts().mutex);
  if (result != ZE_RESULT_SUCCESS) return result;
  contexts().is_adopted.try_emplace(context, false);
  contexts().latest = {GpuKind::level_zero, 0, context, device};
  return result;
}

// One that communicators use stays until the process ends, as they are closed only in MPI_Finalize.
ze_result_t zeContextDestroy(ze_context_handle_t context) {
  std::unique_lock lock(contexts().mutex);
  if (contexts().is_adopted[context]) return ZE_RESULT_SUCCESS;
  contexts().is_adopted.erase(context);
  if (contexts().latest.context == context) contexts().latest = {};
  lock.unlock();
  return LOADERS(zeContextDestroy)(context);
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
