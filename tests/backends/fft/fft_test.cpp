#include <doctest/doctest.h>

#include "tutti/tests/backends/fft/transforms.hpp"

namespace tutti::testing {
namespace {

using namespace fft;

int exchanges_of(const Shape& shape, int ranks, Boxes kind) {
  const auto [input, output] = standard_boxes(shape, ranks, kind);
  const std::vector<Stage> stages = plan_stages(shape, input, output);
  int exchanges = 0;
  for (std::size_t next = 1; next < stages.size(); ++next)
    exchanges += exchange_between(stages[next - 1], stages[next], shape.type).payload.count.value > 0;
  return exchanges;
}

TEST_CASE("any grid, boxes, orders, type and scaling give the sums that define the transform") {
  for (const int ranks : {1, 2, 3, 4, 6}) {
    CAPTURE(ranks);
    CHECK(failures_on_processes(
              ranks, [](Communicator& communicator) { check_random_transforms(communicator, 60); }) == "");
  }
  CHECK_NOTHROW(
      run_on_threads(3, [](Communicator& communicator) { check_random_transforms(communicator, 20); }));
}

TEST_CASE("a tolerance holds for the whole transform, however many exchanges it has") {
  CHECK(failures_on_processes(
            4,
            [](Communicator& communicator) {
              for (const double tolerance : {1e-2, 1e-6, 1e-11})
                for (const Boxes boxes : {Boxes::transposed, Boxes::bricks}) {
                  const Shape shape{{24, 20, 22}, DataType::float64, {}, Decomposition::pencils};
                  const double error = check_transform<double>(
                      communicator, {shape, standard_boxes(shape, 4, boxes), {{tolerance}}});
                  expect(error <= tolerance && error > tolerance / 1000, "the tolerance is kept, and used");
                }
            },
            {.timeout = Seconds{60}, .link = BytesPerSecond{1e8}}) == "");
}

TEST_CASE("plans take no more exchanges than their boxes need") {
  CHECK(exchanges_of({{64, 64, 64}}, 1, Boxes::bricks) == 0);
  CHECK(exchanges_of({{64, 64, 64}}, 8, Boxes::transposed) == 1);
  CHECK(exchanges_of({{64, 64, 64}}, 8, Boxes::same) == 2);
  CHECK(exchanges_of({{64, 64, 64}}, 8, Boxes::bricks) == 3);
  CHECK(exchanges_of({{64, 64, 64}}, 256, Boxes::transposed) == 2);
  CHECK(exchanges_of({{64, 64, 64}, DataType::float64, 0, Decomposition::pencils}, 8, Boxes::transposed) ==
        2);
  CHECK(exchanges_of({{64, 64, 64}, DataType::float64, {}, Decomposition::pencils}, 8, Boxes::bricks) == 4);
}

TEST_CASE("boxes that overlap, leave a gap or stick out are refused") {
  const Shape shape{{8, 8, 8}};
  const std::vector<Box> halves = split(shape.grid, {1, 1, 2});
  const auto with_second = [&](const Box& box) { plan_stages(shape, {halves[0], box}, halves); };
  CHECK_THROWS_WITH(with_second(Box::between({0, 0, 3}, {7, 7, 6})),
                    doctest::Contains("overlaps that of rank 0"));
  CHECK_THROWS_WITH(with_second(Box::between({0, 0, 4}, {7, 7, 6})), doctest::Contains("expected all 512"));
  CHECK_THROWS_WITH(with_second(Box::between({0, 0, 5}, {7, 7, 8})),
                    doctest::Contains("is not within 8x8x8"));
  CHECK_THROWS_WITH(with_second(Box::between({0, 0, 4}, {7, 7, 7}, {0, 0, 1})), doctest::Contains("order"));
}

TEST_CASE("ranks that disagree on a transform all fail") {
  const auto make = [](Communicator& communicator, DataType type) {
    const Box box = split({4, 4, 4}, {1, 1, 2})[communicator.rank()];
    return Transform(communicator, {{4, 4, 4}, type}, box, box);
  };
  CHECK(failures_on_processes(2, [&](Communicator& communicator) {
          make(communicator, communicator.rank() == 0 ? DataType::float64 : DataType::float32);
        }) == "ranks 0 and 1 ask for transforms of different shapes or settings\n");
  CHECK(failures_on_processes(2, [&](Communicator& communicator) {
          Transform transform = make(communicator, DataType::float64);
          std::vector<double> data(64);
          communicator.rank() == 0 ? transform.forward(data.data(), data.data())
                                   : transform.backward(data.data(), data.data());
        }) != "");
}

}  // namespace
}  // namespace tutti::testing
