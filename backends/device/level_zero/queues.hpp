#pragma once

#include "tutti/backends/device/level_zero/gpu.hpp"

namespace tutti::level_zero {

// A queue for each engine, made when it is first needed.
class Queues {
 public:
  explicit Queues(Gpu& gpu) : gpu_(gpu) {}
  ze_command_queue_handle_t of(int lane);

 private:
  Gpu& gpu_;
  std::map<int, Owned<ze_command_queue_handle_t>> queues_;
};

// Copies within this process, on the main copy engine unless another is named.
class Copier {
 public:
  explicit Copier(Gpu& gpu) : Copier(gpu, gpu.stack().engines.main) {}
  Copier(Gpu& gpu, int lane);
  Copier(const Copier&) = delete;
  Copier& operator=(const Copier&) = delete;
  ~Copier();

  void start(std::byte* target, const std::byte* source, Bytes size);
  // The list, for one command that follows all earlier ones.
  ze_command_list_handle_t in_order();
  // Of all that were started. Until it has said so, start no more.
  bool finished(Seconds patience);

 private:
  enum class State { idle, copying, closing };

  Api& api_;
  Owned<ze_event_pool_handle_t> pool_;
  Owned<ze_event_handle_t> done_;
  Owned<ze_command_list_handle_t> list_;
  State state_ = State::idle;
};

// How long work may take to end once nothing holds it back.
inline constexpr Seconds drain_time{10};

}  // namespace tutti::level_zero
