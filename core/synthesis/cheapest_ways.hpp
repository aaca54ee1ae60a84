#pragma once

#include <functional>
#include <vector>

#include "tutti/core/synthesis/draft.hpp"
#include "tutti/core/synthesis/network.hpp"

// Given a price for each connection in each step, the cheapest ways for one chunk to get where it must. All
// are exact, which is what lets the prices prove a bound.
namespace tutti::synthesis {

// The search for trees looks at every set of ranks.
inline constexpr int most_tree_ranks = 12, most_path_ranks = 24;

struct Hop {
  int step, connection;
  bool reduces = false;

  friend auto operator<=>(const Hop&, const Hop&) = default;
};

struct Way {
  int shipment;
  std::vector<Hop> hops;
  double price = 0;
};

using Prices = std::vector<std::vector<double>>;  // By step and connection.
// Returns the cheapest way for each shipment, perhaps with others. One that has none is left out.
using Finder = std::function<std::vector<Way>(const Prices&)>;

// Trees or paths. With `any_depth`, the prices are the same in all of ranks - 1 steps.
Finder spreads(const Network& network, const Demand& demand, bool any_depth);
// Of a single shipment: a tree that reduces to some rank, and then one that spreads from there.
Finder reductions_and_spreads(const Network& network);
// No way of its own, but what an allreduce costs at least. However the ranks are divided into m parts, each
// element crosses between them 2(m - 1) times, so it pays for the cheapest spanning tree twice.
Finder doubled_spanning_trees(const Network& network);

}  // namespace tutti::synthesis
