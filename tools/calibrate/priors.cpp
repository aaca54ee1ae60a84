#include "tutti/tools/calibrate/priors.hpp"

#include <algorithm>
#include <cmath>

namespace tutti::calibration {
namespace {

constexpr double us = 1e-6, kib = 1 << 10, mib = 1 << 20, gbs = 1e9;

class Builder {
 public:
  Priors priors;

  void add(const std::string& path, double typical, double deviation, const std::string& follows = "") {
    Prior prior{path, typical, deviation, follows};
    if (path.ends_with("efficiency") || path.ends_with("growth")) prior.bound = Prior::Bound::at_most_1;
    if (path.ends_with("slowdown") || path.ends_with("in_flight")) prior.bound = Prior::Bound::at_least_1;
    priors.figures.push_back(prior);
  }

  // A figure of 0 or without a limit is left out.
  void add_path(const std::string& path, const PathCosts& typical, double deviation,
                const std::string& follows = "") {
    const auto one = [&](const char* name, double value, double spread) {
      if (value > 0 && value != no_limit)
        add("protocols." + path + name, value, spread, follows.empty() ? "" : "protocols." + follows + name);
    };
    one(".overhead", typical.overhead, deviation);
    one(".latency", typical.latency, deviation);
    one(".slice", typical.slice, deviation);
    one(".slice_bandwidth", typical.slice_bandwidth, deviation);
    one(".slice_growth", typical.slice_growth, 1);
    if (typical.efficiency < 1) one(".efficiency", typical.efficiency, std::max(deviation, 1.2));
  }

