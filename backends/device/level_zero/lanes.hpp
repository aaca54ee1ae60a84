// Spreads a rank's commands over its engines. Each lane keeps the program's order, so none can deadlock.
// Nothing here calls a driver.
#pragma once

#include <span>

#include "tutti/backends/device/level_zero/discovery.hpp"
#include "tutti/core/program/bound_program.hpp"

namespace tutti::level_zero {

struct LaneStep {
  int lane;
  std::vector<Event> after;
  const Command* work = nullptr;  // If it moves data.
  int event = -1;                 // That it then signals.
};

struct Lanes {
  std::vector<LaneStep> steps;
  std::string lane_of_event;  // One byte each, for the peers.
};

// A rank has at most this many events beyond its program's.
inline constexpr int extra_events = Engines::most;

// Reductions take the compute engine, copies within the card the main copy engine, and other copies a link
// engine for each peer while those last. `links` is by rank.
Lanes assign_lanes(const BoundProgram& program, const Engines& engines, std::span<const LinkKind> links);

}  // namespace tutti::level_zero
