#pragma once

#include <vector>

#include "tutti/core/formats/json_input.hpp"
#include "tutti/tools/study/case.hpp"

namespace tutti {

// Simulates the most telling of the cases again, for what a row leaves out: a timeline and the load on links,
// or what an offloaded collective's counters do. Each entry has the index of its `row`. Times are in
// nanoseconds.
Json details_of(const std::vector<Case>& cases, const Json& rows);

}  // namespace tutti
