#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <vector>

namespace tutti {

struct RankProgramFile {
  const char *name, *needs;
};
inline constexpr RankProgramFile collectives_program{"tutti-rank", "hwloc"},
    fft_program{"tutti-fft", "hwloc and FFTW"};

// One job of a rank program, which lies beside this one. Its processes outlive neither this object nor
// this process.
class RankProcesses {
 public:
  // Each rank gets `argument`, and `input` on its standard input. Throws Unavailable without the program.
  RankProcesses(int ranks, const char* argument, const std::string& input,
                RankProgramFile program = collectives_program);
  RankProcesses(const RankProcesses&) = delete;
  RankProcesses& operator=(const RankProcesses&) = delete;
  ~RankProcesses();

  // The next line from any rank, or nothing once all have ended. Throws CheckFailed if one is killed.
  std::optional<std::string> next_line();
  // Gives ranks that have done their work a moment to release their devices.
  void let_finish();

 private:
  void start(int ranks, const char* argument, const std::string& input, int output);
  bool read_more();
  void reap();
  void stop();

  std::string program_;
  std::vector<pid_t> running_;  // By rank; 0 once it has ended.
  int channel_ = -1;
  std::string unread_;
};

}  // namespace tutti
