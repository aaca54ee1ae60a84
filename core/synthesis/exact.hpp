#pragma once

#include <map>
#include <optional>
#include <string>

#include "tutti/core/synthesis/sat.hpp"
#include "tutti/core/synthesis/symmetry.hpp"

namespace tutti::synthesis {

// As in SCCL (Cai et al., 2021). In a step a chunk crosses one connection. A round is the time that a chunk
// takes on the slowest connection, and a step lasts a whole number of them. So latency goes by the steps, and
// the time for bandwidth by rounds / chunks.
struct Shape {
  Chunk chunks = 1;
  int steps = 0;
  std::int64_t rounds = 0;
};

struct Solution {
  Answer answer = Answer::unknown;
  std::string reason;
  Shape shape;  // What the draft takes, which may be less than was allowed.
  Draft draft;
  bool optimal = false;  // The reason says among what.
};

class ExactSearch {
 public:
  // `network` has the direct connections.
  ExactSearch(const Collective& collective, const Network& network, const Effort& effort);

  // A limit that is left out is none. Without one on rounds it takes as few as it can.
  Solution solve(Chunk chunks, std::optional<int> steps, std::optional<std::int64_t> rounds);
  // From the fewest steps up, each schedule that needs fewer rounds a chunk than any with fewer steps.
  std::vector<Solution> frontier(Chunk most_chunks);

 private:
  struct Direction {
    Network network;
    std::vector<Symmetry> symmetries;
  };

  bool is_allreduce() const { return collective_.kind == CollectiveKind::allreduce; }
  Direction& direction(bool backwards);
  std::int64_t counted_rounds(Chunk chunks) const;
  // No schedule of that many steps has fewer rounds for each chunk. Nothing stands for any number of steps.
  double rounds_per_chunk(std::optional<int> steps);
  std::int64_t least_rounds_for(Chunk chunks, int steps);
  Shape shape_of(const Draft& draft, Chunk chunks) const;

  Solution attempt(const Shape& limits, std::int64_t conflicts);
  Solution attempt_any_steps(Shape limits, std::int64_t conflicts);
  Answer find_spread(bool backwards, const Demand& demand, const Shape& limits, std::int64_t conflicts,
                     Draft& draft);
  bool find_allreduce(const Shape& limits, std::int64_t conflicts, Draft& draft);

  Collective collective_;
  const Effort& effort_;
  Direction forwards_, backwards_;
  double unit_;
  int least_steps_ = 0;
  std::map<std::optional<int>, double> rounds_per_chunk_;
};

}  // namespace tutti::synthesis
