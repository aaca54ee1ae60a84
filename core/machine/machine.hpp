#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "tutti/core/base/units.hpp"
#include "tutti/core/lower/device_protocols.hpp"
#include "tutti/core/machine/conditions.hpp"
#include "tutti/core/machine/network_spec.hpp"
#include "tutti/core/machine/nic.hpp"

// What a machine does not state costs nothing, so every default here is free or unlimited.
namespace tutti {

inline constexpr int unlimited = 0;

// What runs one rank: a GPU, one stack of a GPU, or a share of a CPU.
struct DeviceSpec {
  int copy_engines = unlimited;                           // Copies within the node that run at once.
  BytesPerSecond copy_bandwidth = unlimited_bandwidth;    // Of a copy within the device's own memory.
  BytesPerSecond reduce_bandwidth = unlimited_bandwidth;  // Counting every operand and the result.
  Seconds launch_overhead;  // For each copy within the node, and each reduction.
};

struct NodeSpec {
  int devices = 1;
  int nics = 1;
  DeviceSpec device;
  std::vector<NodeLink> links;  // Between "device<N>", "nic<N>", and switches of any other name.
  std::optional<SwitchReduction> reduction;
};

struct MessageCosts;
struct Libraries;

// How Tutti's own software uses the hardware.
struct SoftwareProfile {
  Seconds call_overhead;                        // Once for each collective.
  Seconds message_overhead;                     // For each message; a rank issues them one at a time.
  int transfers_in_flight = unlimited;          // That a rank has on the network at once.
  bool handshakes = false;                      // Whether they take a message's time.
  bool pull = false, paced = true;              // See Target.
  std::optional<HostProtocols> host_protocols;  // In place of those two.
  DeviceProtocols device_protocols;             // For cases that name a transport.
  std::shared_ptr<const MessageCosts> costs;    // Set where a library's profile prices the messages.
};

// The parameters of the LogGOPS model (Hoefler, Schneider and Lumsdaine, 2010). Its L is in the network.
struct LogGops {
  Seconds overhead, gap, gap_per_byte, overhead_per_byte;
  Bytes eager_limit = max_size;  // A larger message holds its sender until it has arrived.
};

struct Machine {
  std::string name, description;
  int nodes = unlimited;
  NodeSpec node;
  NetworkSpec network;
  SoftwareProfile software;
  std::shared_ptr<const Libraries> libraries;  // Null if it has no other profiles. See library.hpp.
  NicSpec nic;
  std::optional<LogGops> loggops;
  std::vector<std::string> assumptions;  // What an import could not read from its file.
  Conditions conditions;

  int ranks_per_node() const {
    return conditions.placement.ranks_per_node > 0 ? conditions.placement.ranks_per_node : node.devices;
  }
  // The switch that can reduce for a job of so many ranks, if there is one.
  const std::optional<SwitchReduction>& reduction_for(int ranks) const {
    return ranks <= ranks_per_node() && conditions.placement.keeps_nodes() ? node.reduction
                                                                           : network.reduction;
  }

  Target target() const {
    return {.ranks_per_node = conditions.placement.keeps_nodes() ? ranks_per_node() : 1,
            .pull = software.pull,
            .paced = software.paced};
  }
  Target target_for(const Collective& collective, Bytes size) const {
    return software.host_protocols
               ? software.host_protocols->target_for(collective, size, target().ranks_per_node)
               : target();
  }
};

}  // namespace tutti
