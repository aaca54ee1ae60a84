// Formats in which floating-point data can travel, with their sizes and the errors that they guarantee.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "tutti/core/base/data_type.hpp"

namespace tutti {

struct Wire {
  enum class Kind : std::uint8_t {
    whole,     // The data as it is.
    float32,   // A cast.
    bfloat16,  // A cast.
    float16,   // With a scale for each group.
    fixed      // Integers of `bits` bits, with a scale for each group.
  };
  // A group of values shares a scale, and a tile is 16 interleaved groups. Tiles decode independently.
  static constexpr std::int64_t group = 32, tile = 16 * group;
  static constexpr int least_bits = 3, most_bits = 52;

  Kind kind = Kind::whole;
  int bits = 0;

  static constexpr Wire fixed(int bits) { return {Kind::fixed, bits}; }
  constexpr bool is_lossy() const { return kind != Kind::whole; }
  constexpr bool is_scaled() const { return kind >= Kind::float16; }

  friend constexpr auto operator<=>(const Wire&, const Wire&) = default;
};

// "float32", "bfloat16", "float16" or "fixedN". Throws BadInput for anything else.
Wire parse_wire(std::string_view name);
std::string to_string(Wire wire);

// Of `count` values in a lossy format, scales included. It is a multiple of 4.
constexpr Bytes size_of(Elements count, Wire wire) {
  const std::int64_t groups = (count.value + Wire::group - 1) / Wire::group;
  return Bytes{4 * (groups * wire.bits + (wire.is_scaled() ? (groups + 1) / 2 : 0))};
}

// The relative L2 error that finite data cannot exceed. For a cast it holds only within float32's range.
double guaranteed_error(Wire wire, DataType type);

// How much error a user allows. The default allows none.
struct Accuracy {
  double tolerance = 0;   // Relative L2 error. It picks the narrowest format that guarantees it.
  Wire wire;              // If lossy, it is used whether or not it saves time.
  bool measured = false;  // Whether a real call also finds the error that it made, which is slow.

  bool allows_loss() const { return tolerance != 0 || wire.is_lossy(); }
  std::uint64_t hash() const;
};

// A format, or why the data stays whole.
struct WireChoice {
  Wire wire;
  std::string note;
};

// Throws BadInput for a tolerance outside [0, 1), a width out of range, integer data, or a named format that
// misses the tolerance.
WireChoice choose_wire(const Accuracy& accuracy, DataType type);

}  // namespace tutti
