#pragma once

#include "tutti/backends/mpi/drop_in/reading.hpp"
#include "tutti/backends/runtime/engine.hpp"

namespace tutti::mpi {

// Does the collectives of one MPI communicator.
//
// Ranks may describe the same data with different datatypes, so each has a veto. Within a node it rides on
// the header that every call has anyway. Across nodes it costs a vote, which reductions do without, as MPI
// has their ranks give the same datatype and op.
class Team {
 public:
  // Collective. Throws on every rank or on none.
  Team(const std::shared_ptr<Comm>& comm, const Options& options, std::string_view backend);

  // Throws CheckFailed if a rank has died, or is past the user's timeout.
  Outcome run(const Invocation& call, const Reading& reading);

 private:
  Outcome run_regular(const Invocation& call, const Reading& reading);
  Call regular_call(const Invocation& call, const Reading& reading);
  Outcome veto(Outcome reason);
  bool vote(bool willing);
  bool is_tuned(CollectiveKind kind) const;

  Outcome run_uneven(const Invocation& call, const Reading& reading);
  void find_parts(const Invocation& call, const Reading& reading);
  bool has_parts_on_device() const;
  Outcome run_planned(const Invocation& call, const Reading& reading);
  std::optional<Counts> gather_counts(const Invocation& call, const Reading& reading);
  std::byte* packed(std::span<const std::span<std::byte>> parts, std::vector<std::byte>& room, bool is_input,
                    bool anew);

  std::optional<Engine> engine_;
  Rank rank_;
  int ranks_;
  bool across_nodes_ = false;
  Parts parts_;
  std::vector<std::byte> input_, output_;  // For what cannot be used where it lies.
};

}  // namespace tutti::mpi
