#pragma once

#include "tutti/backends/runtime/call_queue.hpp"
#include "tutti/backends/runtime/device_runner.hpp"
#include "tutti/backends/runtime/lossy_runner.hpp"

namespace tutti {

// All that is behind one rank's Communicator.
class Engine {
 public:
  // What a communicator takes over from the one that it was split from.
  struct Inheritance {
    std::shared_ptr<Allocator> allocator;
    Lifelines lifelines;
    Affinity affinity;  // Of all ranks together.
    bool crowded;
  };

  Engine(const Membership& membership, const Options& options, std::optional<Inheritance> inheritance = {});

  // Collective if it throws: the ranks then find out whether all made the same mistake.
  const std::shared_ptr<CallPlan>& plan_or_refuse(const Call& call);
  void run(CallPlan& plan, const void* input, void* output);
  CallQueue::Ticket start(const std::shared_ptr<CallPlan>& plan, const void* input, void* output);
  std::shared_ptr<Engine> split(int colour, int key);
  void copy(std::byte* target, const std::byte* source, Bytes size);
  Route last_route();

  const Board& board() const { return board_; }
  Planner& planner() { return planner_; }
  Allocator& allocator() const { return *shared_.allocator; }
  CallQueue& queue() { return queue_; }
  const Device* device() const { return options_.device.get(); }

 private:
  Inheritance found_job();
  void execute(CallPlan& plan, Buffers buffers);
  const Route& run_exact(CallPlan& plan, Buffers buffers);

  std::string job_;
  Options options_;
  Bootstrap bootstrap_;
  Inheritance shared_;
  Board board_;
  Planner planner_;
  HostRunner host_;
  std::optional<DeviceRunner> device_;
  LossyRunner lossy_{options_, allocator(), [this](CallPlan& plan, Buffers buffers) -> const Route& { return run_exact(plan, buffers); }};
  const Route* route_ = nullptr;
  std::shared_ptr<CallPlan> routed_;  // Owns `route_`.
  int splits_ = 0;
  CallQueue queue_;
};

}  // namespace tutti
