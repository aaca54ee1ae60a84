#line 2 "opencl_functions.cuh"
// OpenCL C 1.2's built-in functions and constants for NVRTC.
#define CLK_LOCAL_MEM_FENCE 1
#define CLK_GLOBAL_MEM_FENCE 2
#ifndef NULL
#define NULL 0
#endif

namespace tutti_opencl {

constexpr int CHAR_BIT = 8, CHAR_MAX = 127, CHAR_MIN = -128, SCHAR_MAX = 127, SCHAR_MIN = -128, UCHAR_MAX = 255;
constexpr int SHRT_MAX = 32767, SHRT_MIN = -32768, USHRT_MAX = 65535, INT_MAX = 0x7fffffff, INT_MIN = -INT_MAX - 1;
constexpr uint UINT_MAX = ~0u;
constexpr long LONG_MAX = 0x7fffffffffffffff, LONG_MIN = -LONG_MAX - 1;
constexpr ulong ULONG_MAX = ~0ul;
constexpr float FLT_MAX = 0x1.fffffep127f, FLT_MIN = 0x1p-126f, FLT_EPSILON = 0x1p-23f, MAXFLOAT = FLT_MAX;
constexpr double DBL_MAX = 0x1.fffffffffffffp1023, DBL_MIN = 0x1p-1022, DBL_EPSILON = 0x1p-52;
#define INFINITY (1.0f / 0.0f)
#define HUGE_VALF INFINITY
#define HUGE_VAL double(INFINITY)
#define NAN (0.0f / 0.0f)
#define TUTTI_CONSTANT(name, value) constexpr double name = value; constexpr float name##_F = float(value);
TUTTI_CONSTANT(M_E, 2.718281828459045) TUTTI_CONSTANT(M_LOG2E, 1.4426950408889634)
TUTTI_CONSTANT(M_LOG10E, 0.4342944819032518) TUTTI_CONSTANT(M_LN2, 0.6931471805599453)
TUTTI_CONSTANT(M_LN10, 2.302585092994046) TUTTI_CONSTANT(M_PI, 3.141592653589793)
TUTTI_CONSTANT(M_PI_2, M_PI / 2) TUTTI_CONSTANT(M_PI_4, M_PI / 4) TUTTI_CONSTANT(M_1_PI, 0.3183098861837907)
TUTTI_CONSTANT(M_2_PI, 2 * M_1_PI) TUTTI_CONSTANT(M_2_SQRTPI, 1.1283791670955126)
TUTTI_CONSTANT(M_SQRT2, 1.4142135623730951) TUTTI_CONSTANT(M_SQRT1_2, M_SQRT2 / 2)

// Work-items.
#define TUTTI_AXIS(name, of, beyond) \
  inline size_t name(uint axis) { return axis == 0 ? ::of.x : axis == 1 ? ::of.y : axis == 2 ? ::of.z : beyond; }
TUTTI_AXIS(get_local_id, threadIdx, 0) TUTTI_AXIS(get_group_id, blockIdx, 0)
TUTTI_AXIS(get_local_size, blockDim, 1) TUTTI_AXIS(get_num_groups, gridDim, 1)
inline size_t get_global_id(uint axis) { return get_group_id(axis) * get_local_size(axis) + get_local_id(axis); }
inline size_t get_global_size(uint axis) { return get_num_groups(axis) * get_local_size(axis); }
inline size_t get_global_offset(uint) { return 0; }
inline size_t get_local_linear_id() { return (::threadIdx.z * ::blockDim.y + ::threadIdx.y) * ::blockDim.x + ::threadIdx.x; }

inline void barrier(int) { __syncthreads(); }
inline void work_group_barrier(int) { __syncthreads(); }
inline void mem_fence(int spaces) { spaces & CLK_GLOBAL_MEM_FENCE ? __threadfence() : __threadfence_block(); }
inline void read_mem_fence(int spaces) { mem_fence(spaces); }
inline void write_mem_fence(int spaces) { mem_fence(spaces); }

// The lane type that a function computes in: that of its vector, or else what its scalars have in common.
template <class... A> struct tutti_common;
template <class A> struct tutti_common<A> { using type = tutti_lane<A>; };
template <class A, class... B> struct tutti_common<A, B...> {
  using Rest = typename tutti_common<B...>::type;
  using type = tutti_if<(tutti_lanes<A> > 1), tutti_lane<A>,
                        tutti_if<(tutti_lanes<B...> > 1), Rest, decltype(true ? tutti_lane<A>() : Rest())>>;
};
template <class... A> using tutti_number = typename tutti_common<A...>::type;
template <class... A> using tutti_real = tutti_if<tutti_is_real<tutti_number<A...>>, tutti_number<A...>, float>;

#define TUTTI_LANEWISE(Lane, Result, name, parameters, ...)                     \
  template <class... A> auto name(A... values) {                                \
    using T = Lane<A...>;                                                       \
    return tutti_each([] parameters -> Result { return __VA_ARGS__; }, values...); \
  }
#define TUTTI_REAL(...) TUTTI_LANEWISE(tutti_real, T, __VA_ARGS__)
#define TUTTI_NUMBER(...) TUTTI_LANEWISE(tutti_number, T, __VA_ARGS__)
#define TUTTI_IN_BOTH(name, ...) (sizeof(T) == 4 ? T(::name##f(__VA_ARGS__)) : T(::name(__VA_ARGS__)))
#define TUTTI_ONE(name) TUTTI_REAL(name, (T x), TUTTI_IN_BOTH(name, x))
#define TUTTI_TWO(name) TUTTI_REAL(name, (T x, T y), TUTTI_IN_BOTH(name, x, y))
TUTTI_ONE(acos) TUTTI_ONE(acosh) TUTTI_ONE(asin) TUTTI_ONE(asinh) TUTTI_ONE(atan) TUTTI_ONE(atanh) TUTTI_ONE(cbrt)
TUTTI_ONE(ceil) TUTTI_ONE(cos) TUTTI_ONE(cosh) TUTTI_ONE(cospi) TUTTI_ONE(erf) TUTTI_ONE(erfc) TUTTI_ONE(exp)
TUTTI_ONE(exp2) TUTTI_ONE(exp10) TUTTI_ONE(expm1) TUTTI_ONE(fabs) TUTTI_ONE(floor) TUTTI_ONE(lgamma) TUTTI_ONE(log)
TUTTI_ONE(log2) TUTTI_ONE(log10) TUTTI_ONE(log1p) TUTTI_ONE(logb) TUTTI_ONE(rint) TUTTI_ONE(round) TUTTI_ONE(rsqrt)
TUTTI_ONE(sin) TUTTI_ONE(sinh) TUTTI_ONE(sinpi) TUTTI_ONE(sqrt) TUTTI_ONE(tan) TUTTI_ONE(tanh) TUTTI_ONE(tgamma)
TUTTI_ONE(trunc) TUTTI_TWO(atan2) TUTTI_TWO(copysign) TUTTI_TWO(fdim) TUTTI_TWO(fmax) TUTTI_TWO(fmin) TUTTI_TWO(fmod)
TUTTI_TWO(hypot) TUTTI_TWO(nextafter) TUTTI_TWO(pow) TUTTI_TWO(remainder)
TUTTI_REAL(fma, (T x, T y, T z), TUTTI_IN_BOTH(fma, x, y, z))
TUTTI_REAL(mad, (T x, T y, T z), x * y + z)
TUTTI_REAL(ldexp, (T x, int n), TUTTI_IN_BOTH(ldexp, x, n))
TUTTI_REAL(powr, (T x, T y), pow(x, y))
TUTTI_REAL(pown, (T x, int n), pow(x, T(n)))
TUTTI_REAL(rootn, (T x, int n), n % 2 ? copysign(pow(fabs(x), T(1) / n), x) : pow(x, T(1) / n))
TUTTI_REAL(tanpi, (T x), sinpi(x) / cospi(x))
TUTTI_REAL(acospi, (T x), acos(x) * T(M_1_PI))
TUTTI_REAL(asinpi, (T x), asin(x) * T(M_1_PI))
TUTTI_REAL(atanpi, (T x), atan(x) * T(M_1_PI))
TUTTI_REAL(atan2pi, (T x, T y), atan2(x, y) * T(M_1_PI))
TUTTI_REAL(maxmag, (T x, T y), fabs(x) > fabs(y) ? x : fabs(y) > fabs(x) ? y : fmax(x, y))
TUTTI_REAL(minmag, (T x, T y), fabs(x) < fabs(y) ? x : fabs(y) < fabs(x) ? y : fmin(x, y))
TUTTI_REAL(degrees, (T x), x * T(180 / M_PI))
TUTTI_REAL(radians, (T x), x * T(M_PI / 180))
TUTTI_REAL(mix, (T x, T y, T a), x + (y - x) * a)
TUTTI_REAL(step, (T edge, T x), x < edge ? 0 : 1)
TUTTI_REAL(sign, (T x), x > 0 ? 1 : x < 0 ? -1 : x == 0 ? x : 0)
TUTTI_LANEWISE(tutti_real, int, ilogb, (T x), sizeof(T) == 4 ? ::ilogbf(x) : ::ilogb(x))

#define TUTTI_FAST(name, ...) TUTTI_REAL(native_##name, __VA_ARGS__) TUTTI_REAL(half_##name, __VA_ARGS__)
TUTTI_FAST(sin, (float x), __sinf(x)) TUTTI_FAST(cos, (float x), __cosf(x)) TUTTI_FAST(tan, (float x), __tanf(x))
TUTTI_FAST(exp, (float x), __expf(x)) TUTTI_FAST(exp2, (float x), exp2(x)) TUTTI_FAST(exp10, (float x), __exp10f(x))
TUTTI_FAST(log, (float x), __logf(x)) TUTTI_FAST(log2, (float x), __log2f(x)) TUTTI_FAST(log10, (float x), __log10f(x))
TUTTI_FAST(sqrt, (T x), sqrt(x)) TUTTI_FAST(rsqrt, (T x), rsqrt(x)) TUTTI_FAST(recip, (T x), 1 / x)
TUTTI_FAST(divide, (T x, T y), x / y) TUTTI_FAST(powr, (float x, float y), __powf(x, y))

// Functions with a second result.
template <class V> V sincos(V x, V* cosine) { *cosine = cos(x); return sin(x); }
template <class V> V modf(V x, V* whole) { *whole = trunc(x); return copysign(x - *whole, x); }
template <class V> V fract(V x, V* whole) {
  using T = tutti_lane<V>;
  *whole = floor(x);
  return fmin(x - *whole, nextafter(T(1), T(0)));
}
template <class V, class I> V frexp(V x, I* exponent) {
  *exponent = tutti_each([](double lane) { int found; ::frexp(lane, &found); return found; }, x);
  return ldexp(x, -*exponent);
}

// Integers.
template <class T> constexpr int tutti_bits = 8 * sizeof(T);
template <class T> constexpr T tutti_most = T(~0ul >> (64 - tutti_bits<T> + tutti_is_signed<T>));
template <class T> constexpr T tutti_least = tutti_is_signed<T> ? T(-tutti_most<T> - 1) : T(0);
template <class T> T tutti_high_product(T x, T y) {
  if constexpr (sizeof(T) < 8) return T(tutti_if<tutti_is_signed<T>, long, ulong>(x) * y >> tutti_bits<T>);
  else return tutti_is_signed<T> ? T(__mul64hi(x, y)) : T(__umul64hi(x, y));
}
template <class T> T tutti_rotate(T x, T by) {
  const tutti_unsigned<T> bits = x, left = by & (tutti_bits<T> - 1);
  return T(bits << left | bits >> (-left & (tutti_bits<T> - 1)));
}
TUTTI_NUMBER(min, (T x, T y), y < x ? y : x)
TUTTI_NUMBER(max, (T x, T y), x < y ? y : x)
TUTTI_NUMBER(clamp, (T x, T low, T high), tutti_is_real<T> ? T(fmin(fmax(x, low), high)) : min(max(x, low), high))
TUTTI_LANEWISE(tutti_number, tutti_unsigned<T>, abs_diff, (T x, T y), tutti_unsigned<T>(max(x, y) | 0) - min(x, y))
TUTTI_LANEWISE(tutti_number, tutti_unsigned<T>, abs, (T x), abs_diff(x, T(0)))
TUTTI_NUMBER(add_sat, (T x, T y), y > 0 && x > T(tutti_most<T> - y) ? tutti_most<T> : y < 0 && x < T(tutti_least<T> - y) ? tutti_least<T> : x + y)
TUTTI_NUMBER(sub_sat, (T x, T y), y > 0 && x < T(tutti_least<T> + y) ? tutti_least<T> : y < 0 && x > T(tutti_most<T> + y) ? tutti_most<T> : x - y)
TUTTI_NUMBER(hadd, (T x, T y), (x >> 1) + (y >> 1) + (x & y & 1))
TUTTI_NUMBER(rhadd, (T x, T y), (x >> 1) + (y >> 1) + ((x | y) & 1))
TUTTI_NUMBER(clz, (T x), __clzll(tutti_unsigned<T>(x)) - (64 - tutti_bits<T>))
TUTTI_NUMBER(ctz, (T x), x == 0 ? tutti_bits<T> : __ffsll(x) - 1)
TUTTI_NUMBER(popcount, (T x), __popcll(tutti_unsigned<T>(x)))
TUTTI_NUMBER(mul24, (T x, T y), x * y)
TUTTI_NUMBER(mad24, (T x, T y, T z), x * y + z)
TUTTI_NUMBER(mul_hi, (T x, T y), tutti_high_product(x, y))
TUTTI_NUMBER(mad_hi, (T x, T y, T z), tutti_high_product(x, y) + z)
TUTTI_NUMBER(rotate, (T x, T by), tutti_rotate(x, by))
template <class A, class B> auto upsample(A high, B low) {
  using T = tutti_lane<A>;
  using Bits = tutti_if<sizeof(T) == 1, ushort, tutti_if<sizeof(T) == 2, uint, ulong>>;
  using Wide = tutti_if<tutti_is_signed<T>, tutti_signed<Bits>, Bits>;
  return tutti_each([](T x, tutti_unsigned<T> y) { return Wide(Bits(x) << tutti_bits<T> | y); }, high, low);
}
template <class T> T tutti_smooth(T t) { return t * t * (3 - 2 * t); }
TUTTI_REAL(smoothstep, (T low, T high, T x), tutti_smooth(clamp((x - low) / (high - low), T(0), T(1))))

// Geometry.
template <class A, class B> auto dot(A a, B b) {
  tutti_real<A, B> sum = tutti_at(a, 0) * tutti_at(b, 0);
  TUTTI_EACH((tutti_lanes<A, B>) - 1) sum += tutti_at(a, i + 1) * tutti_at(b, i + 1);
  return sum;
}
template <class V> auto length(V a) { return sqrt(dot(a, a)); }
template <class V> auto distance(V a, V b) { return length(a - b); }
template <class V> V normalize(V a) { return dot(a, a) == 0 ? a : a / length(a); }
template <class V> auto fast_length(V a) { return length(a); }
template <class V> auto fast_distance(V a, V b) { return distance(a, b); }
template <class V> V fast_normalize(V a) { return normalize(a); }
template <class V> V cross(V a, V b) {
  V result(0);
  TUTTI_EACH(3) result[i] = a[(i + 1) % 3] * b[(i + 2) % 3] - a[(i + 2) % 3] * b[(i + 1) % 3];
  return result;
}

// Reinterpretation and conversion.
template <class To, class From> To tutti_as(From value) {
  static_assert(sizeof(To) == sizeof(From), "as_ needs two types of the same size");
  To result;
  memcpy(&result, &value, sizeof result);
  return result;
}
#define TUTTI_AS_TYPE(value, To) tutti_as<To>(value)

template <class To, bool saturates, char rounding, class From> To tutti_convert_one(From x) {
  if constexpr (tutti_is_real<To>) {
    static_assert(rounding == ' ' || rounding == 'e', "Tutti translates conversions to floating point only with _rte");
    return To(x);
  } else if constexpr (tutti_is_real<From>) {
    x = rounding == 'e' ? rint(x) : rounding == 'p' ? ceil(x) : rounding == 'n' ? floor(x) : x;
    if (!saturates) return To(x);
    return x != x ? To(0) : x >= From(tutti_most<To>) ? tutti_most<To> : x <= From(tutti_least<To>) ? tutti_least<To> : To(x);
  } else {
    if (saturates && x < 0 && long(x) < long(tutti_least<To>)) return tutti_least<To>;
    return saturates && x > 0 && ulong(x) > ulong(tutti_most<To>) ? tutti_most<To> : To(x);
  }
}
template <class To, bool saturates, char rounding, class From> To tutti_convert(From value) {
  static_assert(tutti_lanes<To> == tutti_lanes<From>, "convert_ needs two types of the same width");
  return tutti_each([](tutti_lane<From> x) { return tutti_convert_one<tutti_lane<To>, saturates, rounding>(x); }, value);
}

// Tests give 1 for a scalar and all bits for a lane.
#define TUTTI_TEST(name, parameters, ...)                                            \
  template <class... A> auto name(A... values) {                                     \
    using T = tutti_real<A...>;                                                      \
    using Truth = tutti_if<tutti_lanes<A...> == 1, int, tutti_signed<T>>;            \
    return tutti_each([] parameters { return Truth((__VA_ARGS__) ? (tutti_lanes<A...> == 1 ? 1 : -1) : 0); }, values...); \
  }
TUTTI_TEST(isequal, (T x, T y), x == y) TUTTI_TEST(isnotequal, (T x, T y), x != y)
TUTTI_TEST(isgreater, (T x, T y), x > y) TUTTI_TEST(isgreaterequal, (T x, T y), x >= y)
TUTTI_TEST(isless, (T x, T y), x < y) TUTTI_TEST(islessequal, (T x, T y), x <= y)
TUTTI_TEST(islessgreater, (T x, T y), x < y || x > y) TUTTI_TEST(isnan, (T x), x != x)
TUTTI_TEST(isordered, (T x, T y), x == x && y == y) TUTTI_TEST(isunordered, (T x, T y), x != x || y != y)
TUTTI_TEST(isfinite, (T x), fabs(x) < INFINITY) TUTTI_TEST(isinf, (T x), fabs(x) == INFINITY)
TUTTI_TEST(isnormal, (T x), fabs(x) < INFINITY && fabs(x) >= (sizeof(T) == 4 ? FLT_MIN : DBL_MIN))
TUTTI_TEST(signbit, (T x), tutti_as<tutti_signed<T>>(x) < 0)

template <class V> int any(V mask) {
  int found = 0;
  TUTTI_EACH(tutti_lanes<V>) found |= tutti_signed<tutti_lane<V>>(tutti_at(mask, i)) < 0;
  return found;
}
template <class V> int all(V mask) { return !any(~mask); }
template <class A, class B, class C> auto select(A no, B yes, C mask) {
  using T = tutti_number<A, B>;
  return tutti_each([](T x, T y, tutti_lane<C> m) { return (tutti_lanes<C> == 1 ? m != 0 : any(m)) ? y : x; }, no, yes, mask);
}
// The ?: operator. With a scalar condition only one side is evaluated, and it may be a null pointer.
template <class C, class A, class B> auto tutti_choose(C condition, A yes, B no) {
  if constexpr (tutti_lanes<C> > 1) return select(no(), yes(), condition);
  else if constexpr (tutti_is_pointer<decltype(yes())>) return condition ? yes() : (decltype(yes()))no();
  else return condition ? yes() : no();
}
TUTTI_NUMBER(bitselect, (T x, T y, T mask),
             tutti_as<T>(tutti_unsigned<T>((tutti_as<tutti_unsigned<T>>(x) & ~tutti_as<tutti_unsigned<T>>(mask)) |
                                           (tutti_as<tutti_unsigned<T>>(y) & tutti_as<tutti_unsigned<T>>(mask)))))
template <class T, int n, class M> auto shuffle(tutti_vector<T, n> from, M mask) {
  return tutti_each([&](uint lane) { return from[lane % n]; }, mask);
}
template <class T, int n, class M> auto shuffle2(tutti_vector<T, n> a, tutti_vector<T, n> b, M mask) {
  return tutti_each([&](uint lane) { return (lane / n % 2 ? b : a)[lane % n]; }, mask);
}


// Loads and stores need only a lane's alignment. With the vector's they are one instruction.
template <int n, class T> tutti_vector<T, n> tutti_vload(size_t offset, const T* from) {
  tutti_vector<T, n> result;
  from += offset * n;
  if (n != 3 && size_t(from) % sizeof result == 0) return *(const tutti_vector<T, n>*)from;
  TUTTI_EACH(n) result[i] = from[i];
  return result;
}
template <int n, class T> void tutti_vstore(tutti_if<true, tutti_vector<T, n>, void> value, size_t offset, T* to) {
  to += offset * n;
  if (n != 3 && size_t(to) % sizeof value == 0) *(tutti_vector<T, n>*)to = value;
  else TUTTI_EACH(n) to[i] = value[i];
}
template <int n> auto tutti_vload_half(size_t offset, const half* from) {
  float lanes[n];
  TUTTI_EACH(n) asm("cvt.f32.f16 %0, %1;" : "=f"(lanes[i]) : "h"(from[offset * n + i].bits));
  if constexpr (n == 1) return lanes[0]; else return tutti_vload<n>(0, lanes);
}
template <int n, class V> void tutti_vstore_half(V value, size_t offset, half* to) {
  TUTTI_EACH(n) {
    ushort& bits = to[offset * n + i].bits;
    if constexpr (sizeof(tutti_lane<V>) == 8) asm("cvt.rn.f16.f64 %0, %1;" : "=h"(bits) : "d"(tutti_at(value, i)));
    else asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(float(tutti_at(value, i))));
  }
}

