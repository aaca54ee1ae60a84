#pragma once

#include <optional>

#include "tutti/core/synthesis/draft.hpp"
#include "tutti/core/synthesis/network.hpp"

// A spread on two levels. The ranks that have the same place in their nodes form a *rail*, and every rail
// runs one draft between the nodes. Each node then passes on what has arrived with an allgather of its own.
namespace tutti::synthesis {

// How many consecutive ranks share each node, or 0 unless that is the same for all.
int ranks_in_each_node(const Topology& topology);

// With one rank for each node. A byte on a connection stands for one on every rail.
Network between_nodes(const Wires& wires, int per_node);

// `within` has each node's allgather, all with the same chunks. Nodes run it in `waves` parts, beside the
// transfers between them. With a `root`, `between` is a broadcast from its node. Returns nothing past the
// limit on steps.
std::optional<Draft> compose(const Draft& between, std::span<const Draft* const> within, int waves,
                             Rank root = no_rank);

}  // namespace tutti::synthesis
