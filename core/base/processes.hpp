#pragma once

#include <sys/types.h>

#include <optional>
#include <string>

namespace tutti {

// As `fork`, but the child is killed when this thread ends, however it does. Throws Unavailable.
pid_t fork_dependant();

// This process's place among those that mpirun or srun started.
struct Launch {
  int rank, ranks;
  std::string mpi;  // "openmpi" or "mpich": the family of libraries that the launcher serves.
};

// What TUTTI_MPI names: "openmpi", "mpich", "none", or "" if it is not set. Throws BadInput.
std::string chosen_mpi();
// Nothing without a launcher, or if TUTTI_MPI is "none".
std::optional<Launch> find_launch();

}  // namespace tutti
