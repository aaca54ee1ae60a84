#pragma once

#include "tutti/core/program/bound_program.hpp"
#include "tutti/core/program/program.hpp"

namespace tutti {

// An outbox starts this far into a cache line, behind its header.
inline constexpr std::int64_t outbox_skew = 16;

struct Binding {
  Rank rank;
  Payload payload;
  ReduceOp op;
  // From one block of the input or output to the next. It exceeds the count in a slice of a larger call.
  Elements stride;
  int ranks_per_node = max_ranks;
};

// The one interpreter of Programs: every backend runs what it returns.
BoundProgram bind(const Program& program, const Binding& binding);

// The most that any rank puts in its outbox.
Bytes outbox_needed(const Program& program, Payload payload);

}  // namespace tutti
