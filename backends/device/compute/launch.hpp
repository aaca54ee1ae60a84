#pragma once

#include <cstddef>
#include <type_traits>

namespace tutti::compute {

struct Extent {
  // A negative number becomes one that no device takes.
  template <class X = int, class Y = int, class Z = int>
  requires(std::is_integral_v<X>&& std::is_integral_v<Y>&& std::is_integral_v<Z>) constexpr Extent(
      X along_x = 1, Y along_y = 1, Z along_z = 1)
      : x(static_cast<std::size_t>(along_x)),
        y(static_cast<std::size_t>(along_y)),
        z(static_cast<std::size_t>(along_z)) {}

  std::size_t x, y, z;
};

// CUDA's <<<groups, group, shared_bytes>>>.
struct Launch {
  Extent groups;
  Extent group;
  std::size_t shared_bytes = 0;  // For `extern __shared__`.
};

// Exactly these work-items, in groups of up to 256 that divide them.
Launch over(Extent items);
// At least these work-items: the last groups may reach beyond them.
Launch over(Extent items, Extent group, std::size_t shared_bytes = 0);

}  // namespace tutti::compute
