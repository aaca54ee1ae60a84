#include "tutti/tools/bench/kernels/demonstrations.hpp"

#include <fmt/core.h>

#include <numeric>

#include "tutti/core/base/hash.hpp"

namespace tutti::bench {
namespace {

using compute::Kernel;
using compute::over;
template <class T>
using Array = compute::Buffer<T>;

template <class T>
Array<T> noise(std::size_t count, std::uint64_t values) {
  const Array<T> buffer(count);
  std::uint64_t index = count * values;
  for (T& element : buffer.write()) element = static_cast<T>(scramble(++index) % values);
  return buffer;
}

template <class T>
class Compared : public Demonstration {
 public:
  Compared(std::string name, std::size_t outputs)
      : result_(outputs), serial_(outputs), name_(std::move(name)) {}
  std::string name() const override { return name_; }
  bool agrees() const override { return std::ranges::equal(result_.read(), serial_); }

 protected:
  Array<T> result_;
  std::vector<T> serial_;

 private:
  std::string name_;
};

class Product final : public Compared<float> {
 public:
  explicit Product(std::size_t n)
      : Compared(fmt::format("matrix product, {0} x {0}", n), n * n),
        n_(n),
        a_(noise<float>(n * n, 5)),
        b_(noise<float>(n * n, 7)) {}

  void run(const compute::Device& device) override {
    kernel_(device, over({n_, n_}, {32, 32}), a_, b_, write(result_), n_);
  }
  void run_serially() override {
    const float *a = a_.read().data(), *b = b_.read().data();
    std::ranges::fill(serial_, 0);
    for (std::size_t row = 0; row < n_; ++row)
      for (std::size_t k = 0; k < n_; ++k)
        for (std::size_t column = 0; column < n_; ++column)
          serial_[row * n_ + column] += a[row * n_ + k] * b[k * n_ + column];
  }

 private:
  std::size_t n_;
  Array<float> a_, b_;
  Kernel kernel_{R"(
    #define TILE 32
    __global__ void product(const float* __restrict__ a, const float* __restrict__ b, float* __restrict__ c, int n) {
      __shared__ float a_tile[TILE][TILE], b_tile[TILE][TILE];
      const int x = threadIdx.x, y = threadIdx.y, row = blockIdx.y * TILE + y, column = blockIdx.x * TILE + x;
      float sum = 0;
      for (int start = 0; start < n; start += TILE) {
        a_tile[y][x] = row < n && start + x < n ? a[row * n + start + x] : 0.0f;
        b_tile[y][x] = start + y < n && column < n ? b[(start + y) * n + column] : 0.0f;
        __syncthreads();
        #pragma unroll
        for (int k = 0; k < TILE; ++k) sum += a_tile[y][k] * b_tile[k][x];
        __syncthreads();
      }
      if (row < n && column < n) c[row * n + column] = sum;
    })",
                 "product"};
};

class Reduction final : public Compared<unsigned> {
 public:
  explicit Reduction(std::size_t n)
      : Compared(fmt::format("reduction, {}", n), 1), in_(noise<unsigned>(n, 100)) {}

  void run(const compute::Device& device) override {
    result_.write()[0] = 0;
    kernel_(device, over((in_.size() + 15) / 16, 256, 256 * sizeof(unsigned)), in_, result_, in_.size());
  }
  void run_serially() override { serial_[0] = std::accumulate(in_.read().begin(), in_.read().end(), 0U); }

 private:
  Array<unsigned> in_;
  Kernel kernel_{R"(
    __global__ void total(const unsigned* __restrict__ in, unsigned* out, int n) {
      extern __shared__ unsigned partial[];
      const int t = threadIdx.x, first = blockIdx.x * blockDim.x * 16 + t;
      unsigned sum = 0;
      #pragma unroll
      for (int k = 0; k < 16; ++k)
        if (first + k * 256 < n) sum += in[first + k * 256];
      partial[t] = sum;
      __syncthreads();
      for (int stride = blockDim.x / 2; stride > 0; stride /= 2) {
        if (t < stride) partial[t] += partial[t + stride];
        __syncthreads();
      }
      if (t == 0) atomicAdd(out, partial[0]);
    })",
                 "total"};
};

// Each block scans its own elements, the blocks' totals are scanned in the same way, and those are added
// back.
class Scan final : public Compared<unsigned> {
 public:
  explicit Scan(std::size_t n) : Compared(fmt::format("scan, {}", n), n), in_(noise<unsigned>(n, 100)) {
    for (; n > 1; totals_.emplace_back(n)) n = (n + block - 1) / block;
  }

  void run(const compute::Device& device) override { scan(device, in_, result_, 0); }
  void run_serially() override { std::inclusive_scan(in_.read().begin(), in_.read().end(), serial_.begin()); }

 private:
  static constexpr std::size_t threads = 256, block = 8 * threads;

  void scan(const compute::Device& device, const Array<unsigned>& in, const Array<unsigned>& out,
            std::size_t level) {
    const Array<unsigned>& totals = totals_[level];
    scan_blocks_(device, {totals.size(), threads}, read(in), write(out), write(totals), in.size());
    if (totals.size() == 1) return;
    scan(device, totals, totals, level + 1);
    add_totals_(device, over(in.size(), threads), out, totals, in.size());
  }

