#include "tutti/tests/backends/lossy.hpp"

#include <doctest/doctest.h>

namespace tutti::testing {
namespace {

using enum CollectiveKind;

TEST_CASE(
    "every algorithm that moves data keeps a lossy call within its bound, with the same bits on all ranks") {
  CHECK(failures_on_processes(4, [](Communicator& communicator) {
          int turn = 0;
          for_each_algorithm(communicator.ranks(), [&](Exercise what) {
            if (what.collective.traits().reduces || what.collective.kind == barrier) return;
            constexpr const char* wires[] = {"fixed9", "float16", "fixed21", "bfloat16", "fixed5"};
            const int number = turn += 1;
            what.payload = {Elements{1 + number * 97 % 1500},
                            number % 3 == 0 ? DataType::float32 : DataType::float64};
            what.buffers = number % 4 == 0 ? BufferKind::heap : BufferKind::shared;
            try {
              build(what.collective, what.algorithm, communicator.ranks());
            } catch (const NotApplicable&) {
              return;
            }
            exercise_lossy(communicator, what, {.wire = parse_wire(wires[number % 5])});
          });
        }) == "");
}

TEST_CASE("large lossy calls travel in slices, in place too") {
  CHECK(failures_on_processes(3, [](Communicator& communicator) {
          for (const CollectiveKind kind : {alltoall, alltoallv, allgather, broadcast})
            for (const bool in_place : {false, true}) {
              const Exercise what{with_uneven_counts({kind, 3, kind == broadcast ? 2 : 0, in_place}, 3),
                                  {Elements{900'007}, DataType::float64}};
              expect(exercise_lossy(communicator, what, {.wire = Wire::fixed(37)}).loss.slices > 1,
                     "there are slices");
            }
        }) == "");
}

TEST_CASE("a tolerance compresses on a slow link, and says why it does not in shared memory") {
  const Exercise what{{alltoall, 2}, {Elements{65536}, DataType::float64}};
  CHECK(failures_on_processes(2, [&](Communicator& communicator) {
          const Loss loss = exercise_lossy(communicator, what, {1e-6}).loss;
          expect(loss.error == 0 && loss.choice.note == slower_note && loss.wire_bytes == Bytes{1 << 20},
                 "it is exact");
        }) == "");
  CHECK(failures_on_processes(2,
                              [&](Communicator& communicator) {
                                const Loss loss = exercise_lossy(communicator, what, {1e-6}).loss;
                                expect(loss.choice.wire == Wire::fixed(23) &&
                                           loss.wire_bytes == Bytes{2 * 65536 * 47 / 16},
                                       "23.5 bits travel");
                              },
                              {.timeout = Seconds{60}, .link = BytesPerSecond{1e9}}) == "");
}

TEST_CASE("a rank keeps its own block exactly, also in a started call") {
  CHECK(failures_on_processes(2, [](Communicator& communicator) {
          const std::vector<double> input{0.1, 0.2, 0.3, 0.7};
          std::vector<double> output(4);
          communicator
              .start(Call::alltoall(input.data(), output.data(), {Elements{2}, DataType::float64})
                         .within({.wire = Wire::fixed(8)}))
              .wait();
          const int own = 2 * communicator.rank();
          expect(output[own] == input[own] && output[2 - own] != input[own],
                 "only the other block is rounded");
        }) == "");
}

TEST_CASE("integers and reductions are refused, and ranks that disagree on a lossy call are found out") {
  const std::string failures = failures_on_processes(2, [](Communicator& communicator) {
    std::vector<double> input(64), output(64);
    const Accuracy narrow{.wire = Wire::fixed(8)};
    for (const Call& call :
         {Call::alltoall(input.data(), output.data(), {Elements{8}, DataType::int64}),
          Call::allreduce(input.data(), output.data(), {Elements{8}, DataType::float64})}) {
      try {
        communicator.run(call.within(narrow));
      } catch (const BadInput&) {
        continue;
      }
      expect(false, "it is refused");
    }
    // Both counts fill the same number of words.
    communicator.run(
        Call::alltoall(input.data(), output.data(), {Elements{8 + communicator.rank()}, DataType::float64})
            .within(narrow));
  });
  CHECK(failures.find("rank") != std::string::npos);
  CHECK(failures.find("expected that") == std::string::npos);
}

}  // namespace
}  // namespace tutti::testing
