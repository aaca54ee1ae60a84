// The host's loops around codec.h. The compiler vectorises them once for each instruction set.
#include "tutti/backends/kernels/codec.hpp"

#include <algorithm>
#include <cmath>

#include "tutti/backends/kernels/codec.h"
#include "tutti/backends/kernels/element_types.hpp"
#include "tutti/backends/kernels/stream.hpp"

namespace tutti {
namespace {

static_assert(TUTTI_TILE == Wire::tile && TUTTI_ROWS == Wire::group);
static_assert(TUTTI_DATA_FLOAT32 == int(DataType::float32) && TUTTI_DATA_FLOAT64 == int(DataType::float64) &&
              TUTTI_DATA_FLOAT16 == int(DataType::float16));
static_assert(TUTTI_WIRE_FLOAT32 == int(Wire::Kind::float32) &&
              TUTTI_WIRE_BFLOAT16 == int(Wire::Kind::bfloat16) &&
              TUTTI_WIRE_FLOAT16 == int(Wire::Kind::float16) && TUTTI_WIRE_FIXED == int(Wire::Kind::fixed));

using TileKernel = void (*)(tutti_tile tile, std::byte* target, const std::byte* source);

template <bool encodes>
struct Kernels {
  [[gnu::always_inline]] static void code(tutti_tile tile, int count, std::byte* target,
                                          const std::byte* source) {
    tile = tutti_tile_of(tile.type, tile.wire, tile.bits, count, 0);
    if constexpr (encodes)
      tutti_encode(tile, reinterpret_cast<unsigned*>(target), source);
    else
      tutti_decode(tile, target, reinterpret_cast<const unsigned*>(source));
  }

  static void partial(tutti_tile tile, std::byte* target, const std::byte* source) {
    code(tile, tile.count, target, source);
  }
  static void baseline(tutti_tile tile, std::byte* target, const std::byte* source) {
    code(tile, TUTTI_TILE, target, source);
  }
#ifdef __x86_64__
  [[gnu::target("avx2")]] static void avx2(tutti_tile tile, std::byte* target, const std::byte* source) {
    code(tile, TUTTI_TILE, target, source);
  }
  [[gnu::target("avx512f,avx512bw,avx512dq,avx512vl")]] static void avx512(tutti_tile tile, std::byte* target,
                                                                           const std::byte* source) {
    code(tile, TUTTI_TILE, target, source);
  }
#endif

  static TileKernel built_for([[maybe_unused]] InstructionSet set, int count) {
    if (count < TUTTI_TILE) return partial;
#ifdef __x86_64__
    if (set == InstructionSet::avx2) return avx2;
    if (set == InstructionSet::avx512) return avx512;
#endif
    return baseline;
  }
};

// Calls visit(tile, offset of its values, offset of its words).
template <class Visit>
void for_each_tile(Wire wire, DataType type, Elements count, Visit visit) {
  for (Elements at; at < count; at += Elements{Wire::tile})
    visit(
        tutti_tile_of(int(type), int(wire.kind), wire.bits, int(std::min(Wire::tile, (count - at).value)), 0),
        size_of(at, type).value, size_of(at, wire).value);
}

struct alignas(64) DecodedTile {
  std::byte bytes[Wire::tile * sizeof(double)];
};

}  // namespace

void Codec::encode(std::byte* words, const std::byte* values, Elements count) const {
  for_each_tile(wire_, type_, count, [&](tutti_tile tile, std::int64_t value, std::int64_t word) {
    Kernels<true>::built_for(set_, tile.count)(tile, words + word, values + value);
  });
}

void Codec::decode(std::byte* values, const std::byte* words, Elements count, bool streams) const {
  DecodedTile decoded;
  for_each_tile(wire_, type_, count, [&](tutti_tile tile, std::int64_t value, std::int64_t word) {
    Kernels<false>::built_for(set_, tile.count)(tile, streams ? decoded.bytes : values + value, words + word);
    if (streams) stream(values + value, decoded.bytes, size_of(Elements{tile.count}, type_));
  });
  if (streams) finish_streaming();
}

void Codec::measure(const std::byte* values, const std::byte* words, Elements count, Tally& tally) const {
  DecodedTile decoded;
  for_each_tile(wire_, type_, count, [&](tutti_tile tile, std::int64_t value, std::int64_t word) {
    decode(decoded.bytes, words + word, Elements{tile.count});
    tally.add(values + value, decoded.bytes, Elements{tile.count}, type_);
  });
}

void Tally::add(const std::byte* exact, const std::byte* rounded, Elements count, DataType type) {
  visit_type(type, [&]<DataType known>() {
    using E = Element<known>;
    if constexpr (is_floating(known))
      for (std::int64_t i = 0; i < count.value; ++i) {
        const long double value = E::widen(reinterpret_cast<const typename E::Stored*>(exact)[i]);
        if (!std::isfinite(value)) continue;
        const long double off = E::widen(reinterpret_cast<const typename E::Stored*>(rounded)[i]) - value;
        error += off * off;
        values += value * value;
      }
  });
}

double Tally::relative_error() const {
  return error == 0 ? 0 : static_cast<double>(std::sqrt(error / values));
}

}  // namespace tutti
