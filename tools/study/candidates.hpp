#pragma once

#include <functional>
#include <vector>

#include "tutti/tools/study/plans.hpp"

// What `auto` chooses among.
namespace tutti {

// The case's own algorithm, or for `auto` all its candidates.
std::vector<AlgorithmChoice> algorithms_of(const Case& c);

// While it lives, schedules too large for `auto` to wait for are refused. It has no limit for a named
// algorithm.
StepBudget budget_for(const Case& c);

// Visits each candidate within that budget whose ranks all get the same bits, with the cache that holds its
// plan. One that the visitor finds NotApplicable is passed over. Returns why the first such was, if any.
std::string for_each_candidate(const Case& c,
                               const std::function<void(const AlgorithmChoice&, Plans&)>& visit);

}  // namespace tutti