  void add_switch(const std::string& path, std::vector<double> values) {
    priors.switches.push_back({path, std::move(values)});
  }
};

// Its tuner's latencies give the scale. LL sends a flag with every word, and LL128 with every fifteenth.
void add_nccl(Builder& b) {
  b.add("call_overhead", 5 * us, 1);
  b.add_path("ll.node", {0, 0.3 * us, 4 * kib, 10 * gbs, 0.05, 0.45}, 1);
  b.add_path("ll128.node", {0, 1 * us, 0, 0, 0, 0.7}, 1);
  b.add_path("simple.node", {0, 2 * us, 2 * mib, 1000 * gbs, 0.3, 0.8}, 1);
  b.add_path("nvls.node", {0, 0, 8 * mib, 1000 * gbs, 0.3, 0.65}, 1, "simple.node");
  b.add_path("p2p_short.node", {0.1 * us, 1 * us, 0, 5 * gbs, 0, 0.45}, 1, "ll.node");
  b.add_path("p2p.node", {0, 6 * us, 2 * mib, 1000 * gbs, 0.3, 0.7}, 1, "simple.node");
  b.add("reducing_buffer_cost", 0.9, 0.3);
  b.add("protocols.ll.buffer_bandwidth", 200 * gbs, 1);
  b.add("protocols.ll128.buffer_bandwidth", 400 * gbs, 1, "protocols.simple.buffer_bandwidth");
  b.add("protocols.simple.buffer_bandwidth", 800 * gbs, 1);
  b.add("protocols.nvls.buffer_bandwidth", 400 * gbs, 0.5, "protocols.simple.buffer_bandwidth");
  b.add("protocols.p2p.buffer_bandwidth", 1600 * gbs, 1, "protocols.simple.buffer_bandwidth");
  b.add("protocols.ll128.call_overhead", 4 * us, 1);
  b.add("protocols.simple.call_overhead", 6 * us, 1);
  b.add("protocols.nvls.call_overhead", 20 * us, 1);
  b.add("protocols.ll.calls_in_flight", 20, 1.5);
  b.add("protocols.ll128.calls_in_flight", 3, 1.5);
  b.add("protocols.simple.calls_in_flight", 2, 1.5);

  const std::pair<std::string, PathCosts> networks[] = {
      {"ll", {1 * us, 2 * us, 16 * kib, 2 * gbs, 0.2, 0.35}},
      {"ll128", {2 * us, 2 * us, 256 * kib, 30 * gbs, 0.3, 0.75}},
      {"simple", {4 * us, 2 * us, 512 * kib, 30 * gbs, 0.3, 0.85}}};
  for (const auto& [name, costs] : networks) {
    b.add_path(name + ".network", costs, 1.2, name == "ll" ? "" : "ll.network");
    b.add_path(name + ".tree", costs, 1, name + ".network");
  }
  b.add_path("p2p_short.network", {2 * us, 10 * us, 0, 0, 0, 0.35}, 1.2, "ll.network");
  b.add_path("p2p.network", {3 * us, 10 * us, 64 * kib, 30 * gbs, 0, 0.8}, 1.2, "simple.network");

  b.add_switch("protocols.p2p_short.up_to", {16 * kib, 192, 4 * kib, 64 * kib});
  b.add_switch("rules.ll128_latency", {1, 16, 0.5, 0.7, 1.4, 2});
  b.add_switch("rules.simple_latency", {1, 0.5, 0.7, 1.4, 2});
  b.add_switch("rules.ll_bandwidth", {1, 0.25, 0.5, 2});
  b.add_switch("rules.tree_latency", {1, 0.5, 0.7, 1.4, 2});
  b.add_switch("rules.tree_bandwidth", {1, 0.5, 0.7, 0.85, 1.2});
  b.add_switch("rules.posting", {1, 2, 4});
  b.add_switch("rules.nvls_latency", {1, 0.7, 1.4, 2, 1000});
}

void add_memory(Builder& b, const DeviceSpec& device, double otherwise, double deviation) {
  const auto stated = [&](BytesPerSecond rate) {
    return rate == unlimited_bandwidth ? otherwise : rate.value;
  };
  b.add("copy_bandwidth", stated(device.copy_bandwidth), deviation);
  b.add("reduce_bandwidth", stated(device.reduce_bandwidth), deviation);
}

// MPI's code for these works in temporary buffers of the call's size. Bruck's also packs scattered blocks.
constexpr std::pair<std::string_view, AlgorithmCosts> known_algorithms[] = {
    {"allreduce.rabenseifner", {.copies = 1}},
    {"reduce.rabenseifner", {.fresh_copies = 1.2}},
    {"reduce.binomial", {.fresh_copies = 0.5}},
    {"reduce.kary", {.fresh_copies = 0.5}},
    {"reduce_scatter.recursive_halving", {.fresh_copies = 1.2}},
    {"reduce_scatter.butterfly", {.fresh_copies = 1.2}},
    {"reduce_scatter.ring", {.copies = 1.5}},
    {"allgather.k_bruck", {.copies = 1}},
    {"alltoall.bruck", {.packing = 2}}};

void add_algorithms(Builder& b, const LibraryProfile& profile, double overhead) {
  constexpr double few = 0.1;
  b.add("algorithms.any.overhead", overhead, 2);
  b.add("algorithms.any.copies", few, 0.7);
  for (const auto& [name, unused] : profile.algorithms) {
    const auto* known = std::ranges::find(known_algorithms, name, [](const auto& one) { return one.first; });
    const AlgorithmCosts costs = known == std::end(known_algorithms) ? AlgorithmCosts{} : known->second;
    const std::string prefix = "algorithms." + name;
    b.add(prefix + ".overhead", overhead, profile.family == Family::oneccl ? 0.7 : 0.25,
          "algorithms.any.overhead");
    b.add(prefix + ".copies", std::max(costs.copies, few), costs.copies > 0 ? 0.7 : 1.5,
          "algorithms.any.copies");
    if (costs.fresh_copies > 0) b.add(prefix + ".fresh_copies", costs.fresh_copies, 1);
    if (costs.packing > 0) b.add(prefix + ".packing", costs.packing, 1);
  }
}

// A short message rides in its header, an eager one is copied through a bounce buffer, and for the rest the
// two sides first meet.
void add_mpi(Builder& b, const LibraryProfile& profile) {
  add_memory(b, {}, 15 * gbs, 1.5);
  b.add("cache.size", 16 * mib, 1);
  b.add("cache.copy_slowdown", 2, 1);
  b.add("cache.reduce_slowdown", 2, 1);
  b.add("congestion.per_doubling", 0.03, 1.5);
  b.add_path("short.network", {0.1 * us, 0.3 * us, 0, 1 * gbs}, 1.5);
  b.add_path("eager.network", {0.1 * us, 0.8 * us, 0, 4 * gbs}, 1, "short.network");
  b.add_path("bulk.network", {0.1 * us, 3 * us, 64 * kib, 10 * gbs, 0, 0.85}, 1.5, "eager.network");
  b.add_path("short.node", {0.1 * us, 0.3 * us, 0, 2 * gbs}, 1.5);
  b.add_path("eager.node", {0.1 * us, 0.5 * us, 0, 4 * gbs}, 1, "short.node");
  b.add_path("bulk.node", {0.1 * us, 2 * us, 0, 8 * gbs}, 1.5, "eager.node");
  b.add_switch("protocols.short.up_to", {192, 16, 64, 768});
  b.add_switch("protocols.eager.up_to", {12 * kib, 3 * kib, 6 * kib, 24 * kib, 48 * kib, 192 * kib});
  if (profile.family == Family::mpich) b.add_switch("rules.short_allreduce", {1, 1.0 / 256, 4});
  add_algorithms(b, profile, 3 * us);
}

// Its kernels reduce as they copy.
void add_oneccl(Builder& b, const LibraryProfile& profile) {
  b.add("copy_bandwidth", 1000 * gbs, 1);
  b.add_path("bulk.node", {0, 1 * us, 16 * kib, 30 * gbs, 0, 0.75}, 1.2);
  b.add_path("bulk.network", {0, 4 * us, 0, 0, 0, 0.35}, 1.2);
  b.add_switch("protocols.short.up_to", {0});
  b.add_switch("protocols.eager.up_to", {0});
  b.add_path("short.node", {0, 1 * us}, 0.5, "bulk.node");
  b.add_path("short.network", {0, 4 * us}, 0.5, "bulk.network");
  add_algorithms(b, profile, 30 * us);
}

// A signal is a cache line that a peer fetches. A hardware prefetcher needs the first slice to get going.
void add_host(Builder& b) {
  b.add("call_overhead", 0.05 * us, 2);
  b.add("operation_overhead", 0.01 * us, 2);
  b.add("cache.size", 32 * mib, 1.5);
  b.add("cache.transfer_slowdown", 1.2, 2);
  for (const std::string kind : {"read", "write", "shared_write"})
    b.add("core." + kind + "_bandwidth", 40 * gbs, 1.5);
  b.add("core.remote_overhead", 0.03 * us, 1.5);
  b.add("core.own_cache_size", 700 * kib, 0.5);
  b.add("core.own_cache_slowdown", 1.5, 1);
  b.add("core.read_slowdown", 3, 1.5);
  b.add("core.write_slowdown", 3, 1.5);
  b.add_path("short.node", {0.005 * us, 0.1 * us}, 2);
  b.add_path("bulk.node", {0, 0, 16 * kib, 20 * gbs, 0.3}, 1.5);
  b.add_path("staged.node", {0.005 * us, 0.1 * us, 1 * kib, 20 * gbs}, 2);
  b.add_switch("protocols.short.up_to", {0});
}

// Tutti's other backends, and libraries of which nothing is known. Their priors are wide, and start from the
// machine.
void add_own(Builder& b, const Machine& machine, Hardware hardware) {
  constexpr double wide = 3;
  const auto at_least = [](Seconds stated, double least) { return std::max(stated.value, least); };
  const double overhead = at_least(machine.software.message_overhead, 0.01 * us);
  const double efficiency = hardware == Hardware::fitted ? 1 : 0.9;
  b.add("call_overhead", at_least(machine.software.call_overhead, 0.05 * us), wide);
  b.add("operation_overhead", at_least(machine.node.device.launch_overhead, 0.01 * us), wide);
  add_memory(b, machine.node.device, 5000 * gbs, wide);
  b.add("cache.size", 2 * mib, 1.5);
  for (const char* kind : {"copy", "reduce", "transfer"})
    b.add(std::string("cache.") + kind + "_slowdown", 1.1, 2);
  for (const std::string scope : {".node", ".network"}) {
    b.add_path("short" + scope, {overhead, 0.01 * us}, wide);
    b.add_path("bulk" + scope, {overhead, 0.01 * us, 0, 0, 0, efficiency}, wide);
  }
  b.add("protocols.bulk.node.slice", 16 * kib, 2);
  b.add("protocols.bulk.node.slice_bandwidth", 300 * gbs, wide);
  b.add("protocols.staged.call_overhead", 0.05 * us, 5);
  b.add("protocols.staged.buffer_bandwidth", 50 * gbs, wide);
  b.add_path("staged.node", {overhead, 0.01 * us, 0, 20 * gbs}, wide);
  b.add_switch("protocols.short.up_to", {0, 1 * kib, 8 * kib, 64 * kib});
}

}  // namespace

double Prior::shifted(double shift) const {
  const double factor = std::exp(std::clamp(shift, -18.0, 18.0));
  if (bound == Bound::at_least_1) return 1 + (typical - 1) * factor;
  return bound == Bound::none ? typical * factor : typical * factor / (1 - typical + typical * factor);
}

void add_known_algorithms(LibraryProfile& profile) {
  for (const auto& [name, costs] : known_algorithms)
    if (profile.family == Family::openmpi || profile.family == Family::mpich)
      profile.algorithms[std::string(name)];
}

Priors priors_for(const LibraryProfile& profile, const Machine& machine, Hardware hardware) {
  Builder b;
  if (profile.name.starts_with("tutti-host"))
    add_host(b);
  else if (profile.family == Family::tutti)
    add_own(b, machine, hardware);
  else if (profile.family == Family::nccl)
    add_nccl(b);
  else if (profile.family == Family::oneccl && !profile.host_buffers)
    add_oneccl(b, profile);
  else
    add_mpi(b, profile);
  for (int scope = 0; hardware != Hardware::kept && scope < scopes; ++scope) {
    const std::string latency(latency_paths[scope]), bandwidth(bandwidth_paths[scope]);
    const bool fitted = hardware == Hardware::fitted;
    b.priors.figures.push_back(fitted ? Prior{latency, 1, 4}
                                      : Prior{latency, 0.8, 1.5, "", Prior::Bound::at_most_1});
    b.priors.figures.push_back(fitted ? Prior{bandwidth, 1, 4}
                                      : Prior{bandwidth, 1.02, 0.7, "", Prior::Bound::at_least_1});
  }
  return b.priors;
}

}  // namespace tutti::calibration
