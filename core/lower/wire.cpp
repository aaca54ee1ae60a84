#include "tutti/core/lower/wire.hpp"

#include <fmt/core.h>

#include <bit>
#include <charconv>
#include <cmath>

#include "tutti/core/base/errors.hpp"
#include "tutti/core/base/hash.hpp"
#include "tutti/core/base/names.hpp"

namespace tutti {
namespace {

constexpr struct {
  std::string_view name;
  Wire wire;
} floats[] = {{"float32", {Wire::Kind::float32, 32}},
              {"bfloat16", {Wire::Kind::bfloat16, 16}},
              {"float16", {Wire::Kind::float16, 16}}};

// Half the distance from 1 to the next number.
double rounding_of(DataType type) {
  constexpr double roundings[] = {0x1p-24, 0x1p-53, 0x1p-11, 0x1p-8};
  return roundings[static_cast<int>(type)];
}

bool is_narrower(Wire wire, DataType type) {
  return size_of(Elements{Wire::tile}, wire) < size_of(Elements{Wire::tile}, type);
}

bool is_valid(Wire wire) {
  for (const auto& known : floats)
    if (known.wire == wire) return true;
  return wire.kind == Wire::Kind::fixed && wire.bits >= Wire::least_bits && wire.bits <= Wire::most_bits;
}

[[noreturn]] void refuse(std::string_view name) {
  throw BadInput(
      fmt::format("got the wire format \"{}\", expected float32, float16, bfloat16, or fixed{} to fixed{}",
                  name, Wire::least_bits, Wire::most_bits));
}

}  // namespace

Wire parse_wire(std::string_view name) {
  for (const auto& known : floats)
    if (same_name(name, known.name)) return known.wire;
  const std::size_t digits = std::min(name.find_first_of("0123456789"), name.size());
  Wire wire = Wire::fixed(0);
  const auto parsed = std::from_chars(name.begin() + digits, name.end(), wire.bits);
  if (!same_name(name.substr(0, digits), "fixed") || parsed.ptr != name.end() || !is_valid(wire))
    refuse(name);
  return wire;
}

std::string to_string(Wire wire) {
  for (const auto& known : floats)
    if (known.wire == wire) return std::string(known.name);
  return wire.is_lossy() ? fmt::format("fixed{}", wire.bits) : "whole";
}

// A scale exceeds its group's largest value, and so the group's norm, by at most 1/16. Each value is off by
// at most half a step. The codec's own arithmetic and the result's type round a little more.
double guaranteed_error(Wire wire, DataType type) {
  const double through_float32 = 1 + 0x1p-12;
  if (!wire.is_lossy()) return 0;
  if (wire.kind == Wire::Kind::float32) return rounding_of(DataType::float32);
  if (wire.kind == Wire::Kind::bfloat16) return rounding_of(DataType::bfloat16) * through_float32;
  if (wire.kind == Wire::Kind::float16) return rounding_of(DataType::float16) * through_float32;
  const double levels = std::ldexp(1, wire.bits - 1) - 2;
  const double steps = 17.0 / 16 * std::sqrt(double{Wire::group}) / (2 * levels);
  return steps + (1 + steps) * (rounding_of(type) * through_float32 + 4 * 0x1p-53);
}

std::uint64_t Accuracy::hash() const {
  return allows_loss()
             ? Hasher().add(std::bit_cast<std::uint64_t>(tolerance), wire.kind, wire.bits, measured).value()
             : 0;
}

WireChoice choose_wire(const Accuracy& accuracy, DataType type) {
  const auto [tolerance, named, measured] = accuracy;
  if (!accuracy.allows_loss()) return {};
  if (!(tolerance >= 0 && tolerance < 1))
    throw BadInput(fmt::format("got a tolerance of {}, expected at least 0 and less than 1", tolerance));
  if (!is_floating(type))
    throw BadInput(fmt::format("only floating-point data can be lossy, and {} is an integer", name_of(type)));
  if (named.is_lossy()) {
    if (!is_valid(named)) refuse(to_string(named));
    if (!is_narrower(named, type))
      return {{}, fmt::format("{} is no narrower than {}", to_string(named), name_of(type))};
    if (tolerance > 0 && guaranteed_error(named, type) > tolerance)
      throw BadInput(fmt::format("{} guarantees an error of {:.2g}, which misses the tolerance of {:.2g}",
                                 to_string(named), guaranteed_error(named, type), tolerance));
    return {named};
  }
  for (Wire wire = Wire::fixed(Wire::least_bits); is_valid(wire) && is_narrower(wire, type); ++wire.bits)
    if (guaranteed_error(wire, type) <= tolerance) return {wire};
  return {{}, fmt::format("no format narrower than {} guarantees this tolerance", name_of(type))};
}

}  // namespace tutti
