// What the peers' programs share. bench_fft compiles them, as only it knows where the libraries are.
//
// Arguments: the grid's three sides, the boxes (transposed, same or bricks), and the timed runs.
#pragma once

#include <mpi.h>

#include <algorithm>
#include <array>
#include <complex>
#include <cstdio>
#include <random>
#include <string>
#include <vector>

struct Peer {
  Peer(int argc, char** argv)
      : grid{std::stoi(argv[1]), std::stoi(argv[2]), std::stoi(argv[3])},
        boxes(argv[4]),
        runs(std::stoi(argv[5])) {
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  }
  ~Peer() { MPI_Finalize(); }

  static void fill(std::complex<double>* data, std::size_t points) {
    std::minstd_rand random;
    std::uniform_real_distribution<double> uniform(-1, 1);
    std::generate_n(data, points, [&] { return std::complex(uniform(random), uniform(random)); });
  }

  // As tutti fft times it: each run alone behind a barrier, and the slowest rank's median.
  template <class Run>
  static double microseconds(int runs, Run run) {
    std::vector<double> times(runs);
    run();
    for (double& time : times) {
      MPI_Barrier(MPI_COMM_WORLD);
      time = MPI_Wtime();
      run();
      time = (MPI_Wtime() - time) * 1e6;
    }
    std::sort(times.begin(), times.end());
    MPI_Allreduce(MPI_IN_PLACE, &times[runs / 2], 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
    return times[runs / 2];
  }

  std::array<int, 3> grid;
  std::string boxes;
  int runs, rank = 0, ranks = 1;
};
