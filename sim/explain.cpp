#include "tutti/sim/explain.hpp"

#include <algorithm>
#include <map>
#include <numeric>
#include <set>

namespace tutti::sim {
namespace {

using Kind = Activity::Kind;
using enum Explanation::Cause;
using Job = std::pair<int, int>;  // An activity and a member, which may be one that another stood in for.

Timeline::Interval interval_of(const Workload& workload, const Timeline& timeline, Job job) {
  return timeline.at(job.first, workload.reduced(job.second));
}

Explanation::Cause cause_of(Kind kind) {
  switch (kind) {
    case Kind::compute:
      return compute;
    case Kind::reduce:
      return reduction;
    case Kind::copy:
      return transfer;
    default:
      return overhead;
  }
}

// Splits an activity's time. A transfer's contention is whatever it took beyond its time on empty links.
void add_activity(const Workload& workload, Job job, double taken,
                  std::array<double, Explanation::causes>& times) {
  const auto [index, member] = job;
  const Activity& activity = workload.graph()[index];
  const auto add = [&](Explanation::Cause cause, double seconds) {
    times[cause] += seconds, taken -= seconds;
  };
  const double own = workload.own_seconds(index, member);
  add(cause_of(activity.kind), own);
  add(delay, workload.disturbance(index, member, own));
  if (!activity.travels()) return;
  add(overhead, workload.protocol_latency(index, member));
  const auto [from, to] = workload.ends(index, member);
  const Topology& topology = workload.topology();
  const int parts = workload.parts(index, member);
  std::map<LinkId, double> carried;
  double slowest_route = 0, longest_on_a_link = 0;
  for (int part = 0; part < parts; ++part) {
    const double bytes = Workload::part_of(workload.wire_bytes(index, member), part, parts);
    const auto carry = [&](LinkId link) {
      longest_on_a_link = std::max(longest_on_a_link, (carried[link] += bytes) / topology.capacities()[link]);
    };
    slowest_route =
        std::max(slowest_route, topology.route(from, to, carry, {activity.kind == Kind::pull, part}));
  }
  if (activity.leg != Leg::whole) slowest_route += workload.latency_of_other_leg(index, member);
  add(latency, std::min(slowest_route, taken));
  add(transfer, std::min(longest_on_a_link, taken));
  add(contention, taken);
}

// Walks back from `job`, each time to the activity that ended last of those that it waited for.
std::set<Job> follow_critical_path(const Workload& workload, const Timeline& timeline, Job job,
                                   std::array<double, Explanation::causes>& times) {
  std::set<Job> path;
  while (job.first >= 0) {
    path.insert(job);
    const Timeline::Interval interval = interval_of(workload, timeline, job);
    add_activity(workload, job, interval.end - interval.start, times);
    Job latest{-1, 0};
    double ready = 0;
    for (const Edge edge : workload.graph().before(job.first)) {
      const Job earlier{edge.activity, workload.grid().shifted(job.second, edge.shift)};
      if (const double end = interval_of(workload, timeline, earlier).end; latest.first < 0 || end > ready)
        latest = earlier, ready = end;
    }
    // It then waited for an engine, behind other work of its own kind.
    const Kind kind = workload.graph()[job.first].kind;
    times[kind == Kind::copy || kind >= Kind::message ? contention : cause_of(kind)] +=
        interval.start - ready;
    job = latest;
  }
  return path;
}

void add_loads(const Topology& topology, const LinkSurvey& survey, double time, Explanation& explanation) {
  const auto utilisation = [&](LinkId link) {
    return survey.bytes[link] / topology.capacities()[link] / time;
  };
  const auto kind_of = [&](LinkId link) {
    return std::string(topology.name(link)) + (topology.limits_both_ways(link) ? " (both ways)"
                                               : topology.is_extra_limit(link) ? " (reads or writes)"
                                                                               : "");
  };
  std::vector<LinkId> used;
  std::map<std::string, Explanation::Load> kinds;
  for (LinkId link = 0; link < topology.links(); ++link) {
    if (survey.bytes[link] == 0) continue;
    used.push_back(link);
    Explanation::Load& kind = kinds[kind_of(link)];
    kind.bytes += survey.bytes[link];
    kind.utilisation += (utilisation(link) - kind.utilisation) / static_cast<double>(++kind.links);
    kind.peak_utilisation = std::max(kind.peak_utilisation, utilisation(link));
  }
  for (const auto& [name, kind] : kinds) explanation.kinds.emplace_back(kind).kind = name;
  std::ranges::stable_sort(explanation.kinds, std::greater(), &Explanation::Load::peak_utilisation);
  std::ranges::stable_sort(used, std::greater(), utilisation);
  for (const LinkId link : std::span(used).first(std::min(used.size(), explanation.most_links)))
    explanation.links.push_back(
        {kind_of(link), topology.label(link), 1, survey.bytes[link], utilisation(link), utilisation(link)});
  explanation.links_left_out = std::ssize(used) - std::ssize(explanation.links);
}

// A sample has a few ranks even where each does a great deal, and no more than a picture can tell apart.
int stride_for(const Workload& workload, std::size_t sample) {
  if (sample == 0) return 1;
  const std::size_t each = workload.graph().size() / workload.grid().classes() + 1;
  const std::size_t fewest = std::clamp<std::size_t>(Explanation::most_spans / 4 / each, 1, 16);
  const int ranks = workload.grid().ranks();
  int stride = (ranks - 1) / static_cast<int>(std::clamp<std::size_t>(sample / each, fewest, 256)) + 1;
  while (std::gcd(stride, ranks) > 1) ++stride;  // Or it might meet only the first device of each card.
  return stride;
}

void add_spans(const Workload& workload, const Timeline& timeline, double offset,
               const std::set<Job>& critical, Explanation& explanation) {
  const TimingGraph& graph = workload.graph();
  const Grid& grid = workload.grid();
  const auto add = [&](Job job) {
    const auto [index, member] = job;
    const Activity& activity = graph[index];
    const auto [start, end] = interval_of(workload, timeline, job);
    if (start == end && !activity.travels()) return;
    explanation.spans.push_back({name_of(activity.kind), workload.rank_of(index, member),
                                 activity.travels() ? grid.seen_from(member, activity.peer) : no_rank,
                                 workload.bytes(index, member), offset + start, offset + end,
                                 critical.contains(job)});
  };
  const int stride = explanation.rank_stride = stride_for(workload, explanation.sample);
  std::vector<std::vector<int>> members(grid.classes());
  for (Rank rank = 0; rank < grid.ranks(); rank += stride)
    members[grid.class_of(rank)].push_back(grid.member_of(rank));
  for (int index = 0; index < graph.size(); ++index)
    for (const int member : members[graph[index].rank_class]) add({index, member});
  for (const Job& job : critical)
    if (workload.rank_of(job.first, job.second) % stride != 0) add(job);
}

}  // namespace

void explain(const Workload& workload, const LinkSurvey& survey, const Timeline& timeline,
             double call_overhead, int last, Explanation& explanation) {
  const TimingGraph& graph = workload.graph();
  Job final{-1, 0};
  double end = 0;
  for (int index = 0; index < graph.size(); ++index)
    for (int member = 0; member < workload.members(); ++member) {
      if (timeline.at(index, member).end >= end)
        final = {index, member}, end = timeline.at(index, member).end;
      if (graph[index].carries_data()) explanation.bytes_sent += workload.bytes(index, member);
    }
  explanation.bytes_sent *= 1.0 * workload.grid().members() / workload.members();
  const std::set<Job> critical =
      follow_critical_path(workload, timeline, last < 0 ? final : Job{last, 0}, explanation.critical_path);
  explanation.critical_path[overhead] += call_overhead;
  for (double& seconds : explanation.critical_path)
    if (seconds < 1e-11 * end) seconds = 0;  // Rounding.
  add_loads(workload.topology(), survey, call_overhead + end, explanation);
  if (explanation.wants_spans) add_spans(workload, timeline, call_overhead, critical, explanation);
}

}  // namespace tutti::sim
