#pragma once

#include "tutti/backends/mpi/drop_in/gpus.hpp"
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
  // Collective. Throws on every rank or on none. `may_use_gpus` is for all of them.
  Team(const std::shared_ptr<Comm>& comm, const Options& options, bool may_use_gpus);

  // Throws CheckFailed if a rank has died, or is past the user's timeout.
  Outcome run(const Invocation& call, const Reading& reading);
  // Whether a later communicator with the same ranks can take it over. Closing a device is collective.
  bool is_reusable() const { return !engine_->device() && !engine_->board().has_failed(); }

 private:
  Outcome run_regular(const Invocation& call, const Reading& reading);
  Call regular_call(const Invocation& call, const Reading& reading);
  bool is_new_size(CollectiveKind kind, Bytes block);
  Outcome veto(Outcome reason);
  bool vote(bool willing);
  bool can_reach(const void* input, const void* output);
  // Makes a call that the node's ranks may decline. The first one on device memory is declined, so that all
  // open their devices, and is then made again.
  template <class What>
  bool attempt(const What& what) {
    if (gpu_ && !engine_->device())
      engine_->decline(static_cast<std::uint32_t>(gpu_->kind));
    else if (engine_->try_run(what))
      return true;
    const std::uint32_t reason = engine_->least_reason();
    return reason != 0 && add_gpu(static_cast<GpuKind>(reason)) && attempt(what);
  }
  bool add_gpu(GpuKind kind);
  bool is_tuned(CollectiveKind kind) const;

  Outcome run_uneven(const Invocation& call, Reading reading);
  std::optional<Outcome> run_without_plan(const Invocation& call, const Reading& reading);
  void find_parts(const Invocation& call, const Reading& reading);
  Outcome run_planned(const Invocation& call, const Reading& reading);
  std::optional<Counts> gather_counts(const Invocation& call, const Reading& reading);
  std::byte* packed(std::span<const std::span<std::byte>> parts, std::vector<std::byte>& room, bool is_input,
                    bool anew);

  std::optional<Engine> engine_;
  Rank rank_;
  int ranks_;
  bool across_nodes_ = false, may_use_gpus_, gpus_failed_ = false;
  std::optional<Gpu> gpu_;  // That holds a buffer of this call.
  Parts parts_;
  struct Sighting {
    std::int64_t call = 0;
    int times = 0;
  };
  std::array<Sighting, 256> sightings_;
  std::vector<std::byte> input_, output_;  // For what cannot be used where it lies.
};

}  // namespace tutti::mpi
