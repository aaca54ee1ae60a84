#pragma once

#include "tutti/backends/kernels/reduce.hpp"
#include "tutti/core/lower/wire.hpp"

namespace tutti {

// Sums of squares, in a type whose range holds the square of any double. Values that are not finite are
// left out.
struct Tally {
  long double error = 0, values = 0;

  void add(const std::byte* exact, const std::byte* rounded, Elements count, DataType type);
  Tally& operator+=(const Tally& other) { return *this = {error + other.error, values + other.values}; }
  double relative_error() const;
};

// A lossy wire format for one floating-point type, on the host. Words are aligned to 4 bytes, and there are
// size_of(count, wire) bytes of them.
class Codec {
 public:
  Codec(Wire wire, DataType type, InstructionSet set = instruction_sets().back())
      : wire_(wire), type_(type), set_(set) {}

  void encode(std::byte* words, const std::byte* values, Elements count) const;
  // With `streams` the values go to memory without passing through the caches.
  void decode(std::byte* values, const std::byte* words, Elements count, bool streams = false) const;
  // Compares values with what their words decode to.
  void measure(const std::byte* values, const std::byte* words, Elements count, Tally& tally) const;

 private:
  Wire wire_;
  DataType type_;
  InstructionSet set_;
};

}  // namespace tutti
