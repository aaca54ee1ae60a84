#include "tutti/core/synthesis/exact.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "tutti/core/synthesis/greedy.hpp"
#include "tutti/core/synthesis/packing.hpp"

namespace tutti::synthesis {
namespace {

constexpr int most_symmetric_ranks = 32, most_packed_steps = 8, most_frontier_steps = 16;
constexpr double conflicts_for_a_request = 200'000, conflicts_in_a_series = 16'000;

std::string counted(std::int64_t count, std::string_view what) {
  return fmt::format("{} {}{}", count, what, count == 1 ? "" : "s");
}

std::int64_t rounded_up(double rounds) { return static_cast<std::int64_t>(std::ceil(rounds - 1e-6)); }

double ratio(const Shape& shape) {
  return static_cast<double>(shape.rounds) / static_cast<double>(shape.chunks);
}

}  // namespace

ExactSearch::ExactSearch(const Collective& collective, const Network& network, const Effort& effort)
    : collective_(collective),
      effort_(effort),
      forwards_{network},
      backwards_{network.reversed()},
      unit_(network.least_rate()) {
  for (Rank rank = 0; rank < network.ranks; ++rank)
    if (!collective.traits().rooted() || rank == collective.root)
      least_steps_ =
          std::max(least_steps_,
                   std::ranges::max((gathers(collective) ? backwards_ : forwards_).network.hops_from(rank)));
}

ExactSearch::Direction& ExactSearch::direction(bool backwards) {
  Direction& chosen = backwards ? backwards_ : forwards_;
  if (chosen.symmetries.empty() && collective_.ranks <= most_symmetric_ranks)
    chosen.symmetries = collective_.traits().rooted() ? std::vector{no_symmetry(chosen.network)}
                                                      : symmetries_of(chosen.network);
  return chosen;
}

// In an allreduce each rank has at least to take in, and to give out, a whole buffer.
std::int64_t ExactSearch::counted_rounds(Chunk chunks) const {
  if (!is_allreduce())
    return least_rounds((gathers(collective_) ? backwards_ : forwards_).network,
                        demand_of(collective_, chunks), unit_);
  return std::max(least_rounds(forwards_.network, {{{0, everyone, 0}}, chunks}, unit_),
                  least_rounds(backwards_.network, {{{0, everyone, 0}}, chunks}, unit_));
}

double ExactSearch::rounds_per_chunk(std::optional<int> steps) {
  if (!can_pack(collective_)) return 0;
  if (is_allreduce() || steps > most_packed_steps) steps.reset();
  if (const auto known = rounds_per_chunk_.find(steps); known != rounds_per_chunk_.end())
    return known->second;
  if (!steps)
    return rounds_per_chunk_[steps] = unit_ * bandwidth_bound(collective_, forwards_.network, effort_);
  const Symmetry& symmetry = direction(gathers(collective_)).symmetries.front();
  if (symmetry.network.capacities.empty()) return 0;
  const Demand demand = symmetry.reduced(demand_of(collective_, 1));
  const Packing packing(symmetry.network, demand, spreads(symmetry.network, demand, false), *steps,
                        Packing::Timing::in_steps, 1e-9, effort_);
  return rounds_per_chunk_[steps] = unit_ * packing.bound();
}

std::int64_t ExactSearch::least_rounds_for(Chunk chunks, int steps) {
  return std::max({std::int64_t{least_steps_}, counted_rounds(chunks),
                   rounded_up(rounds_per_chunk(steps) * static_cast<double>(chunks))});
}

Shape ExactSearch::shape_of(const Draft& draft, Chunk chunks) const {
  const Network& network = forwards_.network;
  std::map<std::pair<Rank, Rank>, const Connection*> between;
  for (const Connection& connection : network.connections)
    between[{connection.from, connection.to}] = &connection;
  std::map<int, std::vector<double>> loads;  // By step and link.
  for (const Transfer& transfer : draft.transfers) {
    std::vector<double>& load =
        loads.try_emplace(transfer.round, network.capacities.size() + 1).first->second;
    for (const auto [link, share] : between.at({transfer.from, transfer.to})->uses)
      load[link] += share * static_cast<double>(transfer.size) * unit_ / network.capacities[link];
  }
  Shape shape{chunks, static_cast<int>(loads.size())};
  for (const auto& [step, load] : loads)
    shape.rounds += std::max<std::int64_t>(1, rounded_up(std::ranges::max(load)));
  return shape;
}

// The constructive search goes first, then the solver with each symmetry. Only without one does it prove that
// there is nothing.
Answer ExactSearch::find_spread(bool backwards, const Demand& demand, const Shape& limits,
                                std::int64_t conflicts, Draft& draft) {
  const Network& network = (backwards ? backwards_ : forwards_).network;
  const int steps = static_cast<int>(std::min<std::int64_t>(limits.steps, limits.rounds));
  if (steps == 0 || least_rounds(network, demand, unit_) > limits.rounds) return Answer::impossible;
  const bool pairs = demand.shipments.front().target != everyone;
  if (const std::int64_t length = limits.rounds / steps; !pairs)
    if (std::optional<Draft> built =
            spread(network, demand, unit_ / static_cast<double>(length), steps, effort_);
        built && built->steps() <= steps)
      return draft = *std::move(built), Answer::found;

  Answer answer = Answer::unknown;
  for (const Symmetry& symmetry : direction(backwards).symmetries) {
    const bool plain = symmetry.group.size() == 1;
    if (!plain && !pairs && std::ssize(demand.shipments) != network.ranks) continue;
    if (plain && !is_allreduce() && least_rounds_for(demand.chunks, steps) > limits.rounds)
      return Answer::impossible;
    answer = satisfy(symmetry.network, symmetry.reduced(demand), steps, limits.rounds, unit_, conflicts,
                     effort_, draft);
    if (answer != Answer::found) continue;
    if (!plain)
      draft =
          symmetry.expanded(std::move(draft), pairs ? CollectiveKind::alltoall : CollectiveKind::allgather);
    break;
  }
  return answer;
}

bool ExactSearch::find_allreduce(const Shape& limits, std::int64_t conflicts, Draft& draft) {
  const Demand shares = shares_of(collective_.ranks, limits.chunks);
  const Shape first{0, limits.steps / 2, limits.rounds / 2},
      second{0, limits.steps - first.steps, limits.rounds - first.rounds};
  if (Draft up; collective_.commutative && find_spread(true, shares, first, conflicts, up) == Answer::found &&
                find_spread(false, shares, second, conflicts, draft) == Answer::found) {
    draft = followed_by(backwards(std::move(up)), draft);
    draft.blocks = std::ssize(shares.shipments);
    return true;
  }
  if (find_spread(false, demand_of(collective_, limits.chunks), limits, conflicts, draft) != Answer::found)
    return false;
  return draft.sums_everywhere = true;
}

Solution ExactSearch::attempt(const Shape& limits, std::int64_t conflicts) {
  Solution solution;
  if (is_allreduce()) {
    if (limits.rounds < least_rounds_for(limits.chunks, limits.steps))
      solution.answer = Answer::impossible;
    else if (find_allreduce(limits, conflicts, solution.draft))
      solution.answer = Answer::found;
  } else {
    solution.answer = find_spread(gathers(collective_), demand_of(collective_, limits.chunks), limits,
                                  conflicts, solution.draft);
    if (gathers(collective_)) solution.draft = backwards(std::move(solution.draft));
  }
  if (solution.answer == Answer::found) solution.shape = shape_of(solution.draft, limits.chunks);
  return solution;
}

// Each of the solver's steps takes a round at least, and fewer steps can carry more: a link that is worth 1.5
// chunks a round takes 3 in a step of two rounds, but 2 in two steps. So a proof has to cover those too.
Solution ExactSearch::attempt_any_steps(Shape limits, std::int64_t conflicts) {
  Solution solution = attempt(limits, conflicts);
  limits.steps = static_cast<int>(std::min<std::int64_t>(limits.steps, limits.rounds));
  while (solution.answer == Answer::impossible && limits.steps > least_steps_) {
    --limits.steps;
    if (least_rounds_for(limits.chunks, limits.steps) > limits.rounds) break;
    solution = attempt(limits, conflicts);
  }
  return solution;
}

Solution ExactSearch::solve(Chunk chunks, std::optional<int> steps, std::optional<std::int64_t> rounds) {
  const int most_steps =
      static_cast<int>(std::min<std::int64_t>(steps.value_or(no_path), rounds.value_or(no_path)));
  if (most_steps < least_steps_)
    return {Answer::impossible,
            fmt::format("by counting: some data has to cross {}, which takes as many steps and rounds",
                        counted(least_steps_, "connection"))};
  const std::int64_t by_counting = std::max<std::int64_t>(counted_rounds(chunks), least_steps_);
  if (rounds && *rounds < by_counting)
    return {Answer::impossible, fmt::format("by counting: with {}, the links of one rank need {}",
                                            counted(chunks, "chunk"), counted(by_counting, "round"))};

  // Unless their limit is tight, the rounds start at the least there can be and grow ever faster. That keeps
  // the formulas small.
  const bool tight = rounds && *rounds <= 2 * by_counting;
  const std::int64_t ample = chunks * collective_.ranks * collective_.ranks * most_steps,
                     most = std::min(ample, rounds.value_or(ample));
  std::int64_t least = tight ? by_counting : least_rounds_for(chunks, most_steps),
               allowed = tight ? *rounds : std::min(least, rounds.value_or(least));
  Solution solution;
  for (int failures = 0;; ++failures) {
    solution =
        attempt_any_steps({chunks, most_steps, allowed},
                          effort_.times(allowed == rounds ? conflicts_for_a_request : conflicts_in_a_series));
    if (solution.answer == Answer::found || allowed >= most) break;
    if (effort_.out_of_time()) return {Answer::unknown, "the time limit ran out"};
    if (solution.answer == Answer::impossible) least = allowed + 1;
    allowed = std::min(most, allowed + (std::int64_t{1} << std::max(0, failures - 2)));
  }

  const std::string within = fmt::format("{} in {}", counted(chunks, "chunk"), counted(most_steps, "step"));
  if (solution.answer == Answer::found) {
    solution.optimal =
        solution.shape.rounds <= least || solution.shape.rounds <= least_rounds_for(chunks, most_steps);
    solution.reason = solution.optimal ? fmt::format("no schedule of {} has fewer than {}", within,
                                                     counted(solution.shape.rounds, "round"))
                                       : "it keeps to the limits, and fewer rounds have not been ruled out";
  } else if (solution.answer == Answer::impossible) {
    solution.reason =
        fmt::format("it is proved that no schedule of {} has {} or fewer", within, counted(allowed, "round"));
  } else {
    solution.reason =
        effort_.stopped() ? "the time limit ran out"
        : is_allreduce()
            ? "no reduction and spread, and no allgather of the inputs, was found to fit; other allreduces "
              "are outside the search space"
            : "neither a schedule nor a proof came within this effort and the solver's limits on size";
  }
  return solution;
}

std::vector<Solution> ExactSearch::frontier(Chunk most_chunks) {
  std::vector<Solution> points;
  const double floor = rounds_per_chunk(std::nullopt);
  for (int steps = least_steps_;
       steps <= std::max(most_frontier_steps, 2 * least_steps_) && !effort_.out_of_time(); ++steps) {
    const double to_beat = points.empty() ? forever.value : ratio(points.back().shape) * (1 - 1e-9);
    // With fewer rounds than steps it would be a schedule of fewer steps.
    std::vector<Shape> shapes;
    for (Chunk count = 1; count <= (is_allreduce() ? most_chunks + 1 : most_chunks); ++count) {
      const Chunk chunks = is_allreduce() ? std::max<Chunk>(1, (count - 1) * collective_.ranks) : count;
      const std::int64_t least = std::max<std::int64_t>(least_rounds_for(chunks, steps), steps);
      const std::int64_t most =
          points.empty() && count == 1 ? least + collective_.ranks * collective_.ranks : least + 2;
      for (Shape shape{chunks, steps, least}; shape.rounds <= most && ratio(shape) < to_beat; ++shape.rounds)
        shapes.push_back(shape);
    }
    std::ranges::stable_sort(shapes, {}, ratio);
    for (const Shape& shape : shapes) {
      Solution solution = attempt(shape, effort_.times(conflicts_in_a_series));
      if (solution.answer != Answer::found) continue;
      const double least = std::max(floor, rounds_per_chunk(solution.shape.steps));
      solution.optimal = ratio(solution.shape) <= least * (1 + 1e-6);
      solution.reason = fmt::format(
          "with any number of chunks, {} at least {:.4g} rounds a chunk",
          counted(solution.shape.steps, "step") + (solution.shape.steps == 1 ? " needs" : " need"), least);
      std::erase_if(points, [&](const Solution& point) { return point.shape.steps >= solution.shape.steps; });
      points.push_back(std::move(solution));
      break;
    }
    // More steps are no longer worth having, or the solver has had two chances to show that they are.
    if (!points.empty() && rounds_per_chunk(steps) <= floor * (1 + 1e-6) &&
        (shapes.empty() || ratio(points.back().shape) <= floor * (1 + 1e-6) ||
         steps >= points.back().shape.steps + 2))
      break;
  }
  return points;
}

}  // namespace tutti::synthesis
