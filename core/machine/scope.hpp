#pragma once

namespace tutti {

// Where a message goes.
enum MessageScope { inside_node, between_nodes, scopes };

// How often a core touches each byte of an operation. The first two count the others too.
struct Accesses {
  double reads = 0, writes = 0;
  double remote = 0;         // In a peer's memory.
  double crossings = 0;      // Those that cross the links. Peers that read the same data share one crossing.
  double shared_writes = 0;  // To its own memory, which a peer's cache still holds.

  friend bool operator==(const Accesses&, const Accesses&) = default;
};

}  // namespace tutti
