#pragma once

#include <fmt/format.h>

#include <array>
#include <vector>

#include "tutti/core/algorithms/catalogue.hpp"
#include "tutti/core/base/hash.hpp"

namespace tutti::testing {

enum class Switches { plain, reducing };

// Every algorithm of the catalogue: alone, on a level of a hierarchy, and with one of the common parameters.
inline std::vector<AlgorithmChoice> every_choice(CollectiveKind kind, Switches switches = Switches::plain) {
  std::vector<AlgorithmChoice> choices, flat;
  for (const Algorithm& algorithm : catalogue(kind)) {
    if (algorithm.in_switch && switches == Switches::plain) continue;
    AlgorithmChoice& choice = choices.emplace_back(AlgorithmChoice{std::string(algorithm.name)});
    for (const Parameter& parameter : algorithm.parameters) choice.parameters.emplace(parameter.name, 3);
    if (!algorithm.levels) flat.push_back(choice);
  }
  // A v-collective has its regular one's algorithms, so its compositions are only sampled.
  const std::size_t stride = traits_of(kind).takes_counts() ? 5 : 1;
  for (std::size_t i = 0; i < flat.size() && offers(kind, "hierarchical"); i += stride) {
    AlgorithmChoice below = flat[(i + 1) % flat.size()];
    if (i % 2 == 1) below.parameters["ranks"] = 2;
    choices.push_back({"hierarchical", {}, {below, flat[i]}});
    if (i % 2 == 1) choices.back().levels.push_back(flat[i]);
  }
  if (!offers(kind, split_name)) return choices;
  const std::size_t plain = choices.size();
  for (std::size_t i = 0; i < plain; i += 4) {
    AlgorithmChoice varied = choices[i];
    varied.parameters[std::array{"segments", "channels", "rounds_in_flight"}[i / 4 % 3]] = 2;
    choices.push_back(varied);
  }
  AlgorithmChoice larger = choices[plain - 1];
  larger.parameters["share"] = 2;
  choices.push_back({std::string(split_name), {}, {}, {flat.front(), larger}});
  return choices;
}

// Gives a v-collective counts of 0 to 4 blocks that follow from the seed, or 1 to 5 if it is odd. Leaves the
// others as they are.
inline Collective with_uneven_counts(Collective collective, std::uint64_t seed) {
  if (!collective.traits().takes_counts()) return collective;
  const int ranks = collective.ranks;
  const bool matrix = collective.kind == CollectiveKind::alltoallv;
  std::vector<std::int64_t> counts;
  for (int from = 0; from < (matrix ? ranks : 1); ++from)
    for (int to = 0; to < ranks; ++to) {
      const bool swap = collective.in_place && to < from;
      const std::uint64_t drawn = Hasher().add(seed, swap ? to : from, swap ? from : to).value();
      counts.push_back(from + to == 0 ? 2 : drawn % 5 + seed % 2);
    }
  collective.counts = matrix ? Counts::of_pairs(ranks, counts) : Counts::of_ranks(counts);
  return collective;
}

inline VerifiedSchedule build(const Collective& collective, const AlgorithmChoice& choice,
                              int ranks_per_node = 1) {
  return build_schedule(collective, resolve(choice, collective, Bytes{1 << 20}, ranks_per_node));
}

inline std::string describe(const Collective& collective, const AlgorithmChoice& choice) {
  return fmt::format("{} {} on {} ranks, root {}{}", collective.traits().name, to_string(choice),
                     collective.ranks, collective.root, collective.in_place ? ", in place" : "");
}

}  // namespace tutti::testing
