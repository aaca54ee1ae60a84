// Each kernel runs as 2 groups of 64 work-items, with 256 bytes for each local argument. `one` is 1.
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#pragma OPENCL EXTENSION cl_khr_int64_base_atomics : enable
#include "checks.h"
#define IS_FIRST (get_global_id(0) == 0)
#define SAME(a, b) CHECK(all((a) == (b)))
#define KERNEL(name) \
  __kernel void name(__global int* restrict lines, global uint* scratch, const int one, __local float* first, local int second[])

constant float weights[3] = {0.25f, 0.5f, 0.25f};
__constant const int4 steps = (int4)(1, 2, 3, 4);
typedef float4 colour;
typedef struct {
  float x, lo;  // These are also swizzles.
  float4 a;
  int2 s0[2];
} Sample;
struct pair {
  int class, new;  // And these are words of C++.
};
enum side { left, right = 3 };

inline float total(constant float* values, int count) {
  float sum = 0;
  for (__constant float* at = values; at != values + count; ++at) sum += *at;
  return sum;
}
static void add_to(local float* place, float amount) { *place += amount; }
colour brighter(colour c) { return (colour)(c.xyz * 2, c.w); }
Sample sample_of(float x) { return (Sample){x, 2 * x, (float4)(x)}; }

// A float's atomic sum, as OpenCL programs write it.
void atomic_add_float(volatile global float* place, float amount) {
  union {
    uint bits;
    float number;
  } old, next;
  do {
    old.number = *place;
    next.number = old.number + amount;
  } while (atomic_cmpxchg((volatile global uint*)place, old.bits, next.bits) != old.bits);
}

KERNEL(syntax) {
  CHECK(get_global_size(0) == 128 && get_local_size(0) == 64 && get_num_groups(0) == 2 && get_global_offset(0) == 0);
  CHECK(get_global_id(0) == get_group_id(0) * 64 + get_local_id(0) && get_global_id(1) == 0 && get_local_size(2) == 1);
  CHECK(sizeof(float3) == 16 && sizeof(long) == 8 && sizeof(uchar16) == 16 && sizeof(Sample) == 48);
  CHECK(total(weights, 3) == 1 && steps.z == 3 && right == 3 && UINT_MAX == ~0u && (char)(255 * one) < 0);

  float4 v = (float4)(one, 2, 3, 4);
  const float2 two = (float2)(5.0f * one, 6.0f);
  float8 wide = (float8)(v, two, 7, 8);
  float4 zero = 0, braced = {1, 2, 3, 4};
  SAME(v.wzyx, (float4)(4, 3, 2, 1));
  SAME(wide.hi.lo, two);
  SAME(wide.even + wide.odd, (float4)(3, 7, 11, 15));
  SAME(wide.s7610, ((float4){8, 7, 2, 1}));
  SAME(v.xxy * 2 - 1.0f, (float3)(1, 1, 3));
  SAME(12 / v + -v * braced + zero, (float4)(11, 2, -5, -13));
  SAME(brighter(v), (float4)(2, 4, 6, 4));
  CHECK((v + v).y == 4 && brighter(v).zw.x == 6 && ((float16)(wide, wide)).sF == 8 && (float)(v).z == 3);
  v.xy = v.yx;
  v.zw *= two;
  v.x += 1, v.y++;
  wide.lo.hi = 0;
  wide.hi.s0 = 9;
  SAME(v, (float4)(3, 2, 15, 24));
  SAME(wide, (float8)(1, 2, 0, 0, 9, 6, 7, 8));

  int4 n = steps * one;
  SAME(n > 2, (int4)(0, 0, -1, -1));
  SAME((n << 33 | 1) % 4 ^ ~n, (int4)(-3, -4, -1, -6));
  SAME(!(n - 1) || n == 4, (int4)(-1, 0, 0, -1));
  SAME(v > 10 ? -v : n < 2 ? (float4)(0) : v, (float4)(0, 2, -15, -24));
  CHECK((v.x > 2 ? n.y : n.x++) == 2 && n.x == 1 && (dot(v, v) < 0 ? scratch : 0) == 0);
  n += 2, n <<= (int4)(0, 1, 0, 1), ++n;
  SAME(n, (int4)(4, 9, 6, 13));
  SAME((uchar2)(200, 1) + (uchar2)(100 * one), (uchar2)(44, 101));

  Sample s = sample_of(one), *p = &s, all_of[2] = {s, s};
  s.a.xy = (float2)(s.lo, p->x + 4);
  p->s0[one].y = 7;
  all_of[one].a.lo.y = 8;
  float4* pointer = &s.a;
  pointer->w = 3;
  struct pair names = {.class = 1, .new = 2};
  CHECK(s.a.x == 2 && p->a.lo.y == 5 && s.s0[1].hi == 7 && all_of[1].a.y == 8 && s.a.w == 3 && sample_of(2).lo == 4);
  CHECK(names.class + names.new == 3);
}

