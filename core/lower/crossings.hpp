#pragma once

#include <vector>

#include "tutti/core/program/bound_program.hpp"
#include "tutti/core/program/wiring.hpp"

namespace tutti {

// Which of one rank's operations reach another node, and the two-sided transfers that they become. A grant
// posts the receive and a push is the send, so the network's own matching takes the handshake's place.
class Crossings {
 public:
  struct Crossing {
    Transfer transfer;  // Without its runs.
    Range range;        // This rank's end of it.
  };

  Crossings(const Program& program, const Wiring& wiring, Rank rank, int ranks_per_node);

  const std::vector<Crossing>& all() const { return all_; }
  // The transfer that an operation starts, or -1.
  int started_by(int operation) const { return started_by_[operation]; }
  // Signals need no grant, so their receives are posted as the call begins.
  const std::vector<int>& incoming_signals() const { return incoming_signals_; }
  // Moves the triggers that mean the end of a transfer to `transfers`, drops grants, and returns the rest.
  std::vector<Trigger> sort_out(std::span<const Trigger> triggers, std::vector<int>& transfers) const;
  // The rounds in which any rank of this node has a transfer.
  std::vector<Round> rounds() const;
  // Numbers the ranks of a bound program within the node.
  void confine(BoundProgram& bound) const;

 private:
  static constexpr int in_node = -1, grant = -2;

  Rank peer_of(Rank rank, Rank named) const { return grid_.seen_from(grid_.member_of(rank), named); }
  bool is_afar(Rank peer) const { return peer < first_ || peer >= end_; }
  int add(Rank peer, bool sends, const Operation& operation, const Range& range);
  void add_receive(Counter arrival);

  const Program& program_;
  const Wiring& wiring_;
  const Grid& grid_;
  Rank rank_, first_, end_;
  int class_;
  std::vector<Crossing> all_;
  std::vector<int> started_by_, incoming_signals_;
  std::vector<int> ended_at_;  // By counter: a transfer, `in_node` or `grant`.
};

}  // namespace tutti
