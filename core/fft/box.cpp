#include "tutti/core/fft/box.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <limits>

namespace tutti::fft {

Triple Box::strides() const {
  Triple strides{};
  std::int64_t stride = 1;
  for (const int axis : order) strides[axis] = stride, stride *= size[axis];
  return strides;
}

bool Box::contains(const Box& other) const {
  return std::ranges::all_of(
      order, [&](int axis) { return first[axis] <= other.first[axis] && other.end(axis) <= end(axis); });
}

Box intersection(const Box& a, const Box& b) {
  Box common = a;
  for (int axis = 0; axis < 3; ++axis) {
    common.first[axis] = std::max(a.first[axis], b.first[axis]);
    common.size[axis] = std::max<std::int64_t>(0, std::min(a.end(axis), b.end(axis)) - common.first[axis]);
  }
  return common;
}

std::vector<Box> split(Triple grid, Triple parts, Order ranking) {
  std::vector<Box> boxes(parts[0] * parts[1] * parts[2]);
  for (std::int64_t rank = 0; rank < std::ssize(boxes); ++rank) {
    std::int64_t digits = rank;
    for (const int axis : ranking) {
      const std::int64_t part = digits % parts[axis], first = grid[axis] * part / parts[axis];
      boxes[rank] = boxes[rank].along(axis, first, grid[axis] * (part + 1) / parts[axis] - first);
      digits /= parts[axis];
    }
  }
  return boxes;
}

// A tie goes to the split that leaves the faster axes whole.
std::vector<Box> bricks(Triple grid, int ranks) {
  Triple best{};
  std::int64_t least = std::numeric_limits<std::int64_t>::max();
  for (std::int64_t x = 1; x <= ranks; ++x)
    for (std::int64_t y = 1; ranks % x == 0 && y <= ranks / x; ++y) {
      if (ranks / x % y != 0) continue;
      const Triple parts{x, y, ranks / x / y};
      const auto side = [&](int axis) { return (grid[axis] + parts[axis] - 1) / parts[axis]; };
      const std::int64_t surface = side(0) * side(1) + side(1) * side(2) + side(0) * side(2);
      if (surface < least) least = surface, best = parts;
    }
  return split(grid, best);
}

std::string to_string(Triple grid) { return fmt::format("{}x{}x{}", grid[0], grid[1], grid[2]); }

}  // namespace tutti::fft