__attribute__((reqd_work_group_size(64, 1, 1))) KERNEL(memory) {
  const size_t t = get_local_id(0);
  __local float tile[8][9];
  local int flag;
  const __constant int table[2] = {4, 5};
  __global float* mine = (__global float*)scratch + get_group_id(0) * 64;
  __local float* row = tile[t / 8];
  __private float own[4] = {1, 2, 3, 4};
  row[t % 8] = first[t] = mine[t] = t;
  second[t] = -t;
  add_to(first + t, 1);
  if (t == 5) flag = 7 * one;
  barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
  CHECK(tile[t % 8][t / 8] == t % 8 * 8 + t / 8 && flag == 7 && table[one] == 5);
  CHECK(first[63 - t] == 64 - t && second[63 - t] == (int)t - 63);
  SAME(vload4(1, mine), (float4)(4, 5, 6, 7));
  SAME(vload4(0, mine + 1), (float4)(1, 2, 3, 4));
  SAME(vload3(one, first), (float3)(4, 5, 6));
  SAME(((global float4*)mine)[one], (float4)(4, 5, 6, 7));
  vstore2((float2)(8, 9), 0, own + one);
  CHECK(own[0] == 1 && own[1] == 8 && own[2] == 9 && own[3] == 4);
  global half* halves = (global half*)(scratch + 256) + 2 * get_global_id(0);
  vstore_half2((float2)(1.5f, 2049.0f), 0, halves);
  CHECK(vload_half(0, halves) == 1.5f && vload_half2(0, halves).y == 2048);
  barrier(CLK_LOCAL_MEM_FENCE);
  event_t copied = async_work_group_copy(first, (const global float*)mine + 32, 32, 0);
  wait_group_events(1, &copied);
  CHECK(first[t % 32] == 32 + t % 32);
}

KERNEL(atomics) {
  local uint counts[3];
  const int t = get_local_id(0);
  global uint* mine = scratch + 8 * get_group_id(0);
  second[t] = t == 3 ? -1 : 0;
  counts[t % 3] = 0;
  barrier(CLK_LOCAL_MEM_FENCE);
  atomic_add(&second[0], t), atomic_sub(second + 1, 2), atomic_min(&second[2], -t), atomic_and(&second[3], ~(1 << t % 8));
  atomic_or(&second[4], 1 << t % 4), atomic_xor(&counts[2], t + 1), atomic_xchg(&second[6], 9);
  const bool won = atomic_cmpxchg(&second[5], 0, t + 1) == 0;
  atomic_inc(&counts[0]), atomic_dec(&counts[1]), atomic_max(mine + 1, t);
  atom_add((volatile global ulong*)(mine + 2), 1ul << 33);
  atomic_add_float((global float*)mine, 0.5f);
  FENCE(mem_fence(CLK_GLOBAL_MEM_FENCE));
  barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
  CHECK(second[0] == 2016 && second[1] == -128 && second[2] == -63 && second[3] == -256 && second[4] == 15 && second[6] == 9);
  CHECK(won == (second[5] == t + 1) && counts[0] == 64 && counts[1] == -64u && counts[2] == 64);
  CHECK(as_float(mine[0]) == 32 && mine[1] == 63 && mine[3] == 128);
}

