// Adds two vectors, one half on each of two devices. They may be of any kinds.
#include <cstdio>

#include "tutti/backends/device/compute/compute.hpp"

const char* const source = R"(
__global__ void add(const float* a, const float* b, float* sum, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) sum[i] = a[i] + b[i];
})";

int main() {
  using namespace tutti::compute;
  const std::vector<Device> devices = Device::all();
  if (devices.empty()) return std::puts("no device"), 3;

  const int n = 1 << 20, half = n / 2;
  const Buffer<float> a(std::vector(n, 1.0F)), b(std::vector(n, 2.0F)), sum(n);
  const Kernel add(source, "add");
  for (const int first : {0, half})
    add(first == 0 ? devices.front() : devices.back(), over(half, 256), read(a.part(first, half)),
        read(b.part(first, half)), write(sum.part(first, half)), half);
  std::printf("%g ... %g\n", sum.read().front(), sum.read().back());
}
