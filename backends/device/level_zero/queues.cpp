#include "tutti/backends/device/level_zero/queues.hpp"

#include "tutti/backends/device/level_zero/signals.hpp"

namespace tutti::level_zero {
namespace {

// In any other mode a submission may block, behind a wait that only a later one would end.
ze_command_queue_desc_t queue_on(const Gpu& gpu, int lane) {
  const EngineId engine = gpu.stack().engines.all[lane];
  return {.stype = ZE_STRUCTURE_TYPE_COMMAND_QUEUE_DESC,
          .ordinal = engine.ordinal,
          .index = engine.index,
          .mode = ZE_COMMAND_QUEUE_MODE_ASYNCHRONOUS};
}

}  // namespace

ze_command_queue_handle_t Queues::of(int lane) {
  Owned<ze_command_queue_handle_t>& queue = queues_[lane];
  if (!queue) {
    const ze_command_queue_desc_t desc = queue_on(gpu_, lane);
    queue = create(gpu_.api().zeCommandQueueCreate, gpu_.api().zeCommandQueueDestroy, gpu_.context(),
                   gpu_.stack().handle, &desc);
  }
  return queue.get();
}

Copier::Copier(Gpu& gpu, int lane)
    : api_(gpu.api()), pool_(make_pool(gpu, 1, 0)), done_(make_event(gpu, pool_.get(), 0)) {
  const ze_command_queue_desc_t desc = queue_on(gpu, lane);
  list_ = create(api_.zeCommandListCreateImmediate, api_.zeCommandListDestroy, gpu.context(),
                 gpu.stack().handle, &desc);
}

Copier::~Copier() {
  try {
    if (!api_.stuck && !finished(drain_time)) api_.stuck = true;
  } catch (const DriverError&) {
    return;  // A lost device runs nothing.
  }
}

void Copier::start(std::byte* target, const std::byte* source, Bytes size) {
  if (size.value == 0) return;
  api_.zeCommandListAppendMemoryCopy(list_.get(), target, source, size.value, nullptr, 0, nullptr);
  state_ = State::copying;
}

ze_command_list_handle_t Copier::in_order() {
  if (state_ == State::copying) api_.zeCommandListAppendBarrier(list_.get(), nullptr, 0, nullptr);
  state_ = State::copying;
  return list_.get();
}

bool Copier::finished(Seconds patience) {
  if (state_ == State::idle) return true;
  if (state_ == State::copying) api_.zeCommandListAppendBarrier(list_.get(), done_.get(), 0, nullptr);
  state_ = State::closing;
  if (!api_.zeEventHostSynchronize.ready(done_.get(), nanoseconds(patience))) return false;
  api_.zeEventHostReset(done_.get());
  state_ = State::idle;
  return true;
}

}  // namespace tutti::level_zero
