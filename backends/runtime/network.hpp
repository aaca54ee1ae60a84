#pragma once

#include <cstddef>
#include <memory>
#include <span>

#include "tutti/core/schedule/collective.hpp"

namespace tutti {

// Two-sided messages between the ranks of one communicator, wherever they are. Messages with the same ends
// and tag match in the order that they were started. Any function may throw CheckFailed.
class Network {
 public:
  static constexpr int tags = 1 << 15;
  using Runs = std::span<const std::span<std::byte>>;

  virtual ~Network() = default;

  // One message of all the runs in turn. The caller numbers the slots, and reuses one once it is done.
  virtual void send(int slot, Rank to, int tag, Runs runs) = 0;
  virtual void receive(int slot, Rank from, int tag, Runs runs) = 0;
  virtual bool is_done(int slot) = 0;
  // After a failure: withdraws what is still in flight.
  virtual void abandon() noexcept = 0;

  // Moves on all of the process's traffic, the application's own included.
  virtual void progress() = 0;
  // Whether a thread of the runtime may use it while the application's threads do.
  virtual bool allows_threads() const = 0;
  // Collective, as Communicator::split. Null for a negative colour.
  virtual std::unique_ptr<Network> split(int colour, int key) = 0;
};

}  // namespace tutti
