#pragma once

#include <cstdint>
#include <vector>

#include "tutti/core/counters/offload.hpp"
#include "tutti/sim/simulator.hpp"

namespace tutti {

struct NicHistory;

// One non-blocking collective.
struct NicCall {
  const OffloadedProgram* program;
  Payload payload;
  std::vector<Rank> group;  // The job's rank for each of the program's; empty if they are the same.
};

// What the hosts do around their calls.
struct HostActivity {
  // Each rank begins with a different one of its calls, as MPI allows on different communicators.
  bool staggered = false;
  Seconds compute;                  // Between starting the calls and waiting for them.
  Seconds poll_interval = forever;  // While it computes.
};

struct NicJob {
  int ranks = 1;
  std::vector<NicCall> calls;
  HostActivity host;
  bool offloaded = true;  // Otherwise the hosts start every stage, and use nothing of the NICs' pools.
  NicHistory* history = nullptr;  // To be filled in.
};

struct NicPrediction {
  Seconds time;
  Seconds stalled;  // The longest that a rank waited for counters or entries.
  std::int64_t cache_misses = 0;
  int reposts = 0;                // The most entries that one call of one rank posted late.
  int counters = 0, entries = 0;  // The most that one NIC had in use.
  int calls_at_once = 0;          // The fewest that a rank could start without waiting.
  bool rounded_up = false;        // Unequal shares were all taken as the longest, to keep the ranks in step.
};

// An equal share, among the most of these ranks that use one NIC.
Budget budget_of(const Machine& machine, int ranks);

// Runs the counters and thresholds themselves. A call takes its counters and entries from its NIC before it
// starts, in turn, and returns them when it ends. Throws CheckFailed with the wait cycle if that never
// clears, and NotApplicable past the simulator's limits.
NicPrediction simulate_nics(const NicJob& job, const Machine& machine,
                            NetworkModel model = NetworkModel::fast);

}  // namespace tutti
