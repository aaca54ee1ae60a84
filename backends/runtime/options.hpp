#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "tutti/core/algorithms/choice.hpp"
#include "tutti/core/lower/device_protocols.hpp"
#include "tutti/core/schedule/collective.hpp"

namespace tutti {

class Device;
class Network;

// Who a rank is. The ranks of a node run on one machine as one user, and no other job there has their name.
struct Membership {
  std::string job;
  Rank rank = 0;
  int ranks = 1;
  // For a job on several nodes, such as backends/mpi/join.hpp sets up. A rank keeps it going while it waits.
  std::shared_ptr<Network> network;
  int ranks_per_node = 0;  // So many consecutive ranks share one; 0 if all do.
  bool crowded = false;    // The machine has more ranks, of whichever node, than processors.

  // From TUTTI_JOB, TUTTI_RANK and TUTTI_RANKS.
  static Membership from_environment();
  // A name that no other job has, and that cannot be guessed.
  static std::string new_job();
};

// One row of a selection table. The first row that covers a call chooses its algorithm.
struct SelectionRule {
  CollectiveKind collective;
  int most_ranks;
  Bytes largest;
  AlgorithmChoice algorithm;
  int least_ranks = 1;
  Bytes smallest;
  std::optional<bool> commutative;  // If it is only for operators that are, or are not.
};

// Whether large messages between processes may be copied by the kernel, rather than staged.
enum class CrossMemoryUse { when_faster, always, never };

// The ranks must agree on all but `timeout`, `pin` and which device is theirs.
struct Options {
  Seconds timeout{600};                  // For each wait on another rank or on the device.
  bool pin = false;                      // Binds the joining thread to a core of its own.
  std::shared_ptr<Device> device;        // Without one, all buffers are host memory.
  std::vector<SelectionRule> selection;  // Before the built-in table. If empty, that of TUTTI_TUNING_FILE.
  HostProtocols protocols;
  Transport transport = Transport::hybrid;  // Of calls on device memory.
  DeviceProtocols device_protocols;
  Bytes staging = default_staging;  // How much a rank stages at a time.
  Bytes cache{0};                   // A rank with larger buffers writes past the caches; 0 to ask the system.
  Bytes heap{0};                    // The most that one rank can allocate on the host; 0 for all memory.
  int plans = 256;                  // How many different calls stay planned.
  int exports = 32;  // How many device allocations of one rank stay open to its peers; 3 to 64.
  // One rank's rate to the others, by which a tolerance decides whether to compress; 0 to ask the backend.
  BytesPerSecond link{0};
  CrossMemoryUse cross_memory = CrossMemoryUse::when_faster;  // TUTTI_CROSS_MEMORY overrides it.
  bool network_only = false;       // Even the ranks of one node talk through the network.
  bool gpu_aware_network = false;  // It takes device memory as it is.
};

}  // namespace tutti
