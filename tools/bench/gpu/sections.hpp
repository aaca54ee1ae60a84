// The parts of bench_gpu. Each prints its own table, and throws Unavailable if it cannot run here.
#pragma once

#include <vector>

#include "tutti/core/schedule/collective.hpp"

namespace tutti::bench {

inline constexpr CollectiveKind gpu_collectives[] = {CollectiveKind::allreduce, CollectiveKind::allgather,
                                                     CollectiveKind::alltoall, CollectiveKind::broadcast};

// Threaded ranks, beside plain copies on the device.
void compare_with_copies();
// Processes, beside Open MPI and Gloo.
void compare_with_libraries(int ranks);
// The host API, beside hand-written host code on the first CUDA and the first OpenCL device.
void compare_host_api();

}  // namespace tutti::bench
