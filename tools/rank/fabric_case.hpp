#pragma once

#include <vector>

#include "tutti/backends/fabric/triggered_plan.hpp"
#include "tutti/core/lower/compress.hpp"
#include "tutti/tools/rank/measure.hpp"

namespace tutti {

// Each figure is the largest on any rank.
struct FabricOutcome {
  Timing timing;
  std::int64_t counters_opened = 0;
  fabric::Traffic traffic;
  double error = 0;
};

// Collective. Replays the program with random delays and no barrier that it does not ask for, so that ranks
// get ahead of each other, and then times as many runs again. Every result is checked; a wrong one throws
// CheckFailed. With a compression, of one slice, the program is its exchange.
FabricOutcome run_on_fabric(Communicator& communicator, const OffloadedProgram& program, Payload payload,
                            ReduceOp op, const fabric::PlanOptions& options, int iterations,
                            const std::optional<Compression>& compression);

}  // namespace tutti
