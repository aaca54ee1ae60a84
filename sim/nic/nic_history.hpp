#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "tutti/core/schedule/collective.hpp"

namespace tutti {

// What happened over time to the counters of the rank that needs most, and to its NIC's pools.
struct NicHistory {
  struct Use {
    double time;
    std::int64_t counters, entries;
  };
  struct Count {
    double time;
    int call, counter;
    std::int64_t value;
    int triggered;  // The stages that this released.
  };

  Rank rank = 0;
  std::vector<Use> uses;
  std::vector<Count> counts;  // The first `most_counts`.
  std::int64_t counts_left_out = 0;

  static constexpr std::size_t most_counts = 10'000;
};

}  // namespace tutti
