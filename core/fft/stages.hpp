// How a distributed 3-D FFT moves its data. The library runs these stages, and the simulator prices them.
#pragma once

#include <optional>
#include <string_view>

#include "tutti/core/fft/box.hpp"
#include "tutti/core/lower/wire.hpp"
#include "tutti/core/schedule/collective.hpp"

namespace tutti::fft {

// Of the stages between the input and the output. A slab has two whole axes, and a pencil one.
enum class Decomposition : std::uint8_t { automatic, slabs, pencils };
inline constexpr std::string_view decomposition_names[] = {"auto", "slabs", "pencils"};

inline constexpr std::int64_t max_points = std::int64_t{1} << 42, max_length = 1 << 30;

struct Shape {
  Triple grid{};
  DataType type = DataType::float64;  // Or float32.
  // With one, the input is real, and the output has only the first n/2 + 1 points of that axis.
  std::optional<int> real_axis;
  Decomposition decomposition = Decomposition::automatic;

  Triple output_grid() const;
};

// Ranks transform `axes` in this order, which turns their boxes `before` into those `after`. Only a real
// axis makes those differ. The first and last stage may have no axes.
struct Stage {
  std::vector<Box> before, after;
  std::vector<int> axes;
  bool real_before = false, real_after = false;
};

// Throws BadInput for a grid, type or real axis that no transform has.
void check_shape(const Shape& shape);
// Of the forward transform, from the boxes of all ranks. No stage has more than two axes. Throws BadInput
// unless the boxes cover their grids exactly once.
std::vector<Stage> plan_stages(const Shape& shape, const std::vector<Box>& input,
                               const std::vector<Box>& output);
// Of the backward transform.
std::vector<Stage> reversed(std::vector<Stage> stages);

// The alltoallv between two stages, without what ranks keep. Its count is 0 if nothing travels.
struct Exchange {
  Collective collective;
  Payload payload;
};
Exchange exchange_between(const Stage& from, const Stage& to, DataType type);

// Stages keep the relative L2 error that an exchange makes, so those of all exchanges compound.
class ErrorBudget {
 public:
  ErrorBudget(const Shape& shape, const std::vector<Stage>& stages);

  // What each exchange may use of a whole transform's accuracy. Throws BadInput as `choose_wire` does.
  Accuracy for_each_exchange(Accuracy whole) const;
  // Of the whole transform, from that of each exchange. It includes an allowance for the arithmetic.
  double total(const std::vector<double>& errors) const;

 private:
  DataType type_;
  int exchanges_ = 0;
  double weight_, arithmetic_;
};

// The boxes that `tutti fft` and the benchmark use.
enum class Boxes : std::uint8_t {
  transposed,  // Slabs or pencils that need the fewest exchanges: the input has axis 0 whole, the output
               // axis 2.
  same,        // The output is split as that input is.
  bricks       // Both have the least surface, as in heFFTe's benchmark.
};
inline constexpr std::string_view boxes_names[] = {"transposed", "same", "bricks"};

struct InputAndOutput {
  std::vector<Box> input, output;
};
InputAndOutput standard_boxes(const Shape& shape, int ranks, Boxes boxes);

}  // namespace tutti::fft
