#pragma once

#include "tutti/core/algorithms/pattern.hpp"

// The algorithms, one family a file. Each may assume a group of at least two.
// Costs are for p members, n bytes in the larger buffer, a latency of a and a bandwidth of B.
namespace tutti::algorithms {

using BodyFunction = void(Script& me, const Group& group, const Task& task);

// The task's parameter, or else 2.
inline int radix_of(const Task& task) {
  return task.parameters && task.parameters->contains("radix") ? task.parameter("radix") : 2;
}

// ring.cpp
BodyFunction ring_reduce_scatter, ring_allgather, ring_broadcast, ring_reduce, ring_barrier;
PatternFunction bidirectional_ring, paired_ring;

// butterfly.cpp. The "anywhere" patterns leave a member whichever part suits them, so serve only allreduce.
PatternFunction doubling_distances, halving_distances, halving_anywhere, swing, swing_anywhere,
    neighbor_exchange;
BodyFunction recursive_doubling_allreduce, recursive_doubling_reduce_scatter, recursive_doubling_barrier,
    swing_latency_allreduce, rabenseifner_reduce, scatter_doubling_broadcast;

// knomial.cpp
BodyFunction tree_broadcast, tree_reduce, tree_gather, tree_scatter, tree_barrier,
    scatter_allgather_broadcast;

// trees.cpp
PatternFunction kary_tree, chains, bine_tree, split_binary_tree, rooted_double_tree, double_tree;
BodyFunction kary_gather, kary_scatter, kary_barrier, bine_gather, bine_scatter, in_order_reduce;

// bruck.cpp
PatternFunction bruck, sparbit, pat;
BodyFunction bruck_alltoall, dissemination_barrier;

// circulant.cpp
PatternFunction circulant, rooted_circulant;

// exchange.cpp
BodyFunction pairwise_reduce_scatter, pairwise_allgather, pairwise_alltoall, direct_reduce_scatter,
    direct_allgather, direct_alltoall, direct_barrier, direct_sendrecv, one_shot_allreduce, direct_broadcast,
    direct_reduce, direct_gather, direct_scatter, linear_barrier, reflected_allreduce;

// scan.cpp
enum class Prefix { inclusive, exclusive };
Body linear_scan(Prefix prefix), doubling_scan(Prefix prefix), brent_kung_scan(Prefix prefix),
    direct_scan(Prefix prefix);

template <BodyFunction body>
void in_switch(Script& me, const Group& group, const Task& task) {
  me.use_switch(true);
  body(me, group, task);
  me.use_switch(false);
}

// Collectives that pass everything through member 0.
template <BodyFunction gather, BodyFunction broadcast>
void allgather_through_root(Script& me, const Group& group, const Task& task) {
  gather(me, group, task);
  broadcast(me, group, {task.output, task.output, 0, task.parameters});
}

template <BodyFunction reduce, BodyFunction scatter>
void reduce_scatter_through_root(Script& me, const Group& group, const Task& task) {
  const Range work = me.workspace(task);
  reduce(me, group, {task.input, work, 0, task.parameters});
  scatter(me, group, {work, task.output, 0, task.parameters});
}

// two_shot.cpp
BodyFunction two_shot_broadcast, two_shot_reduce;

}  // namespace tutti::algorithms
