#include "tutti/backends/device/cuda/ipc.hpp"

#include <set>

#include "tutti/backends/device/crew.hpp"

namespace tutti::cuda {
namespace {

// The ids of freed allocations follow it.
struct Handle {
  std::uint64_t process, id;
  std::byte* base;
  IpcMemoryHandle ipc;
};

// All of a kind in this process. It is never destroyed, as a static communicator may outlast it.
template <class Kind>
struct Register {
  static Register& get() {
    static Register& only = *new Register;
    return only;
  }
  std::mutex mutex;
  std::set<Kind*> all;
};

class IpcExport final : public Export {
 public:
  IpcExport(const Context& context, const Allocation& allocation)
      : context_(context), handle_{process_token(), allocation.id, allocation.base} {
    const Context::Current current(context);
    api().cuIpcGetMemHandle(&handle_.ipc, allocation.base);
    const std::lock_guard lock(others_.mutex);
    others_.all.insert(this);
  }
  ~IpcExport() override {
    const std::lock_guard lock(others_.mutex);
    others_.all.erase(this);
  }

  Parcel parcel() const override {
    Parcel parcel = Parcel::of(handle_);
    const std::lock_guard lock(others_.mutex);
    for (const IpcExport* other : others_.all)
      if (const auto now = find_allocation(other->context_, other->handle_.base);
          (!now || now->id != other->handle_.id) && parcel.bytes.size() < Parcel::max_bytes)
        parcel.bytes += Parcel::of(other->handle_.id).bytes;
    return parcel;
  }

 private:
  Register<IpcExport>& others_ = Register<IpcExport>::get();
  const Context& context_;
  Handle handle_;
};

// No recording on a freed allocation is launched again, as no call can name it.
class IpcImport final : public Import {
 public:
  IpcImport(const Context& context, const Handle& handle, const std::set<std::uint64_t>& freed)
      : handle_(handle) {
    const std::lock_guard lock(others_.mutex);
    for (IpcImport* other : others_.all)
      if (other->handle_.process == handle.process && freed.contains(other->handle_.id))
        other->memory_.reset();
    memory_ =
        context.create(api().cuIpcOpenMemHandle, api().cuIpcCloseMemHandle, handle.ipc, ipc_lazy_peer_access);
    base_ = static_cast<std::byte*>(memory_.get());
    others_.all.insert(this);
  }
  ~IpcImport() override {
    const std::lock_guard lock(others_.mutex);
    memory_.reset();
    others_.all.erase(this);
  }

  std::byte* base() const override { return base_; }

 private:
  Register<IpcImport>& others_ = Register<IpcImport>::get();
  Handle handle_;
  Owned<void*> memory_;
  std::byte* base_;
};

}  // namespace

std::optional<Allocation> find_allocation(const Context& own, const void* pointer) {
  using enum PointerAttribute;
  constexpr PointerAttribute attributes[] = {memory_type, is_managed,  ipc_capable, ordinal,
                                             buffer_id,   range_start, range_size};
  unsigned type = 0, managed = 0, shareable = 0;
  int gpu = 0;
  Allocation found;
  void* places[] = {
      &type, &managed, &shareable, &gpu, &found.id, static_cast<void*>(&found.base), &found.size.value};
  api().cuPointerGetAttributes(std::size(attributes), attributes, places, pointer);
  if (type != device_memory_type && managed == 0) return {};
  found.exportable = managed == 0 && shareable != 0 && gpu == own.ordinal();
  return found;
}

std::unique_ptr<Export> export_allocation(const Context& context, const Allocation& allocation,
                                          bool other_processes) {
  if (other_processes) return std::make_unique<IpcExport>(context, allocation);
  return std::make_unique<PlainExport<Handle>>(Handle{process_token(), allocation.id, allocation.base});
}

std::unique_ptr<Import> import_allocation(const Context& context, const Parcel& parcel, bool opens) {
  const auto handle = Parcel{parcel.bytes.substr(0, sizeof(Handle))}.as<Handle>();
  if (!opens || handle.process == process_token()) return std::make_unique<KnownImport>(handle.base);
  std::set<std::uint64_t> freed;
  for (std::size_t at = sizeof handle; at < parcel.bytes.size(); at += sizeof handle.id)
    freed.insert(Parcel{parcel.bytes.substr(at, sizeof handle.id)}.as<std::uint64_t>());
  return std::make_unique<IpcImport>(context, handle, freed);
}

}  // namespace tutti::cuda
