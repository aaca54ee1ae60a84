#include "tutti/backends/device/opencl/stream.hpp"

namespace tutti::opencl {

std::unique_ptr<Stream> Buffers::make_stream() { return std::make_unique<KernelStream>(*this); }

void KernelStream::launch(const DeviceKernel& kernel, Operands operands, std::int64_t groups,
                          std::int64_t rows) {
  Loaded& loaded = kernels_[&kernel];
  if (!loaded.kernel) {
    loaded.program = build_program(device_.context(), device_.info(), kernel.text, "-w", kernel.name);
    loaded.kernel = loaded.program.kernel(kernel.name);
  }
  cl_uint index = 0;
  for (const std::byte* operand : {operands.target, operands.source, operands.table}) {
    const BufferDevice::Place place = device_.locate(operand).value();
    api().clSetKernelArg(loaded.kernel.get(), index++, sizeof(cl_mem),
                         static_cast<const void*>(&place.buffer));
    api().clSetKernelArg(loaded.kernel.get(), index++, sizeof place.offset, &place.offset);
  }
  const std::size_t group[] = {DeviceKernel::group_size, 1},
                    items[] = {static_cast<std::size_t>(groups * DeviceKernel::group_size),
                               static_cast<std::size_t>(rows)};
  queue_.add(api().clEnqueueNDRangeKernel, loaded.kernel.get(), 2, nullptr, items, group);
}

}  // namespace tutti::opencl
