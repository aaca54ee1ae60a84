#pragma once

#include <array>
#include <vector>

#include "tutti/core/machine/library.hpp"

namespace tutti {

// Factors on the links of a machine.
struct LinkScales {
  std::array<double, scopes> latency{1, 1}, bandwidth{1, 1};
  friend bool operator==(const LinkScales&, const LinkScales&) = default;
};

// What decided the time of a simulation under a library's profile: its critical path, counted rather than
// timed. Pricing that again under other costs takes nanoseconds, which is what a fit needs.
struct Outline {
  struct Messages {
    MessageScope scope;
    double bytes, issued = 0, delivered = 0;
  };
  using MessageList = std::vector<Messages>;

  struct CoreWork {
    Accesses accesses;
    double bytes, times;
  };

  MessageList path;
  std::vector<CoreWork> on_cores;
  std::array<double, scopes> latency{};  // Of the routes.
  // For the data alone: along the path, or for a stream, through the busiest port.
  std::array<double, scopes> wire{};
  double copied = 0, reduced = 0, operations = 0;  // Bytes, bytes and launches.
  double other = 0;                                // Seconds of computation and disturbance.
  MessageList busiest_sender;                      // Of a stream.

  static void add(MessageList& list, const Messages& messages);

  // The parts of the time. A stream takes its path, and then the longest of the other three.
  struct Times {
    double path, issue, wire[scopes];
  };
  Times times(const MessageCosts& costs, const LinkScales& links = {}) const;
  double seconds(const MessageCosts& costs, const LinkScales& links = {}) const;
};

namespace sim {

class Timeline;
class Workload;

Outline outline_replay(const Workload& workload, const Timeline& timeline);
// Simulates a workload whose messages are cut so fine that all steps work at once. Its first slice takes the
// longest path, and the rest follows at the pace of the busiest port or sender.
Outline outline_stream(const Workload& workload);

}  // namespace sim
}  // namespace tutti
