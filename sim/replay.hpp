#pragma once

#include <span>
#include <unordered_map>
#include <vector>

#include "tutti/sim/large_vector.hpp"
#include "tutti/sim/network/event_queue.hpp"
#include "tutti/sim/network/network.hpp"
#include "tutti/sim/row_pool.hpp"
#include "tutti/sim/timeline.hpp"
#include "tutti/sim/workload.hpp"

namespace tutti::sim {

// Walks a workload event by event: triggers, engines and latencies. Bandwidth is the network's business.
class Replay final : public Traffic {
 public:
  // `network_links` gives each link's number in the network, or -1 for one that only caps a flow's rate.
  Replay(const Workload& workload, std::span<const int> network_links, const Timeline* timeline = nullptr);

  const Flows& flows() const override { return flows_; }
  double next_event() const override { return std::min(timers_.next(), departures_.next()); }
  std::span<const int> advance(double now, std::span<const int> ended) override;

 private:
  // One member's activity.
  struct Job {
    int activity, member;
  };
  struct Waiting {
    int first_follower;
    int triggers;    // For each member.
    int unreleased;  // Members still waiting.
    int pool;        // Member 0's engines, or `no_pool`, or `varies` if the members use different kinds.
  };
  // A rank's engines of one kind. They take waiting activities in program order.
  struct EnginePool {
    int busy : 31 = 0;
    bool more : 1 = false;  // Its queue has others, in a heap.
    int next = -1;          // The earliest that waits.
  };
  static constexpr int no_pool = -1, varies = -2;

  void finish(Job job);
  void trigger(Job job);
  void ready(Job job);
  void start(Job job);
  void start_transfer(Job job, int path, double bytes, double held_up);
  void start_with_care(Job job);
  bool finish_with_care(Job job);
  std::int64_t key_of(Job job) const { return std::int64_t{job.activity} * workload_.members() + job.member; }
  int pool_of(Job job) const;
  int find_pool(Job job) const;
  void dispatch();

  const Workload& workload_;
  const TimingGraph& graph_;
  const Grid& grid_;
  std::span<const int> network_links_;
  const Timeline* timeline_;
  bool careful_;                                      // Activities are recorded, disturbed or split.
  std::unordered_map<std::int64_t, int> parts_left_;  // Of split transfers.
  LargeVector<Waiting> waiting_;
  LargeVector<Edge> followers_;
  RowPool<int> missing_;  // Triggers that each member still waits for.
  LargeVector<EnginePool> pools_;
  LargeVector<std::vector<int>> queues_;  // By pool. Apart, as they are seldom needed.
  std::vector<int> stirred_pools_;

  double now_ = 0;
  Flows flows_;
  std::vector<Job> flow_jobs_, finished_;
  std::vector<int> started_;
  EventQueue<Job> timers_;
  EventQueue<int> departures_;  // Flows waiting out their latency.
};

}  // namespace tutti::sim
