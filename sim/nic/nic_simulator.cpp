#include "tutti/sim/nic/nic_simulator.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <numeric>

#include "tutti/core/base/errors.hpp"
#include "tutti/sim/nic/nic_traffic.hpp"

namespace tutti {
namespace {

constexpr std::int64_t max_operations = 40'000'000, most_uneven_operations = 4'000'000;

Budget share_of(const NicSpec& nic, const Topology& topology) {
  std::map<int, int> users;
  int most = 1;
  for (Rank rank = 0; rank < topology.ranks(); ++rank)
    most = std::max(most, ++users[sim::nic_number(topology, rank)]);
  const auto share = [&](int pool) { return pool == boundless_pool ? pool : pool / most; };
  return {share(nic.counters), share(nic.entries)};
}

std::int64_t operations_of(const NicJob& job) {
  std::int64_t operations = 0;
  for (const NicCall& call : job.calls)
    for (const RankStages& rank : call.program->classes)
      operations += std::ssize(rank.operations) * call.program->layout.grid.members();
  return operations;
}

// Ranks of one class on a machine that repeats stay in step, so the first period stands for them all.
sim::Fold fold_of(const NicJob& job, const Topology& topology) {
  const NicCall& call = job.calls.front();
  const Layout& layout = call.program->layout;
  const bool even = call.payload.count.value % layout.chunks == 0;
  if (job.host.staggered || !call.group.empty() || layout.grid.classes() > 1 ||
      (!even && operations_of(job) <= most_uneven_operations))
    return {job.ranks};
  const int ranks = std::lcm(topology.period(), layout.grid.stride(layout.grid.depth() - 1));
  return job.ranks % ranks == 0 ? sim::Fold{ranks, !even && ranks < job.ranks} : sim::Fold{job.ranks};
}

}  // namespace

Budget budget_of(const Machine& machine, int ranks) { return share_of(machine.nic, {machine, ranks}); }

NicPrediction simulate_nics(const NicJob& job, const Machine& machine, NetworkModel model) {
  if (machine.conditions.stragglers.any() || machine.conditions.noise.any())
    throw NotApplicable("the NIC model has no stragglers or noise");
  const Topology topology(machine, job.ranks);
  const int window = share_of(machine.nic, topology).entries;
  const sim::Fold fold = model == NetworkModel::fast ? fold_of(job, topology) : sim::Fold{job.ranks};
  if (const std::int64_t operations = operations_of(job) / (job.ranks / fold.ranks);
      operations > max_operations)
    throw NotApplicable(fmt::format("it needs {} triggered operations, and the simulator's limit is {}",
                                    operations, max_operations));

  sim::NicTraffic traffic(job, machine, topology, fold, window);
  const double time = sim::run_on_fast_network(traffic, topology.capacities(), sim::never);
  NicPrediction prediction = traffic.result();
  prediction.time = Seconds{time};
  if (model == NetworkModel::reference) {
    NicJob unwatched = job;
    unwatched.history = nullptr;
    sim::NicTraffic again(unwatched, machine, topology, fold, window);
    prediction.time = Seconds{sim::run_on_reference_network(again, topology.capacities())};
  }
  return prediction;
}

}  // namespace tutti
