#pragma once

#include <array>
#include <compare>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "tutti/core/schedule/collective.hpp"

namespace tutti {

// The memory of one rank that a program touches. The workspace holds scratch and landing buffers. Only eager
// programs have an outbox, and only the host runs those.
enum class Region : std::uint8_t { input, output, workspace, outbox };
inline constexpr int region_count = 4;

// Where each region of one rank starts, as this rank addresses it.
using RankMemory = std::array<std::byte*, region_count>;

struct Address {
  Rank rank;
  Region region;
  Bytes offset;

  friend auto operator<=>(const Address&, const Address&) = default;
};

// Consecutive elements. A reduction's target may be one of its sources; nothing else overlaps.
struct Piece {
  Address target;
  std::vector<Address> sources;
  Elements count;
};

// The end of a command that something waits for. It happens once in each run. Each rank numbers its events
// from 0, in the order of its commands.
struct Event {
  Rank rank;
  int index;

  friend auto operator<=>(const Event&, const Event&) = default;
};

// A message to or from another node. The runtime carries it, so a device never sees one.
struct Transfer {
  struct Run {
    Region region;
    Bytes offset, size;
  };

  Rank peer;  // Among all the communicator's ranks.
  bool sends, signal;
  std::int64_t round;
  std::vector<Run> runs;  // Of this rank's memory.
};

// Who waits for a command. Each value may include those before it.
enum class Audience : std::uint8_t { nobody, self, leaving_peers, peers };

enum class CommandKind : std::uint8_t {
  copy,     // From the one source. Either end may be on a peer.
  reduce,   // The sources from left to right, wherever they lie, to a local target. `avg` only sums.
  divide,   // The target by the number of ranks, to finish an average. It follows ALL earlier commands.
  mark,     // Only passes events on.
  compute,  // Is busy for `duration`.
};

struct Command {
  CommandKind kind = CommandKind::mark;
  std::vector<Event> after;
  std::vector<Piece> pieces;  // Independent of each other. With fewer elements than ranks there may be none.
  Audience audience = Audience::nobody;
  int event = -1;      // If it has an audience.
  bool opens = false;  // Fills the outbox before the call's header goes out. It has no events.
  Seconds duration;
  std::int64_t round = 0;
  std::vector<int> after_transfers;
  int starts_transfer = -1;
};

// One rank's part of a Program, with its count filled in. Commands may run in any order that their events
// allow, and running them one by one in this order never deadlocks. They start once every rank has entered
// the call, so messages that say no more than that are left out.
struct BoundProgram {
  Rank rank = 0;
  int ranks = 1;
  DataType type = DataType::float32;
  ReduceOp op = ReduceOp::sum;
  std::vector<Command> commands;
  std::vector<Event> exit;  // The rank leaves once these have happened and all its commands are done.
  int most_events = 0;      // On any rank.
  Bytes workspace;
  // Across nodes, all the ranks above are numbered within this one.
  int all_ranks = 1;
  std::vector<Transfer> transfers;
  std::vector<std::int64_t> transfer_rounds;  // Those in which any rank of the node has one.
  std::array<bool, region_count> visited{};   // Whether peers touch each of this rank's regions.
};

}  // namespace tutti
