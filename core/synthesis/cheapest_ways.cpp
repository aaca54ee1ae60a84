#include "tutti/core/synthesis/cheapest_ways.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <span>

namespace tutti::synthesis {
namespace {

constexpr double infinite = forever.value;
using Set = unsigned;

// For each step and each set of ranks that hold a chunk as it begins, the least that it costs to reach the
// rest. Backwards, time runs from the last step and data against the connections, which makes a reduction.
class Trees {
 public:
  // Trees start at step `first` or later. `singly` adds one rank a step.
  Trees(const Network& network, const Prices& prices, int first, bool backwards, bool singly)
      : network_(network),
        prices_(prices),
        ranks_(network.ranks),
        steps_(static_cast<int>(prices.size())),
        all_((1U << ranks_) - 1),
        backwards_(backwards),
        rest_(steps_ + 1, std::vector<double>(all_ + 1, infinite)),
        next_(steps_, std::vector<Set>(all_ + 1)),
        entry_((all_ + 1) * ranks_, infinite),
        sums_(all_ + 1),
        unions_(all_ + 1) {
    rest_[steps_][all_] = 0;
    for (int step = steps_ - 1; step >= first; --step) {
      if (!singly || step == steps_ - 1) find_entries(step);
      for (Set held = 1; held <= all_; ++held)
        if (singly ? std::popcount(held) == step + 1 : step > first || std::has_single_bit(held))
          singly ? add_one(step, held) : add_any(step, held);
    }
  }

  double price(int step, Rank root) const { return rest_[step][1U << root]; }

  void append(int step, Rank root, std::vector<Hop>& hops) const {
    for (Set held = 1U << root; step < steps_; held = next_[step++][held])
      for (Set added = next_[step][held] & ~held; added != 0; added &= added - 1) {
        int best = -1;
        for (int index = 0; index < std::ssize(network_.connections); ++index)
          if (const auto [from, to] = ends(index); to == std::countr_zero(added) && (held >> from & 1) &&
                                                   (best < 0 || at(step)[index] < at(step)[best]))
            best = index;
        hops.push_back({backwards_ ? steps_ - 1 - step : step, best, backwards_});
      }
  }

 private:
  const std::vector<double>& at(int step) const { return prices_[backwards_ ? steps_ - 1 - step : step]; }
  std::pair<Rank, Rank> ends(int index) const {
    const Connection& connection = network_.connections[index];
    return backwards_ ? std::pair(connection.to, connection.from) : std::pair(connection.from, connection.to);
  }
  double* entries(Set held) { return &entry_[held * ranks_]; }

  void find_entries(int step) {
    for (int index = 0; index < std::ssize(network_.connections); ++index)
      entries(1U << ends(index).first)[ends(index).second] = at(step)[index];
    for (Set held = 3; held <= all_; ++held)
      if (const Set others = held & (held - 1); others != 0)
        for (Rank rank = 0; rank < ranks_; ++rank)
          entries(held)[rank] = std::min(entries(others)[rank], entries(held ^ others)[rank]);
  }

  void offer(int step, Set held, Set next, double price) {
    if (price += rest_[step + 1][next]; price < rest_[step][held])
      rest_[step][held] = price, next_[step][held] = next;
  }

  void add_one(int step, Set held) {
    for (Set left = all_ & ~held; left != 0; left &= left - 1)
      offer(step, held, held | (left & -left), entries(held)[std::countr_zero(left)]);
  }

  void add_any(int step, Set held) {
    const bool last = step == steps_ - 1;
    std::size_t count = 1;
    sums_[0] = 0, unions_[0] = held;
    for (Set left = all_ & ~held; left != 0; left &= left - 1) {
      const double price = entries(held)[std::countr_zero(left)];
      if (std::isinf(price)) continue;
      const std::size_t first = last ? 0 : count;
      for (std::size_t i = 0; i < count; ++i)
        sums_[first + i] = sums_[i] + price, unions_[first + i] = unions_[i] | (left & -left);
      count += first;
    }
    // From the largest set down, so that of equal trees the shallowest wins.
    while (count-- > 0) offer(step, held, unions_[count], sums_[count]);
  }

