// Started by mpirun. Runs the catalogue across the nodes that the environment makes, against a serial
// reference.
#include <thread>

#include "tutti/backends/mpi/join.hpp"
#include "tutti/tests/backends/ranks.hpp"
#include "tutti/tests/backends/runtime/fake_device.hpp"

using namespace tutti;
using namespace tutti::testing;
using enum CollectiveKind;

namespace {

constexpr Seconds patience{200};

// Counts, buffers and ops take turns, so that each algorithm meets them all on some layouts.
void run_catalogue(Communicator& world, int turn, int every) {
  for_each_algorithm(world.ranks(), [&](Exercise what) {
    if (++turn % every != 0) return;
    constexpr std::int64_t counts[] = {2, 131, 20'011};
    const int way = turn / every;
    what.payload = {Elements{counts[way % 3]}, way % 5 == 0 ? DataType::float32 : DataType::int32};
    what.op = way % 5 == 0 ? ReduceOp::avg : ReduceOp::sum;
    what.buffers = way / 3 % 2 == 0 ? BufferKind::shared : BufferKind::heap;
    exercise(world, what);
  });
}

void run_own_choices(Communicator& world) {
  for (const CollectiveTraits& traits : collectives())
    for (const std::int64_t count : {0, 3, 9001})
      for (const bool commutative : {true, false})
        exercise(world, {.collective = with_uneven_counts(
                             {traits.kind, world.ranks(), traits.rooted() ? world.ranks() - 1 : 0, false,
                              commutative || !traits.reduces},
                             1),
                         .payload = {Elements{count}, DataType::int32},
                         .calls = 1});
}

void run_parts(Communicator& world) {
  // Parts within nodes, across them, and in another order than the nodes'.
  for (const auto& [colour, key] :
       {std::pair(world.rank() / 2, 0), {world.rank() % 2, 0}, {0, -world.rank()}}) {
    Communicator part = world.split(colour, key).value();
    exercise(part, {.collective = {allreduce, part.ranks()}, .payload = {Elements{5000}}});
    exercise(part, {.collective = {alltoall, part.ranks()}, .payload = {Elements{700}}});
  }
  int own = world.rank(), sum = 0;
  world.start(Call::allreduce(&own, &sum, {Elements{1}, DataType::int32})).wait();
  expect(sum == world.ranks() * (world.ranks() - 1) / 2, "a started call is done");
}

void run_on_devices(const mpi::World& mpi, int every) {
  for (const bool aware : {false, true}) {
    DeviceRecord record;
    const Target target{.pull = true, .paced = false, .headers = true, .medium = Medium::devices};
    Communicator world = mpi::join(mpi.handle(), {.timeout = patience,
                                                  .device = make_fake_device(record, {.target = target}),
                                                  .gpu_aware_network = aware});
    const Path path =
        exercise(world, {.collective = {allreduce, world.ranks()}, .payload = {Elements{5000}}});
    expect(path == Path::device && record.launches > 0, "the devices of a node work on each other's memory");
    run_catalogue(world, aware, 3 * every);
  }
}

void expect_failure(const mpi::World& mpi, const std::function<void(Communicator&)>& body,
                    std::string_view fragment) {
  Communicator world = mpi::join(mpi.handle(), {.timeout = Seconds{1}}, "mpi");
  std::string failure;
  try {
    body(world);
  } catch (const CheckFailed& error) {
    failure = error.what();
  }
  expect(failure.find(fragment) != std::string::npos, fmt::format("\"{}\" says \"{}\"", failure, fragment));
}

}  // namespace

int main(int, char** argv) {
  const std::string_view backend = argv[1];
  const int every = std::stoi(argv[2]);
  try {
    const mpi::World mpi;
    if (backend == "devices") {
      run_on_devices(mpi, every);
    } else if (backend == "mismatch") {
      expect_failure(
          mpi,
          [](Communicator& world) {
            int data[2] = {};
            world.allreduce(data, data, {Elements{world.rank() + 1}, DataType::int32});
          },
          "did not answer within 1 s, or is not calling allreduce of");
    } else {
      Communicator world = mpi::join(mpi.handle(), {.timeout = patience}, backend);
      run_catalogue(world, world.ranks(), every);
      run_own_choices(world);
      run_parts(world);
    }
    return 0;
  } catch (const std::exception& error) {
    fmt::print(stderr, "{}\n", error.what());
    return 1;
  }
}
