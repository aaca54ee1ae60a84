#include "tutti/backends/mpi/drop_in/summary.hpp"

#include <fmt/core.h>

#include <numeric>

namespace tutti::mpi {

std::string Summary::gather(Comm& world, const Constants& constants) const {
  constexpr std::string_view reasons[outcomes] = {"",
                                                  "datatype",
                                                  "op",
                                                  "another rank's arguments",
                                                  "inter-communicator",
                                                  "one rank",
                                                  "small across nodes",
                                                  "device memory",
                                                  "past a limit",
                                                  "invalid arguments"};
  const std::vector<std::int64_t> own(calls_.begin(), calls_.end());
  std::vector<std::int64_t> all(own.size());
  world.run({CollectiveKind::reduce, own.data(), all.data(), kinds * outcomes,
             constants.type_for(DataType::int64).value(), constants.op_for(ReduceOp::sum).value()});
  if (world.rank() != 0) return "";

  constexpr std::string_view row = "tutti: {:<16}{:>12}{:>12}{}\n";
  std::string text = fmt::format("tutti: collective calls, summed over {} ranks\n", world.ranks()) +
                     fmt::format(row, "collective", "handled", "passed on", "  because of");
  std::int64_t all_handled = 0, all_passed = 0;
  for (const CollectiveTraits& traits : collectives()) {
    const std::span calls =
        std::span(all).subspan(static_cast<std::size_t>(traits.kind) * outcomes, outcomes);
    const std::int64_t passed = std::reduce(calls.begin() + 1, calls.end());
    std::string why;
    for (int outcome = 1; outcome < outcomes; ++outcome)
      if (calls[outcome] > 0)
        why += fmt::format("{}{} ({})", why.empty() ? "  " : ", ", reasons[outcome], calls[outcome]);
    if (calls[0] + passed > 0) text += fmt::format(row, traits.name, calls[0], passed, why);
    all_handled += calls[0], all_passed += passed;
  }
  return text + fmt::format(row, "all", all_handled, all_passed, "");
}

}  // namespace tutti::mpi
