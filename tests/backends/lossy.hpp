// What every backend must do with lossy calls.
#pragma once

#include "tutti/tests/backends/ranks.hpp"
#include "tutti/tools/rank/lossy_case.hpp"

namespace tutti::testing {

// Checks the bound, that ranks agree, and that the call reports the error that its outputs have.
inline Route exercise_lossy(Communicator& communicator, const Exercise& what, Accuracy accuracy) {
  const Workload workload(communicator, what.collective, what.payload, what.op, what.buffers);
  accuracy.measured = true;
  const Call call = workload.call().by(Method(what.algorithm)).within(accuracy);
  Route route = check_lossy(communicator, call, what.collective);
  const double found = route.loss.error.value();
  expect(found > 0 || !accuracy.wire.is_lossy() || route.loss.wire_bytes.value == 0,
         "a named format is used");
  return route;
}

}  // namespace tutti::testing
