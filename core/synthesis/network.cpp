#include "tutti/core/synthesis/network.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <map>
#include <numeric>
#include <utility>

namespace tutti::synthesis {
namespace {

constexpr double infinite = unlimited_bandwidth.value;

}  // namespace

void add_use(std::vector<Use>& uses, Use use) {
  const auto known = std::ranges::find(uses, use.link, &Use::link);
  known == uses.end() ? uses.push_back(use) : void(known->share += use.share);
}

double Network::rate(const Connection& connection) const {
  double least = infinite;
  for (const auto [link, share] : connection.uses) least = std::min(least, capacities[link] / share);
  return least;
}

double Network::least_rate() const {
  double least = infinite;
  for (const Connection& connection : connections) least = std::min(least, rate(connection));
  return std::isinf(least) ? 1 : least;
}

Network Network::reversed() const {
  Network result = *this;
  for (Connection& connection : result.connections) std::swap(connection.from, connection.to);
  return result;
}

std::vector<int> Network::hops_from(Rank source) const {
  std::vector<int> hops(ranks, no_path);
  hops[source] = 0;
  for (bool changed = true; std::exchange(changed, false);)
    for (const Connection& connection : connections)
      if (hops[connection.from] + 1 < hops[connection.to])
        hops[connection.to] = hops[connection.from] + 1, changed = true;
  return hops;
}

std::vector<std::vector<int>> Network::incoming() const {
  std::vector<std::vector<int>> lists(ranks);
  for (int index = 0; index < std::ssize(connections); ++index) lists[connections[index].to].push_back(index);
  return lists;
}

bool Network::is_connected() const {
  return std::ranges::max(hops_from(0)) < no_path && std::ranges::max(reversed().hops_from(0)) < no_path;
}

Network Network::rings() const {
  Network result{ranks, {}, capacities};
  std::vector<bool> has_one(ranks);
  for (const Connection& connection : connections)
    if (!has_one[connection.from]) has_one[connection.from] = true, result.connections.push_back(connection);
  return result;
}

Network Network::without_slack_links() const {
  // By link, how much of it a byte on each connection fills.
  std::map<int, std::vector<double>> fills;
  for (std::size_t index = 0; index < connections.size(); ++index)
    for (const auto [link, share] : connections[index].uses)
      fills.try_emplace(link, connections.size()).first->second[index] += share / capacities[link];
  Network result{ranks, connections, {}};
  std::map<int, int> numbers;
  for (const auto& entry : fills) {
    const auto fills_first = [&](const auto& other) {
      return std::ranges::equal(entry.second, other.second, std::less_equal()) &&
             (other.first < entry.first || other.second != entry.second);
    };
    if (std::ranges::any_of(fills, fills_first)) continue;
    numbers[entry.first] = static_cast<int>(result.capacities.size());
    result.capacities.push_back(capacities[entry.first]);
  }
  for (Connection& connection : result.connections) {
    std::erase_if(connection.uses, [&](const Use& use) { return !numbers.contains(use.link); });
    for (Use& use : connection.uses) use.link = numbers[use.link];
  }
  return result;
}

Wires::Wires(const Machine& machine, int ranks)
    : topology_(machine, ranks),
      reads_(machine.software.pull || machine.software.host_protocols),
      device_at_(topology_.links(), -1),
      node_at_(topology_.links(), -1) {
  const Fabric* fabric = topology_.fabric();
  std::vector<bool> occupied(fabric ? fabric->nodes() : 0);
  for (Rank rank = 0; rank < ranks; ++rank) {
    const Topology::Seat& seat = topology_.seat(rank);
    if (fabric) occupied[seat.node] = true;
    const std::string name = fmt::format("device{}", seat.device);
    for (LinkId link = 0; link < seat.graph->links(); ++link)
      if (seat.graph->limit(link).link.b == name && !seat.graph->limits_both_ways(link))
        device_at_[seat.first_link + link] = rank;
  }
  for (Arc arc = 0; fabric && arc < 2 * std::ssize(fabric->cables()); ++arc)
    if (const int head = fabric->head(arc);
        head != no_vertex && head < fabric->endpoints() && occupied[head / fabric->ends_per_node()])
      node_at_[topology_.link_of(arc)] = head / fabric->ends_per_node();
}

Connection Wires::connection(Rank from, Rank to) const { return connection(from, to, reads_); }

Connection Wires::connection(Rank from, Rank to, bool read) const {
  Connection result{from, to};
  const int paths = topology_.node_of(from) == topology_.node_of(to) ? 1 : topology_.paths();
  const auto take = [&](LinkId link) {
    if (!std::isinf(topology_.capacities()[link])) add_use(result.uses, {link});
  };
  for (int path = 0; path < paths; ++path)
    result.latency = std::max(result.latency, topology_.route(from, to, take, {read, path}));
  for (Use& use : result.uses) use.share /= paths;
  return result;
}

Network Wires::direct(std::span<const Rank> ranks, std::size_t most_peers) const {
  const int count = static_cast<int>(ranks.size());
  Network network{count, {}, {topology_.capacities().begin(), topology_.capacities().end()}};
  std::vector<std::pair<int, bool>> peers;  // And whether a rank with very many keeps it.
  for (int from = 0; from < count; ++from) {
    peers.clear();
    std::map<std::pair<double, std::size_t>, unsigned> at_distance;
    for (int ahead = 1; ahead < count; ++ahead) {
      const int to = (from + ahead) % count, node = topology_.node_of(ranks[to]);
      bool relayed = false;
      std::size_t links = 0;
      const double latency = topology_.route(ranks[from], ranks[to], [&](LinkId link) {
        relayed = relayed || (device_at_[link] >= 0 && device_at_[link] != ranks[to]) ||
                  (node_at_[link] >= 0 && node_at_[link] != node);
        ++links;
      });
      if (!relayed) peers.emplace_back(to, std::has_single_bit(++at_distance[{latency, links}]));
    }
    network.thinned = network.thinned || peers.size() > most_peers;
    for (const auto& [to, kept] : peers) {
      if (!kept && peers.size() > most_peers) continue;
      Connection& added = network.connections.emplace_back(connection(ranks[from], ranks[to]));
      added.from = from, added.to = to;
    }
  }
  return network;
}

Network Wires::direct(std::size_t most_peers) const {
  std::vector<Rank> ranks(topology_.ranks());
  std::iota(ranks.begin(), ranks.end(), 0);
  return direct(ranks, most_peers);
}

// On a route, the limit on both directions follows that on one.
Network Wires::evened(Network network, double share) const {
  for (const Connection& connection : network.connections)
    for (std::size_t i = 1; i < connection.uses.size(); ++i)
      if (const int one = connection.uses[i - 1].link, both = connection.uses[i].link;
          topology_.limits_both_ways(both) && !topology_.limits_both_ways(one))
        network.capacities[one] = std::min(network.capacities[one], share * network.capacities[both]);
  return network;
}

Network Wires::every_route() const {
  Network network{topology_.ranks(), {}, {topology_.capacities().begin(), topology_.capacities().end()}};
  for (Rank from = 0; from < network.ranks; ++from)
    for (Rank to = 0; to < network.ranks; ++to) {
      if (from == to) continue;
      const Connection written = connection(from, to, false);
      std::erase_if(network.connections.emplace_back(connection(from, to)).uses,
                    [&](const Use& use) { return std::ranges::count(written.uses, use) == 0; });
    }
  return network;
}

}  // namespace tutti::synthesis
