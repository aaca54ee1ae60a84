#include "tutti/core/synthesis/synthesize.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "tutti/core/synthesis/packing.hpp"
#include "tutti/core/verify/bound.hpp"

namespace tutti::synthesis {
namespace {

using enum CollectiveKind;
constexpr CollectiveKind served[] = {allgather, reduce_scatter, allreduce, broadcast, reduce, alltoall};
constexpr const char* best_so_far = "the time limit ran out, and this is the best so far";
constexpr Chunk usual_frontier_chunks = 8;
constexpr std::size_t most_exact_peers = 256;

// A cut misses what several links limit together, as round a failed one. The linear program does not.
Seconds bound_of(const Problem& problem, const Wires& wires, const Effort& effort) {
  const Seconds by_cuts = LowerBound(problem.collective, problem.machine, wires.topology())(problem.payload);
  if (!can_pack(problem.collective) || problem.collective.ranks == 1 || problem.block_bytes() == 0)
    return by_cuts;
  const Network routes = wires.every_route();
  const double latency = std::ranges::min(routes.connections, {}, &Connection::latency).latency;
  const Seconds data{bandwidth_bound(problem.collective, routes, effort) * problem.block_bytes()};
  return std::max(by_cuts, (problem.machine.software.call_overhead + Seconds{latency} + data) * (1 - 1e-10));
}

Status status_of(const Solution& solution) {
  if (solution.answer == Answer::found) return solution.optimal ? Status::proved_optimal : Status::found;
  return solution.answer == Answer::impossible ? Status::impossible : Status::gave_up;
}

std::string method_of(const Shape& shape) {
  return fmt::format("exact search, {} steps and {} rounds", shape.steps, shape.rounds);
}

void answer(const Problem& problem, const Network& network, const Request& request, const Effort& effort,
            const Judge& judge, Result& result) {
  Solution solution = ExactSearch(problem.collective, network, effort)
                          .solve(request.chunks.value_or(1), request.steps, request.rounds);
  if (network.thinned && (solution.answer == Answer::impossible || solution.optimal)) {
    solution.optimal = false;
    if (solution.answer == Answer::impossible) solution.answer = Answer::unknown;
    solution.reason = fmt::format("a rank has more than {} connections, and only some of them were searched",
                                  most_exact_peers);
  }
  result.status = status_of(solution);
  result.reason = solution.reason;
  if (solution.answer != Answer::found) return;
  if (Contest(problem, effort, judge, forever, {})
          .enter(std::move(solution.draft), method_of(solution.shape)) != forever)
    return void(result.shape = solution.shape);
  result.status = Status::gave_up;
  result.reason =
      problem.collective.commutative
          ? "what was found is past the limits on a schedule's size, or does not fit"
          : "what was found reorders operands, and keeping their order is outside the search space";
}

}  // namespace

void check_request(const Collective& collective, const Request& request) {
  if (std::ranges::count(served, collective.kind) == 0)
    throw NotApplicable(fmt::format(
        "cannot synthesize {}, expected allgather, reduce_scatter, allreduce, broadcast, reduce or alltoall",
        collective.traits().name));
  const int most = request.frontier ? most_frontier_ranks : most_ranks;
  if (collective.ranks < 2 || collective.ranks > most)
    throw NotApplicable(fmt::format("got {} ranks, expected 2 to {} for {}", collective.ranks, most,
                                    request.frontier ? "a frontier" : "synthesis"));
  const double blocks = collective.blocks() * (collective.kind == allreduce ? 2 : 1);
  if (const double steps =
          2 * blocks * (collective.ranks - 1) * static_cast<double>(request.chunks.value_or(1));
      (request.chunks || request.is_exact()) && steps > max_stored_steps)
    throw NotApplicable(fmt::format("so many chunks and ranks make {:.0f} steps, and the limit is {}", steps,
                                    max_stored_steps));
}

Result synthesize(const Machine& machine, const Collective& collective, Payload payload,
                  const Request& request, const Judge& judge,
                  const std::function<Seconds(const Effort&)>& rival) {
  check_request(collective, request);
  const Effort effort(request.seed, request.effort, request.time_limit);
  const Problem problem{machine, collective, payload, request.chunks};
  const Wires wires(machine, collective.ranks);
  const Seconds to_beat = request.is_exact() ? forever : rival(effort);
  Result result;
  // Listing the connections takes every route, which is seconds for thousands of ranks.
  if (!can_pack(collective) && effort.out_of_time()) {
    result.bound = bound_of(problem, wires, effort);
    result.status = Status::gave_up;
    result.reason = to_beat == forever ? "the time limit ran out" : best_so_far;
    return result;
  }
  const Network network = wires.direct(request.is_exact() ? most_exact_peers : usual_peers);
  if (request.is_exact()) answer(problem, network, request, effort, judge, result);
  if (request.is_exact() && !result.shape && !request.frontier) {
    result.bound = LowerBound(collective, machine, wires.topology())(payload);
    return result;
  }
  result.bound = bound_of(problem, wires, effort);

  Contest contest(problem, effort, judge, request.is_exact() ? Seconds{0} : to_beat, result.bound);
  if (request.frontier)
    for (Solution& point :
         ExactSearch(collective, network, effort).frontier(request.chunks.value_or(usual_frontier_chunks)))
      result.frontier.push_back({point.shape, status_of(point), point.reason,
                                 contest.enter(std::move(point.draft), method_of(point.shape))});
  if (request.is_exact()) return rival(effort), result;

  if (has_work(collective, payload) && (collective.commutative || !gathers(collective))) {
    enter_packed(contest, wires, network);
    enter_composed(contest, wires);
  }
  if (has_work(collective, payload) && !contest.is_over()) enter_greedy(contest, wires, network);
  if (contest.best() <= result.bound * (1 + 1e-6))
    result.status = Status::proved_optimal, result.reason = "it meets the lower bound";
  else if (effort.stopped())
    result.status = Status::gave_up, result.reason = best_so_far;
  else if (contest.best() == forever)
    result.status = Status::gave_up,
    result.reason = "nothing was found within the limits on a schedule's size";
  else
    result.reason = "the fastest that this effort found";
  return result;
}

}  // namespace tutti::synthesis
