#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <map>

#include "tutti/backends/device/compute/driver.hpp"
#include "tutti/backends/device/opencl/api.hpp"

namespace tutti::compute {
namespace {

using opencl::api;
using opencl::info_of;
using opencl::Owned;

constexpr std::size_t most_parts = 256;

struct OpenClFunction final : Function {
  opencl::BuiltProgram program;
  Owned<cl_kernel> kernel;
  std::size_t arguments = 0;
};

struct Memory {
  Owned<cl_mem> whole;
  std::map<std::pair<std::size_t, std::size_t>, Owned<cl_mem>> parts;  // By offset and size.
};

Owned<cl_mem> make_buffer(cl_context context, cl_mem_flags flags, std::size_t size) {
  return Owned<cl_mem>(api().clCreateBuffer.make(context, flags, size, nullptr));
}

cl_mem whole_of(void* memory) { return static_cast<Memory*>(memory)->whole.get(); }

class OpenClQueue final : public Queue {
 public:
  OpenClQueue(cl_context context, const opencl::DeviceInfo& device)
      : context_(context),
        queue_(opencl::make_queue(context, device)),
        alignment_(info_of<cl_uint>(api().clGetDeviceInfo, device.id, CL_DEVICE_MEM_BASE_ADDR_ALIGN) / 8) {}

  void upload(void* memory, std::size_t offset, const std::byte* from, std::size_t size) override {
    api_.clEnqueueWriteBuffer(queue_.get(), whole_of(memory), CL_FALSE, offset, size, from, 0, nullptr,
                              nullptr);
  }
  void download(void* memory, std::size_t offset, std::byte* to, std::size_t size) override {
    api_.clEnqueueReadBuffer(queue_.get(), whole_of(memory), CL_FALSE, offset, size, to, 0, nullptr, nullptr);
  }

  void launch(Function& loaded, const Launch& launch, std::span<const Operand> operands) override {
    const auto& function = static_cast<const OpenClFunction&>(loaded);
    if (function.arguments != operands.size())
      throw BadInput(fmt::format("got {} arguments, expected {}", operands.size(), function.arguments));
    for (const Operand& operand : operands)
      if (auto* memory = static_cast<Memory*>(operand.data);
          operand.offset != 0 && memory->parts.size() > most_parts)
        memory->parts.clear();
    StandIns stand_ins;
    for (cl_uint index = 0; index < operands.size(); ++index) {
      const Operand& operand = operands[index];
      const bool is_memory = operand.kind == Operand::Kind::memory;
      cl_mem buffer =
          is_memory && operand.data != nullptr ? buffer_for(operand, operands, stand_ins) : nullptr;
      const cl_int status =
          api_.clSetKernelArg.attempt(function.kernel.get(), index, is_memory ? sizeof(cl_mem) : operand.size,
                                      is_memory ? static_cast<const void*>(&buffer) : operand.data);
      if (status != CL_SUCCESS)
        throw BadInput(fmt::format("argument {}: {}", index + 1, opencl::name_of(status)));
    }
    for (const auto& [operand, buffer] : stand_ins)
      copy(whole_of(operand.data), operand.offset, buffer.get(), 0, operand.size);
    const auto& [groups, group, shared_bytes] = launch;
    const std::array items{groups.x * group.x, groups.y * group.y, groups.z * group.z},
        local{group.x, group.y, group.z};
    api_.clEnqueueNDRangeKernel(queue_.get(), function.kernel.get(),
                                items[2] > 1   ? 3
                                : items[1] > 1 ? 2
                                               : 1,
                                nullptr, items.data(), local.data(), 0, nullptr, nullptr);
    for (const auto& [operand, buffer] : stand_ins)
      if (operand.is_written) copy(buffer.get(), 0, whole_of(operand.data), operand.offset, operand.size);
    api_.clFlush(queue_.get());
  }

  Handle mark() override {
    cl_event event = nullptr;
    api_.clEnqueueMarkerWithWaitList(queue_.get(), 0, nullptr, &event);
    Owned<cl_event> owned(event);
    api_.clFlush(queue_.get());
    return owned;
  }
  void follow(void* marker) override {
    auto* const event = static_cast<cl_event>(marker);
    api_.clEnqueueBarrierWithWaitList(queue_.get(), 1, &event, nullptr);
  }
  void finish() override { api_.clFinish(queue_.get()); }

 private:
  // OpenCL has sub-buffers only at aligned offsets. Any other part is copied, within the device, for each
  // launch.
  using StandIns = std::vector<std::pair<Operand, Owned<cl_mem>>>;

