// Stands in for libcuda and NVRTC, with three GPUs. A stream moves only while it is queried, and a launch
// reads the fused kernel's table on the host. It refuses memory that the current GPU has not been given
// access to.
#include <fcntl.h>
#include <fmt/core.h>
#include <sys/mman.h>
#include <unistd.h>

#include <atomic>
#include <cstring>
#include <deque>
#include <functional>
#include <map>
#include <mutex>
#include <utility>

#include "tutti/backends/device/cuda/api.hpp"
#include "tutti/backends/kernels/fused/table.hpp"
#include "tutti/backends/kernels/reduce.hpp"

using namespace tutti;
using namespace tutti::cuda;
using enum Result;

using Work = std::deque<std::function<Result()>>;

struct CUctx_st {
  std::atomic<unsigned> peers;
};
struct CUstream_st {
  Work queued, captured;
  bool capturing = false;
};

namespace {

constexpr int gpus = 3;
constexpr std::size_t capacity = 1 << 30;
constexpr Result illegal_address{700}, invalid_context{201};

struct Block {
  std::size_t size;
  int gpu, file;  // An opened handle counts as on the GPU that opened it.
  pid_t process;
  std::uint64_t id;
};

CUctx_st contexts[gpus];
thread_local ContextHandle current = nullptr;
std::mutex mutex;
std::map<const std::byte*, Block> blocks;
std::atomic<std::uint64_t> ids = 0;

int current_gpu() { return static_cast<int>(current - contexts); }

template <class Place, class Value>
Result give(Place* place, const Value& value) {
  *place = value;
  return success;
}

std::pair<const std::byte*, Block> block_at(const void* pointer) {
  const auto* place = static_cast<const std::byte*>(pointer);
  const std::lock_guard lock(mutex);
  const auto after = blocks.upper_bound(place);
  if (after == blocks.begin() || place >= std::prev(after)->first + std::prev(after)->second.size) return {};
  return *std::prev(after);
}

Result map_file(void** memory, int file, std::size_t size) {
  *memory = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  if (*memory == MAP_FAILED) return invalid_value;
  const std::lock_guard lock(mutex);
  blocks[static_cast<std::byte*>(*memory)] = {size, current_gpu(), file, getpid(), ++ids};
  return success;
}

Result add(StreamHandle stream, std::function<Result()> work) {
  (stream->capturing ? stream->captured : stream->queued).push_back(std::move(work));
  return current ? success : invalid_context;
}

std::atomic_ref<std::uint32_t> word(void* address) {
  return std::atomic_ref(*static_cast<std::uint32_t*>(address));
}

Result run_task(const std::uint64_t* row, DataType type, ReduceOp op) {
  fused::Heading task{};
  std::memcpy(&task, row, sizeof task);
  constexpr std::size_t heading_words = sizeof task / sizeof *row;
  const auto* operands = reinterpret_cast<std::byte* const*>(row) + heading_words;
  const Elements count{static_cast<std::int64_t>(task.count)};
  std::vector<std::byte> result(size_of(count, type).value);
  const unsigned reached = current->peers | 1U << current_gpu();
  for (std::byte* operand : std::span(operands, task.sources + task.targets))
    if (const auto [base, block] = block_at(operand);
        !base || (reached >> block.gpu & 1) == 0 || operand + result.size() > base + block.size)
      return illegal_address;
  std::memcpy(result.data(), operands[0], result.size());
  if (task.sources > 1)
    reduce_kernel(type, op)(result.data(), operands, static_cast<int>(task.sources), count);
  if (task.divisor != 1) divide(result.data(), count, type, task.divisor);
  for (std::byte* target : std::span(operands + task.sources, task.targets))
    std::memcpy(target, result.data(), result.size());
  return success;
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming): the names are NVIDIA's.
extern "C" {

Result cuInit(unsigned) { return success; }
Result cuDeviceGetCount(int* count) { return give(count, gpus); }
Result cuDeviceGet(int* device, int ordinal) { return give(device, ordinal); }
Result cuDeviceGetName(char* name, int, int) { return give(name, 'X'); }
Result cuDeviceGetAttribute(int* value, DeviceAttribute, int) { return give(value, 8); }
Result cuDeviceGetUuid_v2(Uuid* uuid, int gpu) { return give(uuid, Uuid{static_cast<std::uint8_t>(gpu)}); }
Result cuDeviceTotalMem_v2(std::size_t* size, int) { return give(size, capacity); }
Result cuDeviceCanAccessPeer(int* can, int, int) { return give(can, 1); }
Result cuDevicePrimaryCtxRetain(ContextHandle* context, int gpu) { return give(context, contexts + gpu); }
Result cuCtxGetCurrent(ContextHandle* context) { return give(context, current); }
Result cuCtxSetCurrent(ContextHandle context) { return give(&current, context); }
Result cuCtxEnablePeerAccess(ContextHandle peer, unsigned) {
  const unsigned bit = 1U << (peer - contexts);
  return (current->peers.fetch_or(bit) & bit) != 0 ? peer_access_already_enabled : success;
}

Result cuMemAlloc_v2(void** memory, std::size_t size) {
  if (size > capacity) return out_of_memory;
  const int file = memfd_create("gpu", 0);
  return ftruncate(file, static_cast<off_t>(size)) == 0 ? map_file(memory, file, size) : out_of_memory;
}
Result cuMemFree_v2(void* memory) {
  const std::lock_guard lock(mutex);
  const auto block = blocks.extract(static_cast<std::byte*>(memory));
  munmap(memory, block.mapped().size);
  close(block.mapped().file);
  return success;
}
Result cuMemHostAlloc(void** memory, std::size_t size, unsigned) { return give(memory, std::malloc(size)); }
Result cuMemFreeHost(void* memory) { return std::free(memory), success; }
Result cuMemHostRegister_v2(void*, std::size_t, unsigned) { return success; }
Result cuMemHostGetDevicePointer_v2(void** address, void* host, unsigned) { return give(address, host); }
Result cuPointerGetAttributes(unsigned count, const PointerAttribute* which, void** places,
                              const void* pointer) {
  using enum PointerAttribute;
  const auto [base, block] = block_at(pointer);
  for (unsigned i = 0; base && i < count; ++i) {
    if (which[i] == memory_type) give(static_cast<unsigned*>(places[i]), device_memory_type);
    if (which[i] == ipc_capable) give(static_cast<bool*>(places[i]), true);
    if (which[i] == ordinal) give(static_cast<int*>(places[i]), block.gpu);
    if (which[i] == buffer_id) give(static_cast<std::uint64_t*>(places[i]), block.id);
    if (which[i] == range_start) give(static_cast<const void**>(places[i]), base);
    if (which[i] == range_size) give(static_cast<std::size_t*>(places[i]), block.size);
  }
  return success;
}
Result cuIpcGetMemHandle(IpcMemoryHandle* handle, void* memory) {
  const auto [base, block] = block_at(memory);
  std::memcpy(handle, &block, sizeof block);
  return base == memory ? success : invalid_value;
}
Result cuIpcOpenMemHandle_v2(void** memory, IpcMemoryHandle handle, unsigned) {
  Block block{};
  std::memcpy(&block, &handle, sizeof block);
  if (block.process == getpid()) return invalid_context;
  return map_file(memory, open(fmt::format("/proc/{}/fd/{}", block.process, block.file).c_str(), O_RDWR),
                  block.size);
}
Result cuIpcCloseMemHandle(void* memory) { return cuMemFree_v2(memory); }

Result cuStreamCreate(StreamHandle* stream, unsigned) { return give(stream, new CUstream_st); }
Result cuStreamDestroy_v2(StreamHandle stream) { return delete stream, success; }
Result cuStreamQuery(StreamHandle stream) {
  for (; !stream->queued.empty(); stream->queued.pop_front())
    if (const Result result = stream->queued.front()(); result != success) return result;
  return success;
}
Result cuMemcpyAsync(void* target, const void* source, std::size_t size, StreamHandle stream) {
  const std::string taken(static_cast<const char*>(source), size);
  return add(stream, [=] { return taken.copy(static_cast<char*>(target), size), success; });
}
Result cuMemcpy2DAsync_v2(const RowCopy* copy, StreamHandle stream) {
  if (copy->source.pitch != copy->width || copy->target.pitch != copy->width) return not_supported;
  return cuMemcpyAsync(const_cast<void*>(copy->target.address), copy->source.address,
                       copy->width * copy->height, stream);
}
Result cuStreamWriteValue32_v2(StreamHandle stream, void* address, std::uint32_t value, unsigned) {
  return add(stream, [=] { return word(address) = value, success; });
}
Result cuStreamBatchMemOp_v2(StreamHandle stream, unsigned count, MemoryOperation* waits, unsigned) {
  for (const MemoryOperation& wait : std::span(waits, count))
    add(stream, [=] { return word(wait.address) >= wait.value ? success : not_ready; });
  return success;
}

Result cuStreamBeginCapture_v2(StreamHandle stream, int) { return give(&stream->capturing, true); }
Result cuStreamEndCapture(StreamHandle stream, Work** graph) {
  stream->capturing = false;
  return give(graph, new Work(std::exchange(stream->captured, {})));
}
Result cuGraphInstantiateWithFlags(Work** ready, Work* graph, std::uint64_t) {
  return give(ready, new Work(*graph));
}
Result cuGraphUpload(Work*, StreamHandle) { return success; }
Result cuGraphLaunch(Work* graph, StreamHandle stream) {
  return stream->queued.insert(stream->queued.end(), graph->begin(), graph->end()), success;
}
Result cuGraphDestroy(Work* graph) { return delete graph, success; }
Result cuGraphExecDestroy(Work* graph) { return delete graph, success; }

// A program, its image, its module and its function are all just the data type that the source last names.
int nvrtcVersion(int* major, int* minor) { return *major = *minor = 0; }
int nvrtcGetNumSupportedArchs(int* count) { return *count = 1, 0; }
int nvrtcGetSupportedArchs(int* known) { return *known = 88, 0; }
int nvrtcCreateProgram(std::intptr_t* program, const char* source, const char*, int, const char* const*,
                       const char* const*) {
  const std::string_view text = source, mark = "tutti_narrow_";
  const std::size_t at = text.rfind(mark) + mark.size();
  *program = static_cast<int>(parse_data_type(text.substr(at, text.find_first_of(" (", at) - at))) + 1;
  return 0;
}
int nvrtcCompileProgram(std::intptr_t, int, const char* const*) { return 0; }
int nvrtcGetCUBINSize(std::intptr_t, std::size_t* size) { return *size = 1, 0; }
int nvrtcGetCUBIN(std::intptr_t program, char* image) { return *image = static_cast<char>(program), 0; }
Result cuModuleLoadData(std::intptr_t* module, const unsigned char* image) { return give(module, *image); }
Result cuModuleGetFunction(std::intptr_t* function, std::intptr_t module, const char*) {
  return give(function, module);
}
Result cuLaunchKernel(std::intptr_t function, unsigned, unsigned tasks, unsigned, unsigned, unsigned,
                      unsigned, unsigned, StreamHandle stream, void** arguments, void**) {
  const auto* table = *static_cast<const std::uint64_t**>(arguments[0]);
  const std::size_t row_words = *static_cast<std::uint32_t*>(arguments[1]);
  const auto op = static_cast<ReduceOp>(*static_cast<int*>(arguments[2]));
  while (tasks-- > 0)
    add(stream, [=] { return run_task(table + tasks * row_words, static_cast<DataType>(function - 1), op); });
  return success;
}
}
// NOLINTEND(readability-identifier-naming)
