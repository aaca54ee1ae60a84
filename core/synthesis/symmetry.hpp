#pragma once

#include <optional>
#include <vector>

#include "tutti/core/synthesis/draft.hpp"
#include "tutti/core/synthesis/network.hpp"

// Where relabelling the ranks leaves a network as it is, a search need only route one block of each kind. The
// others follow by relabelling, and the links that map onto each other count as one.
namespace tutti::synthesis {

using Permutation = std::vector<Rank>;

// The network with one link for each set of links that the permutations map onto each other, and that set's
// capacity divided among `copies`. Nothing if one of them changes the network.
std::optional<Network> quotient(const Network& network, std::span<const Permutation> permutations,
                                int copies);

// Moving on by one along each of a grid's folded levels.
std::vector<Permutation> rotations_of(const Grid& grid);

// A group of relabellings, of which only the first leaves any rank in place.
struct Symmetry {
  std::vector<Permutation> group;
  Network network;  // The quotient.

  // The shipments from one rank of each kind.
  Demand reduced(Demand demand) const;
  // The draft for all of them.
  Draft expanded(Draft draft, CollectiveKind kind) const;
};

// For a network of a few dozen ranks: some large groups, largest first, and last the one that moves nothing.
std::vector<Symmetry> symmetries_of(const Network& network);
Symmetry no_symmetry(const Network& network);

}  // namespace tutti::synthesis
