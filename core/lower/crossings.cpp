#include "tutti/core/lower/crossings.hpp"

#include <algorithm>
#include <set>

namespace tutti {

Crossings::Crossings(const Program& program, const Wiring& wiring, Rank rank, int ranks_per_node)
    : program_(program),
      wiring_(wiring),
      grid_(program.layout.grid),
      rank_(rank),
      first_(rank / ranks_per_node * ranks_per_node),
      end_(std::min(first_ + ranks_per_node, grid_.ranks())),
      class_(grid_.class_of(rank)) {
  const RankProgram& own = program.classes[class_];
  started_by_.assign(own.operations.size(), -1);
  ended_at_.assign(own.counters, in_node);
  for (int index = 0; index < std::ssize(own.operations); ++index) {
    const Operation& operation = own.operations[index];
    const Rank peer = peer_of(rank, operation.target.rank);
    if (!is_afar(peer) || operation.kind == OperationKind::handshake) continue;
    const Range range = operation.source_count > 0 ? own.sources_of(operation)[0].range : Range{};
    ended_at_[operation.completion] = started_by_[index] = add(peer, true, operation, range);
  }
  for (Counter counter = 0; counter < own.counters; ++counter)
    if (const Rank from = wiring.producer(class_, counter).rank;
        from != no_rank && is_afar(peer_of(rank, from)))
      add_receive(counter);
  std::ranges::stable_sort(incoming_signals_, {}, [&](int index) { return all_[index].transfer.round; });
}

int Crossings::add(Rank peer, bool sends, const Operation& operation, const Range& range) {
  all_.push_back({{peer, sends, operation.kind == OperationKind::signal, operation.round}, range});
  return static_cast<int>(all_.size()) - 1;
}

void Crossings::add_receive(Counter arrival) {
  const Producer& producer = wiring_.producer(class_, arrival);
  const RankProgram& sender = program_.classes[producer.rank_class];
  const Operation& send = sender.operations[producer.operation];
  const Rank peer = peer_of(rank_, producer.rank);
  if (send.kind == OperationKind::handshake) {
    ended_at_[arrival] = grant;
    return;
  }
  ended_at_[arrival] = add(peer, false, send, send.target.range);
  if (send.kind == OperationKind::signal) return incoming_signals_.push_back(ended_at_[arrival]);
  for (const Trigger& trigger : sender.triggers_of(send))
    if (const Producer& cause = wiring_.producer(producer.rank_class, trigger.counter);
        peer_of(peer, cause.rank) == rank_ &&
        program_.classes[class_].operations[cause.operation].kind == OperationKind::handshake)
      started_by_[cause.operation] = ended_at_[arrival];
}

std::vector<Trigger> Crossings::sort_out(std::span<const Trigger> triggers,
                                         std::vector<int>& transfers) const {
  std::vector<Trigger> rest;
  for (const Trigger& trigger : triggers) {
    const int meaning = ended_at_[trigger.counter];
    if (meaning == in_node) rest.push_back(trigger);
    if (meaning >= 0) transfers.push_back(meaning);
  }
  return rest;
}

std::vector<Round> Crossings::rounds() const {
  std::set<Round> rounds;
  for (Rank rank = first_; rank < end_; ++rank)
    for (const Operation& operation : program_.classes[grid_.class_of(rank)].operations)
      if (is_afar(peer_of(rank, operation.target.rank))) rounds.insert(operation.round);
  return {rounds.begin(), rounds.end()};
}

void Crossings::confine(BoundProgram& bound) const {
  bound.rank -= first_;
  bound.ranks = end_ - first_;
  for (Event& event : bound.exit) event.rank -= first_;
  for (Command& command : bound.commands) {
    for (Event& event : command.after) event.rank -= first_;
    for (Piece& piece : command.pieces) {
      piece.target.rank -= first_;
      for (Address& source : piece.sources) source.rank -= first_;
    }
  }
}

}  // namespace tutti
