#include "tutti/sim/nic/nic_traffic.hpp"

#include <utility>

namespace tutti::sim {

std::span<const int> NicTraffic::advance(double now, std::span<const int> ended) {
  now_ = now;
  started_.clear();
  for (const int flow : ended) {
    flows_.release(flow);
    due_.push_back(flow_ends_[flow]);
  }
  while (timers_.next() <= end_of_instant(now)) timers_.pop([&](Action action) { due_.push_back(action); });
  for (; !due_.empty(); due_.pop_front()) perform(due_.front());
  while (departures_.next() <= end_of_instant(now))
    departures_.pop([&](int flow) { started_.push_back(flow); });
  return started_;
}

void NicTraffic::at(double time, Action action) {
  time <= end_of_instant(now_) ? due_.push_back(action) : timers_.push(time, action);
}

void NicTraffic::perform(Action action) {
  const auto [kind, id, item] = action;
  switch (kind) {
    case Action::start:
      return start(id);
    case Action::count:
      return count(id, item);
    case Action::release:
      for (const Operation& operation : parts_[id].stages->operations_of(item))
        if (!is_local_work(operation))
          launch(id, static_cast<int>(&operation - parts_[id].stages->operations.data()));
      return;
    case Action::send:
      return send(id, item);
    case Action::deliver:
      return deliver(id, item);
    case Action::complete:
      return complete(id, item);
    case Action::post:
      return post(id);
    case Action::end:
      return end(id);
    case Action::idle:
      return;
  }
}

void NicTraffic::start(int id) {
  Part& part = parts_[id];
  const RankCounters::Phase& phase = part.counters->phase(0);
  part.started = true;
  part.values.resize(part.counters->counters);
  part.next_waiter = part.tables().waiters.first;
  part.exits_missing = static_cast<int>(phase.exit.size());
  if (job_.calls[part.call].program->ordered) part.arrived.resize(part.stages->events);
  for (int stage = 0; stage < part.stages->exit(); ++stage)
    if (phase.triggers[stage].counter == no_counter) trigger(id, stage);
  if (part.exits_missing == 0) trigger(id, part.stages->exit());
  for (const auto& [caller, operation] : std::exchange(part.callers, {})) send(caller, operation);
}

// A NIC updates one counter at a time, so a miss holds up all its ranks.
void NicTraffic::happen(int id, EventId event) {
  const Part& part = parts_[id];
  Nic& nic = nic_of(part);
  const bool missed = !nic.cache.touch(part.first_counter + part.counters->phase(0).counter_of[event]);
  totals_.cache_misses += missed;
  at(nic.counting.take(now_, missed ? spec_.cache_miss.value : 0), {Action::count, id, event});
}

void NicTraffic::count(int id, EventId event) {
  Part& part = parts_[id];
  const RankCounters::Phase& phase = part.counters->phase(0);
  const Waiters& waiters = part.tables().waiters;
  const Counter counter = phase.counter_of[event];
  const Weight before = part.values[counter], value = part.values[counter] += part.counters->weight(event);
  const int first_waiter = part.next_waiter[counter];
  for (int& next = part.next_waiter[counter];
       next < waiters.first[counter + 1] && phase.triggers[waiters.stages[next]].value <= value; ++next)
    trigger(id, waiters.stages[next]);
  if (const Weight exit = part.tables().exit[counter];
      before < exit && exit <= value && --part.exits_missing == 0)
    trigger(id, part.stages->exit());
  if (NicHistory* history = job_.history; history && history->rank == part.rank) {
    if (history->counts.size() == NicHistory::most_counts)
      ++history->counts_left_out;
    else
      history->counts.push_back({now_, part.call, counter, static_cast<std::int64_t>(value),
                                 part.next_waiter[counter] - first_waiter});
  }
}

void NicTraffic::trigger(int id, int stage) {
  const Part& part = parts_[id];
  Host& host = hosts_[part.rank];
  const bool leaves = stage == part.stages->exit(),
             on_device = !job_.offloaded || spec_.reduce_on == Processor::gpu;
  const std::span<const Operation> operations = part.stages->operations_of(stage);
  double time = leaves || !job_.offloaded ? host.notices(now_) : now_ + spec_.trigger_latency.value;
  if (!operations.empty() && is_local_work(operations.front())) {
    double seconds = 0;
    for (const Operation& work : operations)
      if (is_local_work(work)) seconds += work_seconds(part, work, on_device);
    time = spec_.reduce_on == Processor::cpu ? host.take(time, seconds) : host.worker.take(time, seconds);
  }
  at(time, {leaves ? Action::end : Action::release, id, stage});
}

void NicTraffic::launch(int id, int operation) {
  Part& part = parts_[id];
  const std::vector<int>& through = part.tables().entries_through;
  if (through[operation] > part.posted) {
    if (part.unposted.empty()) part.unposted_since = now_;
    part.unposted.insert(operation);
    return;
  }
  const Operation& what = part.stages->operations[operation];
  if (what.kind == OperationKind::join) return at(now_, {Action::complete, id, operation});
  const int entries = through[operation] - (operation > 0 ? through[operation - 1] : 0);
  const double time = job_.offloaded
                          ? nic_of(part).sending.take(now_, entries / spec_.message_rate)
                          : hosts_[part.rank].processor.take(now_, machine_.software.message_overhead.value);
  if (is_message(what)) return at(time, {Action::send, id, operation});
  at(time + work_seconds(part, what, false), {Action::complete, id, operation});
}

void NicTraffic::send(int id, int operation) {
  const Part& part = parts_[id];
  const Rank receiver = receiver_of(part, operation);
  // Until then the counter that it is to bump does not exist.
  if (Part& target = parts_[part_at(part, receiver)]; !target.started) {
    target.callers.emplace_back(id, operation);
    return;
  }
  const Operation& message = part.stages->operations[operation];
  const double bytes = message.source_count > 0 ? bytes_of(part, part.stages->sources_of(message)[0].range)
                       : part.counters->weights.empty()
                           ? 0
                           : static_cast<double>(part.counters->weight(message.completion));
  const int flow = flows_.take();
  int *links = flows_.room_for_links(flow), hops = 0;
  const double latency = topology_.route(part.rank, in_job(part, receiver), [&](LinkId link) {
    links[hops++] = topology_.folded(link, fold_.ranks);
  });
  if (hops == 0 || bytes == 0) {
    flows_.release(flow);
    return at(now_ + latency, {Action::deliver, id, operation});
  }
  flows_[flow] = {bytes, never, hops};
  flow_ends_.resize(flows_.size());
  flow_ends_[flow] = {Action::deliver, id, operation};
  departures_.push(now_ + latency, flow);
}

void NicTraffic::deliver(int id, int operation) {
  const Part& part = parts_[id];
  const Rank receiver = receiver_of(part, operation);
  Part& target = parts_[part_at(part, receiver)];
  const EventId arrival = part.stages->operations[operation].arrival;
  if (!target.arrived.empty()) {
    const EventId behind = target.program->graph.cause(target.rank_class, arrival).behind;
    if (behind != no_event && !target.arrived[behind]) {
      target.overtakers[behind] = {id, operation};
      return;
    }
    target.arrived[arrival] = true;
    if (const auto next = target.overtakers.extract(arrival))
      at(now_, {Action::deliver, next.mapped().first, next.mapped().second});
  }
  happen(part_at(part, receiver), arrival);
  const double back =
      spec_.acknowledgements ? topology_.route(in_job(part, receiver), part.rank, [](LinkId) {}) : 0;
  at(now_ + back, {Action::complete, id, operation});
}

// Entries are posted in their order, in which none waits for a later one, so any window makes progress.
void NicTraffic::complete(int id, int operation) {
  Part& part = parts_[id];
  happen(id, part.stages->operations[operation].completion);
  if (part.posting == part.entries) return;
  ++part.posting;
  at(hosts_[part.rank].take(now_, spec_.post_overhead.value), {Action::post, id});
}

void NicTraffic::post(int id) {
  Part& part = parts_[id];
  ++part.posted;
  if (part.unposted.empty() || part.tables().entries_through[*part.unposted.begin()] > part.posted) return;
  hosts_[part.rank].stalled += now_ - std::exchange(part.unposted_since, now_);
  launch(id, part.unposted.extract(part.unposted.begin()).value());
}

Rank NicTraffic::receiver_of(const Part& part, int operation) const {
  return job_.calls[part.call].program->layout.grid.seen_from(part.member,
                                                              part.stages->operations[operation].target.rank);
}

Rank NicTraffic::in_job(const Part& part, Rank rank) const {
  const std::vector<Rank>& group = job_.calls[part.call].group;
  return group.empty() ? rank : group[rank];
}

double NicTraffic::bytes_of(const Part& part, const Range& range) const {
  if (range.empty()) return 0;
  const NicCall& call = job_.calls[part.call];
  const Layout& layout = call.program->layout;
  const Elements length =
      fold_.longest_shares
          ? Elements{(call.payload.count.value + layout.chunks - 1) / layout.chunks * range.size}
          : layout.length(part.member, range, call.payload.count);
  return static_cast<double>(size_of(length, call.payload.type).value);
}

double NicTraffic::work_seconds(const Part& part, const Operation& work, bool on_device) const {
  if (work.kind == OperationKind::compute) return work.duration.value;
  const DeviceSpec& device = machine_.node.device;
  const double bytes = bytes_of(part, work.target.range), touched = bytes * (work.source_count + 1);
  if (!on_device) return touched / spec_.reduce_bandwidth.value;
  return device.launch_overhead.value + (work.kind == OperationKind::copy
                                             ? bytes / device.copy_bandwidth.value
                                             : touched / device.reduce_bandwidth.value);
}

}  // namespace tutti::sim
