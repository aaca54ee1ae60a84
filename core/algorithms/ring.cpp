// Rings: each member talks only to its two neighbours, so every link carries the least possible.
// Reduce-scatter and allgather each cost (p-1)(a + n/pB) (Patarasuk and Yuan, 2009). The rooted ones are
// chains, pipelined in s segments: (p+s-2)(a + n/sB).
#include <algorithm>

#include "tutti/core/algorithms/bodies.hpp"

namespace tutti::algorithms {

// Each share goes round once, gathering contributions, and ends at its owner.
void ring_reduce_scatter(Script& me, const Group& ring, const Task& task) {
  const Range work = me.workspace(task);
  Range sum = ring.share(task.input, -1);
  for (int hop = 1; hop < ring.size(); ++hop, me.next_round()) {
    me.send(sum, ring.next());
    sum = hop == ring.size() - 1 ? task.output : ring.share(work, -hop - 1);
    me.reduce(sum, {from(ring.prev()), ring.share(task.input, -hop - 1)});
  }
}

void ring_allgather(Script& me, const Group& ring, const Task& task) {
  me.copy(ring.share(task.output, 0), task.input);
  Range newest = task.input;
  for (int hop = 1; hop < ring.size(); ++hop, me.next_round()) {
    me.send(newest, ring.next());
    newest = ring.share(task.output, -hop);
    me.copy(newest, from(ring.prev()));
  }
}

// Each share goes half way round in both directions at once, which takes half the rounds and, where the ring
// is made of real links, uses both.
Pattern bidirectional_ring(const Group& ring, const Task&, const Range& data) {
  Pattern pattern{ring.share(data, 0)};
  for (int hop = 1; hop <= ring.size() / 2; ++hop, pattern.next_round())
    for (const int side : {1, -1}) {
      // The opposite member is as far one way as the other, so half of its share comes each way.
      const bool opposite = 2 * hop == ring.size();
      if (ring.size() == 2 && side < 0) break;
      const auto piece = [&](const Range& share) {
        return opposite && hop > 1 ? part(share, side < 0, 2) : share;
      };
      pattern.send(piece(ring.share(data, side * (1 - hop))), ring.peer(side));
      pattern.receive(piece(ring.share(data, -side * hop)), ring.peer(-side));
    }
  return pattern;
}

// After one hop each member has two shares, which then go two members a hop. These are the rounds and sizes
// of a neighbour exchange, but all members act alike.
Pattern paired_ring(const Group& ring, const Task&, const Range& data) {
  Pattern pattern{ring.share(data, 0)};
  for (int held = 1; held < ring.size(); pattern.next_round()) {
    const int hop = std::min(held, 2), count = std::min(hop, ring.size() - held);
    for (const Range& newest : ring.shares(data, held - hop, count)) pattern.send(newest, ring.peer(-hop));
    for (const Range& next : ring.shares(data, held, count)) pattern.receive(next, ring.peer(hop));
    held += count;
  }
  return pattern;
}

namespace {

// The member at `position` in a chain receives segment s in round position-1+s, and passes it on in the next.
template <class Receive, class Send>
void pipeline(Script& me, int length, int position, int segments, Receive receive, Send send) {
  const int idle = position > 0 ? position - 1 : 0;
  me.next_round(idle);
  if (position > 0) receive(0), me.next_round();
  for (int segment = 0; segment < segments; ++segment, me.next_round()) {
    if (position < length - 1) send(segment);
    if (position > 0 && segment + 1 < segments) receive(segment + 1);
  }
  me.next_round(length - 1 - position);
}

int distance_from_root(const Group& ring, const Task& task) {
  return (ring.index() - task.root + ring.size()) % ring.size();
}

}  // namespace

void ring_broadcast(Script& me, const Group& ring, const Task& task) {
  const int position = distance_from_root(ring, task), segments = task.parameter("segments");
  const Range data = position == 0 ? task.input : task.output;
  me.copy(task.output, data);
  pipeline(
      me, ring.size(), position, segments,
      [&](int s) { me.copy(part(data, s, segments), from(ring.prev())); },
      [&](int s) { me.send(part(data, s, segments), ring.next()); });
}

void ring_reduce(Script& me, const Group& ring, const Task& task) {
  const int position = ring.size() - 1 - distance_from_root(ring, task),
            segments = task.parameter("segments");
  const Range sum = position == 0 ? task.input : task.output;
  pipeline(
      me, ring.size(), position, segments,
      [&](int s) {
        me.reduce(part(sum, s, segments), {part(task.input, s, segments), from(ring.next())});
      },
      [&](int s) { me.send(part(sum, s, segments), ring.prev()); });
}

// A token travels to the last member, which then knows that all have entered, and back: 2(p-1)a.
void ring_barrier(Script& me, const Group& ring, const Task&) {
  pipeline(
      me, ring.size(), ring.index(), 1, [&](int) { me.wait(ring.prev()); },
      [&](int) { me.signal(ring.next()); });
  pipeline(
      me, ring.size(), ring.size() - 1 - ring.index(), 1, [&](int) { me.wait(ring.next()); },
      [&](int) { me.signal(ring.prev()); });
}

}  // namespace tutti::algorithms
