// Runs the runtime's tests on any backend. TUTTI_TEST_BACKEND names it, and TUTTI_TEST_RANKS=threads makes
// the ranks threads. Devices are opened only in child processes, as drivers do not survive a fork.
#pragma once

#include <thread>

#include "tutti/backends/runtime/backends.hpp"
#include "tutti/tests/backends/ranks.hpp"

namespace tutti::testing {

inline std::string_view setting(const char* variable, std::string_view otherwise) {
  const char* value = std::getenv(variable);
  return value && *value ? value : otherwise;
}

inline std::string_view backend_under_test() { return setting("TUTTI_TEST_BACKEND", "host"); }
inline bool on_devices() { return backend_under_test() != "host"; }
inline bool on_threads() { return setting("TUTTI_TEST_RANKS", "processes") == "threads"; }

// The path of a large call on the communicator's own memory.
inline Path shared_path() { return on_devices() ? Path::device : Path::direct; }

inline Options with_device(Options options, Rank rank = 0, int ranks = 1) {
  options.device = find_backend(backend_under_test()).open(rank, ranks);
  return options;
}

inline Communicator join_under_test(const Membership& membership, const Options& options = {}) {
  return Communicator(membership, with_device(options, membership.rank, membership.ranks));
}

// What it threw, or "".
inline std::string outcome_in_child(const std::function<void()>& body) {
  return outcomes_of_processes(1, [&](const Membership&) { body(); })[0];
}

// What each rank threw, or "" if it did not.
inline std::vector<std::string> outcomes_of_ranks(int ranks,
                                                  const std::function<void(const Membership&)>& body) {
  if (!on_threads()) return outcomes_of_processes(ranks, body);
  using Text = std::array<char, 1024>;
  auto* texts = static_cast<Text*>(
      mmap(nullptr, ranks * sizeof(Text), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0));
  const std::string job = Membership::new_job(),
                    crash = outcome_in_child([&] {
                      std::vector<std::jthread> threads(ranks);
                      for (Rank rank = 0; rank < ranks; ++rank)
                        threads[rank] = std::jthread([&, rank] {
                          note_outcome(texts[rank], [&] { body({job, rank, ranks}); });
                        });
                    });
  std::vector<std::string> outcomes(ranks, crash);
  for (Rank rank = 0; rank < ranks; ++rank) outcomes[rank] += texts[rank].data();
  munmap(texts, ranks * sizeof(Text));
  return outcomes;
}

inline std::string failures_on_ranks(int ranks, const std::function<void(Communicator&)>& body,
                                     const Options& options = {.timeout = Seconds{60}}) {
  return failures_of(outcomes_of_ranks(ranks, [&](const Membership& membership) {
    Communicator communicator = join_under_test(membership, options);
    body(communicator);
  }));
}

// Memory from the communicator, which the host may not be able to touch.
template <class T>
class Values {
 public:
  Values(Communicator& communicator, const std::vector<T>& values)
      : communicator_(communicator), memory_(communicator.allocate(Bytes{std::ssize(values)} * sizeof(T))) {
    write(values);
  }

  T* data() const { return memory_.data<T>(); }
  void write(const std::vector<T>& values) { communicator_.copy(data(), values.data(), memory_.size()); }
  std::vector<T> read() const {
    std::vector<T> values(memory_.size().value / sizeof(T));
    communicator_.copy(values.data(), data(), memory_.size());
    return values;
  }

 private:
  Communicator& communicator_;
  Memory memory_;
};

}  // namespace tutti::testing
