#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "tutti/core/schedule/collective.hpp"

namespace tutti {

// Why a simulation took its time. All times are in seconds.
struct Explanation {
  enum Cause { latency, transfer, contention, reduction, overhead, compute, delay, causes };
  static constexpr std::array<std::string_view, causes> cause_names = {
      "latency", "transfer", "contention", "reduction", "overhead", "compute", "delay"};
  // One link, or all the used ones of a kind. Utilisation is bytes over capacity and time.
  struct Load {
    std::string kind, label;
    std::int64_t links = 0;
    double bytes = 0, utilisation = 0, peak_utilisation = 0;
  };
  struct Span {
    std::string_view what;
    Rank rank, peer;
    double bytes, start, end;
    bool critical;
  };

  // Set by the caller.
  bool wants_spans = false;
  std::size_t sample =
      0;  // If set, about so many spans: those of evenly spaced ranks, and the critical path.
  std::size_t most_links = 10'000;

  std::array<double, causes> critical_path{};  // These add up to the time.
  std::vector<Load> kinds, links;              // The busiest first; at most `most_links` of the latter.
  std::int64_t links_left_out = 0;
  double bytes_sent = 0;    // From rank to rank, each byte counted once.
  std::vector<Span> spans;  // Every activity of every rank that is a multiple of `rank_stride`.
  int rank_stride = 1;

  static constexpr std::size_t most_spans = 2'000'000, most_sampled_from = 8'000'000;
};

}  // namespace tutti
