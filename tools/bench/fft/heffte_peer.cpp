// heFFTe's forward transform. A sixth argument names its options by number. Without one it tries all sixteen.
#include <heffte.h>

#include "peer.hpp"

int main(int argc, char** argv) {
  const Peer peer(argc, argv);
  const heffte::box3d<> world({0, 0, 0}, {peer.grid[0] - 1, peer.grid[1] - 1, peer.grid[2] - 1});
  const std::array<int, 3> in = peer.boxes == "bricks" ? heffte::proc_setup_min_surface(world, peer.ranks)
                                                       : std::array{1, 1, peer.ranks},
                           out = peer.boxes == "transposed" ? std::array{1, peer.ranks, 1} : in;
  const heffte::box3d<> input = heffte::split_world(world, in)[peer.rank],
                        output = heffte::split_world(world, out)[peer.rank];
  std::vector<std::complex<double>> values(input.count()), spectrum(output.count()), workspace;
  Peer::fill(values.data(), values.size());

  using enum heffte::reshape_algorithm;
  constexpr heffte::reshape_algorithm algorithms[] = {alltoallv, alltoall, p2p, p2p_plined};
  constexpr const char* names[] = {"alltoallv", "alltoall", "p2p", "p2p_plined"};
  std::pair best(1e300, 0);
  for (int choice = 0; choice < 16; ++choice) {
    if (argc > 6 && choice != std::stoi(argv[6])) continue;
    heffte::fft3d<heffte::backend::fftw> fft(input, output, MPI_COMM_WORLD,
                                             {(choice & 4) != 0, algorithms[choice % 4], (choice & 8) != 0});
    workspace.resize(fft.size_workspace());
    best = std::min(
        best, {Peer::microseconds(peer.runs,
                                  [&] { fft.forward(values.data(), spectrum.data(), workspace.data()); }),
               choice});
  }
  const auto [time, choice] = best;
  if (peer.rank == 0)
    std::printf("time %f choice %d: %s, %s, %s\n", time, choice, names[choice % 4],
                choice & 8 ? "pencils" : "slabs", choice & 4 ? "reorder" : "no reorder");
}
