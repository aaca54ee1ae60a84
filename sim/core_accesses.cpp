#include "tutti/sim/core_accesses.hpp"

#include <algorithm>

namespace tutti::sim {
namespace {

bool moves_data(const Operation& operation) {
  return operation.kind == OperationKind::copy || operation.kind == OperationKind::reduce;
}

// The host backend makes a copy of what it has just read or made in the same pass.
bool is_fused(const RankProgram& rank, const Operation& copy) {
  const auto is_source = [&source = rank.sources_of(copy).front()](const Place& place) {
    return place.rank == source.rank && place.range == source.range;
  };
  for (const Operation* earlier = &copy; earlier != rank.operations.data();)
    if (moves_data(*--earlier))
      return is_source(earlier->target) ||
             (earlier->kind == OperationKind::copy && is_source(rank.sources_of(*earlier).front()));
  return false;
}

}  // namespace

CoreAccesses::CoreAccesses(const Program& program)
    : program_(program), read_by_peers_(program.classes.size()) {
  const Grid& grid = program.layout.grid;
  for (int index = 0; index < grid.classes(); ++index)
    for (const Place& source : program.classes[index].sources)
      if (source.rank != grid.rank_of(index))
        read_by_peers_[grid.class_of(source.rank)].push_back(source.range);
  for (std::vector<Range>& ranges : read_by_peers_) std::ranges::sort(ranges);
}

int CoreAccesses::readers(const Place& place) const {
  const auto& all = read_by_peers_[program_.layout.grid.class_of(place.rank)];
  return static_cast<int>(std::ranges::equal_range(all, place.range).size());
}

double CoreAccesses::shared_part(const Place& place) const {
  const Range& own = place.range;
  Chunk shared = 0, counted_to = own.begin;
  for (const Range& other : read_by_peers_[program_.layout.grid.class_of(place.rank)]) {
    const Chunk begin = std::max(other.begin, counted_to), end = std::min(other.end(), own.end());
    if (other.buffer == own.buffer && begin < end) shared += end - begin, counted_to = end;
  }
  return static_cast<double>(shared) / static_cast<double>(std::max<Chunk>(own.size, 1));
}

Accesses CoreAccesses::of(int rank_class, const Operation& operation) const {
  const RankProgram& rank = program_.classes[rank_class];
  const Rank self = program_.layout.grid.rank_of(rank_class);
  Accesses accesses{.writes = 1};
  if (operation.target.rank != self) accesses.remote = accesses.crossings = 1;
  if (operation.target.rank == self) accesses.shared_writes = shared_part(operation.target);
  if (operation.kind == OperationKind::copy && is_fused(rank, operation)) return accesses;
  for (const Place& source : rank.sources_of(operation)) {
    ++accesses.reads;
    if (source.rank == self) continue;
    ++accesses.remote;
    accesses.crossings += 1.0 / std::max(readers(source), 1);
  }
  return accesses;
}

}  // namespace tutti::sim
