#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "tutti/core/counters/stage_graph.hpp"
#include "tutti/core/machine/topology.hpp"
#include "tutti/sim/network/network.hpp"
#include "tutti/sim/nic/nic_history.hpp"
#include "tutti/sim/nic/nic_simulator.hpp"
#include "tutti/sim/nic/resources.hpp"

namespace tutti::sim {

// Numbered across the machine. A job within one node has no network, and so no ports to go by.
inline int nic_number(const Topology& topology, Rank rank) {
  const Topology::Seat& seat = topology.seat(rank);
  return topology.fabric() ? seat.port : seat.graph->nic_of(seat.device);
}

// The ranks that are simulated, from 0. Each stands for all that are a multiple of that many further on.
struct Fold {
  int ranks;
  bool longest_shares = false;
};

// Walks one run of offloaded programs: counters, triggers, pools and hosts. Bandwidth is the network's
// business.
class NicTraffic final : public Traffic {
 public:
  // A call has at most `window` entries posted on a rank.
  NicTraffic(const NicJob& job, const Machine& machine, const Topology& topology, Fold fold, int window);

  const Flows& flows() const override { return flows_; }
  double next_event() const override { return std::min(timers_.next(), departures_.next()); }
  std::span<const int> advance(double now, std::span<const int> ended) override;

  // All but the time, once the traffic has ended. Throws CheckFailed if it ended in a deadlock.
  NicPrediction result() const;

 private:
  struct ClassTables {
    Waiters waiters;
    std::vector<int> entries_through;  // By operation: its entries and those before it.
    std::vector<Weight> exit;          // By counter.
  };
  struct ProgramTables {
    StageGraph graph;
    std::vector<ClassTables> classes;
  };
  // One rank's part in one call.
  struct Part {
    int call, first_of_call, rank_class, member;
    Rank rank;
    const RankStages* stages;
    const RankCounters* counters;
    const ProgramTables* program;
    std::int64_t first_counter = 0;
    int entries = 0, posted = 0, posting = 0, exits_missing = 0;
    bool admitted = false, started = false, ended = false;
    std::vector<Weight> values;
    std::vector<int> next_waiter;
    std::vector<bool> arrived;  // Only where the order matters.
    std::set<int> unposted;     // Operations that are due but have no entry yet.
    double unposted_since = 0;
    std::vector<std::pair<int, int>> callers;  // Messages that wait for it to start.
    std::map<EventId, std::pair<int, int>> overtakers;

    const ClassTables& tables() const { return program->classes[rank_class]; }
  };
  struct Action {
    enum Kind : std::uint8_t { start, count, release, send, deliver, complete, post, end, idle } kind;
    int part, item;  // A stage, an operation or an event.
  };

  const ProgramTables& tables_for(const NicCall& call);
  void add_parts();
  Nic& nic_of(const Part& part) { return nics_[nic_number(topology_, part.rank)]; }
  void admit(Nic& nic);
  void record_use(const Part& part);
  [[noreturn]] void report_deadlock(int stuck) const;

  void at(double time, Action action);
  void perform(Action action);
  void start(int id);
  void happen(int id, EventId event);
  void count(int id, EventId event);
  void trigger(int id, int stage);
  void launch(int id, int operation);
  void send(int id, int operation);
  void deliver(int id, int operation);
  void complete(int id, int operation);
  void post(int id);
  void end(int id);

  Rank receiver_of(const Part& part, int operation) const;  // In the call's group.
  int part_at(const Part& part, Rank rank) const { return part.first_of_call + rank % fold_.ranks; }
  Rank in_job(const Part& part, Rank rank) const;
  double bytes_of(const Part& part, const Range& range) const;
  double work_seconds(const Part& part, const Operation& work, bool on_device) const;

  const NicJob& job_;
  const Machine& machine_;
  const NicSpec spec_;
  const Topology& topology_;
  Fold fold_;
  int window_;
  std::map<const OffloadedProgram*, ProgramTables> programs_;
  std::vector<Part> parts_;
  std::vector<Nic> nics_;
  std::vector<Host> hosts_;
  NicPrediction totals_;

  double now_ = 0;
  Flows flows_;
  std::vector<Action> flow_ends_;
  std::deque<Action> due_;
  std::vector<int> started_;
  EventQueue<Action> timers_;
  EventQueue<int> departures_;
};

}  // namespace tutti::sim
