// Four threads add up their ranks, by the default algorithm and then by one that is named.
#include "tutti/backends/runtime/communicator.hpp"

#include <cstdio>
#include <vector>

using namespace tutti;

void work(Communicator& world) {
  const Payload thousand{Elements{1000}, DataType::float32};
  std::vector<float> data(1000, static_cast<float>(world.rank()));
  world.allreduce(data.data(), data.data(), thousand);
  const float first = data.back();
  world.plan(Call::allreduce(data.data(), data.data(), thousand).by(Method(AlgorithmChoice{"ring"}))).run();
  if (world.rank() == 0) std::printf("%g, then %g\n", first, data.back());
}

int main() { run_on_threads(4, work); }
