#pragma once

#include <cstddef>
#include <memory>
#include <span>

#include "tutti/core/fft/stages.hpp"

namespace tutti::fft {

// Where the points of a box lie.
struct View {
  Box box;
  std::byte* data = nullptr;
  Triple strides{};  // In bytes.

  static View packed(const Box& box, std::byte* data, std::int64_t point_size) {
    View view{box, data, box.strides()};
    for (std::int64_t& stride : view.strides) stride *= point_size;
    return view;
  }

  std::byte* at(const Triple& point) const {
    std::byte* place = data;
    for (int axis = 0; axis < 3; ++axis) place += (point[axis] - box.first[axis]) * strides[axis];
    return place;
  }
  View part(const Box& within) const { return {within, at(within.first), strides}; }
};

using Views = std::span<const View>;

// How long FFTW searches for its fastest way.
enum class Planning : std::uint8_t { estimate, measure };

// One rank's share of a stage.
struct LocalStage {
  Box before, after;
  std::vector<int> axes;
  std::int64_t point_before, point_after;  // In bytes. A real point is half a complex one.
  DataType type;
  bool backward;
};

// Gathers a stage's box from views, transforms it, and scatters it to others. The two sets never overlap.
class Transformer {
 public:
  virtual ~Transformer() = default;
  // A stage without axes only copies what the views have in common.
  virtual void run(Views from, Views to, double scale) = 0;
};

std::unique_ptr<Transformer> host_transformer(const LocalStage& stage, Planning planning);

}  // namespace tutti::fft
