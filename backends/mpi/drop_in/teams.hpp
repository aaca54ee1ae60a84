#pragma once

#include <list>
#include <mutex>

#include "tutti/backends/mpi/drop_in/team.hpp"

namespace tutti::mpi {

// All of a process's teams. Forming one takes far longer than duplicating a communicator, so the teams of
// freed communicators are kept for later ones with the same ranks. Any thread may use it.
class Teams {
 public:
  Teams(Library& library, Options options) : library_(library), options_(std::move(options)) {}

  // Collective. Null on all ranks if one has too many, or if it cannot be formed.
  Team* acquire(Handle comm, const std::vector<Rank>& members);
  void release(const Team* team);
  // Collective over the job.
  void close();

 private:
  struct Entry {
    std::vector<Rank> members;
    std::int64_t name;  // The same on all its ranks.
    std::unique_ptr<Team> team;
  };

  Library& library_;
  Options options_;
  std::mutex mutex_;
  std::list<Entry> busy_, spare_;
  std::atomic<bool> warned_ = false;
};

}  // namespace tutti::mpi
