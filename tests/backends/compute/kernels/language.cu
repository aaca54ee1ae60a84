// Each kernel runs as 2 blocks of 64 threads, with 512 bytes of dynamic shared memory. `one` is 1.
#include <cuda_runtime.h>
#include <stdint.h>

#include <cfloat>
#include <cmath>

#include "checks.h"
#define IS_FIRST (threadIdx.x == 0 && blockIdx.x == 0)

#define SQUARE(x) ((x) * (x))
#define GLUE(a, b) a##b
#define FIRST_OF(a, ...) a
#define KERNEL(name) extern "C" __global__ void name(int* __restrict__ lines, unsigned* scratch, int one)
#if defined(SQUARE) && !defined NOTHING && (1 << 3) == 8
constexpr int kThreads = 64;
#else
#error never
#endif
const int kHalf = kThreads / 2;
static const float kLowest = -INFINITY;
__constant__ float weights[3] = {0.25f, 0.5f, 0.25f};
__device__ const int primes[] = {2, 3, 5, 7};
typedef float real;
using Index = unsigned long long;
enum Colour { red, green = 5, blue };
enum class Mode : unsigned char { add, multiply };

struct Particle {
  float3 position;
  float mass;
  int tags[2];
};
typedef struct {
  int width;
  float* elements;
} Matrix;
union Bits {
  float number;
  uint32_t word;
};
struct __align__(16) Padded {
  char letter;
};

struct Complex {
  float r, i;
  static constexpr int parts = 2;
  __device__ Complex(float a, float b = 0) : r(a), i(b) {}
  __device__ float norm() const { return r * r + i * i; }
  __device__ float size() const { return sqrtf(norm()); }
  __device__ Complex operator*(const Complex& o) const { return Complex(r * o.r - i * o.i, i * o.r + r * o.i); }
  __device__ Complex& operator+=(Complex o) {
    r += o.r;
    this->i += o.i;
    return *this;
  }
};

inline __host__ __device__ float3 operator+(float3 a, float3 b) { return make_float3(a.x + b.x, a.y + b.y, a.z + b.z); }
inline __host__ __device__ float3 operator*(float s, const float3& a) { return {s * a.x, s * a.y, s * a.z}; }
inline __host__ __device__ float3 operator-(const float3& a) { return -1.0f * a; }
inline __host__ __device__ void operator+=(float3& a, float3 b) { a = a + b; }
// OpenCL C has these names for itself.
__device__ float dot(float3 a, float3 b) { return a.x * b.x + a.y * b.y + a.z * b.z; }
__device__ float3 min(float3 a, float3 b) { return make_float3(min(a.x, b.x), min(a.y, b.y), min(a.z, b.z)); }
__device__ __forceinline__ float clamp(float x, float local = 0.0f, float global = 1.0f) { return fminf(fmaxf(x, local), global); }

__device__ int kind(int) { return 1; }
__device__ int kind(float) { return 2; }
__device__ int kind(double) { return 3; }
__device__ int kind(const float*) { return 4; }
__device__ int later(int x);
constexpr __device__ int blocks_for(int items, int size) { return (items + size - 1) / size; }

template <typename T>
__device__ void swap(T& a, T& b) {
  T kept = a;
  a = b;
  b = kept;
}
template <class T, int N = 2>
__device__ T power(T x) {
  T result = 1;
#pragma unroll
  for (int i = 0; i < N; ++i) result *= x;
  return result;
}
template <int N>
__device__ int factorial() {
  if constexpr (N <= 1) {
    return 1;
  } else {
    return N * factorial<N - 1>();
  }
}
namespace util {
__device__ float total(const float* values, int count) {
  float sum = 0;
  for (const float *at = values, *end = values + count; at != end; ++at) sum += *at;
  return sum;
}
__device__ float* middle(float* values, int count) { return values + count / 2; }
}  // namespace util

