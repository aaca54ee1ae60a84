// How calls get a NIC's counters and entries, and what is said when they never will.
#include <fmt/format.h>

#include "tutti/core/base/errors.hpp"
#include "tutti/sim/nic/nic_traffic.hpp"

namespace tutti::sim {

// Hosts that start every stage themselves meet none of a NIC's limits or costs.
NicTraffic::NicTraffic(const NicJob& job, const Machine& machine, const Topology& topology, Fold fold,
                       int window)
    : job_(job),
      machine_(machine),
      spec_(job.offloaded ? machine.nic : NicSpec{}),
      topology_(topology),
      fold_(fold),
      window_(job.offloaded ? window : boundless_pool),
      hosts_(fold.ranks),
      flows_(topology.longest_route()) {
  add_parts();
  if (job.history)
    job.history->rank =
        std::ranges::max_element(parts_, {}, [](const Part& part) { return part.counters->counters; })->rank;
  std::vector<std::vector<int>> own(fold.ranks);
  for (int id = 0; id < std::ssize(parts_); ++id) own[parts_[id].rank].push_back(id);
  std::vector<std::pair<int, int>> turns;
  for (Rank rank = 0; rank < fold.ranks; ++rank) {
    const int calls = hosts_[rank].calls = static_cast<int>(own[rank].size());
    for (int turn = 0; turn < calls; ++turn)
      turns.emplace_back(job.host.staggered ? turn : 0,
                         own[rank][job.host.staggered ? (turn + rank) % calls : turn]);
    while (std::ssize(nics_) <= nic_number(topology, rank))
      nics_.push_back({CounterCache(spec_.cached_counters)});
  }
  std::ranges::sort(turns);
  for (const auto& [turn, id] : turns) nic_of(parts_[id]).queue.push_back(id);
  for (Nic& nic : nics_) admit(nic);
  for (Host& host : hosts_) {
    host.compute_begin = host.processor.take(0, 0);
    host.compute_end = host.compute_begin + job.host.compute.value;
    host.poll_interval = job.host.poll_interval.value;
    at(host.compute_end, {Action::idle});
  }
}

const NicTraffic::ProgramTables& NicTraffic::tables_for(const NicCall& call) {
  const OffloadedProgram& program = *call.program;
  if (const auto known = programs_.find(&program); known != programs_.end()) return known->second;
  ProgramTables tables{StageGraph(program)};
  for (std::size_t index = 0; index < program.classes.size(); ++index) {
    const RankCounters& counters = program.counters[index];
    ClassTables& added =
        tables.classes.emplace_back(ClassTables{Waiters(counters.phase(0), counters.counters)});
    int entries = 0;
    for (const Operation& operation : program.classes[index].operations)
      added.entries_through.push_back(
          entries += static_cast<int>(entries_for(operation, program.layout, call.payload, spec_)));
    added.exit.resize(counters.counters);
    for (const Threshold& threshold : counters.phase(0).exit) added.exit[threshold.counter] = threshold.value;
  }
  return programs_.emplace(&program, std::move(tables)).first->second;
}

void NicTraffic::add_parts() {
  std::int64_t counters = 0;
  for (int index = 0; index < std::ssize(job_.calls); ++index) {
    const NicCall& call = job_.calls[index];
    const Grid& grid = call.program->layout.grid;
    const int first = static_cast<int>(parts_.size());
    for (Rank rank = 0; rank < std::min(grid.ranks(), fold_.ranks); ++rank) {
      const int own = grid.class_of(rank);
      Part& part =
          parts_.emplace_back(Part{index, first, own, grid.member_of(rank), rank, &call.program->classes[own],
                                   &call.program->counters[own], &tables_for(call), counters});
      part.rank = in_job(part, rank);
      part.entries = part.stages->operations.empty() ? 0 : part.tables().entries_through.back();
      part.posted = part.posting = std::min(part.entries, window_);
      counters += part.counters->counters;
      totals_.reposts = std::max(totals_.reposts, part.entries - part.posted);
    }
  }
}

void NicTraffic::admit(Nic& nic) {
  for (; !nic.queue.empty(); nic.queue.pop_front()) {
    Part& part = parts_[nic.queue.front()];
    if (nic.counters + part.counters->counters > spec_.counters || nic.entries + part.posted > spec_.entries)
      return;
    totals_.counters = std::max(totals_.counters, static_cast<int>(nic.counters += part.counters->counters));
    totals_.entries = std::max(totals_.entries, static_cast<int>(nic.entries += part.posted));
    part.admitted = true;
    record_use(part);
    for (Counter counter = 0; counter < part.counters->counters; ++counter)
      nic.cache.touch(part.first_counter + counter);

    Host& host = hosts_[part.rank];
    host.stalled += now_ - host.last_admitted;
    host.last_admitted = now_;
    host.started_at_once += host.compute_begin == never;
    at(host.take(now_, machine_.software.call_overhead.value + part.posted * spec_.post_overhead.value),
       {Action::start, nic.queue.front()});
  }
}

void NicTraffic::record_use(const Part& part) {
  if (job_.history && nic_number(topology_, part.rank) == nic_number(topology_, job_.history->rank))
    job_.history->uses.push_back({now_, nic_of(part).counters, nic_of(part).entries});
}

void NicTraffic::end(int id) {
  Part& part = parts_[id];
  Nic& nic = nic_of(part);
  part.ended = true;
  nic.counters -= part.counters->counters;
  nic.entries -= std::min(part.entries, window_);
  record_use(part);
  for (Counter counter = 0; counter < part.counters->counters; ++counter)
    nic.cache.drop(part.first_counter + counter);
  admit(nic);
}

NicPrediction NicTraffic::result() const {
  for (int id = 0; id < std::ssize(parts_); ++id)
    if (!parts_[id].admitted) report_deadlock(id);
  if (!std::ranges::all_of(parts_, &Part::ended))
    throw CheckFailed("deadlock: a counter never reaches its threshold");
  NicPrediction prediction = totals_;
  prediction.cache_misses *= job_.ranks / fold_.ranks;
  prediction.rounded_up = fold_.longest_shares;
  prediction.calls_at_once = static_cast<int>(job_.calls.size());
  for (const Host& host : hosts_) {
    prediction.stalled = std::max(prediction.stalled, Seconds{host.stalled});
    if (host.started_at_once < host.calls)
      prediction.calls_at_once = std::min(prediction.calls_at_once, host.started_at_once);
  }
  return prediction;
}

// A part that is not admitted waits for one that holds its NIC's pools, whose call lacks another such part.
void NicTraffic::report_deadlock(int stuck) const {
  std::vector<int> path;
  std::vector<std::string> steps;
  while (std::ranges::count(path, stuck) == 0) {
    const Part& waiter = parts_[stuck];
    const int port = nic_number(topology_, waiter.rank);
    const auto holder = std::ranges::find_if(parts_, [&](const Part& part) {
      return part.admitted && !part.ended && nic_number(topology_, part.rank) == port;
    });
    if (holder == parts_.end())
      throw CheckFailed(
          fmt::format("deadlock: collective {} needs more than all of NIC {}", waiter.call, port));
    const auto missing = std::ranges::find_if(
        parts_, [&](const Part& part) { return part.call == holder->call && !part.admitted; });
    if (missing == parts_.end()) throw CheckFailed("deadlock: a counter never reaches its threshold");
    const Nic& nic = nics_[port];
    const bool lacks_counters = nic.counters + parts_[nic.queue.front()].counters->counters > spec_.counters;
    steps.push_back(fmt::format(
        "collective {} on rank {} waits for {} of NIC {}, held by collective {}, which waits for rank {}",
        waiter.call, waiter.rank, lacks_counters ? "counters" : "entries", port, holder->call,
        missing->rank));
    path.push_back(stuck);
    stuck = static_cast<int>(missing - parts_.begin());
  }
  steps.erase(steps.begin(), steps.begin() + (std::ranges::find(path, stuck) - path.begin()));
  throw CheckFailed(fmt::format("deadlock, in a wait cycle: {}", fmt::join(steps, "; ")));
}

}  // namespace tutti::sim
