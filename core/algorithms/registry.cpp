// An entry here is all that an algorithm needs to be listed, swept, tested and considered by `auto`.
#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <deque>

#include "tutti/core/algorithms/bodies.hpp"
#include "tutti/core/algorithms/catalogue.hpp"
#include "tutti/core/algorithms/hierarchies.hpp"
#include "tutti/core/algorithms/sources.hpp"
#include "tutti/core/base/errors.hpp"
#include "tutti/core/base/names.hpp"

namespace tutti {
namespace {

using namespace algorithms;
using enum CollectiveKind;

template <std::int64_t value>
std::int64_t always(Bytes) {
  return value;
}

// A shallow tree gains with the square root of the size. Powers of two let many sizes share a schedule.
std::int64_t few_segments(Bytes size) {
  return std::int64_t{1} << std::min(
             6, static_cast<int>(std::bit_width(static_cast<std::uint64_t>(size.value >> 15))) / 2);
}

constexpr Parameter radix{"radix", "ranks that meet in each round; 4 by default", 2, 1024, always<4>},
    children{"radix", "children of each parent; 2 by default", 2, 1024, always<2>},
    chain_count{"chains", "that the root feeds; 4 by default", 1, 1024, always<4>},
    one_chain{"chains", "that the first rank feeds; 1 by default", 1, 1024, always<1>},
    aggregation{"aggregation", "most blocks in one message; 64 by default", 1, max_ranks, always<64>},
    segments{"segments", "parts to pipeline; by default one for each 256 KiB, up to 256", 1, 65536,
             [](Bytes size) { return std::clamp<std::int64_t>(size.value >> 18, 1, 256); }},
    tree_segments{"segments",
                  "parts to pipeline; by default 2 at 64 KiB and twice that at 4 times the size, up to 64", 1,
                  65536, few_segments};

// Costs that many algorithms share.
constexpr std::string_view by_hops = "(p-1)(a + n/pB)", by_halves = "La + (p-1)n/pB",
                           by_teams = "(log_k p)a + (p-1)n/pB", at_once = "a + (p-1)n/pB",
                           with_swap = "(L+1)a + n/B", both_ways = "(p/2)a + (p-1)n/pB",
                           whole_by_halves = "L(a + n/B)", whole_by_teams = "(log_k p)(a + (k-1)n/B)",
                           whole_at_once = "a + (p-1)n/B", of_levels = "the sum over its levels";

class Entry : public Algorithm {
 public:
  explicit Entry(Algorithm algorithm) : Algorithm(std::move(algorithm)) {}

  Entry& takes(const Parameter& parameter) { return parameters.push_back(parameter), *this; }
  Entry& up_to(int ranks) { return max_ranks = ranks, *this; }
  // For those that are slow to simulate on many ranks, or that another algorithm comes close to.
  Entry& minor() { return auto_ranks = 128, *this; }
  Entry& through_switch() { return in_switch = true, *this; }
  Entry& scattering(Body first, Body second) { return halves = {first, second, true}, *this; }
  Entry& rooted(Body first, Body second) { return halves = {first, second}, *this; }
  template <PatternFunction pattern>
  Entry& scattering() {
    return scattering(reduce_scatter_by<pattern>, forwards<pattern>);
  }
  template <PatternFunction pattern>
  Entry& rooted() {
    return rooted(reduce_by<pattern>, forwards<pattern>);
  }
};

// One collective's entries.
class List {
 public:
  explicit List(CollectiveKind kind) : kind_(kind) {}
  CollectiveKind kind() const { return kind_; }

  Entry& operator()(std::string_view name, std::string_view summary, std::string_view cost,
                    Body body = nullptr) {
    return entries_.emplace_back(Algorithm{.collective = kind_,
                                           .name = name,
                                           .summary = summary,
                                           .body = body,
                                           .source = source_of(name),
                                           .cost = cost});
  }
  void stack_aware() {
    levels("stack_aware", "a card's two stacks, then each plane of Xe Links, then nodes", stack_levels)
        .minor();
  }
  void torus() { levels("torus", "one dimension of a torus or mesh after another", torus_levels).minor(); }
  void hierarchical() { levels("hierarchical", "any algorithms, level by level", node_levels); }

