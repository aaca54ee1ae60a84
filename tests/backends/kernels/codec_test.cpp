#include "tutti/backends/kernels/codec.hpp"

#include <doctest/doctest.h>

#include <cmath>
#include <cstring>
#include <limits>
#include <random>
#include <vector>

#include "tutti/backends/kernels/element_types.hpp"
#include "tutti/core/base/errors.hpp"

namespace tutti {
namespace {

template <class Real>
constexpr DataType type_of = sizeof(Real) == 8 ? DataType::float64 : DataType::float32;

template <class Real>
std::vector<unsigned> encode(const std::vector<Real>& values, Wire wire, InstructionSet set,
                             DataType type = type_of<Real>) {
  const Elements count{std::ssize(values)};
  std::vector<unsigned> words(size_of(count, wire).value / 4 + 1, 0xa5a5a5a5);
  Codec(wire, type, set)
      .encode(reinterpret_cast<std::byte*>(words.data()), reinterpret_cast<const std::byte*>(values.data()),
              count);
  CHECK(words.back() == 0xa5a5a5a5);
  return words;
}

template <class Real>
std::vector<Real> round_trip(const std::vector<Real>& values, Wire wire,
                             InstructionSet set = instruction_sets().back(), DataType type = type_of<Real>) {
  std::vector<Real> result(values.size() + 1, 77);
  Codec(wire, type, set)
      .decode(reinterpret_cast<std::byte*>(result.data()),
              reinterpret_cast<const std::byte*>(encode(values, wire, set, type).data()),
              Elements{std::ssize(values)}, values.size() % 2 == 0);
  CHECK(result.back() == 77);
  result.pop_back();
  return result;
}

// Less what the spacing of subnormal results may add.
template <class Real>
long double error_of(const std::vector<Real>& exact, const std::vector<Real>& rounded) {
  long double error = 0, norm = 0;
  for (std::size_t i = 0; i < exact.size(); ++i) {
    const long double off = std::abs(static_cast<long double>(rounded[i]) - exact[i]);
    const long double beyond = off - std::numeric_limits<Real>::denorm_min() / 2.0L;
    error += beyond < 0 ? 0 : beyond * beyond;
    norm += static_cast<long double>(exact[i]) * exact[i];
  }
  return error == 0 ? 0 : std::sqrt(error / norm);
}

// The last kind is the worst there is: one value sets each scale, and the others lie halfway between levels.
template <class Real>
std::vector<Real> hostile(std::mt19937_64& random, int bits) {
  using Limits = std::numeric_limits<Real>;
  const auto between = [&](int least, int most) {
    return std::uniform_int_distribution(least, most)(random);
  };
  const auto unit = [&] { return std::uniform_real_distribution<Real>(-1, 1)(random); };
  const int lowest = Limits::min_exponent - Limits::digits, highest = Limits::max_exponent - 1;
  const int kind = between(0, 6), exponent = between(lowest, highest);
  std::vector<Real> values(between(0, 3) == 0 ? between(0, 40) : between(500, 1100));
  for (std::size_t i = 0; i < values.size(); ++i) {
    const Real half_step = Real(17.0 / 16 / (std::ldexp(1, bits) - 4));
    const Real by_kind[] = {std::ldexp(unit(), exponent),
                            std::ldexp(unit(), between(lowest, highest)),
                            between(0, 3) == 0 ? Limits::max() : Limits::max() * unit(),
                            Limits::denorm_min() * Real(between(-999, 999)),
                            between(0, 40) == 0 ? std::ldexp(unit(), exponent) : 0,
                            Real(1e6) + unit(),
                            std::ldexp(i % Wire::tile < 16 ? 1 + Limits::epsilon() : half_step, exponent)};
    values[i] = by_kind[kind];
  }
  return values;
}

TEST_CASE_TEMPLATE("no finite input exceeds the guaranteed error, and all processors make the same words",
                   Real, float, double) {
  std::mt19937_64 random(11);
  long double closest = 0;
  for (int trial = 0; trial < 1500; ++trial) {
    const int bits = Wire::least_bits + trial % (Wire::most_bits - Wire::least_bits + 1);
    const Wire wire = trial % 7 == 0 ? parse_wire("float16") : Wire::fixed(bits);
    const std::vector<Real> values = hostile<Real>(random, bits);
    const long double share =
        error_of(values, round_trip(values, wire)) / guaranteed_error(wire, type_of<Real>);
    CAPTURE(trial);
    CHECK(share <= 1);
    if (wire.kind == Wire::Kind::fixed) closest = std::max(closest, share);
    for (const InstructionSet set : instruction_sets()) {
      CHECK(encode(values, wire, set) == encode(values, wire, InstructionSet::baseline));
      CHECK(round_trip(values, wire, set) == round_trip(values, wire));
    }
  }
  CHECK(closest > 0.9);  // So no narrower width would do.
}

TEST_CASE("NaN and the infinities keep their places and kinds, and leave their neighbours accurate") {
  constexpr double infinity = std::numeric_limits<double>::infinity();
  for (const char* name : {"float32", "bfloat16", "float16", "fixed3", "fixed16", "fixed31", "fixed52"}) {
    CAPTURE(name);
    std::vector<double> values(700);
    for (std::size_t i = 0; i < values.size(); ++i) values[i] = std::sin(static_cast<double>(i));
    std::vector<double> finite = values;
    for (const int at : {0, 650})
      values[at] = infinity, values[at + 16] = -infinity, values[at + 32] = -std::nan("");
    std::vector<double> result = round_trip(values, parse_wire(name));
    for (const int at : {0, 650}) {
      CHECK((result[at] == infinity && result[at + 16] == -infinity && std::isnan(result[at + 32])));
      for (const int place : {at, at + 16, at + 32}) result[place] = finite[place] = 0;
    }
    CHECK(error_of(finite, result) <= guaranteed_error(parse_wire(name), DataType::float64));
    CHECK(round_trip(std::vector<double>(600), parse_wire(name)) == std::vector<double>(600));
  }
}

TEST_CASE("the casts round to nearest, and leave float32's range as the processor's own cast does") {
  const std::vector<double> values{1 + 0x1p-24, 1 + 0x1.8p-24, -1e40, 1e-50, 1 + 0x1.8p-8};
  const double infinity = std::numeric_limits<double>::infinity();
  CHECK(round_trip(values, parse_wire("float32")) ==
        std::vector<double>{1, 1 + 0x1p-23, -infinity, 0, values[4]});
  CHECK(round_trip(values, parse_wire("bfloat16")) == std::vector<double>{1, 1, -infinity, 0, 1 + 0x1p-7});
}

TEST_CASE("16-bit floats stay finite and within the bound") {
  for (const DataType type : {DataType::float16, DataType::bfloat16}) {
    std::vector<unsigned short> values(1000);
    const unsigned short largest = type == DataType::float16 ? 0x7bff : 0x7f7f;
    for (std::size_t i = 0; i < values.size(); ++i)
      values[i] = static_cast<unsigned short>(largest - i % 300);
    const auto result = round_trip(values, Wire::fixed(8), instruction_sets().back(), type);
    Tally tally;
    tally.add(reinterpret_cast<const std::byte*>(values.data()),
              reinterpret_cast<const std::byte*>(result.data()), Elements{1000}, type);
    CHECK(tally.relative_error() > 0);
    CHECK(tally.relative_error() <= guaranteed_error(Wire::fixed(8), type));
  }
}

TEST_CASE("a tolerance picks the narrowest width that guarantees it") {
  for (double tolerance = 0.5; tolerance > 1e-14; tolerance /= 3) {
    const Wire wire = choose_wire({tolerance}, DataType::float64).wire;
    CHECK(guaranteed_error(wire, DataType::float64) <= tolerance);
    CHECK(guaranteed_error(Wire::fixed(wire.bits - 1), DataType::float64) > tolerance);
  }
  CHECK(!choose_wire({}, DataType::int32).wire.is_lossy());
  CHECK(!choose_wire({1e-16}, DataType::float64).wire.is_lossy());
  CHECK(!choose_wire({1e-8}, DataType::float32).wire.is_lossy());
  CHECK_THROWS_AS(choose_wire({1e-3}, DataType::int32), BadInput);
  CHECK_THROWS_AS(choose_wire({std::nan("")}, DataType::float64), BadInput);
  CHECK_THROWS_AS(choose_wire({1e-6, Wire::fixed(8)}, DataType::float64), BadInput);
}

}  // namespace
}  // namespace tutti
