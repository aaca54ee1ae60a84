#include <doctest/doctest.h>

#include <atomic>
#include <random>
#include <thread>

#include "tutti/tests/backends/under_test.hpp"

using namespace tutti;
using namespace tutti::testing;
using enum CollectiveKind;

namespace {

const Options options{.timeout = Seconds{120},
                      .protocols = {.eager_up_to = Bytes{512}, .push_from = Bytes{16 << 10}},
                      .heap = Bytes{64 << 20}};

}  // namespace

TEST_CASE("threads run every algorithm, eagerly and on each other's ordinary memory") {
  const auto body = [](Communicator& communicator) {
    for_each_algorithm(3, [&](Exercise what) {
      what.buffers = on_devices() ? BufferKind::shared : BufferKind::heap;
      for (const std::int64_t count : {3, 200, 4200}) {
        what.payload = {Elements{count}};
        what.calls = count == 3 ? 3 : 1;
        expect(exercise(communicator, what) != Path::staged, "nothing is staged");
      }
    });
  };
  CHECK_NOTHROW(run_on_threads(3, body, with_device(options)));
}

TEST_CASE("started calls finish in order, whether they are waited for, polled or dropped") {
  const auto body = [](Communicator& communicator) {
    std::mt19937 own(communicator.rank());
    std::vector<Workload> workloads;
    workloads.reserve(100);
    for (int index = 0; index < 100; ++index)
      workloads.emplace_back(communicator, Collective{index % 2 ? allreduce : alltoall, 3},
                             Payload{Elements{7 * index}}, ReduceOp::sum, BufferKind::shared);
    Plan persistent = communicator.plan(workloads[0].call());
    for (int round = 0; round < 3; ++round) {
      std::vector<Request> requests;
      for (Workload& workload : workloads) {
        workload.write_input(round);
        requests.push_back(requests.empty() ? persistent.start() : communicator.start(workload.call()));
      }
      if (round == 1) communicator.barrier();
      for (int index = 99; index >= 0; --index) {
        if (own() % 3 == 0) requests[index].wait();
        while (own() % 3 == 0 && !requests[index].test()) std::this_thread::yield();
        requests.pop_back();
        expect(workloads[index].find_fault().empty(), "the result is right");
      }
    }
  };
  CHECK_NOTHROW(run_on_threads(3, body, with_device(options)));
}

TEST_CASE("a started call progresses while its caller does something else") {
  std::atomic<bool> peer_finished = false;
  const auto body = [&](Communicator& communicator) {
    Workload workload(communicator, {allreduce, 2}, {Elements{100'000}}, ReduceOp::sum, BufferKind::shared);
    workload.write_input(0);
    Request request = communicator.start(workload.call());
    if (communicator.rank() == 0) peer_finished.wait(false);
    request.wait();
    peer_finished = true;
    peer_finished.notify_all();
    expect(workload.find_fault().empty(), "the result is right");
  };
  CHECK_NOTHROW(run_on_threads(2, body, with_device(options)));
}

TEST_CASE("calls on two communicators may be started in either order") {
  const auto body = [](Communicator& first) {
    std::optional<Communicator> second = first.split(0);
    const Values<int> a(first, {1}), b(first, {10});
    const Payload one{Elements{1}, DataType::int32};
    Request on_first;
    if (first.rank() == 0) on_first = first.start(Call::allreduce(a.data(), a.data(), one));
    second.value().allreduce(b.data(), b.data(), one);
    if (first.rank() == 1) on_first = first.start(Call::allreduce(a.data(), a.data(), one));
    on_first.wait();
    expect(a.read()[0] == 2 && b.read()[0] == 20, "both are summed");
  };
  CHECK_NOTHROW(run_on_threads(2, body, with_device(options)));
}
