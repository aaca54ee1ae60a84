#pragma once

#include "tutti/backends/fft/transform.hpp"
#include "tutti/core/fft/job.hpp"
#include "tutti/tools/rank/measure.hpp"

namespace tutti::fft {

struct TrialResult {
  Timing timing;
  Report report;
  double error = 0;  // Relative L2, against one serial transform in double precision.
};

// Collective. Throws CheckFailed on every rank if the error is above the guarantee, and NotApplicable if the
// machine has too little memory.
TrialResult run_trial(Communicator& communicator, const Job& job);

}  // namespace tutti::fft
