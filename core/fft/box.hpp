#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <vector>

namespace tutti::fft {

// One number for each axis.
using Triple = std::array<std::int64_t, 3>;
// The axes as they lie in memory, fastest first.
using Order = std::array<int, 3>;

// The part of a grid that a rank holds, packed in its order. It may be empty.
struct Box {
  Triple first{}, size{};
  Order order{0, 1, 2};

  // From its lowest and highest points, as heFFTe takes them.
  static Box between(Triple low, Triple high, Order order = {0, 1, 2}) {
    return {low, {high[0] - low[0] + 1, high[1] - low[1] + 1, high[2] - low[2] + 1}, order};
  }

  std::int64_t points() const { return size[0] * size[1] * size[2]; }
  std::int64_t end(int axis) const { return first[axis] + size[axis]; }
  Triple strides() const;
  bool contains(const Box& other) const;
  // Only these points along one axis.
  Box along(int axis, std::int64_t begin, std::int64_t length) const {
    Box part = *this;
    part.first[axis] = begin, part.size[axis] = length;
    return part;
  }

  friend bool operator==(const Box&, const Box&) = default;
};

// In the order of `a`.
Box intersection(const Box& a, const Box& b);

// Near-equal boxes, so many along each axis. Ranks count through them with `ranking[0]` fastest.
std::vector<Box> split(Triple grid, Triple parts, Order ranking = {0, 1, 2});
// The split into boxes with the least surface.
std::vector<Box> bricks(Triple grid, int ranks);

std::string to_string(Triple grid);  // "128x128x64"

}  // namespace tutti::fft
