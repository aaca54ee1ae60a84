// Intel's driver without a GPU encodes everything and executes nothing, so this checks acceptance only. It
// cannot open IPC handles, so one process holds what would be its peers' memory and events.
#include <doctest/doctest.h>

#include <algorithm>

#include "tutti/backends/device/level_zero/recording.hpp"
#include "tutti/core/lower/bind.hpp"
#include "tutti/core/lower/lower.hpp"
#include "tutti/tests/backends/level_zero/stacks.hpp"

using namespace tutti;
using namespace tutti::testing;
using namespace tutti::level_zero;

namespace {

constexpr int ranks = 4, most_events = 256;
constexpr Elements elements{5000};

struct Alone final : Peers {
  Rank rank() const override { return 0; }
  int ranks() const override { return 1; }
  std::vector<Parcel> exchange(Parcel) override { return {}; }
};

// Gives each rank a part of one pool.
class LocalEvents final : public Signals {
 public:
  explicit LocalEvents(Gpu& gpu) : pool_(make_events(gpu, Exchange::socket, Alone(), ranks * most_events)) {}

  int capacity() const override { return most_events; }
  Parcel parcel() override { return {}; }
  void open(Rank, Parcel) override {}
  void close_peers() noexcept override {}
  void force(int, const Signal&) noexcept override {}
  void append_signal(ze_command_list_handle_t list, int bank, const Signal& signal) override {
    pool_->append_signal(list, bank, local(signal));
  }
  void append_waits(ze_command_list_handle_t list, int bank, std::span<const Signal> awaited) override {
    std::vector<Signal> signals(awaited.size());
    std::ranges::transform(awaited, signals.begin(), local);
    pool_->append_waits(list, bank, signals);
  }

 private:
  static Signal local(const Signal& signal) {
    return {0, signal.lane, signal.rank * most_events + signal.event};
  }
  void clear(int, int events) override {
    pool_->begin_run();
    pool_->clear_last_run(events);
  }

  std::unique_ptr<Signals> pool_;
};

// Records and runs rank 0's part of each collective.
void submit_lists(std::span<const DataType> types) {
  Gpu gpu(0, {});
  std::vector<OwnedMemory> owned;
  std::vector<RankMemory> memory(ranks);
  for (RankMemory& regions : memory)
    for (std::byte*& region : regions)
      region = owned.emplace_back(gpu.allocate(Bytes{1 << 20}), Free{&gpu}).get();
  const std::vector<LinkKind> links{LinkKind::stack_link, LinkKind::stack_link, LinkKind::xe_link,
                                    LinkKind::pcie};
  LocalEvents events(gpu);
  Queues queues(gpu);

  for (const CollectiveTraits& traits : collectives())
    for (const DataType type : types.first(traits.kind == CollectiveKind::allreduce ? types.size() : 1)) {
      const Program program = lower(build({traits.kind, ranks}, {"direct"}, ranks).schedule,
                                    {.ranks_per_node = ranks, .pull = true, .push_copies = type == types[0]});
      const auto bound_for = [&](Rank rank) {
        return bind(program, {rank, {elements, type}, ReduceOp::avg, elements});
      };
      std::vector<Parcel> lanes_of_events(ranks);
      for (Rank rank = 0; rank < ranks; ++rank)
        lanes_of_events[rank].bytes = assign_lanes(bound_for(rank), gpu.stack().engines, links).lane_of_event;
      const BoundProgram bound = bound_for(0);
      const Lanes lanes = assign_lanes(bound, gpu.stack().engines, links);
      const auto recording = record_lists(gpu, queues, events, {bound, memory, lanes.steps, lanes_of_events});
      for (int run = 0; run < 3; ++run) {
        recording->launch();
        expect(recording->finished(Seconds{60}), "the driver reports the end");
      }
    }
}

}  // namespace

TEST_CASE("Intel's own driver accepts the modules, kernels and command lists" *
          doctest::skip(!ze_test::intel_driver_installed())) {
  using enum DataType;
  const ze_test::ScratchFolder scratch;
  for (const std::string product : {"pvc", "dg2"}) {
    const auto body = [&](const Membership& membership) {
      ze_test::use_intel_driver_without_gpu(scratch, product);
      expect(devices().size() == (product == "pvc" ? 4 : 2), "every stack is found");
      submit_lists(product == "pvc" ? std::vector{float32, float64, bfloat16} : std::vector{int8, float16});
      // The staging copies and the runtime's own calls.
      for (const Transport transport : {Transport::ipc, Transport::staged}) {
        Communicator communicator({membership.job + std::to_string(int(transport))},
                                  {.device = level_zero::open(1), .transport = transport});
        communicator.run(
            Workload(communicator, {CollectiveKind::allgather}, {elements}, ReduceOp::sum, BufferKind::shared)
                .call());
      }
    };
    CAPTURE(product);
    CHECK(failures_of(outcomes_of_processes(1, body)) == "");
  }
}
