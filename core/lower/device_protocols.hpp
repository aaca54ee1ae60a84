// How ranks on the devices of one node choose a path. The runtime and the simulator both ask here, so they
// get the same program.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tutti/core/lower/host_protocols.hpp"
#include "tutti/core/schedule/collective.hpp"

namespace tutti {

enum class Transport : std::uint8_t {
  hybrid,  // Staged up to the crossover, and IPC above it.
  ipc,     // The devices read and write each other's memory.
  staged   // Through host memory.
};
inline constexpr std::string_view transport_names[] = {"hybrid", "ipc", "staged"};

// Between the stacks of a card, between cards, and to the host.
inline constexpr std::string_view link_kinds[] = {"stack_link", "xe_link", "pcie"};

// How much a rank stages at a time.
inline constexpr Bytes default_staging{512 << 10};

// While a root fills its outbox the others only wait, so shorter slices start them sooner.
inline Bytes staging_room(const Collective& collective, Bytes staging) {
  return Bytes{staging.value / (collective.kind == CollectiveKind::broadcast ? 4 : 1)};
}

// The hardware, as discovered or as a machine file states it.
struct DeviceLinks {
  int devices = 1;
  std::vector<std::string> kinds;  // The kind of link from each device to each, row by row.
  BytesPerSecond slowest = unlimited_bandwidth;
  BytesPerSecond to_host = unlimited_bandwidth;  // Each device's share.
  int engines = 1;                               // For copies to other cards.
  bool merged = false;  // The ranks share one device, and one of them launches the fused work of all.
};

// The software. The default figures are assumptions.
struct DeviceProtocols {
  std::optional<Bytes> staged_up_to;         // In place of the crossover that the figures give.
  std::vector<std::string> push{"xe_link"};  // Links over which a copy is written. Over others it is read.
  Seconds submission{5e-6};                  // Of one command list, and of the wait for all.
  Seconds host_copy{8e-6};                   // Of an empty copy to or from the host, with the wait for it.
  BytesPerSecond host_bandwidth{10e9};       // Of one rank's copies within host memory.
  bool merged = false;                       // As in DeviceLinks, for a simulated run. A real one finds out.

  std::uint64_t hash() const;
  // The largest size for which staging is expected to be faster.
  Bytes crossover(const Collective& collective, const DeviceLinks& links) const;

  Target target_for(Transport transport, const Collective& collective, Bytes size,
                    const DeviceLinks& links) const;
  Target ipc(const DeviceLinks& links) const;
  static Target staged(int ranks);
};

}  // namespace tutti
