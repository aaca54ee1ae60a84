#pragma once

#include "tutti/core/synthesis/draft.hpp"
#include "tutti/core/synthesis/effort.hpp"
#include "tutti/core/synthesis/network.hpp"

namespace tutti::synthesis {

enum class Answer { found, impossible, unknown };

// Asks CaDiCaL for a spread in `steps` steps that have `rounds` rounds between them, at least one each. A
// chunk crosses one connection in a step. Fills in `draft` if there is one. The answer is unknown after
// `conflicts` conflicts, for too large a formula, and where routing splits messages.
Answer satisfy(const Network& network, const Demand& demand, int steps, std::int64_t rounds, double unit,
               std::int64_t conflicts, const Effort& effort, Draft& draft);

}  // namespace tutti::synthesis