KERNEL(syntax) {
  const int GLUE(tw, o) = FIRST_OF(one + 1, 7, 8);
  CHECK(SQUARE(two + 1) == 9 && kHalf == 32 && later(one) == 2);
  CHECK(blockDim.x == 64 && gridDim.x == 2 && blockDim.y == 1 && threadIdx.z == 0 && blockIdx.y == 0 && warpSize == 32);
  CHECK(threadIdx.x - 64 > 0);
  const dim3 shape = blockDim;
  CHECK(shape.x == 64 && shape.z == 1);
  CHECK(blue == 6 && Mode::multiply == static_cast<Mode>(one) && primes[two] == 5 && sizeof primes == 16);
  CHECK(kLowest < -FLT_MAX && INT_MAX - one == 0x7ffffffe && (1ULL << 40) * one == 1099511627776LL && 0b101 == 5 && 1'000 == 1000);
  CHECK(sizeof(Index) == 8 && sizeof(long long) == 8 && sizeof(size_t) == 8 && sizeof(uint8_t) == 1 && sizeof(bool) == 1);
  CHECK(sizeof(float3) == 12 && sizeof(Particle) == 24 && sizeof(Padded) == 16 && sizeof(double4) == 32 && sizeof(uchar4) == 4);
  CHECK(kind(one) == 1 && kind('a') == 1 && kind(one * 1.0f) == 2 && kind(one * 1.0) == 3 && kind(weights) == 4);
  CHECK(power(one * 1.5f) == 2.25f && power<int, 10>(two) == 1024 && power(one * 0.5) == 0.25 && factorial<5>() == 120);
  CHECK(float(one) / 2 == 0.5f && (real)one / 4 == 0.25f && int(2.9f * one) == 2 && (unsigned char)(one + 256) == 1);
  CHECK(- -one == 1 && (0.5f * one ? 3 : 4) == 3 && (bool)(0.5f * one) && (unsigned short)-one == 65535);

  int half = one, kernel = two, step[2][3] = {{1, 2, 3}, {4, 5, 6}};
  swap(half, kernel);
  swap(step[0][one], step[one][2]);
  int& alias = step[1][0];
  auto row = step[1];
  int(*rows)[3] = step;
  alias += 10;
  CHECK(half == 2 && kernel == 1 && step[0][1] == 6 && row[0] == 14 && rows[1][2] == 2);

  Particle p = {{1, 2, 3}, 4.0f, {5, 6}}, zero{};
  p.position += 2.0f * -make_float3(one, 0, one);
  auto* q = &p;
  CHECK(q->position.x == -1 && dot(p.position, float3{1, 1, 1}) == 2 && q->tags[one] == 6 && zero.mass == 0);
  CHECK(min(p.position, zero.position).x == -1 && clamp(2.0f * one) == 1 && clamp(one, 3, 4) == 3);
  Bits bits;
  bits.number = one;
  CHECK(bits.word == 0x3f800000u && *reinterpret_cast<int*>(&p.mass) == 0x40800000 && reinterpret_cast<int&>(p.mass) > 0);
  Complex z(3 * one, 4), unit = 1.0f;
  (z += unit) += Complex(-1.0f);
  CHECK(z.size() == 5 && (z * z).norm() == 625 && (z * Complex{0, 1}).r == -4 && Complex::parts == 2);

  float tiles[blocks_for(100, 32)] = {1, 2, 3};
  for (auto& tile : tiles) tile += one;
  for (int prime : primes) tiles[0] *= prime;
  unsigned word;
  memcpy(&word, &tiles[3], sizeof word);
  memset(tiles + 1, 0, sizeof(float));
  CHECK(sizeof tiles == 16 and tiles[0] == 420 and not tiles[1] and word == 0x3f800000);

  int count = 0;
  for (int i = 0, j = 9; i < j; ++i, --j) {
    switch (i) {
      case red:
        continue;
      case kHalf - 31:
        count += 10;
      default: {
        ++count;
        break;
      }
    }
  }
  do count *= 2;
  while (count < 50);
  while (true)
    if (++count > 60) goto done;
done:
  CHECK(count == 61);
}

__device__ int later(int x) { return x + 1; }

template <int kSize>
__device__ float block_sum(float value) {
  __shared__ float partial[kSize];
  partial[threadIdx.x] = value;
  for (unsigned stride = kSize / 2; stride > 0; stride >>= 1) {
    __syncthreads();
    if (threadIdx.x < stride) partial[threadIdx.x] += partial[threadIdx.x + stride];
  }
  __syncthreads();
  return partial[0];
}
__device__ float twice_the_sum(float value) { return 2 * block_sum<kThreads>(value); }

extern __shared__ __align__(16) unsigned char raw[];
__shared__ int flag;
__device__ bool is_flagged() { return flag == 7; }
__device__ int* second_half() { return reinterpret_cast<int*>(raw + 256); }
__device__ float element(const Matrix m, int row, int column) { return m.elements[row * m.width + column]; }

KERNEL(memory) {
  const int side = 8, t = threadIdx.x;
  __shared__ float tile[side][side + 1];
  extern __shared__ float dynamic[];
  float* mine = (float*)scratch + blockIdx.x * blockDim.x;
  float own[4] = {1, 2, 3, 4};
  int* later_part;
  later_part = second_half();
  tile[t / side][t % side] = dynamic[t] = mine[t] = t;
  later_part[t] = -t;
  if (t == 5) flag = 7 * one;
  __syncthreads();
  CHECK(tile[t % side][t / side] == t % side * side + t / side && is_flagged() && sizeof tile == 288);
  CHECK(dynamic[63 - t] == 63 - t && ((int*)&dynamic[64])[63 - t] == t - 63);
  CHECK(util::total(own, 4) == 10 && util::total(dynamic, 4) == 6 && util::total(mine + 1, 4) == 10 && util::total(weights, 3) == 1);
  CHECK(*util::middle(tile[1], side) == 12 && *util::middle(mine, 10) == 5 && __ldg(scratch + 200) == 0 && mine != nullptr);
  const float4 four = reinterpret_cast<const float4*>(dynamic)[one];
  CHECK(four.x == 4 && four.w == 7 && ((float2*)mine)[3].y == 7);
  volatile float* seen = dynamic;
  Matrix m = {side, mine};
  CHECK(seen[one] == 1 && element(m, 2, 3) == 19);
  const float sum = twice_the_sum(t);
  CHECK(sum == 63 * 64);
}

KERNEL(atomics) {
  __shared__ int small[6];
  __shared__ unsigned wrapped[3];
  __shared__ float2 sums;
  __shared__ unsigned long long wide;
  __shared__ double precise;
  const int t = threadIdx.x;
  if (t < 6) small[t] = t == 3 ? -1 : 0;
  if (t == 0) sums = make_float2(0, 0), wide = 0, precise = 0, wrapped[0] = wrapped[1] = wrapped[2] = 0;
  __syncthreads();
  float* total = reinterpret_cast<float*>(scratch + 8 * blockIdx.x);
  atomicAdd(total, 0.5f), atomicAdd((double*)(total + 2), 0.25), atomicMax(scratch + 8 * blockIdx.x + 4, threadIdx.x);
  atomicAdd(&small[0], t), atomicSub(small + 1, 2), atomicMin(&small[2], -t), atomicAnd(&small[3], ~(1 << t % 8));
  atomicOr(&small[4], 1 << t % 4), atomicXor(&wrapped[2], t + 1u);
  const bool won = atomicCAS(&small[5], 0, t + 1) == 0;
  atomicInc(&wrapped[0], 9), atomicDec(&wrapped[1], 9);
  atomicAdd(&sums.y, t), atomicExch(&sums.x, 3.0f), atomicAdd(&wide, 1ull << 33), atomicAdd(&precise, 0.125);
  FENCE(__threadfence());
  __syncthreads();
  CHECK(small[0] == 2016 && small[1] == -128 && small[2] == -63 && small[3] == -256 && small[4] == 15);
  CHECK(won == (small[5] == t + 1) && wrapped[0] == 4 && wrapped[1] == 6 && wrapped[2] == 64);
  CHECK(sums.x == 3 && sums.y == 2016 && wide == 1ull << 39 && precise == 8);
  CHECK(*total == 32 && *(double*)(total + 2) == 16 && scratch[8 * blockIdx.x + 4] == 63);
}

KERNEL(maths) {
  const float x = 0.5f * one;
  NEAR(sinf(x) + cosf(x) + tanf(x), 1.903311f);
  NEAR(__sinf(x) + __cosf(x) + __expf(x) + __logf(x) + __powf(x, 2) + __fdividef(x, 4), 2.687582f);
  NEAR(expf(x) + logf(x) + log2f(x) + exp2f(x) + log10f(x) + tanhf(x) + erff(x), 2.051375f);
  NEAR(sqrtf(4 * one) + rsqrtf(x / 2) + cbrtf(27 * one) + powf(x, 3) + pow(x, 2) + hypotf(3, 4 * one), 12.375f);
  NEAR(atan2f(x, x) * 4 + normcdff(x), M_PI + 0.691462f);
  CHECK(sizeof(sqrt(x)) == 4 && sizeof(sqrt(0.5)) == 8 && sizeof(sqrtf(0.5)) == 4 && sqrt(2.0 * one) == 1.4142135623730951);
  CHECK(floorf(-x) == -1 && ceilf(x) == 1 && roundf(x) == 1 && rintf(x) == 0 && truncf(-3 * x) == -1 && fmodf(7 * one, 4) == 3);
  CHECK(fabsf(-x) == x && abs(-x) == x && abs(-3 * one) - 4 < 0 && fmaf(x, 4, 1) == 3 && copysignf(2, -x) == -2 && ldexpf(x, 3) == 4);
  CHECK(min(one, -2) == -2 && max(x, 0.25f) == x && max(x, 0.75) == 0.75 && min(threadIdx.x + 5, 3) == 3 && fmaxf(x, NAN) == x);
  CHECK(isnan(x * NAN) && isinf(x * INFINITY) && isfinite(x) && signbit(-x) && __saturatef(3 * x) == 1 && lroundf(5 * x) == 3);
  float sine, cosine, whole;
  int exponent;
  sincosf(x, &sine, &cosine);
  NEAR(sine - cosine, -0.398157f);
  CHECK(modff(5 * x, &whole) == x && whole == 2 && frexpf(16 * x, &exponent) == x && exponent == 4);
  CHECK(__float_as_int(x) == 0x3f000000 && __int_as_float(0x3f800000 * one) == 1 && __float2int_rn(5 * x) == 2 && __float2int_rd(-x) == -1);
  CHECK(__popc(255 * one) == 8 && __clz(one) == 31 && __ffs(8 * one) == 4 && __ffs(one - 1) == 0 && __popcll(-one) == 64);
  CHECK(__brev(6 * one) == 0x60000000u && __umulhi(1u << 31, 6 * one) == 3 && __mul24(-3, 5 * one) == -15 && __sad(one, 4, 2) == 5);
  CHECK(__fmul_rn(x, 3) == 1.5f && __fadd_rn(x, 3) == 3.5f && __longlong_as_double(__double_as_longlong(x)) == x);
}
