#pragma once

#include <span>

#include "tutti/backends/mpi/drop_in/invocation.hpp"

namespace tutti::mpi {

// What one rank's arguments mean. It looks only at those that MPI does not ignore on this rank.
struct Reading {
  Outcome outcome = Outcome::handled;  // As far as this rank can tell.
  bool in_place = false;
  bool sends = true, receives = true;              // Whether it has that buffer.
  std::int64_t send_width = 0, receive_width = 0;  // Bytes for each of MPI's counts.
  Payload payload;  // One block of a regular call; in bytes unless it reduces. A v-call has only the type.
  ReduceOp op = ReduceOp::sum;
};

// In place, it fills in the side that MPI ignores from the other one, apart from its data.
Reading read(Invocation& call, Rank rank, int ranks, const Library& library, const Constants& constants);

// The larger of this rank's input and output, or of the root's if it can tell.
Bytes size_of(const Invocation& call, const Reading& reading, int ranks);

}  // namespace tutti::mpi