  cl_mem buffer_for(const Operand& operand, std::span<const Operand> all, StandIns& stand_ins) const {
    Memory& memory = *static_cast<Memory*>(operand.data);
    if (operand.offset == 0) return memory.whole.get();
    if (operand.offset % alignment_ == 0) {
      Owned<cl_mem>& part = memory.parts[{operand.offset, operand.size}];
      const cl_buffer_region region{operand.offset, operand.size};
      if (!part)
        part.reset(api_.clCreateSubBuffer.make(memory.whole.get(), cl_mem_flags{0},
                                               cl_buffer_create_type{CL_BUFFER_CREATE_TYPE_REGION}, &region));
      return part.get();
    }
    const auto is_same = [&](const Operand& other) {
      return other.data == operand.data && other.offset == operand.offset && other.size == operand.size;
    };
    for (const Operand& other : all)
      if (other.data == operand.data && !is_same(other) && (other.is_written || operand.is_written) &&
          other.offset < operand.offset + operand.size && operand.offset < other.offset + other.size)
        throw BadInput(
            fmt::format("a part that overlaps another argument, with either written, must start at a "
                        "multiple of {} bytes",
                        alignment_));
    for (auto& [other, buffer] : stand_ins) {
      if (!is_same(other)) continue;
      other.is_written |= operand.is_written;
      return buffer.get();
    }
    return stand_ins.emplace_back(operand, make_buffer(context_, CL_MEM_READ_WRITE, operand.size))
        .second.get();
  }

  void copy(cl_mem from, std::size_t from_offset, cl_mem to, std::size_t to_offset, std::size_t size) const {
    api_.clEnqueueCopyBuffer(queue_.get(), from, to, from_offset, to_offset, size, 0, nullptr, nullptr);
  }

  const opencl::Api& api_ = api();
  cl_context context_;
  Owned<cl_command_queue> queue_;
  std::size_t alignment_;
};

class OpenClDriver final : public Driver {
 public:
  explicit OpenClDriver(int index)
      : device_(opencl::all_devices()[index]), context_(opencl::make_context(device_)) {
    name = device_.name;
  }

  Handle allocate(std::size_t size) override {
    return std::make_shared<Memory>(Memory{make_buffer(context_.get(), CL_MEM_READ_WRITE, size)});
  }

  // A buffer that the driver keeps on the host, mapped for as long as it lasts.
  Handle allocate_pinned(std::size_t size) override {
    if (!mapper_) mapper_ = opencl::make_queue(context_.get(), device_);
    const std::shared_ptr<_cl_mem> buffer = make_buffer(context_.get(), CL_MEM_ALLOC_HOST_PTR, size);
    void* mapped = api().clEnqueueMapBuffer.make(mapper_.get(), buffer.get(), cl_bool{CL_TRUE},
                                                 cl_map_flags{CL_MAP_READ | CL_MAP_WRITE}, std::size_t{0},
                                                 size, 0U, nullptr, nullptr);
    return {mapped, [buffer, queue = mapper_.get()](void* memory) {
              api().clEnqueueUnmapMemObject.release(queue, buffer.get(), memory, 0, nullptr, nullptr);
              api().clFinish.release(queue);
            }};
  }

  std::unique_ptr<Queue> make_queue(bool) override {
    return std::make_unique<OpenClQueue>(context_.get(), device_);
  }
  void wait(void* marker) override {
    auto* const event = static_cast<cl_event>(marker);
    api().clWaitForEvents(1, &event);
  }

  std::unique_ptr<Function> load(const Translation& translation, const std::string& source_name) override {
    auto function = std::make_unique<OpenClFunction>();
    function->program = opencl::build_program(context_.get(), device_, translation.text, "-w", source_name);
    function->kernel = function->program.kernel(translation.entry);
    function->from_cache = function->program.from_cache;
    const auto of_kernel = [&](cl_kernel_work_group_info what) {
      return info_of<std::size_t>(api().clGetKernelWorkGroupInfo, function->kernel.get(), device_.id, what);
    };
    function->arguments = info_of<cl_uint>(api().clGetKernelInfo, function->kernel.get(), CL_KERNEL_NUM_ARGS);
    // NVIDIA's driver says 256 for kernels that it runs in larger groups, so the device's limit is the one
    // checked.
    function->largest_group =
        info_of<std::size_t>(api().clGetDeviceInfo, device_.id, CL_DEVICE_MAX_WORK_GROUP_SIZE);
    const auto limit =
        info_of<std::array<std::size_t, 8>>(api().clGetDeviceInfo, device_.id, CL_DEVICE_MAX_WORK_ITEM_SIZES);
    function->group_limit = {limit[0], limit[1], limit[2]};
    const auto local_bytes =
        info_of<std::size_t>(api().clGetDeviceInfo, device_.id, CL_DEVICE_LOCAL_MEM_SIZE);
    const std::size_t fixed_bytes = of_kernel(CL_KERNEL_LOCAL_MEM_SIZE);
    if (fixed_bytes > local_bytes)
      throw CompileError(fmt::format("{} declares {} bytes of shared memory, but {} has {}", source_name,
                                     fixed_bytes, name, local_bytes));
    function->free_local_bytes = local_bytes - fixed_bytes;
    return function;
  }

 private:
  const opencl::DeviceInfo& device_;
  Owned<cl_context> context_;
  Owned<cl_command_queue> mapper_;
};

}  // namespace

int count_opencl_devices() { return static_cast<int>(opencl::all_devices().size()); }
std::unique_ptr<Driver> open_opencl_device(int index) { return std::make_unique<OpenClDriver>(index); }

std::vector<int> cpu_devices() {
  std::vector<int> found;
  for (int index = 0; index < count_opencl_devices(); ++index)
    if (opencl::all_devices()[index].is_cpu) found.push_back(index);
  return found;
}

}  // namespace tutti::compute
