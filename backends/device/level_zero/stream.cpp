#include "tutti/backends/device/level_zero/queues.hpp"

namespace tutti::level_zero {
namespace {

class KernelStream final : public Stream {
 public:
  explicit KernelStream(Gpu& gpu) : gpu_(gpu), api_(gpu.api()), list_(gpu, Engines::compute) {}

  void launch(const DeviceKernel& kernel, Operands operands, std::int64_t groups,
              std::int64_t rows) override {
    ze_kernel_handle_t loaded = load(kernel);
    const std::int64_t offset = 0;
    std::uint32_t index = 0;
    for (const std::byte* operand : {operands.target, operands.source, operands.table}) {
      api_.zeKernelSetArgumentValue(loaded, index++, sizeof operand, static_cast<const void*>(&operand));
      api_.zeKernelSetArgumentValue(loaded, index++, sizeof offset, &offset);
    }
    const ze_group_count_t counts{static_cast<std::uint32_t>(groups), static_cast<std::uint32_t>(rows), 1};
    api_.zeCommandListAppendLaunchKernel(list_.in_order(), loaded, &counts, nullptr, 0, nullptr);
  }

  void copy(std::byte* target, const std::byte* source, Bytes size) override {
    api_.zeCommandListAppendMemoryCopy(list_.in_order(), target, source, size.value, nullptr, 0, nullptr);
  }

  bool finished(Seconds patience) override { return list_.finished(patience); }

 private:
  struct Loaded {
    Owned<ze_module_handle_t> module;
    Owned<ze_kernel_handle_t> kernel;
  };

  ze_kernel_handle_t load(const DeviceKernel& kernel) {
    Loaded& loaded = kernels_[&kernel];
    if (loaded.kernel) return loaded.kernel.get();
    if (kernel.spirv.empty())
      throw Unavailable(
          "this build has no SPIR-V kernels: install clang-15 and llvm-spirv-15, and build again");
    if (!gpu_.stack().has_float64)
      throw Unavailable(gpu_.name() + " has no float64 arithmetic, which the codecs need");
    loaded.module = build_module(api_, gpu_.context(), gpu_.stack().handle, kernel.spirv, spirv::build_flags,
                                 kernel.name);
    const ze_kernel_desc_t desc{.stype = ZE_STRUCTURE_TYPE_KERNEL_DESC, .pKernelName = kernel.name};
    loaded.kernel = create(api_.zeKernelCreate, api_.zeKernelDestroy, loaded.module.get(), &desc);
    api_.zeKernelSetGroupSize(loaded.kernel.get(), DeviceKernel::group_size, 1, 1);
    return loaded.kernel.get();
  }

  Gpu& gpu_;
  Api& api_;
  std::map<const DeviceKernel*, Loaded> kernels_;
  Copier list_;
};

}  // namespace

std::unique_ptr<Stream> Gpu::make_stream() { return std::make_unique<KernelStream>(*this); }

}  // namespace tutti::level_zero
