#include "tutti/core/synthesis/draft.hpp"

#include <algorithm>

namespace tutti::synthesis {

Grid flat_grid(int ranks) { return Grid({{ranks, false}}); }

Demand demand_of(const Collective& collective, Chunk chunks, const Grid& grid) {
  Demand demand{{}, chunks};
  if (collective.traits().rooted()) return {{{collective.root, everyone, 0}}, chunks};
  for (int index = 0; index < grid.classes(); ++index) {
    const Rank source = grid.rank_of(index);
    if (collective.kind != CollectiveKind::alltoall)
      demand.shipments.push_back({source, everyone, grid.block_of(source)});
    else
      for (Rank target = 0; target < collective.ranks; ++target)
        if (target != source)
          demand.shipments.push_back({source, target, Chunk{source} * collective.ranks + target});
  }
  return demand;
}

Demand demand_of(const Collective& collective, Chunk chunks) {
  return demand_of(collective, chunks, flat_grid(collective.ranks));
}

Demand shares_of(int ranks, Chunk chunks) {
  const Chunk blocks = chunks % ranks == 0 ? ranks : chunks;
  Demand demand{{}, chunks / blocks};
  for (Chunk block = 0; block < blocks; ++block)
    demand.shipments.push_back({static_cast<Rank>(block * ranks / blocks), everyone, block});
  return demand;
}

int Draft::steps() const {
  return transfers.empty() ? 0 : std::ranges::max(transfers, {}, &Transfer::round).round + 1;
}

Draft backwards(Draft spread) {
  const int last = spread.steps() - 1;
  std::ranges::reverse(spread.transfers);
  for (Transfer& transfer : spread.transfers) {
    std::swap(transfer.from, transfer.to);
    transfer.round = last - transfer.round;
    transfer.reduces = true;
  }
  return spread;
}

Draft followed_by(Draft first, const Draft& second) {
  const int steps = first.steps();
  for (const Transfer& transfer : second.transfers) first.transfers.emplace_back(transfer).round += steps;
  return first;
}

Draft in_segments(const Draft& draft, int segments, Overlap overlap) {
  Draft result = draft;
  result.chunks *= segments;
  result.transfers.clear();
  for (int segment = 0; segment < segments; ++segment)
    for (Transfer transfer : draft.transfers) {
      transfer.begin = transfer.begin / draft.chunks * result.chunks + segment * draft.chunks +
                       transfer.begin % draft.chunks;
      if (overlap == Overlap::in_turn) transfer.round *= segments;
      if (overlap == Overlap::channels)
        transfer.channel = static_cast<Channel>(transfer.channel * segments + segment);
      else
        transfer.round += segment;
      result.transfers.push_back(transfer);
    }
  return result;
}

Draft unpaced(Draft draft) {
  draft.paced = false;
  for (Transfer& transfer : draft.transfers) transfer.channel = static_cast<Channel>(transfer.round);
  return draft;
}

}  // namespace tutti::synthesis
