#pragma once

#include <memory>
#include <string>

#include "tutti/core/machine/machine.hpp"
#include "tutti/core/program/program.hpp"
#include "tutti/sim/explanation.hpp"

namespace tutti {

struct Outline;

enum class NetworkModel {
  fast,      // Asks SimGrid's solver once for each distinct pattern of contention.
  reference  // Makes each transfer of each rank a SimGrid Comm, in a child process.
};

struct Prediction {
  Seconds time;
  Seconds bound;  // For any algorithm.
  // What takes most of the time: a link's name, "latency", "overhead", "reduction" or "copy".
  std::string bottleneck;
};

// Predicts one program on one machine, for any payload. Not for use from several threads at once.
class Simulator {
 public:
  // Keeps a reference to the program. Throws BadInput if the machine is too small.
  Simulator(const Program& program, const Machine& machine);
  ~Simulator();

  // The time is `forever` if it is found to be above `limit` before the end. Throws NotApplicable for a
  // case past the simulator's limits.
  Prediction predict(Payload payload, NetworkModel model = NetworkModel::fast, Seconds limit = forever,
                     Explanation* explanation = nullptr) const;
  // The fast network's time, and what decided it. The machine must have a library's costs.
  Seconds predict(Payload payload, Outline& outline) const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace tutti
