#include "tutti/backends/device/cuda/stream.hpp"

#include "tutti/backends/device/compute/translate/translate.hpp"
#include "tutti/backends/device/cuda/compile.hpp"
#include "tutti/backends/device/cuda/counters.hpp"

namespace tutti::cuda {

void KernelStream::launch(const DeviceKernel& kernel, Operands operands, std::int64_t groups,
                          std::int64_t rows) {
  Loaded& loaded = kernels_[&kernel];
  if (!loaded.function) {
    const compute::Translation translation =
        compute::translate({.text = kernel.text, .language = compute::Language::opencl_c}, kernel.name,
                           compute::Language::cuda_c);
    loaded.module = context_.load(
        compile({translation.text, kernel.name, translation.options}, context_.architecture()).image);
    loaded.function = context_.function(loaded.module.get(), translation.entry);
  }
  std::int64_t offset = 0;
  const auto place = [](const std::byte*& operand) { return static_cast<void*>(&operand); };
  void* arguments[] = {place(operands.target), &offset, place(operands.source), &offset,
                       place(operands.table),  &offset};
  const Context::Current current(context_);
  api().cuLaunchKernel(loaded.function, static_cast<unsigned>(groups), static_cast<unsigned>(rows), 1,
                       DeviceKernel::group_size, 1, 1, 0, handle(), arguments, nullptr);
}

void KernelStream::copy(std::byte* target, const std::byte* source, Bytes size) {
  const Context::Current current(context_);
  api().cuMemcpyAsync(target, source, size.value, handle());
}

bool KernelStream::finished(Seconds patience) { return has_finished(context_, handle(), patience); }

}  // namespace tutti::cuda
