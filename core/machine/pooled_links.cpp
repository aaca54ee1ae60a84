#include "tutti/core/machine/pooled_links.hpp"

#include <algorithm>
#include <cmath>
#include <map>

namespace tutti {
namespace {

// Gives each route in turn all that the earlier ones have left.
class Filling {
 public:
  explicit Filling(const Topology& topology) : topology_(topology) {}

  void add(Rank from, Rank to) {
    std::vector<LinkId> route;
    double rate = unlimited_bandwidth.value;
    topology_.route(from, to, [&](LinkId link) {
      if (topology_.limits_both_ways(link)) return;
      route.push_back(link);
      rate = std::min(rate, topology_.capacities()[link] - used_[link]);
    });
    for (const LinkId link : route) used_[link] += std::isinf(rate) ? 0 : rate;
    total_ += rate;
  }
  double total() const { return total_ > 0 ? total_ : unlimited_bandwidth.value; }

 private:
  const Topology& topology_;
  std::map<LinkId, double> used_;
  double total_ = 0;
};

// The consecutive ranks that share this one's node.
std::pair<Rank, Rank> neighbours(const Topology& topology, Rank rank) {
  Rank first = rank, end = rank;
  while (first > 0 && topology.node_of(first - 1) == topology.node_of(rank)) --first;
  while (end < topology.ranks() && topology.node_of(end) == topology.node_of(rank)) ++end;
  return {first, end};
}

}  // namespace

double pooled_within_node(const Topology& topology, Rank rank) {
  Filling filling(topology);
  const auto [first, end] = neighbours(topology, rank);
  for (Rank peer = first; peer < end; ++peer)
    if (peer != rank) filling.add(rank, peer);
  return filling.total();
}

double pooled_between_nodes(const Topology& topology, Rank rank) {
  Filling filling(topology);
  const auto [first, end] = neighbours(topology, rank);
  const auto [next, next_end] = neighbours(topology, end % topology.ranks());
  for (Rank from = first; from < end && next != first; ++from)
    filling.add(from, next + (from - first) % (next_end - next));
  return filling.total();
}

}  // namespace tutti
