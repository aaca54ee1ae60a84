// Times TACOS's search alone, for an allgather of 1 MiB chunks on a square mesh. The benchmark compiles it.
// Usage: tacos_peer SIDE CHUNKS
#include <tacos/collective/all_gather.h>
#include <tacos/synthesizer/synthesizer.h>
#include <tacos/topology/mesh_2d.h>

#include <cstdio>
#include <cstdlib>
#include <ctime>

int main(int, char** argv) {
  const int side = std::atoi(argv[1]);
  const tacos::Mesh2D mesh(side, side, 50, 0.5);
  const tacos::AllGather collective(side * side, std::atoi(argv[2]));
  const std::clock_t start = std::clock();
  const double time = tacos::Synthesizer().solve(mesh, collective, 1 << 20);
  std::printf("seconds: %f\ntime_us: %f\n", static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC, time);
}
