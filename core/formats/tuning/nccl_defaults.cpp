// NCCL runs the algorithm and protocol for which a model of its own gives the least time. The figures are
// those of tuning.cc in NCCL 2.29 and later, in microseconds and GB/s. A profile's factors stand for what
// differs between releases, and for what a network plugin tells it.
#include <algorithm>
#include <cmath>

#include "tutti/core/formats/tuning/library_rules.hpp"

namespace tutti::tuning {
namespace {

// In the order of a profile's protocols.
enum { ll, ll128, simple, nvls };

struct Latencies {
  double base[3], nvlink[3], network[3];
};
constexpr Latencies of_ring{{6.6, 14, 8.4}, {0.6, 1.9, 3.4}, {2.7, 4, 14}},
    of_tree{{6.8, 14, 8.4}, {0.6, 1.25, 4}, {5, 8.5, 14}};

// The share of its bandwidth that a tree is taken to reach, in tenths, for each doubling from 64 B. ":"
// is 10.
constexpr std::string_view tree_shares[] = {"::::987777654456789", ":::::9888766666689999",
                                            "99999998766555567877899"};

// NCCL plans with less than the links' ratings.
constexpr double planned_nvlink = 0.8, planned_nic = 0.96, hopper_links = 320e9;

class Model {
 public:
  Model(const LibraryProfile& profile, const Site& site)
      : profile_(profile),
        kind_(site.call.collective.traits().regular),
        ranks_(site.call.collective.ranks),
        nodes_(site.call.nodes()),
        bytes_(static_cast<double>(site.call.size().value)),
        hopper_(site.node_rate > hopper_links),
        bus_(std::min({planned_nvlink * site.node_rate, planned_nic * site.network_rate, 1e13}) / 1e9) {}

  double ring(int protocol) const {
    const bool rooted = traits_of(kind_).rooted();
    const int laps = kind_ == CollectiveKind::allreduce ? 2 : 1;
    const double steps = rooted ? ranks_ : laps * (ranks_ - 1), crossings = laps * (nodes_ - 1);
    const double posting = nodes_ == 1 ? 0 : (protocol == simple ? 3 : 1) * profile_.rule("posting");
    const double crossing = (ranks_ == nodes_ ? of_tree : of_ring).network[protocol];
    double latency =
        of_ring.base[protocol] +
        (rooted ? (nodes_ == 1 ? of_ring.nvlink : of_ring.network)[protocol]
                : (steps - crossings) * std::max(of_ring.nvlink[protocol], posting) + crossings * crossing);
    if (protocol == simple && nodes_ > 1 && laps == 2) latency *= 1.4;
    const double bus = protocol == ll      ? std::min(ll_limit(), bus_ / 2)
                       : protocol == ll128 ? 0.92 * bus_
                                           : bus_;
    return time(protocol, latency, bus * ranks_ / steps);
  }

  double tree(int protocol) const {
    const double latency =
        of_tree.base[protocol] + 2 * ((1.0 * ranks_ / nodes_ - 1) * of_tree.nvlink[protocol] +
                                      std::floor(std::log2(nodes_)) * of_tree.network[protocol]);
    // Its limits for one channel, over the 24 GB/s of a NIC. Between two nodes a tree may exceed the NICs'
    // rate.
    double bus = bus_ * (nodes_ == 2              ? (hopper_ ? 41.4 : 23.6) / 24
                         : nodes_ > 2 && !hopper_ ? 17.8 / 24
                                                  : 0.92);
    if (protocol == ll) bus = std::min(bus / 3.8, ll_limit());
    if (protocol == ll128) bus *= nodes_ == 1 ? 7.0 / 9 : 120.0 / 128;
    const auto doublings = static_cast<std::size_t>(std::log2(std::max(bytes_ / 64, 1.0)));
    if (doublings < tree_shares[protocol].size()) bus *= (tree_shares[protocol][doublings] - '0') / 10.0;
    return time(protocol, latency * profile_.rule("tree_latency"), bus * profile_.rule("tree_bandwidth") / 2);
  }

  double in_switch() const {
    // It has a channel for each GPU, and counts all but one.
    const double bus = 2 * 0.85 * (ranks_ - 1) * std::min(bus_ / ranks_, 60.0);
    return 25 * profile_.rule("nvls_latency") + bytes_ / (1000 * bus * ranks_ / (2 * (ranks_ - 1)));
  }

 private:
  double ll_limit() const { return nodes_ == 1 ? (hopper_ ? 141 : 87.7) : nodes_ == 2 ? 22.5 : 19; }

  double time(int protocol, double latency, double bandwidth) const {
    if (protocol == ll) return latency + bytes_ / (1000 * bandwidth * profile_.rule("ll_bandwidth"));
    return latency * profile_.rule(protocol == ll128 ? "ll128_latency" : "simple_latency") +
           bytes_ / (1000 * bandwidth);
  }

  const LibraryProfile& profile_;
  CollectiveKind kind_;
  int ranks_, nodes_;
  double bytes_;
  bool hopper_;
  double bus_;
};

}  // namespace

NcclEstimate nccl_estimate(const LibraryProfile& profile, const Site& site, NcclAlgorithm algorithm) {
  if (site.call.collective.ranks == 1) return {};
  const Model model(profile, site);
  if (algorithm == NcclAlgorithm::nvls) return {nvls, model.in_switch()};
  NcclEstimate best;
  for (const int protocol : {ll, ll128, simple})
    if (const double time = algorithm == NcclAlgorithm::ring ? model.ring(protocol) : model.tree(protocol);
        time < best.time)
      best = {protocol, time};
  return best;
}

}  // namespace tutti::tuning
