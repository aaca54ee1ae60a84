// Checks a distributed transform against the sums that define it.
#pragma once

#include <algorithm>
#include <complex>
#include <numbers>
#include <random>

#include "tutti/backends/fft/transform.hpp"
#include "tutti/tests/backends/ranks.hpp"

namespace tutti::testing {

using Grid3 = std::vector<std::complex<double>>;

inline Grid3 fourier_sums(Grid3 values, fft::Triple grid) {
  const fft::Triple strides = fft::Box{{}, grid}.strides();
  for (int axis = 0; axis < 3; ++axis) {
    const std::int64_t length = grid[axis], stride = strides[axis];
    Grid3 sums(values.size()), roots;
    for (std::int64_t k = 0; k < length; ++k)
      roots.push_back(std::polar(1.0, -2 * std::numbers::pi * double(k) / double(length)));
    for (std::int64_t index = 0; index < std::ssize(values); ++index)
      for (std::int64_t j = 0, k = index / stride % length; j < length; ++j)
        sums[index] += values[index + (j - k) * stride] * roots[j * k % length];
    values = sums;
  }
  return values;
}

template <class Real>
std::vector<Real> share_of(const Grid3& all, fft::Triple grid, const fft::Box& box, bool real, double scale) {
  std::vector<Real> reals;
  const fft::Triple strides = box.strides(), whole = fft::Box{{}, grid}.strides();
  for (std::int64_t index = 0; index < box.points(); ++index) {
    std::int64_t at = 0;
    for (int axis = 0; axis < 3; ++axis)
      at += (box.first[axis] + index / strides[axis] % box.size[axis]) * whole[axis];
    reals.push_back(Real(all[at].real() * scale));
    if (!real) reals.push_back(Real(all[at].imag() * scale));
  }
  return reals;
}

// Cuts boxes at random until each rank has one. Some are empty, and each has its own order.
inline std::vector<fft::Box> random_boxes(fft::Triple grid, int ranks, std::mt19937& random) {
  std::vector<fft::Box> boxes{{{}, grid}};
  while (std::ssize(boxes) < ranks) {
    fft::Box& box = boxes[random() % boxes.size()];
    const int axis = static_cast<int>(random() % 3);
    const auto cut = static_cast<std::int64_t>(random() % (box.size[axis] + 1));
    const fft::Box rest = box.along(axis, box.first[axis] + cut, box.size[axis] - cut);
    box.size[axis] = cut;
    boxes.push_back(rest);
  }
  std::ranges::shuffle(boxes, random);
  for (fft::Box& box : boxes)
    if (random() % 2 == 0) std::ranges::shuffle(box.order, random);
  return boxes;
}

struct TransformTrial {
  fft::Shape shape;
  fft::InputAndOutput boxes;
  fft::Settings settings;
  fft::Scaling scaling = fft::Scaling::none;
  bool in_place = false, heap = false;
};

inline TransformTrial random_trial(int ranks, unsigned seed) {
  std::mt19937 random(seed);
  const auto pick = [&](int choices) { return static_cast<int>(random() % choices); };
  TransformTrial trial;
  fft::Shape& shape = trial.shape;
  for (std::int64_t& side : shape.grid) side = 1 + pick(12);
  if (pick(3) == 0) shape.grid[pick(3)] = 33 + pick(50);  // More than one strip.
  shape.type = pick(2) ? DataType::float64 : DataType::float32;
  if (pick(2)) shape.real_axis = pick(3);
  shape.decomposition = static_cast<fft::Decomposition>(pick(3));
  trial.boxes = fft::standard_boxes(shape, ranks, static_cast<fft::Boxes>(pick(3)));
  if (pick(2)) trial.boxes.input = random_boxes(shape.grid, ranks, random);
  if (pick(2)) trial.boxes.output = random_boxes(shape.output_grid(), ranks, random);
  trial.settings.reads_peers = pick(3) > 0;
  if (pick(4) == 0) trial.settings.accuracy = {.wire = Wire::fixed(12 + pick(12)), .measured = true};
  trial.scaling = static_cast<fft::Scaling>(pick(3));
  trial.in_place = pick(2), trial.heap = pick(2);
  return trial;
}

// Each direction starts from exact data. Returns the forward error.
template <class Real>
double check_transform(Communicator& communicator, const TransformTrial& trial) {
  const fft::Shape& shape = trial.shape;
  const fft::Box &input = trial.boxes.input[communicator.rank()],
                 &output = trial.boxes.output[communicator.rank()];
  std::mt19937 random(5);
  std::uniform_real_distribution<float> uniform(-1, 1);
  Grid3 values(fft::Box{{}, shape.grid}.points());
  for (auto& value : values) value = {uniform(random), shape.real_axis ? 0 : uniform(random)};
  const Grid3 spectrum = fourier_sums(values, shape.grid);
  const auto points = static_cast<double>(values.size());
  const double scales[] = {1, 1 / points, 1 / std::sqrt(points)},
               scale = scales[static_cast<int>(trial.scaling)];

  fft::Transform transform(communicator, shape, input, output, trial.settings);
  const Bytes room{(std::max(transform.input_size(), transform.output_size()).value + 15) / 16 * 16};
  const Memory memory = communicator.allocate(room * 2);
  std::vector<Real> heap(2 * room.value / sizeof(Real));
  std::byte* from =
      trial.heap && !communicator.device() ? reinterpret_cast<std::byte*>(heap.data()) : memory.data();
  std::byte* to = trial.in_place ? from : from + room.value;
  double error = 0;
  for (const bool backward : {true, false}) {
    std::vector<Real> given = share_of<Real>(values, shape.grid, input, shape.real_axis.has_value(),
                                             backward ? points * scale : 1),
                      expected = share_of<Real>(spectrum, shape.grid, output, false, backward ? 1 : scale);
    if (backward) std::swap(given, expected);
    std::vector<Real> found(expected.size()), after(given.size());
    const auto size = [](const std::vector<Real>& reals) {
      return Bytes{std::ssize(reals) * std::int64_t{sizeof(Real)}};
    };
    communicator.copy(from, given.data(), size(given));
    backward ? transform.backward(from, to, trial.scaling) : transform.forward(from, to, trial.scaling);
    communicator.copy(found.data(), to, size(found));
    communicator.copy(after.data(), from, size(after));
    expect(trial.in_place || after == given, "the input is unchanged");

    double squares[2] = {};
    for (std::size_t i = 0; i < found.size(); ++i)
      squares[0] += std::pow(double{found[i]} - expected[i], 2),
          squares[1] += std::pow(double{expected[i]}, 2);
    communicator.allreduce(squares, squares, {Elements{2}, DataType::float64});
    error = std::sqrt(squares[0] / squares[1]);
    const fft::Report& report = transform.report();
    // The sums round too.
    const double allowed = report.error.value_or(report.guaranteed_error) * (1 + 1e-3) + 2e-15;
    expect(error <= allowed,
           fmt::format("the {} transform of {} errs by at most {}, not {}", backward ? "backward" : "forward",
                       fft::to_string(shape.grid), allowed, error));
  }
  return error;
}

inline void check_random_transforms(Communicator& communicator, unsigned trials) {
  for (unsigned seed = 0; seed < trials; ++seed) {
    const TransformTrial trial = random_trial(communicator.ranks(), seed + 1000 * communicator.ranks());
    (trial.shape.type == DataType::float64 ? check_transform<double> : check_transform<float>)(communicator,
                                                                                               trial);
  }
}

}  // namespace tutti::testing
