#include "tutti/tools/study/candidates.hpp"

#include <algorithm>

#include "tutti/core/algorithms/catalogue.hpp"
#include "tutti/core/machine/topology.hpp"

namespace tutti {
namespace {

// Enough for a tree or a default hierarchy at any size, and little enough to answer in seconds. Uneven counts
// can give every rank its own steps, and there are only a few candidates then.
std::int64_t most_steps(const Collective& collective) {
  return collective.counts.empty() ? std::max(500'000, 10 * collective.ranks) : max_stored_steps;
}

}  // namespace

std::vector<AlgorithmChoice> algorithms_of(const Case& c) {
  return c.algorithm.name == automatic ? candidates(c.collective, c.neighbourhood())
                                       : std::vector{c.algorithm};
}

StepBudget budget_for(const Case& c) {
  return StepBudget(c.algorithm.name == automatic ? most_steps(c.collective) : max_stored_steps);
}

std::string for_each_candidate(const Case& c,
                               const std::function<void(const AlgorithmChoice&, Plans&)>& visit) {
  // Its own, so that a plan made earlier without the budget cannot change the choice.
  static Plans plans;
  const StepBudget budget(most_steps(c.collective));
  std::string refusal;
  for (const AlgorithmChoice& candidate : candidates(c.collective, c.neighbourhood())) {
    try {
      if (plans.get(c, candidate)->verdict.identical_bits) visit(candidate, plans);
    } catch (const Unreachable&) {
      throw;
    } catch (const NotApplicable& reason) {
      if (refusal.empty()) refusal = to_string(candidate) + ": " + reason.what();
    }
  }
  return refusal;
}

}  // namespace tutti
