#line 2 "opencl_vectors.cuh"
// OpenCL C's types for NVRTC. They are in a namespace, where they hide CUDA's of the same names.
namespace tutti_opencl {

typedef unsigned char uchar;
typedef unsigned short ushort;
typedef unsigned int uint;
typedef unsigned long ulong, uintptr_t, size_t;
typedef long intptr_t, ptrdiff_t;
// For storage only, as in OpenCL C without its extension.
struct half { ushort bits; };

template <bool, class Yes, class No> struct tutti_choice { using type = Yes; };
template <class Yes, class No> struct tutti_choice<false, Yes, No> { using type = No; };
template <bool condition, class Yes, class No> using tutti_if = typename tutti_choice<condition, Yes, No>::type;
template <class T> constexpr bool tutti_is_pointer = false;
template <class T> constexpr bool tutti_is_pointer<T*> = true;
template <class T> constexpr bool tutti_is_real = T(0.5) != T(0);
template <class T> constexpr bool tutti_is_signed = T(-1) < T(0);
template <class T>
using tutti_signed = tutti_if<sizeof(T) == 1, char, tutti_if<sizeof(T) == 2, short, tutti_if<sizeof(T) == 4, int, long>>>;
template <class T>
using tutti_unsigned = tutti_if<sizeof(T) == 1, uchar, tutti_if<sizeof(T) == 2, ushort, tutti_if<sizeof(T) == 4, uint, ulong>>>;

template <class T, int n> struct tutti_vector;
template <class T, int n> struct tutti_places;
template <class T, int n> using tutti_shaped = tutti_if<n == 1, T, tutti_vector<T, n>>;

template <class T> struct tutti_shape { using Lane = T; static constexpr int lanes = 1; };
template <class T, int n> struct tutti_shape<tutti_vector<T, n>> { using Lane = T; static constexpr int lanes = n; };
template <class T, int n> struct tutti_shape<tutti_places<T, n>> : tutti_shape<tutti_vector<T, n>> {};
template <class T> struct tutti_shape<const T> : tutti_shape<T> {};
template <class T> struct tutti_shape<T&> : tutti_shape<T> {};
template <class T> struct tutti_shape<T&&> : tutti_shape<T> {};
template <class T> using tutti_lane = typename tutti_shape<T>::Lane;
template <class... A> constexpr int tutti_lanes = [] {
  int most = 1;
  ((most = tutti_shape<A>::lanes > most ? tutti_shape<A>::lanes : most), ...);
  return most;
}();

#define TUTTI_EACH(n) _Pragma("unroll") for (int i = 0; i < (n); ++i)

template <class T> constexpr auto tutti_at(const T& value, int i) {
  if constexpr (tutti_shape<T>::lanes == 1) return value; else return value[i];
}

// Applies a function lane by lane. A scalar stands in every lane.
template <class F, class... A> constexpr auto tutti_each(F function, const A&... values) {
  constexpr int n = tutti_lanes<A...>;
  static_assert(((tutti_shape<A>::lanes == 1 || tutti_shape<A>::lanes == n) && ...), "vectors of different widths");
  if constexpr (n == 1) {
    return function(values...);
  } else {
    tutti_vector<decltype(function(tutti_at(values, 0)...)), n> result{};
    TUTTI_EACH(n) result[i] = function(tutti_at(values, i)...);
    return result;
  }
}

// Swizzles: how many lanes of n they pick, and which is the i-th.
template <int... picked> struct tutti_pick {
  template <int n> static constexpr int count() {
    static_assert(((picked < n) && ...), "the vector has no such component");
    return sizeof...(picked);
  }
  static constexpr int lane(int, int i) {
    int at = 0, found = 0;
    ((found = at++ == i ? picked : found), ...);
    return found;
  }
};
template <int halves, int first, int stride> struct tutti_half {
  template <int n> static constexpr int count() { return (n + 1) / 2; }
  static constexpr int lane(int n, int i) { return halves * ((n + 1) / 2) + first + stride * i; }
};
using tutti_lo = tutti_half<0, 0, 1>;
using tutti_hi = tutti_half<1, 0, 1>;
using tutti_even = tutti_half<0, 0, 2>;
using tutti_odd = tutti_half<0, 1, 2>;

#define TUTTI_ARITHMETIC(X) X(+) X(-) X(*) X(/) X(%) X(&) X(|) X(^)

template <class P, class T, int n, class V> constexpr decltype(auto) tutti_place(V& vector) {
  constexpr int count = P::template count<n>();
  if constexpr (count == 1) {
    return vector[P::lane(n, 0)];
  } else {
    tutti_places<T, count> places{};
    TUTTI_EACH(count) places.lanes[i] = &vector[P::lane(n, i)];
    return places;
  }
}

// A swizzle that is assigned to.
template <class T, int n> struct tutti_places {
  using V = tutti_vector<T, n>;
  T* lanes[n];

  T& operator[](int i) const { return *lanes[i]; }
  template <class P> decltype(auto) place() const { return tutti_place<P, T, n>(*this); }
  V value() const {
    V result;
    TUTTI_EACH(n) result[i] = *lanes[i];
    return result;
  }
  V operator=(V other) {
    TUTTI_EACH(n) *lanes[i] = other[i];
    return other;
  }
#define TUTTI_ASSIGN(op) template <class B> V operator op##=(B other) { return *this = value() op other; }
  TUTTI_ARITHMETIC(TUTTI_ASSIGN) TUTTI_ASSIGN(<<) TUTTI_ASSIGN(>>)
};

template <class T, int n> struct alignas(sizeof(T) * (n == 3 ? 4 : n)) tutti_vector {
  using V = tutti_vector;
  using Mask = tutti_vector<tutti_signed<T>, n>;
  T lanes[n == 3 ? 4 : n];

  tutti_vector() = default;
  constexpr tutti_vector(T all) : lanes{} { TUTTI_EACH(n) lanes[i] = all; }
  template <class A, class B, class... C> constexpr tutti_vector(A a, B b, C... rest) : lanes{} {
    static_assert(tutti_lanes<A> + tutti_lanes<B> + (0 + ... + tutti_lanes<C>) == n, "wrong number of components");
    int at = 0;
    append(at, a), append(at, b), (append(at, rest), ...);
  }
  template <class A> constexpr void append(int& at, const A& part) {
    TUTTI_EACH(tutti_lanes<A>) lanes[at++] = T(tutti_at(part, i));
  }

  constexpr T& operator[](int i) { return lanes[i]; }
  constexpr const T& operator[](int i) const { return lanes[i]; }
  template <class P> decltype(auto) place() { return tutti_place<P, T, n>(*this); }
  // Several lanes are a constant copy, so that no assignment to them is lost.
  template <class P> constexpr const auto pick() const {
    tutti_shaped<T, P::template count<n>()> result{};
    if constexpr (P::template count<n>() == 1) result = lanes[P::lane(n, 0)];
    else TUTTI_EACH(P::template count<n>()) result[i] = lanes[P::lane(n, i)];
    return result;
  }
  template <class P, class = tutti_if<P::template count<n>() == 1, int, void>&> constexpr T& pick() {
    return lanes[P::lane(n, 0)];
  }

#define TUTTI_BINARY(op)                                                                                     \
  friend constexpr V operator op(V a, V b) { return tutti_each([](T x, T y) { return T(x op y); }, a, b); } \
  V& operator op##=(V other) { return *this = *this op other; }
  TUTTI_ARITHMETIC(TUTTI_BINARY)
#define TUTTI_SHIFT(op)                                                                        \
  template <class B> constexpr V operator op(B by) const {                                     \
    return tutti_each([](T x, int y) { return T(x op(y & (8 * sizeof(T) - 1))); }, *this, by); \
  }                                                                                            \
  template <class B> V& operator op##=(B by) { return *this = *this op by; }
  TUTTI_SHIFT(<<) TUTTI_SHIFT(>>)
#define TUTTI_COMPARISON(op) \
  friend Mask operator op(V a, V b) { return tutti_each([](T x, T y) { return tutti_signed<T>(-(x op y)); }, a, b); }
  TUTTI_COMPARISON(==) TUTTI_COMPARISON(!=) TUTTI_COMPARISON(<) TUTTI_COMPARISON(>) TUTTI_COMPARISON(<=)
  TUTTI_COMPARISON(>=) TUTTI_COMPARISON(&&) TUTTI_COMPARISON(||)

  constexpr V operator+() const { return *this; }
  constexpr V operator-() const { return tutti_each([](T x) { return T(-x); }, *this); }
  constexpr V operator~() const { return tutti_each([](T x) { return T(~x); }, *this); }
  Mask operator!() const { return *this == V(0); }
  V& operator++() { return *this += V(1); }
  V& operator--() { return *this -= V(1); }
  V operator++(int) { const V old = *this; ++*this; return old; }
  V operator--(int) { const V old = *this; --*this; return old; }
};

#define TUTTI_VECTORS(T)           \
  typedef tutti_vector<T, 2> T##2; \
  typedef tutti_vector<T, 3> T##3; \
  typedef tutti_vector<T, 4> T##4; \
  typedef tutti_vector<T, 8> T##8; \
  typedef tutti_vector<T, 16> T##16;
TUTTI_VECTORS(char) TUTTI_VECTORS(uchar) TUTTI_VECTORS(short) TUTTI_VECTORS(ushort) TUTTI_VECTORS(int)
TUTTI_VECTORS(uint) TUTTI_VECTORS(long) TUTTI_VECTORS(ulong) TUTTI_VECTORS(float) TUTTI_VECTORS(double)

// A member whose name is also a swizzle.
#define TUTTI_MEMBER(object, name, ...)                                                    \
  [](auto&& whole) -> decltype(auto) {                                                     \
    if constexpr (tutti_shape<decltype(whole)>::lanes > 1) return whole.template __VA_ARGS__; \
    else return (whole.name);                                                              \
  }(object)

// A kernel's `local` argument.
extern __shared__ __align__(128) char tutti_shared[];
struct tutti_local {
  unsigned offset;
  template <class T> operator T*() const { return (T*)(tutti_shared + offset); }
};

}  // namespace tutti_opencl
