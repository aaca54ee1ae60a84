// What a program costs where all its ranks share one device, which runs it as fused kernels: a message for
// each rank that joins the leader, a launch for each wave, and the bytes that its tasks read and write. The
// backends fuse with the same code.
#pragma once

#include "tutti/sim/outline.hpp"
#include "tutti/sim/simulator.hpp"

namespace tutti::sim {

bool runs_fused(const Program& program, const Machine& machine);

// Without the call's overhead.
Prediction predict_fused(const Program& program, const Machine& machine, Payload payload, Outline& outline);

}  // namespace tutti::sim
