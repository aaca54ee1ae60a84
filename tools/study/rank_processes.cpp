#include "tutti/tools/study/rank_processes.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstring>
#include <filesystem>
#include <random>
#include <utility>

#include "tutti/core/base/errors.hpp"

namespace tutti {
namespace {

constexpr int look_every_ms = 20;

[[noreturn]] void fail(std::string_view action) {
  throw Unavailable(fmt::format("cannot {}: {}", action, std::strerror(errno)));
}

std::string path_of(RankProgramFile program) {
  std::string path = std::filesystem::read_symlink("/proc/self/exe").replace_filename(program.name);
  if (access(path.c_str(), X_OK) != 0)
    throw Unavailable(
        fmt::format("real backends need {}, which is built where there is {}", program.name, program.needs));
  return path;
}

// A file of the rank's own, so that it can be of any size and needs no writer.
bool give_input(const std::string& input) {
  const int file = memfd_create("cases", MFD_CLOEXEC);
  return pwrite(file, input.data(), input.size(), 0) == std::ssize(input) && dup2(file, STDIN_FILENO) >= 0 &&
         fcntl(STDIN_FILENO, F_SETFD, 0) == 0;
}

}  // namespace

RankProcesses::RankProcesses(int ranks, const char* argument, const std::string& input,
                             RankProgramFile program)
    : program_(path_of(program)) {
  int ends[2];
  if (pipe2(ends, O_CLOEXEC) != 0) fail("open a pipe to the ranks");
  channel_ = ends[0];
  try {
    start(ranks, argument, input, ends[1]);
  } catch (const Error&) {
    close(ends[1]);
    stop();
    throw;
  }
  close(ends[1]);
}

void RankProcesses::start(int ranks, const char* argument, const std::string& input, int output) {
  std::random_device random;
  const std::string job = fmt::format("{:08x}{:08x}{:08x}{:08x}", random(), random(), random(), random());
  const pid_t parent = getpid();
  for (int rank = 0; rank < ranks; ++rank) {
    const pid_t child = fork();
    if (child < 0) fail("start a rank");
    running_.push_back(child);
    if (child > 0) continue;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    setenv("TUTTI_JOB", job.c_str(), 1);
    setenv("TUTTI_RANK", std::to_string(rank).c_str(), 1);
    setenv("TUTTI_RANKS", std::to_string(ranks).c_str(), 1);
    if (getppid() == parent && dup2(output, STDOUT_FILENO) >= 0 && give_input(input))
      execl(program_.c_str(), program_.c_str(), argument, nullptr);
    _exit(127);
  }
}

RankProcesses::~RankProcesses() { stop(); }

void RankProcesses::stop() {
  for (const pid_t process : running_)
    if (process > 0) kill(process, SIGKILL);
  for (const pid_t process : running_)
    if (process > 0) waitpid(process, nullptr, 0);
  close(channel_);
}

// False once no rank has the pipe open.
bool RankProcesses::read_more() {
  pollfd request{channel_, POLLIN};
  if (poll(&request, 1, look_every_ms) <= 0) return true;
  char block[1 << 14];
  const ssize_t size = read(channel_, block, sizeof block);
  unread_.append(block, std::max<ssize_t>(size, 0));
  return size != 0;
}

// A rank that dies before it has joined is one that its peers cannot report. Status 1 comes with a line.
void RankProcesses::reap() {
  for (std::size_t rank = 0; rank < running_.size(); ++rank) {
    int status = 0;
    if (running_[rank] == 0 || waitpid(running_[rank], &status, WNOHANG) == 0) continue;
    running_[rank] = 0;
    if (WIFSIGNALED(status))
      throw CheckFailed(fmt::format("rank {} was killed by signal {} ({})", rank, WTERMSIG(status),
                                    strsignal(WTERMSIG(status))));
    if (WEXITSTATUS(status) > 1)
      throw CheckFailed(fmt::format("rank {} exited with status {}", rank, WEXITSTATUS(status)));
  }
}

std::optional<std::string> RankProcesses::next_line() {
  while (true) {
    if (const std::size_t end = unread_.find('\n'); end != std::string::npos) {
      std::string line = unread_.substr(0, end);
      unread_.erase(0, end + 1);
      return line;
    }
    const std::size_t before = unread_.size();
    const bool open = read_more();
    if (unread_.size() > before) continue;
    reap();
    if (!open && std::ranges::count(running_, 0) == std::ssize(running_)) return {};
  }
}

void RankProcesses::let_finish() {
  for (int look = 0; look < 10'000 / look_every_ms && read_more();) ++look;
}

}  // namespace tutti
