#include "tutti/core/formats/tuning/library_rules.hpp"

#include <algorithm>
#include <cmath>

#include "tutti/core/algorithms/aliases.hpp"
#include "tutti/core/algorithms/catalogue.hpp"
#include "tutti/core/formats/tuning/readers.hpp"
#include "tutti/core/machine/pooled_links.hpp"

namespace tutti::tuning {
namespace {

using enum CollectiveKind;

// A name in the catalogue is Tutti's, though a library may use it for another algorithm.
AlgorithmChoice in_own_terms(const AlgorithmChoice& choice, CollectiveKind kind) {
  return std::ranges::count(catalogue(kind), choice.name, &Algorithm::name) > 0 ? choice
                                                                                : without_alias(choice, kind);
}

// The rules are written for equal counts.
Call regular(Call call) {
  const Bytes size = call.size();
  call.collective.kind = call.collective.traits().regular;
  if (call.collective.counts.empty()) return call;
  call.collective.counts = {};
  call.payload = payload_for(call.collective, size, call.payload.type);
  return call;
}

// Benchmarks call MPI_Reduce_scatter, which has its own thresholds in Open MPI 4.1.5, on the whole size.
AlgorithmChoice openmpi_reduce_scatter(const Call& call) {
  constexpr std::pair<int, std::string_view> rows[] = {{4, "3<65536 4<131072 3"},
                                                       {8, "1<8 2<262144 3"},
                                                       {32, "2<262144 3"},
                                                       {64, "1<64 2<2048 4<524288 3"},
                                                       {128, "1<256 2<512 4<2048 2<4096 4"},
                                                       {256, "1<256 2<512 4"},
                                                       {512, "1<256 2<1024 4"},
                                                       {1024, "1<512 2<2048 4<8192 2<16384 4"},
                                                       {2048, "1<512 2<4096 4<16384 2<32768 4"},
                                                       {4096, "1<512 2<4096 4"},
                                                       {max_ranks + 1, "1<1024 2<8192 4"}};
  const auto* row =
      std::ranges::find_if(rows, [&](const auto& one) { return call.collective.ranks < one.first; });
  const int number = call.collective.commutative ? numbered_by_size(row->second, call.size()) : 1;
  return parse_choice(find_alias(reduce_scatterv, "openmpi:" + std::to_string(number))->meaning);
}

AlgorithmChoice flat_mpich(const LibraryProfile& profile, const Call& call) {
  // Vendors' builds keep the limit of MPICH 3.4, which 4.0 lowered to 8 B.
  if (call.collective.kind == allreduce &&
      static_cast<double>(call.size().value) <= 2048 * profile.rule("short_allreduce"))
    return {"recursive_doubling"};
  return without_alias(mpich.runs({}, call), call.collective.kind);
}

// Its ch4 device first combines within each node.
AlgorithmChoice mpich_choice(const LibraryProfile& profile, const Call& call) {
  const CollectiveKind kind = call.collective.kind;
  const bool node_aware = kind == allreduce || kind == reduce || kind == broadcast || kind == barrier;
  if (!node_aware || call.ranks_per_node == 1 || !call.collective.commutative)
    return flat_mpich(profile, call);
  if (call.nodes() == 1)
    return call.size() <= Bytes{2048} ? AlgorithmChoice{"binomial"} : flat_mpich(profile, call);
  Call leaders{call.collective, call.payload};
  leaders.collective.ranks = call.nodes();
  return {"hierarchical", {}, {{"binomial"}, flat_mpich(profile, leaders)}};
}

AlgorithmChoice oneccl_choice(const LibraryProfile& profile, Call call) {
  const CollectiveKind kind = call.collective.kind;
  call.on_devices = !profile.host_buffers;
  if (call.on_devices && find_alias(kind, "oneccl:topo")) return oneccl.runs({}, call);
  if (kind != allreduce) return mpich_choice(profile, call);
  const std::int64_t count = call.payload.count.value;
  return {count <= 8192 ? "recursive_doubling" : count <= 1 << 20 ? "oneccl:nreduce" : "ring"};
}

AlgorithmChoice nccl_choice(const LibraryProfile& profile, const Site& site) {
  const CollectiveKind kind = site.call.collective.traits().regular;
  // What it lacks is made of grouped sends and receives.
  if (!find_alias(kind, "nccl:ring")) return {"direct"};
  if (kind != allreduce) return {"ring"};
  const auto time = [&](NcclAlgorithm algorithm) { return nccl_estimate(profile, site, algorithm).time; };
  const double ring = time(NcclAlgorithm::ring), tree = time(NcclAlgorithm::tree);
  const bool has_nvls = site.switch_reduces && site.call.nodes() == 1 && site.call.collective.ranks > 2;
  if (has_nvls && time(NcclAlgorithm::nvls) < std::min(ring, tree)) return {"nccl:nvls"};
  return {tree < ring ? "nccl:tree" : "ring"};
}

// Tutti's defaults cut trees and chains into segments, and these libraries do not.
AlgorithmChoice unsegmented(AlgorithmChoice choice, CollectiveKind kind) {
  if (choice.stored || !offers(kind, choice.name)) return choice;
  choice = in_own_terms(choice, kind);
  for (AlgorithmChoice& level : choice.levels) level = unsegmented(level, kind);
  for (const Algorithm& algorithm : catalogue(kind))
    if (algorithm.name == choice.name && !choice.parameters.contains("segment_size") &&
        std::ranges::count(algorithm.parameters, "segments", &Parameter::name) > 0)
      choice.parameters.try_emplace("segments", 1);
  return choice;
}

// Past the ranks that Tutti can write them for, the nearest that moves the same bytes stands in.
AlgorithmChoice within_limits(AlgorithmChoice choice, CollectiveKind kind, int ranks) {
  for (const auto& [own, other] :
       {std::pair("neighbor_exchange", "ring"), {"scatter_allgather", "scatter_doubling"}})
    if (choice.name == own && ranks > find_algorithm(kind, own).max_ranks) return {other};
  return choice;
}

AlgorithmChoice as_coded(const LibraryProfile& profile, const Site& site, AlgorithmChoice choice) {
  const Call& call = site.call;
  const CollectiveKind kind = call.collective.traits().regular;
  choice = unsegmented(choice, kind);
  // Among equal ranks and shares these two take the same time, and only one is quick to simulate.
  const bool all_alike = call.ranks_per_node == 1 && call.collective.counts.empty() && site.one_switch;
  if (choice.name == "neighbor_exchange" && all_alike && call.collective.ranks > 512)
    choice.name = "paired_ring";
  // Open MPI's trees start the sends to all children at once.
  if (profile.family == Family::openmpi && kind == broadcast && choice.name.ends_with("nomial"))
    choice.parameters.try_emplace("rounds_in_flight", 1024);
  return choice;
}

bool has_tree(const AlgorithmChoice& choice) {
  return choice.name == "double_binary_tree" || std::ranges::any_of(choice.levels, has_tree);
}

}  // namespace

Site::Site(const Machine& machine, const Collective& collective, Payload payload, Family family)
    : call{collective, payload, std::min(machine.ranks_per_node(), collective.ranks)},
      switch_reduces(machine.node.reduction.has_value()),
      one_switch(machine.network.topology() == "switch") {
  if (family != Family::nccl) return;
  const Topology topology(machine, std::min(collective.ranks, 2 * call.ranks_per_node));
  node_rate = pooled_within_node(topology, 0);
  network_rate = pooled_between_nodes(topology, 0);
}

AlgorithmChoice library_default(const LibraryProfile& profile, const Site& site) {
  if (profile.family == Family::tutti) return {};
  const Call call = regular(site.call);
  const CollectiveKind kind = call.collective.kind;
  AlgorithmChoice choice;
  if (profile.family == Family::nccl) choice = nccl_choice(profile, site);
  if (profile.family == Family::oneccl) choice = oneccl_choice(profile, call);
  if (profile.family == Family::mpich) choice = mpich_choice(profile, call);
  if (profile.family == Family::openmpi)
    choice = kind == reduce_scatter      ? openmpi_reduce_scatter(call)
             : openmpi_default(call) > 0 ? openmpi.runs({}, call)
                                         : AlgorithmChoice{call.collective.traits().scans() ? "linear" : ""};
  if (choice.name.empty() || !offers(kind, choice.name)) choice = {std::string(catalogue(kind).front().name)};
  choice = within_limits(as_coded(profile, site, choice), kind, call.collective.ranks);
  if (!choice.levels.empty()) choice.levels.back() = within_limits(choice.levels.back(), kind, call.nodes());
  return choice;
}

AlgorithmChoice library_meaning(const LibraryProfile& profile, const Site& site, AlgorithmChoice asked) {
  if (profile.family == Family::tutti || asked.stored) return asked;
  const Call call = regular(site.call);
  const CollectiveKind kind = call.collective.kind;
  // Open MPI names its binary tree, Bruck's allgather and its linear algorithms in two ways.
  if (asked.name == "bruck" && kind == allgather && profile.family == Family::openmpi)
    asked.name = "bruck-k-fanout";
  if (asked.name == "linear" && !offers(kind, asked.name)) asked.name = "basic_linear";
  if (asked.name == "binary" && kind == broadcast) asked.name = "binary_tree";
  const std::string own = std::string(family_names[static_cast<int>(profile.family)]) + ':' + asked.name;
  if (find_alias(kind, own))
    asked.name = own;
  else if (profile.family == Family::mpich && find_alias(kind, "openmpi:" + asked.name))
    asked = without_alias({"openmpi:" + asked.name, asked.parameters},
                          kind);  // Benchmarks use these for any MPI.
  if (asked.name.starts_with("openmpi:"))
    asked = openmpi.runs({.rules = {{std::string(traits_of(kind).name), {}, asked}}}, call);
  return as_coded(profile, site, asked);
}

Usage library_usage(const LibraryProfile& profile, const Site& site, const AlgorithmChoice& algorithm,
                    bool staged) {
  const Collective& collective = site.call.collective;
  const CollectiveKind kind = collective.traits().regular;
  Usage usage{.bytes = static_cast<double>(site.call.size().value),
              .ranks = collective.ranks,
              .nodes = site.call.nodes()};
  if (const auto own = profile.algorithms.find(costs_key(kind, algorithm)); own != profile.algorithms.end())
    usage.algorithm = &own->second;
  if (profile.family == Family::tutti && staged) usage.protocol = profile.protocol("staged");
  if (profile.family != Family::nccl) return usage;
  if (!find_alias(kind, "nccl:ring")) {
    const int brief = profile.protocol("p2p_short");
    const bool is_short = usage.bytes / collective.blocks() <= profile.protocols[brief].up_to;
    usage.protocol = is_short ? brief : profile.protocol("p2p");
    return usage;
  }
  usage.tree = has_tree(algorithm);
  usage.reduces = collective.traits().reduces;
  usage.rooted = collective.traits().rooted();
  usage.protocol = nccl_estimate(profile, site,
                                 algorithm.name == "in_switch" ? NcclAlgorithm::nvls
                                 : usage.tree                  ? NcclAlgorithm::tree
                                                               : NcclAlgorithm::ring)
                       .protocol;
  return usage;
}

std::string costs_key(CollectiveKind collective, const AlgorithmChoice& resolved) {
  return std::string(traits_of(traits_of(collective).regular).name) + '.' +
         (resolved.name == "paired_ring" ? "neighbor_exchange" : resolved.name);
}

std::vector<std::string> rule_factors(Family family) {
  if (family == Family::nccl)
    return {"ll128_latency",  "simple_latency", "ll_bandwidth", "tree_latency",
            "tree_bandwidth", "posting",        "nvls_latency"};
  if (family == Family::mpich) return {"short_allreduce"};
  return {};
}

}  // namespace tutti::tuning