  std::vector<Algorithm> entries() const { return {entries_.begin(), entries_.end()}; }

 private:
  Entry& levels(std::string_view name, std::string_view summary, LevelsFunction defaults) {
    Entry& entry = (*this)(name, summary, of_levels);
    entry.levels = defaults;
    return entry;
  }

  CollectiveKind kind_;
  std::vector<Entry> entries_;
};

// The pattern as the body of the list's collective.
template <PatternFunction pattern>
Body by(const List& list) {
  return list.kind() == reduce_scatter ? reduce_scatter_by<pattern>
         : list.kind() == reduce       ? reduce_by<pattern>
                                       : forwards<pattern>;
}

void list_allreduce(List& add) {
  constexpr std::string_view twice_hops = "2(p-1)(a + n/pB)", twice_halves = "2La + 2(p-1)n/pB",
                             twice_teams = "2(log_k p)a + 2(p-1)n/pB";
  add("ring", "reduce-scatter and allgather round a ring", twice_hops)
      .scattering(ring_reduce_scatter, ring_allgather);
  add("recursive_doubling", "exchanges all the data at doubling distances", whole_by_halves,
      recursive_doubling_allreduce);
  add("rabenseifner", "recursive halving, then recursive doubling", twice_halves,
      allreduce_by<halving_anywhere>)
      .scattering<doubling_distances>();
  add("bruck", "Rabenseifner's cost on any number of ranks", twice_halves).scattering<bruck>();
  add("binomial", "reduce and broadcast on a binomial tree", "2L(a + n/B)")
      .rooted(tree_reduce, tree_broadcast);
  add("knomial", "reduce and broadcast on a k-nomial tree", "2(log_k p)(a + (k-1)n/B)")
      .rooted(tree_reduce, tree_broadcast)
      .takes(radix);
  add("pairwise", "reduce-scatter and allgather, one peer a round", twice_hops)
      .scattering(pairwise_reduce_scatter, pairwise_allgather);
  add("direct", "two shots: reduce-scatter and allgather with all peers at once", "2a + 2(p-1)n/pB")
      .scattering(direct_reduce_scatter, direct_allgather);
  add("one_shot", "every rank reduces everyone's data", whole_at_once, one_shot_allreduce).up_to(128);
  add("recursive_multiplying", "recursive doubling in teams of k", whole_by_teams,
      recursive_doubling_allreduce)
      .takes(radix);
  add("recursive_exchange", "Rabenseifner's in teams of k", twice_teams, allreduce_by<halving_anywhere>)
      .scattering<doubling_distances>()
      .takes(radix);
  add("k_bruck", "Bruck's with k-1 peers a round", twice_teams).scattering<bruck>().takes(radix);
  add("circulant", "Bruck's with distances that halve p, rounding up", twice_halves)
      .scattering<circulant>()
      .minor();
  add("bidirectional_ring", "half way round a ring in both directions", "pa + 2(p-1)n/pB")
      .scattering<bidirectional_ring>()
      .minor();
  add("swing", "Rabenseifner's at alternating, shorter distances", twice_halves, allreduce_by<swing_anywhere>)
      .scattering<swing>()
      .minor();
  add("swing_latency", "exchanges all the data at Swing's distances; ranks round differently",
      whole_by_halves, swing_latency_allreduce)
      .minor();
  add("bine", "reduce and broadcast on a binomial tree with Swing's distances", "2L(a + n/B)")
      .rooted<bine_tree>()
      .minor();
  add("kary", "reduce and broadcast on a pipelined k-ary tree", "about 2(log_k p + s-1)(a + kn/sB)")
      .rooted<kary_tree>()
      .takes(children)
      .takes(tree_segments)
      .minor();
  add("double_binary_tree", "two pipelined binary trees, each with half the data", "about 2(L+s-1)(a + n/sB)",
      allreduce_by<double_tree>)
      .rooted<rooted_double_tree>()
      .takes(tree_segments)
      .minor();
  add("chain", "reduce and broadcast along a pipelined chain", "2(p+s-2)(a + n/sB)")
      .rooted<chains>()
      .takes(one_chain)
      .takes(tree_segments)
      .minor();
  add("linear", "the first rank reduces everything and sends it back", "2(a + (p-1)n/B)")
      .rooted(direct_reduce, direct_broadcast)
      .minor();
  add("in_switch", "a switch sums each segment on its way in, and copies it on its way out",
      "(s+1)(a + n/sB)", in_switch<reflected_allreduce>)
      .scattering(in_switch<direct_reduce_scatter>, in_switch<direct_allgather>)
      .takes(tree_segments)
      .through_switch();
  add.stack_aware();
  add.torus();
}

// A reduce-scatter is an allgather run backwards, so the two share their families.
void list_shares(List& add) {
  const bool sums = add.kind() == reduce_scatter;
  const auto either = [&](Body reducing, Body gathering) { return sums ? reducing : gathering; };
  add("ring", "each share goes round a ring", by_hops, either(ring_reduce_scatter, ring_allgather));
  if (sums) {
    add("recursive_halving", "exchanges half of what is left at halving distances", by_halves,
        reduce_scatter_by<doubling_distances>);
    add("recursive_doubling", "an allreduce that keeps operands in rank order", whole_by_halves,
        recursive_doubling_reduce_scatter);
  } else {
    add("recursive_doubling", "exchanges all it has at doubling distances", by_halves,
        forwards<doubling_distances>);
  }
  add("bruck", "a butterfly's cost on any number of ranks", by_halves, by<bruck>(add));
  add("pairwise", "one peer a round", by_hops, either(pairwise_reduce_scatter, pairwise_allgather));
  add("direct", "all peers at once", at_once, either(direct_reduce_scatter, direct_allgather));
  add("recursive_exchange", "a butterfly in teams of k", by_teams, by<doubling_distances>(add)).takes(radix);
  add("k_bruck", "Bruck's with k-1 peers a round", by_teams, by<bruck>(add)).takes(radix);
  add("butterfly", "the largest messages go to the nearest ranks, and one more round sorts the shares",
      with_swap, by<halving_distances>(add));
  add("circulant", "Bruck's with distances that halve p, rounding up", by_halves, by<circulant>(add)).minor();
  add("bidirectional_ring", "half way round a ring in both directions", both_ways,
      by<bidirectional_ring>(add))
      .minor();
  add("neighbor_exchange", "two shares at a time, with the left and right neighbour in turn", both_ways,
      by<neighbor_exchange>(add))
      .up_to(2048)
      .minor();
  add("paired_ring", "two shares at a time, to the rank after next", both_ways, by<paired_ring>(add)).minor();
  add("sparbit", "a binomial tree for each share, with the most data on the shortest hops", by_halves,
      by<sparbit>(add))
      .minor();
  add("pat", "Sparbit's trees, packed into messages of bounded size",
      "La + (p-1)n/pB, with more rounds once p is past the aggregation", by<pat>(add))
      .takes(aggregation)
      .minor();
  add("swing", "the butterfly at alternating, shorter distances", with_swap, by<swing>(add)).minor();
  add("binomial", "through the first rank, on binomial trees", "2La + (L + (p-1)/p)n/B",
      either(reduce_scatter_through_root<tree_reduce, tree_scatter>,
             allgather_through_root<tree_gather, tree_broadcast>))
      .minor();
  add("linear", "through the first rank, directly", "2a + (p - 1/p)n/B",
      either(reduce_scatter_through_root<direct_reduce, direct_scatter>,
             allgather_through_root<direct_gather, direct_broadcast>))
      .minor();
  add("in_switch", "direct, with a switch that sums or copies each share", at_once,
      either(in_switch<direct_reduce_scatter>, in_switch<direct_allgather>))
      .through_switch()
      .minor();
  add.stack_aware();
  add.torus();
}

void list_alltoall(List& add) {
  add("pairwise", "one peer a round", by_hops, pairwise_alltoall);
  add("bruck", "forwards half the blocks in each of log2 P rounds", "L(a + n/2B)", bruck_alltoall);
  add("direct", "all peers at once", at_once, direct_alltoall).minor();
  add("k_bruck", "Bruck's with k-1 peers a round", "(log_k p)(a + (k-1)n/kB)", bruck_alltoall)
      .takes(radix)
      .minor();
  add.stack_aware();
  add.torus();
}

// A reduce is a broadcast run backwards.
void list_trees(List& add) {
  const bool sums = add.kind() == reduce;
  const auto either = [&](Body reducing, Body spreading) { return sums ? reducing : spreading; };
  add("binomial", "a binomial tree", whole_by_halves, either(tree_reduce, tree_broadcast));
  add("knomial", "a k-nomial tree", whole_by_teams, either(tree_reduce, tree_broadcast)).takes(radix);
  add("ring", "one pipelined chain", "(p+s-2)(a + n/sB)", either(ring_reduce, ring_broadcast))
      .takes(segments);
  if (sums)
    add("rabenseifner", "recursive halving, then binomial gather", "2La + 2(p-1)n/pB", rabenseifner_reduce);
  else
    add("scatter_allgather", "binomial scatter, then ring allgather", "(L+p-1)a + 2(p-1)n/pB",
        scatter_allgather_broadcast)
        .up_to(2048)
        .minor();
  add("direct", "between the root and all others at once", whole_at_once,
      either(direct_reduce, direct_broadcast));
  add("two_shot", "each rank handles one share, with all peers at once", "2a + 2(p-1)n/pB",
      either(two_shot_reduce, two_shot_broadcast))
      .up_to(512)
      .minor();
  if (!sums)
    add("scatter_doubling", "binomial scatter, then recursive doubling", "2La + 2(p-1)n/pB",
        scatter_doubling_broadcast);
  add("kary", "a pipelined k-ary tree", "about (log_k p + s-1)(a + kn/sB)", by<kary_tree>(add))
      .takes(children)
      .takes(tree_segments)
      .minor();
  add("chain", "c pipelined chains", "about (p/c + s-1)a + (cs + p/c - 1)n/sB", by<chains>(add))
      .takes(chain_count)
      .takes(tree_segments)
      .minor();
  add("double_binary_tree", "two pipelined binary trees, each with half the data", "about (L+s-1)(a + n/sB)",
      by<rooted_double_tree>(add))
      .takes(tree_segments)
      .minor();
  add("bine", "a binomial tree with Swing's shorter distances", whole_by_halves, by<bine_tree>(add)).minor();
  add("circulant", "a pipeline in the fewest possible rounds", "(L+s-1)(a + n/sB)", by<rooted_circulant>(add))
      .takes(tree_segments);
  if (sums)
    add("in_order_binary", "a binary tree that keeps rank order for any root",
        "as kary, and a + n/B more unless the root is 0", in_order_reduce)
        .takes(tree_segments)
        .minor();
  else
    add("split_binary_tree", "half the data down each side of a binary tree, then the sides swap",
        "about (L+s-1)(a + n/sB) + a + n/2B", forwards<split_binary_tree>)
        .takes(tree_segments)
        .minor();
  add("in_switch", "direct, with a switch that sums or copies the data", "a + n/B",
      either(in_switch<direct_reduce>, in_switch<direct_broadcast>))
      .through_switch();
  add.stack_aware();
}

void list_blocks(List& add) {
  const bool gathers = add.kind() == gather;
  add("binomial", "a binomial tree", by_halves, gathers ? tree_gather : tree_scatter);
  add("knomial", "a k-nomial tree", by_teams, gathers ? tree_gather : tree_scatter).takes(radix);
  add("direct", "between the root and all others at once", at_once, gathers ? direct_gather : direct_scatter);
  add("kary", "a k-ary tree", "about (log_k p)a + kn/(k-1)B", gathers ? kary_gather : kary_scatter)
      .takes(children);
  add("bine", "a binomial tree with Swing's shorter distances", by_halves,
      gathers ? bine_gather : bine_scatter);
}

void list_barrier(List& add) {
  add("dissemination", "signals at doubling distances", "La", dissemination_barrier);
  add("recursive_doubling", "pairs signal each other at doubling distances", "La",
      recursive_doubling_barrier);
  add("binomial", "up and down a binomial tree", "2La", tree_barrier);
  add("knomial", "up and down a k-nomial tree", "2(log_k p)a", tree_barrier).takes(radix);
  add("ring", "a token goes to the last rank and back", "2(p-1)a", ring_barrier);
  add("direct", "everyone signals everyone", "a", direct_barrier);
  add("k_dissemination", "dissemination with k-1 peers a round", "(log_k p)a", dissemination_barrier)
      .takes(radix);
  add("recursive_multiplying", "teams of k signal each other", "(log_k p)a", recursive_doubling_barrier)
      .takes(radix);
  add("kary", "up and down a k-ary tree", "about 2(log_k p)a", kary_barrier).takes(children);
  add("linear", "everyone signals the first rank, which answers", "2a", linear_barrier);
}

void list_scan(List& add) {
  const Prefix prefix = add.kind() == scan ? Prefix::inclusive : Prefix::exclusive;
  add("recursive_doubling", "passes running sums on at doubling distances", whole_by_halves,
      doubling_scan(prefix));
  add("linear", "each rank adds its own and passes the sum on", "(p-1)(a + n/B)", linear_scan(prefix));
  add("brent_kung", "up and down a binomial tree, in under 2p messages", "(2L-1)(a + n/B)",
      brent_kung_scan(prefix));
  add("direct", "each rank sends to all later ones at once", whole_at_once, direct_scan(prefix)).minor();
}

std::vector<Algorithm> built_in(CollectiveKind kind) {
  List add(kind);
  if (kind == allreduce) list_allreduce(add);
  if (kind == reduce_scatter || kind == allgather) list_shares(add);
  if (kind == alltoall) list_alltoall(add);
  if (kind == broadcast || kind == reduce) list_trees(add);
  if (kind == gather || kind == scatter) list_blocks(add);
  if (kind == barrier) list_barrier(add);
  if (kind == scan || kind == exscan) list_scan(add);
  if (kind == sendrecv)
    add("direct", "each rank sends to the next", "a + n/B", direct_sendrecv);
  else
    add.hierarchical();
  return add.entries();
}

// Registering makes a new list and keeps the old ones, so that nothing handed out before dangles.
std::deque<std::vector<Algorithm>>& editions(CollectiveKind kind) {
  static auto all = [] {
    std::vector<std::deque<std::vector<Algorithm>>> lists;
    for (const CollectiveTraits& traits : collectives()) {
      std::vector<Algorithm>& list = lists.emplace_back().emplace_back(built_in(traits.regular));
      for (Algorithm& algorithm : list) algorithm.collective = traits.kind;
    }
    return lists;
  }();
  return all[static_cast<int>(kind)];
}

}  // namespace

std::span<const Algorithm> catalogue(CollectiveKind collective) { return editions(collective).back(); }

void register_algorithm(Algorithm algorithm) {
  const std::string_view name = algorithm.name;
  if (name.empty() || name.find_first_of(" (),=:+") != std::string_view::npos)
    throw BadInput(fmt::format("got the name \"{}\", expected letters, digits and underscores", name));
  if (offers(algorithm.collective, name) || same_name(name, "auto") || same_name(name, "all"))
    throw BadInput(
        fmt::format("the name \"{}\" is taken for {}", name, traits_of(algorithm.collective).name));
  const bool has_halves =
      algorithm.collective == allreduce && algorithm.halves.first && algorithm.halves.second;
  if (!algorithm.body && !has_halves && !algorithm.levels)
    throw BadInput(fmt::format("{} has no body", name));
  for (const Parameter& parameter : algorithm.parameters)
    if (!parameter.default_for)
      throw BadInput(fmt::format("{}'s parameter {} has no default", name, parameter.name));
  const CollectiveKind regular = traits_of(algorithm.collective).regular;
  for (const CollectiveTraits& traits : collectives()) {
    if (traits.regular != regular) continue;
    algorithm.collective = traits.kind;
    std::vector<Algorithm> list = editions(traits.kind).back();
    list.insert(std::ranges::find(list, "hierarchical", &Algorithm::name), algorithm);
    editions(traits.kind).push_back(std::move(list));
  }
}

}  // namespace tutti
