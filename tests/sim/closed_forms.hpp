#pragma once

#include <cmath>
#include <map>
#include <string>

#include "tutti/core/algorithms/catalogue.hpp"

namespace tutti::testing {

// A binary tree is full with one rank fewer. Its blocks are as large as they would be on p ranks.
inline int ranks_in_the_forms(const Algorithm& algorithm, int p) {
  return algorithm.name == "kary" || algorithm.name == "in_order_binary" ? p - 1 : p;
}

// A radix keeps its default. Pipelines have 8 segments and one chain, and hierarchies nodes of 2 ranks. A
// tree that is not full has no simple form once its segments overlap, so those get one segment.
inline AlgorithmChoice as_in_the_forms(const Algorithm& algorithm, const Collective& collective) {
  AlgorithmChoice choice{std::string(algorithm.name)};
  const bool tree = choice.name.find("binary_tree") != std::string::npos;
  for (const Parameter& parameter : algorithm.parameters) {
    if (parameter.name == "segments") choice.parameters["segments"] = tree ? 1 : 8;
    if (parameter.name == "chains") choice.parameters["chains"] = 1;
  }
  return algorithm.levels && choice.name != "torus" ? resolve(choice, collective, Bytes{0}, 2) : choice;
}

// Textbook costs for p = 4 or 16 ranks, with a latency of `a` and `w` seconds to send the whole size.
inline std::map<std::string, double> closed_forms(CollectiveKind kind, double p, double a, double w) {
  using enum CollectiveKind;
  const double log = std::log2(p), side = std::sqrt(p), shares = (p - 1) / p * w;
  const double linear = (p - 1) * a + shares, logarithmic = log * a + shares, at_once = a + shares;
  const double teams = log / 2 * a + shares, both_ways = p / 2 * a + shares, torus = side * a + shares;
  const double binomial = log * (a + w), knomial = log / 2 * (a + 3 * w), star = a + (p - 1) * w,
               chain = (p + 6) * (a + w / 8);
  const double depth = log - 1, binary = (depth + 7) * (a + 2 * w / 8);
  kind = traits_of(kind).regular;
  switch (kind) {
    case allreduce:
      return {{"ring", 2 * linear},
              {"pairwise", 2 * linear},
              {"recursive_doubling", binomial},
              {"rabenseifner", 2 * logarithmic},
              {"bruck", 2 * logarithmic},
              {"binomial", 2 * binomial},
              {"knomial", 2 * knomial},
              {"direct", 2 * at_once},
              {"one_shot", star},
              {"recursive_multiplying", knomial},
              {"recursive_exchange", 2 * teams},
              {"k_bruck", 2 * teams},
              {"circulant", 2 * logarithmic},
              {"bidirectional_ring", 2 * both_ways},
              {"swing", 2 * logarithmic},
              {"swing_latency", binomial},
              {"bine", 2 * binomial},
              {"kary", 2 * binary},
              {"double_binary_tree", 2 * log * a + (2 * log - 1) * w},
              {"chain", 2 * chain},
              {"linear", 2 * star},
              {"in_switch", 9 * (a + w / 8)},
              {"stack_aware", 2 * logarithmic},
              {"torus", 2 * torus},
              {"hierarchical", 2 * logarithmic}};
    case reduce_scatter:
    case allgather:
      return {{"ring", linear},
              {"pairwise", linear},
              {"recursive_halving", logarithmic},
              {"recursive_doubling", kind == allgather ? logarithmic : binomial},
              {"bruck", logarithmic},
              {"direct", at_once},
              {"recursive_exchange", teams},
              {"k_bruck", teams},
              {"butterfly", (log + 1) * a + w},
              {"circulant", logarithmic},
              {"bidirectional_ring", both_ways},
              {"neighbor_exchange", both_ways},
              {"paired_ring", both_ways},
              {"sparbit", logarithmic},
              {"pat", logarithmic},
              {"swing", (log + 1) * a + w},
              {"binomial", logarithmic + binomial},
              {"linear", at_once + star},
              {"in_switch", at_once},
              {"stack_aware", logarithmic},
              {"torus", torus},
              {"hierarchical", logarithmic}};
    case alltoall: {
      const double by_nodes = a + w / 2 + (p / 2 - 1) * (a + 2 * w / p);
      return {{"pairwise", linear},      {"bruck", log * (a + w / 2)},
              {"direct", at_once},       {"k_bruck", log / 2 * (a + 0.75 * w)},
              {"stack_aware", by_nodes}, {"torus", 2 * (a + (side - 1) / side * w)},
              {"hierarchical", by_nodes}};
    }
    case broadcast:
    case reduce:
      return {{"binomial", binomial},
              {"knomial", knomial},
              {"ring", chain},
              {"chain", chain},
              {"scatter_allgather", logarithmic + linear},
              {"scatter_doubling", 2 * logarithmic},
              {"two_shot", 2 * at_once},
              {"rabenseifner", 2 * logarithmic},
              {"direct", star},
              {"kary", binary},
              {"in_order_binary", binary},
              {"double_binary_tree", binomial},
              {"split_binary_tree", (log + 1) * a + log * w},
              {"bine", binomial},
              {"in_switch", a + w},
              {"circulant", (log + 7) * (a + w / 8)},
              {"stack_aware", binomial},
              {"hierarchical", binomial}};
    case gather:
    case scatter:
      return {{"binomial", logarithmic}, {"knomial", teams},
              {"direct", at_once},       {"kary", depth * a + (2 * p - 4 - 2 * depth) / p * w},
              {"bine", logarithmic},     {"hierarchical", logarithmic}};
    case barrier:
      return {{"dissemination", log * a},       {"recursive_doubling", log * a},
              {"binomial", 2 * log * a},        {"knomial", log * a},
              {"ring", 2 * (p - 1) * a},        {"direct", a},
              {"k_dissemination", log / 2 * a}, {"recursive_multiplying", log / 2 * a},
              {"kary", 2 * depth * a},          {"linear", 2 * a},
              {"hierarchical", log * a}};
    case scan:
    case exscan:
      return {{"recursive_doubling", binomial},
              {"linear", (p - 1) * (a + w)},
              {"brent_kung", (2 * log - 1) * (a + w)},
              {"direct", star},
              {"hierarchical", (log + (kind == scan ? 1 : 2)) * (a + w)}};
    case sendrecv:
      return {{"direct", a + w}};
    default:
      return {};
  }
}

}  // namespace tutti::testing
