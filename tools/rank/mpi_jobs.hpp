#pragma once

#include <functional>
#include <string>

#include "tutti/backends/mpi/join.hpp"

namespace tutti {

// Runs the cases in the text on these ranks. It reports its own failures, and returns whether there was none.
using MpiJob = std::function<bool(const std::string& text, const std::shared_ptr<mpi::Comm>& ranks)>;

// Under a launcher that `tutti` started: one job, whose text rank 0 reads from TUTTI_CASES.
bool run_launched_job(const MpiJob& job);

// Beside a `tutti` that a launcher started, and in its place in MPI: carries its mail and runs its jobs until
// it closes the standard input. The lines are those of tools/study/cluster.cpp.
void serve_cluster(const MpiJob& job);

// The MPI library's own collective on the call's buffers. Throws NotApplicable if it has none.
std::function<void()> native_collective(mpi::Comm& ranks, const Collective& collective, const Call& call);

}  // namespace tutti
