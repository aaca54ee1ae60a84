#pragma once

#include <span>
#include <vector>

#include "tutti/core/machine/topology.hpp"

namespace tutti::synthesis {

// So much of a message's bytes crosses that link. It is less than all where routing splits messages.
struct Use {
  int link;
  double share = 1;

  friend bool operator==(const Use&, const Use&) = default;
};

// Adds to the link's share if it is already there.
void add_use(std::vector<Use>& uses, Use use);

// A way to send from one rank to another. With no uses it has no limit.
struct Connection {
  Rank from, to;
  double latency = 0;
  std::vector<Use> uses;
};

// A machine as the searches see it. Switches and shared links appear only as links that several connections
// use.
struct Network {
  int ranks = 0;
  std::vector<Connection> connections;
  std::vector<double> capacities;  // By link, in bytes a second.
  bool thinned = false;            // Some connections were left out, so what it lacks proves nothing.

  double rate(const Connection& connection) const;
  // Of the slowest connection that has a limit, or 1 if none has.
  double least_rate() const;
  // Spreading data over this one, played backwards, gathers it over the original.
  Network reversed() const;
  // With a far larger number for a rank that cannot be reached.
  std::vector<int> hops_from(Rank source) const;
  // By rank, the numbers of the connections that lead to it.
  std::vector<std::vector<int>> incoming() const;
  bool is_connected() const;
  // With only each rank's first connection, which leads to the next rank if any does.
  Network rings() const;
  // Without the links that can never be the first to fill up.
  Network without_slack_links() const;
};

inline constexpr int no_path = 1 << 29;
inline constexpr std::size_t usual_peers = 32;

// Turns a topology's routes into connections.
class Wires {
 public:
  Wires(const Machine& machine, int ranks);

  const Topology& topology() const { return topology_; }
  // The route as the machine's software would take it.
  Connection connection(Rank from, Rank to) const;
  // Among those ranks, renumbered in order, the routes that pass through none of the others. A rank with more
  // than `most_peers` keeps a few at doubling distances.
  Network direct(std::span<const Rank> ranks, std::size_t most_peers = usual_peers) const;
  Network direct(std::size_t most_peers = usual_peers) const;
  // Every route, with only the links that it uses whether its data is written or read.
  Network every_route() const;
  // Where both directions share a limit, each may take at most `share` of it.
  Network evened(Network network, double share) const;

 private:
  Connection connection(Rank from, Rank to, bool read) const;

  Topology topology_;
  bool reads_;
  std::vector<int> device_at_, node_at_;  // By link: the rank or node at its far end, or -1.
};

}  // namespace tutti::synthesis