KERNEL(maths) {
  const float x = 0.5f * one;
  const float4 v = (float4)(-1.5f, x, 2.5f, 300);
  const int4 n = (int4)(-3, 0, 5, 1 << 20) * one;
  NEAR(sin(x) + cos(x) + tan(x), 1.903311f);
  NEAR(native_sin(x) + native_cos(x) + native_exp(x) + native_log(x) + native_powr(x, 2) + native_divide(x, 4.0f), 2.687582f);
  NEAR(exp(v).y + log(x) + log2(x) + exp2(x) + log10(x) + tanh(x) + erf(x), 2.051375f);
  NEAR(sqrt(8 * x) + rsqrt(x / 2) + rootn(54 * x, 3) + pow(v, 3.0f).y + pown(x, 2) + hypot(3, 8 * x), 12.375f);
  NEAR(atan2(x, x) * 4 + degrees(M_PI_F * x) + smoothstep(0.0f, 2.0f, x), M_PI + 90.15625f);
  CHECK(sizeof(sqrt(x)) == 4 && sqrt(2.0 * one) == 1.4142135623730951 && fmax(x, NAN) == x && fmod(14 * x, 4) == 3);
  SAME(floor(v) + ceil(v) + round(v) + rint(v), (float4)(-7, 2, 10, 1200));
  SAME(clamp(v, 0.0f, 2.0f) + step(1.0f, v) + sign(v), (float4)(-1, 1.5f, 4, 4));
  SAME(mad(v, v, (float4)(1)).xyz + mix(v, (float4)(0), x).xyz + fmin(v, 1.0f).xyz, (float3)(1, 2, 9.5f));
  SAME(max(n, 1) + min(n, (int4)(2)) + convert_int4(abs(n)), (int4)(1, 1, 12, (1 << 21) + 2));
  CHECK(dot(v.xy, v.zx) == -4.5f && all(cross((float3)(one, 0, 0), (float3)(0, 2, 0)) == (float3)(0, 0, 2)));
  NEAR(length((float2)(3, 8 * x)) + distance(v.xy, v.zy) + normalize((float3)(0, 3, 8 * x)).z, 9.8f);
  float4 whole;
  float cosine;
  int exponent;
  CHECK(fract(v, &whole).x == x && whole.x == -2 && modf(v, &whole).x == -x && frexp(16 * x, &exponent) == x && exponent == 4);
  const float sine = sincos(x, &cosine);
  NEAR(sine - cosine, -0.398157f);

  SAME(convert_int4(v), (int4)(-1, 0, 2, 300));
  SAME(convert_uchar4_sat_rte(v), (uchar4)(0, 0, 2, 255));
  SAME(convert_int4_rtn(v) + convert_int4_rtp(v), (int4)(-3, 1, 5, 600));
  SAME(convert_float4(convert_short4_sat(n)), (float4)(-3, 0, 5, 32767));
  CHECK(convert_uint_sat(-one) == 0 && convert_int_sat(1e20f * x) == INT_MAX && as_uint(x) == 0x3f000000 && as_uchar4(258 * one).y == 1);
  SAME(select(v, (float4)(9), n), (float4)(9, x, 2.5f, 300));
  SAME(isless(v, (float4)(1)) + isnan(v * NAN) + signbit(v), (int4)(-3, -2, -1, -1));
  CHECK(select(1, 2, 4 * one) == 2 && isinf(x * INFINITY) == 1 && any(n) && !all(n) && bitselect(0xf0, 0x0f, 0x3c * one) == 0xcc);
  SAME(shuffle(v, (uint2)(3, 5)) + shuffle2(v, -v, (uint2)(4, 2)), (float2)(301.5f, 3));
  CHECK(popcount(255 * one) == 8 && clz(one) == 31 && clz((uchar)one) == 7 && rotate(0x80000001u, 1u * one) == 3 && abs(-3 * one) - 4 > 0);
  CHECK(add_sat(INT_MAX, one) == INT_MAX && sub_sat(1u, 2u * one) == 0 && hadd(INT_MAX, 2 * one) == 1 << 30 && rhadd(1, 2 * one) == 2);
  CHECK(mul_hi(1u << 31, 6u * one) == 3 && mul_hi(-1l, 2l * one) == -1 && mad24(3, 5 * one, 1) == 16 && abs_diff(-one, 4) == 5);
  CHECK(upsample((uchar)one, (uchar)2) == 258 && mul24(-3, 5 * one) == -15);
}