  const Network& network_;
  const Prices& prices_;
  int ranks_, steps_;
  Set all_;
  bool backwards_;
  std::vector<std::vector<double>> rest_;
  std::vector<std::vector<Set>> next_;
  std::vector<double> entry_;  // By set and rank: the cheapest connection from the one to the other.
  std::vector<double> sums_;
  std::vector<Set> unions_;
};

// The cheapest paths from one rank, which may wait anywhere.
class Paths {
 public:
  Paths(const Network& network, const Prices& prices, Rank source)
      : network_(network),
        price_(network.ranks, infinite),
        entered_(prices.size(), std::vector<int>(network.ranks, -1)) {
    price_[source] = 0;
    for (std::size_t step = 0; step < prices.size(); ++step) {
      const std::vector<double> before = price_;
      for (int index = 0; const Connection& connection : network.connections) {
        if (const double price = before[connection.from] + prices[step][index]; price < price_[connection.to])
          price_[connection.to] = price, entered_[step][connection.to] = index;
        ++index;
      }
    }
  }

  Way to(Rank target, int shipment) const {
    Way way{shipment, {}, price_[target]};
    for (int step = static_cast<int>(entered_.size()) - 1; step >= 0; --step)
      if (const int index = entered_[step][target]; index >= 0) {
        way.hops.push_back({step, index});
        target = network_.connections[index].from;
      }
    return way;
  }

 private:
  const Network& network_;
  std::vector<double> price_;
  std::vector<std::vector<int>> entered_;
};

std::vector<Way> cheapest_paths(const Network& network, const Demand& demand, const Prices& prices) {
  std::vector<Way> ways;
  for (int first = 0, end = 0; first < std::ssize(demand.shipments); first = end) {
    const Paths paths(network, prices, demand.shipments[first].source);
    for (;
         end < std::ssize(demand.shipments) && demand.shipments[end].source == demand.shipments[first].source;
         ++end)
      if (Way way = paths.to(demand.shipments[end].target, end); !std::isinf(way.price))
        ways.push_back(std::move(way));
  }
  return ways;
}

}  // namespace

Finder spreads(const Network& network, const Demand& demand, bool any_depth) {
  return [&network, demand, any_depth](const Prices& prices) {
    if (demand.shipments.front().target != everyone) return cheapest_paths(network, demand, prices);
    const Trees trees(network, prices, 0, false, any_depth);
    std::vector<Way> ways;
    for (int index = 0; index < std::ssize(demand.shipments); ++index)
      if (const Rank source = demand.shipments[index].source; !std::isinf(trees.price(0, source)))
        trees.append(0, source, ways.emplace_back(Way{index, {}, trees.price(0, source)}).hops);
    return ways;
  };
}

Finder reductions_and_spreads(const Network& network) {
  int radius = no_path;
  for (Rank rank = 0; rank < network.ranks; ++rank)
    radius = std::min(radius, std::ranges::max(network.hops_from(rank)));
  return [&network, radius](const Prices& prices) {
    const int steps = static_cast<int>(prices.size());
    const Trees up(network, prices, radius, true, false), down(network, prices, radius, false, false);
    std::vector<Way> ways;
    for (Rank root = 0; root < network.ranks; ++root) {
      const auto price = [&](int turn) { return up.price(steps - turn, root) + down.price(turn, root); };
      int best = steps / 2;
      for (int turn = radius; turn <= steps - radius; ++turn)
        if (price(turn) < price(best)) best = turn;
      if (std::isinf(price(best))) continue;
      Way& way = ways.emplace_back(Way{0, {}, price(best)});
      up.append(steps - best, root, way.hops);
      down.append(best, root, way.hops);
    }
    return ways;
  };
}

Finder doubled_spanning_trees(const Network& network) {
  return [&network](const Prices& prices) {
    Way way{0};
    std::vector<bool> joined(network.ranks);
    joined[0] = true;
    for (int count = 1; count < network.ranks; ++count) {
      int best = -1;
      for (int index = 0; index < std::ssize(network.connections); ++index)
        if (joined[network.connections[index].from] != joined[network.connections[index].to] &&
            (best < 0 || prices[0][index] < prices[0][best]))
          best = index;
      joined[network.connections[best].from] = joined[network.connections[best].to] = true;
      way.hops.insert(way.hops.end(), 2, {0, best});
      way.price += 2 * prices[0][best];
    }
    return std::vector{way};
  };
}

}  // namespace tutti::synthesis
