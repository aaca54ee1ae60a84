#pragma once

#include "tutti/core/machine/topology.hpp"

// What a rank can send at once if it spreads its data over every route that it has, in bytes a second.
namespace tutti {

// To the other ranks of its node.
double pooled_within_node(const Topology& topology, Rank rank);
// Together with those ranks, to the next node of the job.
double pooled_between_nodes(const Topology& topology, Rank rank);

}  // namespace tutti
