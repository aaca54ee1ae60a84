// FFTW's own MPI transform, which takes slabs only. Its transposed output has the two slower axes swapped.
#include <fftw3-mpi.h>

#include "peer.hpp"

int main(int argc, char** argv) {
  const Peer peer(argc, argv);
  fftw_mpi_init();
  const auto [x, y, z] = peer.grid;
  std::ptrdiff_t unused[4];
  const std::ptrdiff_t points =
      fftw_mpi_local_size_3d_transposed(z, y, x, MPI_COMM_WORLD, unused, unused + 1, unused + 2, unused + 3);
  fftw_complex *values = fftw_alloc_complex(points), *spectrum = fftw_alloc_complex(points);
  fftw_plan plan =
      fftw_mpi_plan_dft_3d(z, y, x, values, spectrum, MPI_COMM_WORLD, FFTW_FORWARD,
                           FFTW_ESTIMATE | (peer.boxes == "transposed" ? FFTW_MPI_TRANSPOSED_OUT : 0));
  Peer::fill(reinterpret_cast<std::complex<double>*>(values), points);
  const double time = Peer::microseconds(peer.runs, [&] { fftw_execute(plan); });
  if (peer.rank == 0) std::printf("time %f\n", time);
}
