// VkFFT, which writes and builds OpenCL kernels for each transform.
#include "tutti/backends/fft/device_fft.hpp"

#ifdef TUTTI_VKFFT
#include <fmt/core.h>

#include "tutti/backends/device/opencl/stream.hpp"

// VkFFT calls OpenCL by name, and Tutti does not link the loader.
#define TUTTI_LOADED(call) reinterpret_cast<decltype(&::call)>(tutti::opencl::api().find(#call))
#define clBuildProgram(...) TUTTI_LOADED(clBuildProgram)(__VA_ARGS__)
#define clCreateBuffer(...) TUTTI_LOADED(clCreateBuffer)(__VA_ARGS__)
#define clCreateCommandQueue(...) TUTTI_LOADED(clCreateCommandQueue)(__VA_ARGS__)
#define clCreateKernel(...) TUTTI_LOADED(clCreateKernel)(__VA_ARGS__)
#define clCreateProgramWithBinary(...) TUTTI_LOADED(clCreateProgramWithBinary)(__VA_ARGS__)
#define clCreateProgramWithSource(...) TUTTI_LOADED(clCreateProgramWithSource)(__VA_ARGS__)
#define clEnqueueNDRangeKernel(...) TUTTI_LOADED(clEnqueueNDRangeKernel)(__VA_ARGS__)
#define clEnqueueWriteBuffer(...) TUTTI_LOADED(clEnqueueWriteBuffer)(__VA_ARGS__)
#define clFinish(...) TUTTI_LOADED(clFinish)(__VA_ARGS__)
#define clGetDeviceInfo(...) TUTTI_LOADED(clGetDeviceInfo)(__VA_ARGS__)
#define clGetProgramBuildInfo(...) TUTTI_LOADED(clGetProgramBuildInfo)(__VA_ARGS__)
#define clGetProgramInfo(...) TUTTI_LOADED(clGetProgramInfo)(__VA_ARGS__)
#define clReleaseCommandQueue(...) TUTTI_LOADED(clReleaseCommandQueue)(__VA_ARGS__)
#define clReleaseKernel(...) TUTTI_LOADED(clReleaseKernel)(__VA_ARGS__)
#define clReleaseMemObject(...) TUTTI_LOADED(clReleaseMemObject)(__VA_ARGS__)
#define clReleaseProgram(...) TUTTI_LOADED(clReleaseProgram)(__VA_ARGS__)
#define clSetKernelArg(...) TUTTI_LOADED(clSetKernelArg)(__VA_ARGS__)
#define VKFFT_BACKEND 3
#include <vkFFT.h>

namespace tutti::fft {
namespace {

void check(VkFFTResult result, const char* call) {
  if (result != VKFFT_SUCCESS)
    throw CheckFailed(fmt::format("{} failed with VkFFTResult {}", call, static_cast<int>(result)));
}

// VkFFT keeps the addresses of what it is given.
class Application {
 public:
  Application(opencl::KernelStream& stream, const Batch& batch)
      : context_(stream.device().context()),
        device_(stream.device().id()),
        queue_(stream.queue().handle()),
        buffer_(stream.device().locate(batch.data).value().buffer),
        size_(batch.size.value),
        direction_(batch.backward ? 1 : -1) {
    VkFFTConfiguration wanted{};
    wanted.FFTdim = batch.lengths.size();
    std::ranges::copy(batch.lengths, wanted.size);
    wanted.numberBatches = batch.count;
    wanted.doublePrecision = batch.type == DataType::float64;
    wanted.performR2C = batch.real;
    wanted.useLUT = 1;  // Computed sines would cost accuracy.
    (batch.backward ? wanted.makeInversePlanOnly : wanted.makeForwardPlanOnly) = 1;
    wanted.context = &context_, wanted.device = &device_, wanted.buffer = &buffer_,
    wanted.bufferSize = &size_;
    // It switches the process's locale while it writes a kernel.
    static std::mutex building;
    const std::lock_guard lock(building);
    check(initializeVkFFT(&application_, wanted), "initializeVkFFT");
  }
  Application(const Application&) = delete;
  Application& operator=(const Application&) = delete;
  ~Application() { deleteVkFFT(&application_); }

  void run() {
    VkFFTLaunchParams launch{};
    launch.commandQueue = &queue_;
    check(VkFFTAppend(&application_, direction_, &launch), "VkFFTAppend");
  }

 private:
  cl_context context_;
  cl_device_id device_;
  cl_command_queue queue_;
  cl_mem buffer_;
  std::uint64_t size_;
  int direction_;
  VkFFTApplication application_{};
};

}  // namespace

DeviceFft vkfft_plan(Stream& any_stream, const Batch& batch) {
  auto* stream = dynamic_cast<opencl::KernelStream*>(&any_stream);
  if (!stream) return {};
  return [application = std::make_shared<Application>(*stream, batch)] { application->run(); };
}

}  // namespace tutti::fft
#else
tutti::fft::DeviceFft tutti::fft::vkfft_plan(Stream&, const Batch&) { return {}; }
#endif
