#pragma once

#include <cstring>

#include "tutti/backends/device/crew.hpp"
#include "tutti/backends/device/opencl/buffers.hpp"

namespace tutti::opencl {

// An in-order queue, and the wait for all that is on it.
class Queue {
 public:
  explicit Queue(const Buffers& device)
      : device_(device), queue_(make_queue(device.context(), device.info())), eager_(!device.info().is_cpu) {}

  // For the calls that end with a wait list and an event.
  template <class Enqueue, class... Arguments>
  void add(const Enqueue& enqueue, Arguments... arguments) {
    cl_event event = nullptr;
    enqueue(queue_.get(), arguments..., 0, nullptr, &event);
    pending_.emplace_back(event);
  }

  cl_command_queue handle() const { return queue_.get(); }

  void copy(std::byte* target, const std::byte* source, Bytes size) {
    const auto to = device_.locate(target), from = device_.locate(source);
    if (size.value == 0) return;
    if (to && from)
      add(api().clEnqueueCopyBuffer, from->buffer, to->buffer, from->offset.value, to->offset.value,
          size.value);
    else if (to)
      add(api().clEnqueueWriteBuffer, to->buffer, CL_FALSE, to->offset.value, size.value, source);
    else if (from)
      add(api().clEnqueueReadBuffer, from->buffer, CL_FALSE, from->offset.value, size.value, target);
    else
      std::memcpy(target, source, size.value);
  }

  // Polling would take a core from a device that is the CPU.
  bool finished(Seconds patience) {
    api().clFlush(queue_.get());
    return poll([&] { return retire(); }, patience, eager_);
  }

 private:
  // Each command is looked at, as one that follows a failure may still succeed.
  bool retire() {
    for (; retired_ < pending_.size(); ++retired_) {
      const auto status =
          info_of<int>(api().clGetEventInfo, pending_[retired_].get(), CL_EVENT_COMMAND_EXECUTION_STATUS);
      if (status < 0) Loader::fail("a command on the device", status);
      if (status != CL_COMPLETE) return false;
    }
    pending_.clear();
    retired_ = 0;
    return true;
  }

  const Buffers& device_;
  Owned<cl_command_queue> queue_;
  bool eager_;
  std::vector<Owned<cl_event>> pending_;
  std::size_t retired_ = 0;
};

}  // namespace tutti::opencl
