#pragma once

#include <string>
#include <vector>

#include "tutti/core/schedule/schedule.hpp"

namespace tutti::synthesis {

inline constexpr Rank everyone = -1;

// One block that has to travel. A reduction is a spread played backwards, so the searches know only spreads.
struct Shipment {
  Rank source, target;
  Chunk block;
};

struct Demand {
  std::vector<Shipment> shipments;
  Chunk chunks = 1;  // In each block.
};

// A block for each rank, one from the root, or for an alltoall block `source * ranks + target`.
Demand demand_of(const Collective& collective, Chunk chunks, const Grid& grid);
Demand demand_of(const Collective& collective, Chunk chunks);
// An allreduce's buffer of so many chunks, divided among the ranks that reduce it.
Demand shares_of(int ranks, Chunk chunks);
Grid flat_grid(int ranks);
// Whether the collective is a spread played backwards, or begins with one.
inline bool gathers(const Collective& collective) { return collective.traits().reduces; }

// Chunks are numbered through all the blocks, whichever buffer they are in.
struct Transfer {
  int round;
  Rank from, to;
  Chunk begin, size = 1;
  bool reduces = false;  // Into what the receiver has of those chunks.
  Channel channel = 0;
};

// A schedule before it has buffers.
struct Draft {
  std::vector<Transfer> transfers;
  Chunk chunks = 1;  // In each block.
  Chunk blocks = 1;  // That an allreduce's one buffer is cut into.
  // Of its folded levels, the transfers are those of member 0's blocks alone.
  Grid grid;
  bool sums_everywhere = false;  // An allreduce as an allgather, after which each rank reduces on its own.

  Chunk largest_message = max_chunks;
  bool paced = true;

  int steps() const;
  // Before neighbouring chunks are joined.
  double messages() const { return static_cast<double>(transfers.size()) * grid.members(); }
};

// The reduction that takes a spread's paths backwards.
Draft backwards(Draft spread);
Draft followed_by(Draft first, const Draft& second);

// Ways to run several copies of a draft, each on its own segment of every block.
enum class Overlap {
  in_turn,   // Each step for all the segments before the next, so that reductions hide behind transfers.
  pipeline,  // Each segment one round behind the one before.
  channels   // Independently.
};
Draft in_segments(const Draft& draft, int segments, Overlap overlap);
// With a channel for each round, so that only data holds a transfer back.
Draft unpaced(Draft draft);

// The result is not yet verified. Throws NotApplicable past the limit on steps.
Schedule to_schedule(const Collective& collective, Draft draft);

}  // namespace tutti::synthesis
