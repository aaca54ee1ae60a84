#include "tutti/backends/mpi/drop_in/teams.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace tutti::mpi {
namespace {

// Each holds shared memory and one of MPI's communicators.
constexpr std::size_t most_busy = 64, most_spare = 8;

}  // namespace

Team* Teams::acquire(Handle handle, const std::vector<Rank>& members) {
  std::list<Entry> own;
  std::unique_lock lock(mutex_);
  if (const auto spare = std::ranges::find(spare_, members, &Entry::members); spare != spare_.end())
    own.splice(own.end(), spare_, spare);
  const std::int64_t offered = own.empty() ? 0 : own.front().name;
  std::int64_t values[] = {
      busy_.size() >= most_busy, may_use_gpus(), offered, -offered,
      static_cast<std::int64_t>(scramble(Clock::now().time_since_epoch().count()) >> 1 | 1)};
  lock.unlock();
  library_.agree(handle, values);
  const auto [is_full, any_gpus, greatest, minus_least, new_name] = values;
  if (is_full != 0) return nullptr;
  if (greatest == 0 || greatest != -minus_least) {
    own.clear();
    const std::shared_ptr<Comm> comm = library_.open(handle);
    try {
      auto team = std::make_unique<Team>(comm, options_, any_gpus != 0);
      own.push_back({members, new_name, std::move(team)});
    } catch (const Error& error) {
      if (comm->rank() == 0 && !warned_.exchange(true))
        fmt::print(stderr, "tutti: leaving a communicator to MPI: {}\n", error.what());
      return nullptr;
    }
  }
  lock.lock();
  busy_.splice(busy_.end(), own);
  return busy_.back().team.get();
}

void Teams::release(const Team* team) {
  std::list<Entry> dropped;  // After the lock, as closing one calls MPI.
  const std::lock_guard lock(mutex_);
  std::list<Entry>& next = team->is_reusable() ? spare_ : dropped;
  next.splice(next.end(), busy_,
              std::ranges::find(busy_, team, [](const Entry& entry) { return entry.team.get(); }));
  if (spare_.size() > most_spare) dropped.splice(dropped.end(), spare_, spare_.begin());
}

// In one order on all ranks, as closing a device is collective.
void Teams::close() {
  spare_.clear();
  busy_.sort([](const Entry& a, const Entry& b) { return a.name < b.name; });
  while (!busy_.empty()) busy_.pop_front();
}

}  // namespace tutti::mpi
