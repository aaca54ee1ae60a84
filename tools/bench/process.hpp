#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

namespace tutti::bench {

// What a whole command cost, its child processes included.
struct Cost {
  double cpu_seconds = 0, wall_seconds = 0, peak_megabytes = 0;
  std::string output;

  // The number that follows `label` in the output.
  double number_after(std::string_view label) const;
};

// Throws CheckFailed if the command fails.
Cost measure(const std::vector<std::string>& command);
// The run with the median CPU time.
Cost median(std::vector<Cost> runs);

// The exit status of a benchmark, which gets its arguments and may throw.
int run_benchmark(int argc, char** argv, const std::function<void(std::vector<std::string>)>& run);

// Those that the words give, or else the usual ones as far as there are cores. Throws BadInput.
std::vector<int> rank_counts(const std::vector<std::string>& words, std::vector<int> usual);

// A program in the same folder as this one.
std::string sibling_program(std::string_view name);

// A temporary folder that goes away with its files.
class Workspace {
 public:
  Workspace();
  Workspace(const Workspace&) = delete;
  Workspace& operator=(const Workspace&) = delete;
  ~Workspace();

  // Returns the file's path.
  std::string write(std::string_view name, std::string_view text) const;

 private:
  std::filesystem::path folder_;
};

}  // namespace tutti::bench
