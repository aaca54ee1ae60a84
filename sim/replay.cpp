#include "tutti/sim/replay.hpp"

#include <algorithm>
#include <utility>

namespace tutti::sim {

Replay::Replay(const Workload& workload, std::span<const int> network_links, const Timeline* timeline)
    : workload_(workload),
      graph_(workload.graph()),
      grid_(workload.simulated()),
      network_links_(network_links),
      timeline_(timeline),
      careful_(timeline || workload.costs() || workload.disturbed() || workload.topology().paths() > 1),
      waiting_(graph_.size() + 1),
      missing_(graph_.size(), workload.members()),
      pools_(workload.uses_engines() ? grid_.ranks() * engine_kinds : 0),
      queues_(pools_.size()),
      flows_(workload.topology().longest_route()) {
  for (int index = 0; index < graph_.size(); ++index)
    for (const Edge edge : graph_.before(index)) ++waiting_[edge.activity].first_follower;
  for (int index = 0; index < graph_.size(); ++index)
    waiting_[index + 1].first_follower += waiting_[index].first_follower;
  followers_.resize(waiting_.back().first_follower);
  for (int index = graph_.size() - 1; index >= 0; --index) {
    waiting_[index].triggers = static_cast<int>(graph_.before(index).size());
    waiting_[index].unreleased = workload.members();
    const int pool = waiting_[index].pool = find_pool({index, 0});
    for (int member = 1; !pools_.empty() && graph_[index].carries_data() && member < workload.members();
         ++member)
      if (find_pool({index, member}) != (pool < 0 ? pool : pool + member * engine_kinds)) {
        waiting_[index].pool = varies;
        break;
      }
    for (const Edge edge : graph_.before(index))
      followers_[--waiting_[edge.activity].first_follower] = {index,
                                                              grid_.inverse(workload.reduced(edge.shift))};
  }
  for (int index = 0; index < graph_.size(); ++index)
    for (int member = 0; waiting_[index].triggers == 0 && member < workload.members(); ++member)
      ready({index, member});
}

std::span<const int> Replay::advance(double now, std::span<const int> ended) {
  now_ = now;
  started_.clear();
  // On a large machine each of these is a cache miss, and asking for all first lets them overlap.
  if (ended.size() > 1)
    for (const int flow : ended) __builtin_prefetch(&waiting_[flow_jobs_[flow].activity]);
  for (const int flow : ended) {
    flows_.release(flow);
    finish(flow_jobs_[flow]);
  }
  do {
    while (timers_.next() <= end_of_instant(now)) timers_.pop([&](Job job) { finished_.push_back(job); });
    while (!finished_.empty()) {
      const Job job = finished_.back();
      finished_.pop_back();
      finish(job);
    }
    // Engines choose only once all that happens at this instant has happened, so rounding cannot sway them.
    dispatch();
  } while (!finished_.empty() || timers_.next() <= end_of_instant(now));
  while (departures_.next() <= end_of_instant(now))
    departures_.pop([&](int flow) { started_.push_back(flow); });
  return started_;
}

inline void Replay::finish(Job job) {
  if (careful_ && !finish_with_care(job)) return;
  if (const int pool = pool_of(job); pool >= 0) {
    --pools_[pool].busy;
    if (pools_[pool].next >= 0) stirred_pools_.push_back(pool);
  }
  const int end = waiting_[job.activity + 1].first_follower;
  for (int e = waiting_[job.activity].first_follower; e < end; ++e)
    trigger({followers_[e].activity, grid_.shifted(job.member, followers_[e].shift)});
}

inline void Replay::trigger(Job job) {
  Waiting& waiting = waiting_[job.activity];
  if (waiting.triggers == 1) return ready(job);
  if (!missing_.has(job.activity))
    std::fill_n(missing_.take(job.activity), workload_.members(), waiting.triggers);
  if (--missing_[job.activity][job.member] > 0) return;
  if (--waiting.unreleased == 0) missing_.release(job.activity);
  ready(job);
}

inline int Replay::pool_of(Job job) const {
  const int first = waiting_[job.activity].pool;
  return first >= 0 ? first + job.member * engine_kinds : first == varies ? find_pool(job) : no_pool;
}

int Replay::find_pool(Job job) const {
  if (pools_.empty()) return no_pool;
  const Activity& activity = graph_[job.activity];
  if (activity.leg == Leg::from_switch) return -1;
  bool within_node = true;
  if (activity.carries_data()) {
    const auto [from, to] = workload_.ends(job.activity, job.member);
    within_node = workload_.within_node(from, to);
  }
  const Engine engine = workload_.engine(activity.kind, within_node);
  return engine == Engine::none ? -1
                                : (activity.rank_class * workload_.members() + job.member) * engine_kinds +
                                      static_cast<int>(engine);
}

void Replay::ready(Job job) {
  const int pool = pool_of(job);
  if (pool < 0) return start(job);
  EnginePool& engines = pools_[pool];
  if (engines.next < 0) {
    engines.next = job.activity;
    return stirred_pools_.push_back(pool);
  }
  engines.more = true;
  queues_[pool].push_back(std::max(job.activity, engines.next));
  engines.next = std::min(job.activity, engines.next);
  std::ranges::push_heap(queues_[pool], std::greater());
}

void Replay::dispatch() {
  for (const int index : stirred_pools_) {
    EnginePool& pool = pools_[index];
    for (; pool.next >= 0 && pool.busy < workload_.slots(static_cast<Engine>(index % engine_kinds));
         ++pool.busy) {
      start({std::exchange(pool.next, -1), index / engine_kinds % workload_.members()});
      if (!pool.more) continue;
      std::vector<int>& queue = queues_[index];
      std::ranges::pop_heap(queue, std::greater());
      pool.next = queue.back();
      queue.pop_back();
      pool.more = !queue.empty();
    }
  }
  stirred_pools_.clear();
}

inline void Replay::start(Job job) {
  if (careful_) return start_with_care(job);
  const Activity& activity = graph_[job.activity];
  if (activity.travels()) return start_transfer(job, 0, workload_.bytes(job.activity, job.member), 0);
  if (activity.kind == Activity::Kind::join) return finished_.push_back(job);
  timers_.push(
      now_ + activity.seconds + workload_.bytes(job.activity, job.member) * activity.seconds_per_byte, job);
}

void Replay::start_with_care(Job job) {
  const auto [activity, member] = job;
  if (timeline_) timeline_->at(activity, member).start = now_;
  const double own = workload_.own_seconds(activity, member),
               held_up = workload_.disturbance(activity, member, own);
  if (!graph_[activity].travels()) return timers_.push(now_ + own + held_up, job);
  const int parts = workload_.parts(activity, member);
  if (parts > 1) parts_left_[key_of(job)] = parts;
  for (int part = 0; part < parts; ++part)
    start_transfer(job, part, Workload::part_of(workload_.wire_bytes(activity, member), part, parts),
                   held_up + workload_.protocol_latency(activity, member));
}

// Returns false while other parts are under way.
bool Replay::finish_with_care(Job job) {
  if (const auto split = parts_left_.find(key_of(job)); split != parts_left_.end()) {
    if (--split->second > 0) return false;
    parts_left_.erase(split);
  }
  if (timeline_) timeline_->at(job.activity, job.member).end = now_;
  return true;
}

inline void Replay::start_transfer(Job job, int path, double bytes, double held_up) {
  const Topology& topology = workload_.topology();
  const auto [from, to] = workload_.ends(job.activity, job.member);
  const int id = flows_.take();
  int* links = flows_.room_for_links(id);
  const int* numbers = network_links_.data();
  const double* capacities = topology.capacities().data();
  double max_rate = never;
  int hops = 0;
  const auto take = [&](LinkId link) {
    if (numbers[link] >= 0)
      links[hops++] = numbers[link];
    else
      max_rate = std::min(max_rate, capacities[link]);
  };
  double delay =
      held_up + topology.route(from, to, take, {graph_[job.activity].kind == Activity::Kind::pull, path});
  if (graph_[job.activity].carries_data()) delay += workload_.launch_overhead(from, to);
  if (graph_[job.activity].leg != Leg::whole)
    delay += workload_.latency_of_other_leg(job.activity, job.member);
  if (hops == 0 || bytes == 0) {
    flows_.release(id);
    return timers_.push(now_ + delay + bytes / max_rate, job);
  }
  flows_[id] = {bytes, max_rate, hops};
  if (id >= std::ssize(flow_jobs_)) flow_jobs_.resize(flows_.size());
  flow_jobs_[id] = job;
  departures_.push(now_ + delay, id);
}

}  // namespace tutti::sim
