// Generating, verifying and exporting a 128-rank ring allreduce beside msccl-tools, and tuning for Aurora.
// Usage: bench_design [MSCCL_TOOLS_CHECKOUT [ROUNDS]]. The first round has the peer's slow export too.
#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>
#include <numeric>
#include <random>

#include "tutti/core/base/errors.hpp"
#include "tutti/core/formats/schedules/schedule_json.hpp"
#include "tutti/core/schedule/script.hpp"
#include "tutti/tools/bench/process.hpp"

namespace tutti::bench {
namespace {

constexpr int ranks = 128;

// A ring through the ranks in a random order, with its chunks in another, so no two ranks do the same.
std::string scrambled_ring() {
  std::vector<int> order(ranks);
  std::iota(order.begin(), order.end(), 0);
  std::vector<int> chunks = order;
  std::mt19937 random(1);
  std::ranges::shuffle(order, random);
  std::ranges::shuffle(chunks, random);
  Schedule schedule{{{CollectiveKind::allreduce, ranks, 0, true}, Grid({{ranks, false}}), ranks, {0}},
                    std::vector<RankSchedule>(ranks)};
  for (int place = 0; place < ranks; ++place) {
    Script me(schedule.layout, order[place], schedule.classes[order[place]]);
    const auto behind = [&](int hops) { return (place + 2 * ranks - hops) % ranks; };
    for (int hop = 0; hop < 2 * (ranks - 1); ++hop, me.next_round()) {
      const Range arriving{Buffer::output, chunks[behind(hop + 1)], 1};
      const Operand message(order[behind(1)]);
      me.send({Buffer::output, chunks[behind(hop)], 1}, Peer{order[behind(-1)]});
      hop < ranks - 1 ? me.reduce(arriving, {message, arriving}) : me.copy(arriving, message);
    }
  }
  return write_schedule_json(schedule, "scrambled_ring");
}

struct Row {
  std::string_view title;
  std::vector<std::string> arguments;
  bool exports;
  std::vector<Cost> runs;
};

Cost tutti(std::vector<std::string> arguments) {
  arguments.insert(arguments.begin(), sibling_program("tutti"));
  return measure(arguments);
}

Cost peer(const std::string& checkout, const char* work) {
  const char* python = std::getenv("PYTHON");  // By default the one that the system's packages are for.
  return {measure({python ? python : "/usr/bin/python3", "-B", TUTTI_PEER_SCRIPT, checkout,
                   std::to_string(ranks), work})
              .number_after("seconds:")};
}

void run(const std::string& checkout, int rounds) {
  const Workspace workspace;
  const std::string flat = workspace.write("flat.json", scrambled_ring()),
                    xml = workspace.write("ring.xml", "");
  const std::string scenario = workspace.write(
      "ring.json",
      fmt::format(
          R"({{"collective": "allreduce", "algorithm": "ring", "ranks": {}, "size": "1MiB", "in_place": true}})",
          ranks));
  Row rows[] = {{"generate and verify", {"verify", scenario}, false},
                {"read and verify a flat file", {"verify", flat}, false},
                {"generate, verify and export", {"export", scenario, "--to", "msccl", "-o", xml}, true},
                {"read, verify and export a flat file", {"export", flat, "--to", "msccl", "-o", xml}, true}};
  std::vector<Cost> peer_runs[2];
  for (int round = 0; round < rounds; ++round) {
    if (!checkout.empty()) peer_runs[0].push_back(peer(checkout, "check"));
    if (!checkout.empty() && round == 0) peer_runs[1].push_back(peer(checkout, "export"));
    for (Row& row : rows)
      for (int run = 0; run < 3; ++run) row.runs.push_back(tutti(row.arguments));
  }

  fmt::print("Ring allreduce on {} ranks, in CPU time. Tutti's is its whole process.\n", ranks);
  fmt::print("{:<38}  {:>8}  {:>14}  {:>6}\n", "", "Tutti ms", "msccl-tools ms", "ratio");
  for (const Row& row : rows) {
    const double ours = median(row.runs).cpu_seconds;
    fmt::print("{:<38}  {:>8.1f}", row.title, ours * 1e3);
    const double theirs = checkout.empty() ? 0 : median(peer_runs[row.exports]).cpu_seconds;
    checkout.empty() ? fmt::print("  {:>14}\n", "not run")
                     : fmt::print("  {:>14.0f}  {:>5.0f}x\n", theirs * 1e3, theirs / ours);
  }
  if (checkout.empty()) fmt::print("To compare, pass the path of a checkout of microsoft/msccl-tools.\n");
  std::fflush(stdout);

  const Cost tuning =
      tutti({"tune", "--machine", "aurora", "--collective", "allreduce", "--ranks", "768", "--size",
             R"({"from": 8, "to": "1GiB", "factor": 2})", "--jobs", "2", "--format", "json"});
  fmt::print(
      "\nTuning allreduce at 28 sizes from 8 B to 1 GiB, for 64 Aurora nodes, with 2 jobs:\n"
      "{:.1f} s, {:.1f} s of CPU, and a simulated gain over auto of {:.2f}x\n",
      tuning.wall_seconds, tuning.cpu_seconds, tuning.number_after("\"gain\":"));
}

}  // namespace
}  // namespace tutti::bench

int main(int argc, char** argv) {
  return tutti::bench::run_benchmark(argc, argv, [](const std::vector<std::string>& words) {
    tutti::bench::run(words.empty() ? "" : words[0], words.size() > 1 ? std::max(1, std::stoi(words[1])) : 3);
  });
}
