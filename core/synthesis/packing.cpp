#include "tutti/core/synthesis/packing.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <set>

#include "tutti/core/synthesis/linear_program.hpp"

namespace tutti::synthesis {
namespace {

constexpr int usual_iterations = 300;
// The program's own prices swing wildly, so ways are sought near the best prices so far (Wentges, 1997).
constexpr double smoothing = 0.8;

}  // namespace

bool can_pack(const Collective& collective) {
  return collective.ranks <=
         (collective.kind == CollectiveKind::alltoall ? most_path_ranks : most_tree_ranks);
}

// With the link's row, and the time that a block takes on it, in units of the slowest connection's.
template <class Visit>
void Packing::for_each_use(const Way& way, Visit visit) const {
  for (const Hop& hop : way.hops)
    for (const auto [link, share] : network_.connections[hop.connection].uses)
      visit(row(hop.step, link), share * unit_ / network_.capacities[link]);
}

// Any prices prove a bound: each shipment pays at least for its cheapest way, and a period of length 1 can
// earn no more than the sum of its prices.
std::vector<Way> Packing::ask(const Finder& finder, std::span<const double> link_prices) {
  Prices prices(steps_, std::vector<double>(network_.connections.size()));
  for (int step = 0; step < steps_; ++step)
    for (int index = 0; index < std::ssize(network_.connections); ++index)
      for (const auto [link, share] : network_.connections[index].uses)
        prices[step][index] += link_prices[row(step, link)] * share * unit_ / network_.capacities[link];
  std::vector<Way> ways = finder(prices);
  std::vector<double> least(demand_.shipments.size(), forever.value);
  for (const Way& way : ways) least[way.shipment] = std::min(least[way.shipment], way.price);
  double most_earned = 1;
  for (int period = 0; period < periods_; ++period)
    most_earned = std::max(most_earned, std::accumulate(link_prices.begin() + row(period, 0),
                                                        link_prices.begin() + row(period, links_), 0.0));
  if (const double bound = std::accumulate(least.begin(), least.end(), 0.0) / most_earned / unit_;
      bound >= bound_) {
    bound_ = bound;
    proof_ = {link_prices.begin(), link_prices.end()};
  }
  return ways;
}

Packing::Packing(const Network& network, Demand demand, const Finder& finder, int steps, Timing timing,
                 double tolerance, const Effort& effort)
    : network_(network),
      demand_(std::move(demand)),
      steps_(steps),
      periods_(timing == Timing::in_steps ? steps : 1),
      links_(static_cast<int>(network.capacities.size())),
      unit_(network.least_rate()) {
  // A row for each link in each period keeps its load within the period's length. Then one for each shipment.
  const int loads = periods_ * links_;
  std::vector<double> least(loads, 0), prices;
  least.resize(loads + demand_.shipments.size(), 1);
  const double all = std::accumulate(network.capacities.begin(), network.capacities.end(), 0.0);
  for (int index = 0; index < loads; ++index) prices.push_back(network.capacities[index % links_] / all);
  std::vector<Way> found = ask(finder, prices);
  if (std::isinf(bound_)) return;

  LinearProgram program(least);
  for (int period = 0; period < periods_; ++period) {
    std::map<int, double> column;
    for (int link = 0; link < links_; ++link) column[row(period, link)] = 1;
    program.add_column(1, column);
  }
  std::set<std::pair<int, std::vector<Hop>>> known;
  std::vector<double> own;  // The program's prices.
  const auto add_gainful = [&] {
    const std::size_t before = ways_.size();
    for (Way& way : found) {
      std::map<int, double> column{{loads + way.shipment, 1}};
      for_each_use(way, [&](int index, double time) { column[index] -= time; });
      double gain = own.empty() ? 1 : 0;
      for (const auto& [index, value] : column) gain += own.empty() ? 0 : own[index] * value;
      if (gain < 1e-9 || !known.emplace(way.shipment, way.hops).second) continue;
      program.add_column(0, column);
      ways_.push_back(std::move(way));
    }
    return ways_.size() > before;
  };
  add_gainful();
  for (std::int64_t left = effort.times(usual_iterations); left > 0 && program.solve(); --left) {
    cost_ = program.cost() / unit_;
    lengths_.assign(program.values().begin(), program.values().begin() + periods_);
    shares_.assign(program.values().begin() + periods_, program.values().end());
    own.assign(program.prices().begin(), program.prices().end());
    bool added = false;
    for (const double weight : {smoothing, smoothing / 2, 0.0}) {
      if (added || cost_ <= bound_ * (1 + tolerance) || effort.out_of_time()) break;
      for (int index = 0; index < loads; ++index)
        prices[index] = weight * proof_[index] + (1 - weight) * std::max(own[index], 0.0);
      found = ask(finder, prices);
      added = add_gainful();
    }
    if (!added) break;
  }
}

std::pair<Draft, double> Packing::rounded(Chunk chunks) const {
  const double scale = static_cast<double>(chunks);
  std::vector<double> loads(periods_ * links_);
  std::vector<Chunk> counts(shares_.size()), left(demand_.shipments.size(), chunks);
  std::vector<std::vector<int>> used(left.size());
  const auto take = [&](int way, Chunk count) {
    counts[way] += count;
    left[ways_[way].shipment] -= count;
    for_each_use(ways_[way],
                 [&](int index, double time) { loads[index] += time * static_cast<double>(count); });
  };
  for (int way = 0; way < std::ssize(shares_); ++way) {
    if (shares_[way] < 1e-9) continue;
    used[ways_[way].shipment].push_back(way);
    take(way, std::min(static_cast<Chunk>(shares_[way] * scale + 1e-6), left[ways_[way].shipment]));
  }
  // Each chunk that is left takes the way whose links are furthest from their limits.
  const auto strain = [&](int way) {
    double sum = 0;
    for_each_use(ways_[way], [&](int index, double time) {
      sum += time * std::exp(std::min(2 * (loads[index] + time - lengths_[index / links_] * scale), 200.0));
    });
    return sum;
  };
  while (std::ranges::max(left) > 0)
    for (std::size_t shipment = 0; shipment < left.size(); ++shipment)
      if (left[shipment] > 0) take(std::ranges::min(used[shipment], {}, strain), 1);

  Draft draft{.chunks = chunks, .grid = flat_grid(network_.ranks)};
  for (std::size_t shipment = 0; shipment < used.size(); ++shipment) {
    std::vector<int>& ways = used[shipment];
    std::erase_if(ways, [&](int way) { return counts[way] == 0; });
    // Each way lies beside the one that it has most hops in common with, as their messages then join.
    for (auto way = ways.begin(); way + 1 < ways.end(); ++way)
      std::iter_swap(way + 1, std::ranges::max_element(way + 1, ways.end(), {}, [&](int other) {
                       return std::ranges::count_if(ways_[other].hops, [&](const Hop& hop) {
                         return std::ranges::count(ways_[*way].hops, hop) > 0;
                       });
                     }));
    Chunk begin = demand_.shipments[shipment].block * chunks;
    for (const int way : ways) {
      for (const Hop& hop : ways_[way].hops) {
        const Connection& connection = network_.connections[hop.connection];
        draft.transfers.push_back(
            {hop.step, connection.from, connection.to, begin, counts[way], hop.reduces});
      }
      begin += counts[way];
    }
  }
  double cost = 0;
  for (int period = 0; period < periods_ && links_ > 0; ++period)
    cost += *std::max_element(loads.begin() + row(period, 0), loads.begin() + row(period, links_));
  return {std::move(draft), cost / scale / unit_};
}

double bandwidth_bound(const Collective& collective, const Network& network, const Effort& effort) {
  const bool both_ways = collective.kind == CollectiveKind::allreduce;
  const Network lean = (gathers(collective) ? network.reversed() : network).without_slack_links();
  if (lean.capacities.empty()) return 0;
  const Demand demand = both_ways ? Demand{{{0, everyone, 0}}} : demand_of(collective, 1);
  const Finder finder = both_ways ? doubled_spanning_trees(lean) : spreads(lean, demand, true);
  return Packing(lean, demand, finder, lean.ranks - 1, Packing::Timing::pipelined, 1e-9, effort).bound();
}

}  // namespace tutti::synthesis
