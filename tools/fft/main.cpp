// One rank of `tutti fft` on the backend that its argument names. It reads a Job from its standard input.
// Rank 0 writes the result as a line of JSON, and any rank that fails writes one that says why.
#include <fmt/format.h>
#include <unistd.h>

#include "tutti/backends/runtime/backends.hpp"
#include "tutti/backends/runtime/system.hpp"
#include "tutti/core/base/errors.hpp"
#include "tutti/tools/fft/trial.hpp"

namespace tutti::fft {
namespace {

// In one write, as all ranks share the pipe.
void report(const std::string& members) {
  const std::string line = "{" + members + "}\n";
  checked(write(STDOUT_FILENO, line.data(), line.size()), "write");
}

void run(std::optional<Communicator>& communicator, std::string_view backend) {
  Job job;
  if (std::fread(&job, sizeof job, 1, stdin) != 1) throw BadInput("expected to be started by tutti fft");
  const Membership membership = Membership::from_environment();
  communicator.emplace(membership,
                       Options{.timeout = job.timeout,
                               .pin = true,
                               .device = find_backend(backend).open(membership.rank, membership.ranks),
                               .transport = job.transport,
                               .link = job.link});
  const auto [timing, sent, error] = run_trial(*communicator, job);
  if (communicator->rank() != 0) return;
  report(fmt::format(
      R"("time_us": {}, "median_us": {}, "spread_us": {}, "iterations": {}, "exchanges": {}, )"
      R"("wire": {:?}, "wire_note": {:?}, "wire_bytes": {}, "guaranteed_error": {}, "error": {:e})",
      timing.mean.value * 1e6, timing.median.value * 1e6, timing.spread.value * 1e6, timing.iterations,
      sent.exchanges, to_string(sent.choice.wire), sent.choice.note, sent.wire_bytes.value,
      sent.guaranteed_error, error));
}

}  // namespace
}  // namespace tutti::fft

int main(int argc, char** argv) {
  using namespace tutti;
  // It outlives the `try`, so that a rank reports its own failure before its peers report that it left.
  std::optional<Communicator> communicator;
  try {
    fft::run(communicator, argc == 2 ? argv[1] : "host");
    return 0;
  } catch (const std::exception& error) {
    const char* outcome = dynamic_cast<const Unavailable*>(&error) ? "unavailable"
                          : dynamic_cast<const BadInput*>(&error)  ? "refused"
                                                                   : "failed";
    fft::report(fmt::format(R"("{}": {:?})", outcome, error.what()));
  }
  return 1;
}
