#include "tutti/backends/device/compute/launch.hpp"

#include <algorithm>

#include "tutti/core/base/errors.hpp"

namespace tutti::compute {
namespace {

std::size_t largest_divisor(std::size_t number, std::size_t most) {
  while (number % most != 0) --most;
  return most;
}

std::size_t groups_for(std::size_t items, std::size_t group) {
  if (group == 0) throw BadInput("got a group of no work-items, expected at least 1 in each dimension");
  return items / group + (items % group != 0 ? 1 : 0);
}

}  // namespace

Launch over(Extent items) {
  constexpr std::size_t most = 256;
  const std::size_t x = largest_divisor(items.x, items.y > 1 ? 32 : most),
                    y = largest_divisor(items.y, most / x);
  return over(items, {x, y, largest_divisor(items.z, std::min<std::size_t>(64, most / x / y))});
}

Launch over(Extent items, Extent group, std::size_t shared_bytes) {
  return {{groups_for(items.x, group.x), groups_for(items.y, group.y), groups_for(items.z, group.z)},
          group,
          shared_bytes};
}

}  // namespace tutti::compute
