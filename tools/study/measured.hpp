#pragma once

#include <functional>
#include <vector>

#include "tutti/tools/study/row.hpp"

namespace tutti {

// Runs the cases that have a real backend, one at a time, and fills in their rows. Cases with the same
// backend and ranks share their processes. Calls `finished` after each.
void measure_cases(const std::vector<Case>& cases, Plans& plans, Json& rows,
                   const std::function<void()>& finished);

class RankProcesses;

// Throws what a rank reports as its failure.
Json next_result(RankProcesses& ranks);

// A row for each device that a real backend has, or for the reason that it has none.
Json real_devices();
// At least 1, so that a case on a backend without devices fails when it is run.
int count_devices(std::string_view backend);
// The machine file of this node, as the backend finds it. Throws Unavailable if it finds no device.
Json discover_node(const std::string& backend);

}  // namespace tutti
