// Communicators whose ranks are those of an MPI job, on any number of nodes.
#pragma once

#include <functional>

#include "tutti/backends/mpi/library.hpp"
#include "tutti/backends/runtime/communicator.hpp"

namespace tutti::mpi {

// Collective. Finds out which ranks share a node, opens the backend's device unless the options have one, and
// calls `open`. If any rank fails at any step, all throw. TUTTI_RANKS_PER_NODE cuts a machine into nodes.
void set_up(const std::shared_ptr<Comm>& comm, Options options, std::string_view backend,
            const std::function<void(const Membership&, const Options&)>& open);

// Collective over an MPI intra-communicator. Ranks of a node use shared memory or the backend's devices, and
// the rest use MPI. The backend "mpi" uses it for all. Close the result before MPI is finalized.
Communicator join(Handle comm, const Options& options = {}, std::string_view backend = "host");

template <class MpiComm>
Communicator join(MpiComm comm, const Options& options = {}, std::string_view backend = "host") {
  return join(handle_of(comm), options, backend);
}

// MPI for a program that does not link it: loads the launcher's library, and keeps it running. Without
// `threads`, a call that is started across nodes runs at once.
class World {
 public:
  explicit World(bool threads = false) : library_(load_library()) { library_.start(threads); }
  World(const World&) = delete;
  World& operator=(const World&) = delete;
  // Finalizing waits for all ranks. One that is failing just exits, and the launcher ends the rest.
  ~World() {
    if (std::uncaught_exceptions() == 0) library_.finish();
  }

  Library& library() const { return library_; }
  Handle handle() const { return library_.constants().world; }

 private:
  Library& library_;
};

}  // namespace tutti::mpi
