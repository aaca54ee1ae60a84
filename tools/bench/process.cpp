#include "tutti/tools/bench/process.hpp"

#include <fmt/format.h>
#include <fmt/os.h>
#include <sched.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>

#include "tutti/core/base/errors.hpp"

namespace tutti::bench {

double Cost::number_after(std::string_view label) const {
  const std::size_t at = output.find(label);
  if (at == std::string::npos) throw CheckFailed(fmt::format("no {} in: {}", label, output));
  return std::stod(output.substr(at + label.size(), 40));
}

Cost measure(const std::vector<std::string>& command) {
  std::vector<char*> words(command.size() + 1);
  std::ranges::transform(command, words.begin(),
                         [](const std::string& word) { return const_cast<char*>(word.c_str()); });
  int channel[2];
  if (pipe(channel) != 0) throw CheckFailed("cannot open a pipe");
  const auto start = std::chrono::steady_clock::now();
  const pid_t child = fork();
  if (child == 0) {
    dup2(channel[1], STDOUT_FILENO);
    execvp(words[0], words.data());
    _exit(127);
  }
  close(channel[1]);
  Cost cost;
  char block[1 << 16];
  for (ssize_t size = 0; (size = read(channel[0], block, sizeof block)) > 0;) cost.output.append(block, size);
  close(channel[0]);
  int status = 1;
  rusage usage{};
  if (child < 0 || wait4(child, &status, 0, &usage) < 0 || status != 0)
    throw CheckFailed(fmt::format("failed: {}", fmt::join(command, " ")));
  cost.wall_seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  for (const timeval time : {usage.ru_utime, usage.ru_stime})
    cost.cpu_seconds += static_cast<double>(time.tv_sec) + static_cast<double>(time.tv_usec) * 1e-6;
  cost.peak_megabytes = static_cast<double>(usage.ru_maxrss) * 1024e-6;
  return cost;
}

Cost median(std::vector<Cost> runs) {
  std::ranges::sort(runs, {}, &Cost::cpu_seconds);
  return runs[runs.size() / 2];
}

std::vector<int> rank_counts(const std::vector<std::string>& words, std::vector<int> usual) {
  cpu_set_t cores;
  sched_getaffinity(0, sizeof cores, &cores);
  std::erase_if(usual, [&](int ranks) { return !words.empty() || ranks > CPU_COUNT(&cores); });
  for (const std::string& word : words)
    if (const int ranks = usual.emplace_back(static_cast<int>(std::strtol(word.c_str(), nullptr, 10)));
        ranks < 2 || ranks > CPU_COUNT(&cores))
      throw BadInput(fmt::format("got \"{}\", expected from 2 to {} ranks", word, CPU_COUNT(&cores)));
  return usual;
}

int run_benchmark(int argc, char** argv, const std::function<void(std::vector<std::string>)>& run) try {
  run({argv + 1, argv + argc});
  return 0;
} catch (const std::exception& error) {
  fmt::print(stderr, "{}: {}\n", std::filesystem::path(argv[0]).filename().string(), error.what());
  return 1;
}

std::string sibling_program(std::string_view name) {
  return std::filesystem::read_symlink("/proc/self/exe").replace_filename(name);
}

Workspace::Workspace() {
  std::string pattern = std::filesystem::temp_directory_path() / "tutti-bench-XXXXXX";
  if (!mkdtemp(pattern.data())) throw CheckFailed("cannot make a temporary folder");
  folder_ = pattern;
}

Workspace::~Workspace() {
  std::error_code ignored;
  std::filesystem::remove_all(folder_, ignored);
}

std::string Workspace::write(std::string_view name, std::string_view text) const {
  std::string path = folder_ / name;
  fmt::output_file(path).print("{}", text);
  return path;
}

}  // namespace tutti::bench
