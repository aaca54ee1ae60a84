#pragma once

#include <array>
#include <atomic>
#include <string>

#include "tutti/backends/mpi/drop_in/invocation.hpp"

namespace tutti::mpi {

// Counts who did each kind of call. Any thread may add to it.
class Summary {
 public:
  void add(CollectiveKind kind, Outcome outcome) {
    calls_[static_cast<int>(kind) * outcomes + static_cast<int>(outcome)].fetch_add(
        1, std::memory_order_relaxed);
  }
  // Collective. A table of all ranks' calls on rank 0, and "" elsewhere.
  std::string gather(Comm& world, const Constants& constants) const;

 private:
  static constexpr int kinds = static_cast<int>(CollectiveKind::scatterv) + 1,
                       outcomes = static_cast<int>(Outcome::invalid) + 1;

  std::array<std::atomic<std::int64_t>, std::size_t{kinds} * outcomes> calls_{};
};

}  // namespace tutti::mpi
