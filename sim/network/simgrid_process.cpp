// SimGrid allows one engine in a process and aborts on errors, so each use of one gets a process of its own.
#include "tutti/sim/network/simgrid_process.hpp"

#include <fmt/format.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <bit>
#include <cerrno>
#include <functional>

#include "tutti/core/base/errors.hpp"
#include "tutti/core/base/processes.hpp"
#include "tutti/sim/network/simgrid_loader.hpp"

namespace tutti::sim {
namespace {

struct Outcome {
  bool succeeded;
  std::string text;  // The result, or else what went wrong.
};

bool write_all(int file, std::string_view text) {
  for (ssize_t written = 0; !text.empty(); text.remove_prefix(written))
    if ((written = write(file, text.data(), text.size())) < 0) return false;
  return true;
}

// A result is set off from any messages by a zero byte.
Outcome in_child(const std::function<std::string()>& work) {
  int channel[2];
  if (pipe(channel) != 0) throw Unavailable("cannot open a pipe to a SimGrid process");
  const pid_t child = fork_dependant();
  if (child == 0) {
    const rlimit no_core{};
    setrlimit(RLIMIT_CORE, &no_core);
    dup2(channel[1], STDERR_FILENO);
    dup2(channel[1], STDOUT_FILENO);
    try {
      _exit(write_all(channel[1], '\0' + work()) ? 0 : 1);
    } catch (const std::exception& error) {
      write_all(channel[1], error.what());
    }
    _exit(1);
  }
  close(channel[1]);
  std::string text;
  char block[1 << 14];
  for (ssize_t got = 0; (got = read(channel[0], block, sizeof block)) > 0 || (got < 0 && errno == EINTR);)
    text.append(block, std::max<ssize_t>(got, 0));
  close(channel[0]);
  int status = 1;
  waitpid(child, &status, 0);
  if (status == 0) return {true, text.substr(text.find('\0') + 1)};
  text.erase(0, text.find_first_not_of('\n'));
  return {false, text.substr(0, std::min<std::size_t>(text.find('\n'), 300))};
}

}  // namespace

double run_on_reference_network(Traffic& traffic, std::span<const double> capacities) {
  const SimGridModule& simgrid = simgrid_module();
  const Outcome outcome = in_child([&] {
    return fmt::format("{}", std::bit_cast<std::uint64_t>(simgrid.run(traffic, capacities.data(),
                                                                      static_cast<int>(capacities.size()))));
  });
  if (!outcome.succeeded) throw CheckFailed("the SimGrid process ended without a result: " + outcome.text);
  return std::bit_cast<double>(std::uint64_t{std::stoull(outcome.text)});
}

std::string list_platform(const std::string& xml) {
  const SimGridModule& simgrid = simgrid_module();
  const Outcome outcome = in_child([&] {
    constexpr int deadline_seconds = 120;
    alarm(deadline_seconds);
    const int file = memfd_create("platform", 0);
    if (!write_all(file, xml)) throw Unavailable("cannot pass the platform on");
    std::string listing;
    simgrid.list(fmt::format("/proc/self/fd/{}", file).c_str(), listing);
    return listing;
  });
  if (outcome.succeeded) return outcome.text;
  // The place that SimGrid names is in a copy without comments.
  const std::size_t place = outcome.text.find("/proc/self/fd/"), rest = outcome.text.find(": ", place);
  throw BadInput("SimGrid cannot load this platform: " +
                 (rest == std::string::npos ? outcome.text : outcome.text.substr(rest + 2)));
}

}  // namespace tutti::sim