  Array<unsigned> in_;
  std::vector<Array<unsigned>> totals_;
  const char* source_ = R"(
    constexpr int kThreads = 256, kEach = 8;
    __global__ void scan_blocks(const unsigned* in, unsigned* out, unsigned* totals, int n) {
      __shared__ unsigned sums[2][kThreads];
      const int t = threadIdx.x, first = (blockIdx.x * kThreads + t) * kEach;
      unsigned own[kEach], sum = 0;
      #pragma unroll
      for (int k = 0; k < kEach; ++k) own[k] = sum += first + k < n ? in[first + k] : 0;
      sums[0][t] = sum;
      __syncthreads();
      #pragma unroll
      for (int step = 0; step < 8; ++step) {
        const int reach = 1 << step, from = step % 2;
        sums[1 - from][t] = sums[from][t] + (t >= reach ? sums[from][t - reach] : 0);
        __syncthreads();
      }
      #pragma unroll
      for (int k = 0; k < kEach; ++k)
        if (first + k < n) out[first + k] = own[k] + sums[0][t] - sum;
      if (t == kThreads - 1) totals[blockIdx.x] = sums[0][t];
    }
    __global__ void add_totals(unsigned* __restrict__ out, const unsigned* __restrict__ totals, int n) {
      const int at = blockIdx.x * kThreads + threadIdx.x, block = blockIdx.x / kEach;
      if (block > 0 && at < n) out[at] += totals[block - 1];
    })";
  Kernel scan_blocks_{source_, "scan_blocks"}, add_totals_{source_, "add_totals"};
};

class Histogram final : public Compared<unsigned> {
 public:
  explicit Histogram(std::size_t n)
      : Compared(fmt::format("histogram, {} bytes", n), 256), in_(noise<unsigned char>(n, 256)) {}

  void run(const compute::Device& device) override {
    std::ranges::fill(result_.write(), 0);
    kernel_(device, over((in_.size() + 127) / 128, 256), in_, result_, in_.size());
  }
  void run_serially() override {
    std::ranges::fill(serial_, 0);
    for (const unsigned char value : in_.read()) ++serial_[value];
  }

 private:
  Array<unsigned char> in_;
  Kernel kernel_{R"(
    __global__ void histogram(const unsigned char* __restrict__ in, unsigned* bins, int n) {
      __shared__ unsigned own[256];
      own[threadIdx.x] = 0;
      __syncthreads();
      const int first = blockIdx.x * 256 * 128, end = min(first + 256 * 128, n);
      for (int at = first + threadIdx.x; at < end; at += 256) atomicAdd(&own[in[at]], 1);
      __syncthreads();
      atomicAdd(&bins[threadIdx.x], own[threadIdx.x]);
    })",
                 "histogram"};
};

// The mean of four neighbours, with zeros beyond the edges.
class Stencil final : public Compared<float> {
 public:
  explicit Stencil(int n)
      : Compared(fmt::format("stencil, {0} x {0}", n), n * n), n_(n), in_(noise<float>(n * n, 64)) {}

  void run(const compute::Device& device) override {
    kernel_(device, over({n_, n_}, {64, 8}), in_, write(result_), n_);
  }
  void run_serially() override {
    const float* in = in_.read().data();
    const int n = n_;
    for (int y = 0; y < n; ++y)
      for (int x = 0, at = y * n; x < n; ++x, ++at)
        serial_[at] = ((x > 0 ? in[at - 1] : 0) + (x + 1 < n ? in[at + 1] : 0) + (y > 0 ? in[at - n] : 0) +
                       (y + 1 < n ? in[at + n] : 0)) /
                      4;
  }

 private:
  int n_;
  Array<float> in_;
  Kernel kernel_{R"(
    __device__ float cell(const float* grid, int x, int y, int n) {
      return x >= 0 && x < n && y >= 0 && y < n ? grid[y * n + x] : 0.0f;
    }
    __global__ void stencil(const float* __restrict__ in, float* __restrict__ out, int n) {
      __shared__ float tile[8 + 2][64 + 2];
      const int i = threadIdx.x + 1, j = threadIdx.y + 1;
      const int x = blockIdx.x * 64 + threadIdx.x, y = blockIdx.y * 8 + threadIdx.y;
      tile[j][i] = cell(in, x, y, n);
      if (i == 1) tile[j][0] = cell(in, x - 1, y, n);
      if (i == 64) tile[j][65] = cell(in, x + 1, y, n);
      if (j == 1) tile[0][i] = cell(in, x, y - 1, n);
      if (j == 8) tile[9][i] = cell(in, x, y + 1, n);
      __syncthreads();
      if (x < n && y < n) out[y * n + x] = 0.25f * (tile[j][i - 1] + tile[j][i + 1] + tile[j - 1][i] + tile[j + 1][i]);
    })",
                 "stencil"};
};

}  // namespace

std::vector<std::unique_ptr<Demonstration>> demonstrations(Scale scale) {
  const bool large = scale == Scale::large;
  std::vector<std::unique_ptr<Demonstration>> all;
  all.push_back(std::make_unique<Product>(large ? 512 : 75));
  all.push_back(std::make_unique<Reduction>(large ? 1 << 25 : 50'001));
  all.push_back(std::make_unique<Scan>(large ? 1 << 24 : 50'001));
  all.push_back(std::make_unique<Histogram>(large ? 1 << 24 : 100'003));
  all.push_back(std::make_unique<Stencil>(large ? 4096 : 131));
  return all;
}

}  // namespace tutti::bench
