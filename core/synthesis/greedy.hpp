#pragma once

#include <optional>

#include "tutti/core/synthesis/draft.hpp"
#include "tutti/core/synthesis/effort.hpp"
#include "tutti/core/synthesis/network.hpp"

// The constructive search. In each round a link carries as many chunks as it is times faster than `unit`, so
// slower links go unused. A search returns nothing if that cuts a rank off, or if time runs out.
namespace tutti::synthesis {

// The whole chunks that a link carries in that many rounds.
std::int64_t chunks_carried(double capacity, double unit, std::int64_t rounds = 1);

// No schedule has fewer rounds: so many chunks have to enter some rank, or leave it.
std::int64_t least_rounds(const Network& network, const Demand& demand, double unit);

// For shipments to everyone. Each round offers every connection a chunk that its receiver lacks. It tries
// again a few times while it is above `enough` rounds.
std::optional<Draft> spread(const Network& network, const Demand& demand, double unit, std::int64_t enough,
                            const Effort& effort);

// An alltoall on the machine's own routes. A chunk goes by way of another rank where that relieves a busy
// link, and in the first round that has room for it.
std::optional<Draft> exchange(const Wires& wires, Chunk chunks, double unit, const Effort& effort);

}  // namespace tutti::synthesis