// The group copies together, and waiting is a barrier.
typedef int event_t;
template <class T> event_t async_work_group_copy(T* to, const T* from, size_t count, event_t event) {
  for (size_t at = get_local_linear_id(); at < count; at += ::blockDim.x * ::blockDim.y * ::blockDim.z) to[at] = from[at];
  return event;
}
inline void wait_group_events(int, event_t*) { __syncthreads(); }
template <class T> void prefetch(const T*, size_t) {}

// Atomics. CUDA's 64-bit ones take long long, which is signed only where that matters.
template <class T> using tutti_word = tutti_if<sizeof(T) == 8, unsigned long long, T>;
template <class T> using tutti_ordered = tutti_if<sizeof(T) == 8 && tutti_is_signed<T>, long long, tutti_word<T>>;
#define TUTTI_ATOMIC(name, cuda, Word, sign) \
  template <class T, class V> T atomic_##name(volatile T* at, V value) { return ::cuda((Word<T>*)at, sign Word<T>(T(value))); }
TUTTI_ATOMIC(add, atomicAdd, tutti_word, +) TUTTI_ATOMIC(sub, atomicAdd, tutti_word, -)
TUTTI_ATOMIC(xchg, atomicExch, tutti_word, +) TUTTI_ATOMIC(and, atomicAnd, tutti_word, +)
TUTTI_ATOMIC(or, atomicOr, tutti_word, +) TUTTI_ATOMIC(xor, atomicXor, tutti_word, +)
TUTTI_ATOMIC(min, atomicMin, tutti_ordered, +) TUTTI_ATOMIC(max, atomicMax, tutti_ordered, +)
template <class T> T atomic_inc(volatile T* at) { return atomic_add(at, 1); }
template <class T> T atomic_dec(volatile T* at) { return atomic_sub(at, 1); }
template <class T, class A, class B> T atomic_cmpxchg(volatile T* at, A expected, B value) {
  return ::atomicCAS((tutti_word<T>*)at, tutti_word<T>(T(expected)), tutti_word<T>(T(value)));
}

}  // namespace tutti_opencl
