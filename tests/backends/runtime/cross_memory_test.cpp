#include <doctest/doctest.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/uio.h>

#include <set>

#include "tutti/tests/backends/ranks.hpp"

using namespace tutti;
using namespace tutti::testing;
using enum CollectiveKind;

namespace {

const Options always{.timeout = Seconds{60}, .cross_memory = CrossMemoryUse::always};

Exercise on_heap(CollectiveKind kind, int ranks, int calls = 2) {
  return {.collective = {kind, ranks},
          .payload = {Elements{30'001}},
          .buffers = BufferKind::heap,
          .calls = calls};
}

// Whether the system lets one rank read another.
bool is_permitted(Communicator& communicator) {
  struct Place {
    std::int64_t process;
    int* word;
  };
  int word = 0;
  const Place own{getpid(), &word};
  std::vector<Place> all(communicator.ranks());
  communicator.allgather(&own, all.data(), {Elements{sizeof own}, DataType::uint8});
  const Place& next = all[(communicator.rank() + 1) % all.size()];
  const iovec local{&word, sizeof word}, remote{next.word, sizeof word};
  const bool permitted = process_vm_readv(static_cast<pid_t>(next.process), &local, 1, &remote, 1, 0) > 0;
  communicator.barrier();
  return permitted;
}

// As a container's profile does, for this process alone.
bool forbid(unsigned call) {
  sock_filter rules[] = {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
                         BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 1),
                         BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
                         BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};
  const sock_fprog filter{std::size(rules), rules};
  return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
         prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0;
}

}  // namespace

TEST_CASE("every algorithm that only moves data is right through the kernel") {
  const auto body = [](Communicator& communicator) {
    const bool permitted = is_permitted(communicator);
    for_each_algorithm(3, [&](Exercise what) {
      const CollectiveTraits& traits = what.collective.traits();
      if (traits.reduces || traits.takes_counts() || traits.kind == barrier) return;
      what.payload = {Elements{5003}};
      what.buffers = BufferKind::heap;
      const Path path = exercise(communicator, what);
      expect(what.collective.in_place || path == (permitted ? Path::cross_memory : Path::staged),
             "the kernel copies where it may");
    });
  };
  CHECK(failures_on_processes(3, body, always) == "");
}

TEST_CASE("every reduction of two ranks is right through the kernel") {
  const auto body = [](Communicator& communicator) {
    for_each_algorithm(2, [&](Exercise what) {
      if (!what.collective.traits().reduces || what.collective.in_place) return;
      what.payload = {Elements{150'001}};
      what.op = ReduceOp::avg;
      what.buffers = BufferKind::heap;
      what.calls = 1;
      exercise(communicator, what);
    });
    expect(!is_permitted(communicator) || exercise(communicator, on_heap(reduce, 2)) == Path::cross_memory,
           "the kernel copies");
  };
  CHECK(failures_on_processes(2, body, always) == "");
}

TEST_CASE("both ways are tried, and all ranks then keep to the same one") {
  const auto body = [](Communicator& communicator) {
    if (!is_permitted(communicator)) return;
    std::set<Path> tried, kept;
    for (int call = 0; call < 20; ++call)
      (call < 15 ? tried : kept).insert(exercise(communicator, on_heap(alltoall, 3, 1)));
    expect(tried == std::set{Path::staged, Path::cross_memory} && kept.size() == 1, "the trial ends");
  };
  CHECK(failures_on_processes(3, body) == "");
}

TEST_CASE("if the system refuses one rank a copy, at the start or later, all stage") {
  for (const bool later : {false, true}) {
    const auto body = [&](Communicator& communicator) {
      if (later) exercise(communicator, on_heap(gather, 2));
      int forbidden =
          communicator.rank() == 0 || forbid(later ? SYS_process_vm_writev : SYS_process_vm_readv);
      communicator.allreduce(&forbidden, &forbidden, {Elements{1}, DataType::int32}, ReduceOp::min);
      for (const CollectiveKind kind : {gather, alltoall})
        expect(exercise(communicator, on_heap(kind, 2, 1)) == Path::staged || !forbidden,
               "the call is staged");
    };
    CHECK(failures_on_processes(2, body, always) == "");
  }
}
