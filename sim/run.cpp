#include "tutti/sim/run.hpp"

#include <fmt/format.h>

#include <numeric>

#include "tutti/core/base/errors.hpp"
#include "tutti/core/base/memory.hpp"
#include "tutti/sim/longest_path.hpp"
#include "tutti/sim/replay.hpp"

namespace tutti::sim {
namespace {

constexpr std::int64_t max_activities = 2'000'000'000, max_transfers_at_once = 8'000'000;

void check_limit(std::int64_t amount, std::int64_t limit, std::string_view what) {
  if (amount > limit)
    throw NotApplicable(fmt::format("it needs {} {}, and the simulator's limit is {}", amount, what, limit));
}

}  // namespace

void check_size(const Workload& workload, const Explanation* explanation) {
  const TimingGraph& graph = workload.graph();
  const Topology& topology = workload.topology();
  const std::int64_t activities = std::int64_t{graph.size()} * workload.members();
  const std::int64_t transfers = graph.widest_round() * workload.members() * topology.paths();
  // Bytes for each flow and its hops, each link and each activity, with room for growing arrays.
  check_memory(static_cast<double>(transfers) * (220 + 24 * topology.longest_route()) +
                   130.0 * topology.links() + 40.0 * graph.size(),
               fmt::format("{} transfers at once", transfers));
  check_limit(activities, max_activities, "simulated operations");
  check_limit(transfers, max_transfers_at_once, "transfers at once");
  if (explanation && explanation->sample > 0)
    check_limit(activities, Explanation::most_sampled_from, "events in its timeline");
  else if (explanation && explanation->wants_spans)
    check_limit(std::int64_t{graph.size()} * workload.grid().members(), Explanation::most_spans,
                "events in its trace");
}

double run(const Workload& workload, const LinkSurvey& survey, NetworkModel model, double limit,
           const Timeline* timeline) {
  if (survey.busy_seconds > limit) return never;
  if (model == NetworkModel::fast && survey.capacities.empty() && !workload.uses_engines() &&
      !workload.costs() && !timeline)
    return longest_path(workload);
  if (model == NetworkModel::fast) {
    Replay replay(workload, survey.contended_index, timeline);
    return run_on_fast_network(replay, survey.capacities, limit);
  }
  std::vector<int> every_link(workload.topology().links());
  std::iota(every_link.begin(), every_link.end(), 0);
  Replay replay(workload, every_link, timeline);
  return run_on_reference_network(replay, workload.topology().capacities());
}

}  // namespace tutti::sim
