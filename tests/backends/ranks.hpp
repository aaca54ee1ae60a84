// Runs tests on several ranks. Their bodies report by throwing, as doctest's state stays in one process.
#pragma once

#include <fmt/format.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>

#include "tutti/core/base/errors.hpp"
#include "tutti/tests/catalogue_cases.hpp"
#include "tutti/tools/rank/workload.hpp"

namespace tutti::testing {

inline void note_outcome(std::array<char, 1024>& text, const std::function<void()>& body) {
  try {
    body();
  } catch (const std::exception& error) {
    std::string_view(error.what()).copy(text.data(), text.size() - 1);
  }
}

// What each rank threw, or "" if it did not. One that is still stopped when the rest have ended is killed.
inline std::vector<std::string> outcomes_of_processes(int ranks,
                                                      const std::function<void(const Membership&)>& body) {
  using Text = std::array<char, 1024>;
  auto* texts = static_cast<Text*>(
      mmap(nullptr, ranks * sizeof(Text), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0));
  const std::string job = Membership::new_job();
  std::vector<pid_t> children, stopped;
  for (Rank rank = 0; rank < ranks; ++rank) {
    if (children.emplace_back(fork()) != 0) continue;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    for (const int crash : {SIGSEGV, SIGABRT, SIGBUS, SIGFPE}) std::signal(crash, SIG_DFL);
    note_outcome(texts[rank], [&] { body({job, rank, ranks}); });
    _exit(0);
  }
  std::vector<std::string> outcomes;
  for (Rank rank = 0; rank < ranks; ++rank) {
    int status = 0;
    waitpid(children[rank], &status, WUNTRACED);
    if (WIFSTOPPED(status)) stopped.push_back(children[rank]);
    outcomes.push_back(status == 0 ? texts[rank].data() : fmt::format("ended with status {:#x}", status));
  }
  for (const pid_t child : stopped) kill(child, SIGKILL), waitpid(child, nullptr, 0);
  munmap(texts, ranks * sizeof(Text));
  return outcomes;
}

// The different failures of all ranks, one a line.
inline std::string failures_of(const std::vector<std::string>& outcomes) {
  std::string text;
  for (const std::string& outcome : outcomes)
    if (text.find(outcome) == std::string::npos) text += outcome + '\n';
  return text;
}

inline std::string failures_on_processes(int ranks, const std::function<void(Communicator&)>& body,
                                         const Options& options = {.timeout = Seconds{60}}) {
  return failures_of(outcomes_of_processes(ranks, [&](const Membership& membership) {
    Communicator communicator(membership, options);
    body(communicator);
  }));
}

inline void expect(bool holds, std::string_view promise) {
  if (!holds) throw std::logic_error(fmt::format("expected that {}", promise));
}

struct Exercise {
  Collective collective;
  Payload payload;
  ReduceOp op = ReduceOp::sum;
  AlgorithmChoice algorithm{"auto"};
  BufferKind buffers = BufferKind::shared;
  int calls = 2;
};

// Makes the calls on changing inputs, compares each result with the reference, and returns the path taken.
inline Path exercise(Communicator& communicator, const Exercise& what) {
  const bool lacks_op = what.op == ReduceOp::avg && what.collective.traits().scans();
  Workload workload(communicator, what.collective, what.payload, lacks_op ? ReduceOp::sum : what.op,
                    what.buffers);
  const Call call = workload.call().by(Method(what.algorithm));
  for (int iteration = 0; iteration < what.calls; ++iteration) {
    workload.write_input(iteration);
    communicator.run(call);
    if (const std::string fault = workload.find_fault(); !fault.empty())
      throw std::logic_error(fmt::format(
          "{}, {} {} with {}, {}: {}", describe(what.collective, what.algorithm), what.payload.count.value,
          name_of(what.payload.type), name_of(what.op), name_of(communicator.last_route().path), fault));
  }
  return communicator.last_route().path;
}

// Visits every algorithm of every collective, in place and not, with roots that vary.
inline void for_each_algorithm(int ranks, const std::function<void(Exercise)>& visit) {
  int root = 0;
  for (const CollectiveTraits& traits : collectives())
    for (const AlgorithmChoice& choice : every_choice(traits.kind)) {
      if (choice.levels.size() == 2) continue;  // With all ranks on one node these are flat.
      for (const bool in_place : {false, true})
        visit({.collective = with_uneven_counts(
                   {traits.kind, ranks, traits.rooted() ? root++ % ranks : 0, in_place}, ranks),
               .algorithm = choice});
    }
}

}  // namespace tutti::testing
