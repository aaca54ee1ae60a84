#include "tutti/core/synthesis/contest.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace tutti::synthesis {
namespace {

constexpr double usual_transfers = 1'000'000, small_draft = 10'000;
// A rival must be this much faster to be worth its intricacy, and within that much to be worth refining.
constexpr double worthwhile = 0.001, promising = 1.3, for_each_doubling = 0.003;

}  // namespace

Contest::Contest(const Problem& problem, const Effort& effort, const Judge& judge, Seconds to_beat,
                 Seconds bound)
    : problem_(problem),
      effort_(effort),
      judge_(judge),
      rival_(to_beat),
      best_(to_beat),
      bound_(bound),
      transfers_left_(static_cast<double>(effort.times(usual_transfers))) {}

Seconds Contest::round_overhead(const Network& network) const {
  const Machine& machine = problem_.machine;
  double latency = 0;
  for (const Connection& connection : network.connections)
    latency += connection.latency / static_cast<double>(network.connections.size());
  return (Seconds{latency} + machine.software.message_overhead) * (machine.software.handshakes ? 2 : 1) +
         machine.node.device.launch_overhead * (machine.ranks_per_node() > 1 ? 1 : 0);
}

bool Contest::is_over() const { return best_ <= bound_ * (1 + worthwhile) || effort_.out_of_time(); }

bool Contest::admits(Seconds estimate, double transfers) const {
  if (entered_ && transfers > transfers_left_) return false;
  estimate += problem_.machine.software.call_overhead;
  return estimate < best_ * (transfers <= small_draft ? promising : entered_ ? 0.985 : 1) && !is_over();
}

Seconds Contest::enter(Draft draft, const std::string& method) {
  entered_ = true;

  try {
    Schedule schedule = to_schedule(problem_.collective, std::move(draft));
    double transfers = 0;
    for (const RankSchedule& rank : schedule.classes)
      transfers += static_cast<double>(std::ranges::count(rank.steps, StepKind::send, &Step::kind)) *
                   schedule.layout.grid.members();
    transfers_left_ -= transfers;
    const Verdict verdict = verify(schedule);
    // Messages cost more on real machines than models say, so a longer schedule has to gain more. A shorter
    // one
    // may even be a little slower, but never slower than the rival.
    const double doublings = leader_transfers_ > 0 ? std::log2(transfers / leader_transfers_) : 0;
    const Seconds to_beat =
        std::min(best_ * (1 - worthwhile - for_each_doubling * doublings), rival_ * (1 - 1e-9));
    const Seconds time = judge_({std::move(schedule), verdict}, method, to_beat);
    if (time < to_beat) best_ = time, leader_transfers_ = transfers;
    return time;
  } catch (const NotApplicable&) {
    return forever;  // It is past a limit, or reorders operands that do not commute.
  }
}

void Contest::enter_variants(const Draft& draft, const std::string& method, Seconds time) {
  const double transfers = static_cast<double>(draft.transfers.size()) * draft.grid.members();
  const auto worth = [&](int segments) {
    return segments * transfers <= std::min(transfers_left_, 4 * small_draft) && time < best_ * promising &&
           (segments == 1 || !problem_.chunks) && !is_over();
  };
  if (draft.steps() > 1 && draft.steps() <= 64 && worth(1)) enter(unpaced(draft), method + ", unpaced");

  // Flows share a link equally, so messages of equal size give each pair of ranks the share that was planned.
  for (const Chunk parts : {4, 16}) {
    if (draft.chunks < parts / 2 || !worth(1)) break;
    Draft even = draft;
    even.largest_message = std::max<Chunk>(1, draft.chunks / parts);
    enter(std::move(even), method + ", even messages");
  }
  for (const auto& [overlap, name] :
       {std::pair(Overlap::in_turn, "segments"), {Overlap::channels, "channels"}}) {
    Seconds last = time;
    for (int segments = 2; segments <= 8 && worth(segments); segments *= 2) {
      const Seconds next =
          enter(in_segments(draft, segments, overlap), fmt::format("{}, {} {}", method, segments, name));
      if (!(next < std::exchange(last, next))) break;
    }
  }
}

}  // namespace tutti::synthesis
