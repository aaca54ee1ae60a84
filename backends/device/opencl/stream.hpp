#pragma once

#include "tutti/backends/device/opencl/buffers.hpp"
#include "tutti/backends/device/opencl/queue.hpp"
#include "tutti/backends/device/stream.hpp"

namespace tutti::opencl {

class KernelStream final : public Stream {
 public:
  explicit KernelStream(const Buffers& device) : device_(device), queue_(device) {}

  void launch(const DeviceKernel& kernel, Operands operands, std::int64_t groups, std::int64_t rows) override;
  void copy(std::byte* target, const std::byte* source, Bytes size) override {
    queue_.copy(target, source, size);
  }
  void submit() override { api().clFlush(queue_.handle()); }
  bool finished(Seconds patience) override { return queue_.finished(patience); }

  const Buffers& device() const { return device_; }
  Queue& queue() { return queue_; }

 private:
  struct Loaded {
    BuiltProgram program;
    Owned<cl_kernel> kernel;
  };

  const Buffers& device_;
  std::map<const DeviceKernel*, Loaded> kernels_;
  Queue queue_;
};

}  // namespace tutti::opencl
