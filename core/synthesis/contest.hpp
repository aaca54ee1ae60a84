#pragma once

#include <functional>
#include <optional>
#include <string>

#include "tutti/core/machine/machine.hpp"
#include "tutti/core/synthesis/draft.hpp"
#include "tutti/core/synthesis/effort.hpp"
#include "tutti/core/synthesis/network.hpp"
#include "tutti/core/verify/verify.hpp"

namespace tutti::synthesis {

// Times a schedule, and keeps it if it is faster than `to_beat`. It may answer `forever` for any other.
// `method` says where it came from.
using Judge = std::function<Seconds(VerifiedSchedule&&, const std::string& method, Seconds to_beat)>;

struct Problem {
  const Machine& machine;
  Collective collective;
  Payload payload;
  std::optional<Chunk> chunks;  // In each block, if that is not for the search to choose.

  double block_bytes() const { return static_cast<double>(payload.block_size().value); }
};

struct Entry {
  Draft draft;
  std::string method;
  Seconds time = forever;
};

// Takes the drafts that the searches offer to the judge, while the effort lasts.
class Contest {
 public:
  Contest(const Problem& problem, const Effort& effort, const Judge& judge, Seconds to_beat, Seconds bound);

  const Problem& problem() const { return problem_; }
  const Effort& effort() const { return effort_; }
  Seconds best() const { return best_; }

  // What one round costs beside its data.
  Seconds round_overhead(const Network& network) const;
  // Whether a draft of so many transfers that may take that long is worth making and judging. A small one
  // gets the benefit of the doubt, and a large one has to promise a gain.
  bool admits(Seconds estimate, double transfers) const;
  // Time is up, or at the usual effort the best is within 0.5% of the bound.
  bool is_over() const;

  // Returns its time, or `forever` if that is far from the best or the draft cannot serve.
  Seconds enter(Draft draft, const std::string& method);
  // The same, and makes it `best` if it is the first or faster.
  Seconds challenge(Entry& best, Draft draft, std::string method);
  // Enters it with its longest messages cut up.
  void even_out(Entry entry);
  // That, and in segments, and unpaced. No transfer may span blocks.
  void refine(const Entry& plain);

 private:
  bool may_refine(const Entry& entry, int segments) const;

  const Problem& problem_;
  const Effort& effort_;
  const Judge& judge_;
  Seconds rival_, best_, bound_;
  double transfers_left_, leader_transfers_ = 0;
  bool entered_ = false;
};

// The searches. The first two take the direct connections.
void enter_greedy(Contest& contest, const Wires& wires, const Network& network);
void enter_packed(Contest& contest, const Wires& wires, const Network& direct);
void enter_composed(Contest& contest, const Wires& wires);

}  // namespace tutti::synthesis
