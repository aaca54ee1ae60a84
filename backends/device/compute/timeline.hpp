// The order of one device's commands.
//
// Uploads, downloads and each chain of dependent kernels have a queue of their own, so that they overlap. A
// marker costs about as much as a launch, so none follows a kernel until something outside its chain needs
// one.
#pragma once

#include <array>
#include <atomic>
#include <deque>
#include <mutex>

#include "tutti/backends/device/compute/device.hpp"
#include "tutti/backends/device/compute/driver.hpp"

namespace tutti::compute {

struct Lane {
  struct Kept {
    std::uint64_t until;  // The number of a command.
    Handle marker;
  };

  Timeline* timeline = nullptr;
  std::unique_ptr<Queue> queue;
  std::uint64_t started = 0;
  std::atomic<std::uint64_t> ended = 0;  // As far as the host knows.
  std::deque<Kept> markers, followed;
};

// One command, by its number in a lane.
struct Ticket {
  Lane* lane = nullptr;
  std::uint64_t number = 0;

  bool is_pending() const { return lane != nullptr && lane->ended < number; }
};
using Tickets = std::vector<Ticket>;

struct Copying {
  bool is_upload, is_ahead;
  void* memory;
  std::size_t offset, size;
  std::byte* host;

  void add_to(Transfers& transfers) const;
};

// Blocks until that command has ended.
void wait_for(const Ticket& ticket);

class Timeline {
 public:
  explicit Timeline(std::unique_ptr<Driver> driver);
  Timeline(const Timeline&) = delete;
  Timeline& operator=(const Timeline&) = delete;
  ~Timeline();

  Driver& driver() const { return *driver_; }
  Handle allocate(std::size_t size, bool pinned);

  // Each starts a command that runs after those of `after`. The caller waits for any of another device.
  Ticket copy(const Copying& copying, const Tickets& after);
  Ticket launch(Function& function, const Launch& launch, std::span<const Operand> operands,
                const Tickets& after);

  void wait(const Ticket& ticket);
  void finish();
  // For destructors. A device that has failed runs nothing more.
  void drain() noexcept;
  Transfers transfers();

 private:
  static constexpr std::size_t upload_lane = 0, download_lane = 1, first_kernel_lane = 2;

  std::unique_lock<std::mutex> enter(const Tickets& after);
  Lane* chain_of(const Tickets& after);
  Lane* idle_lane();
  Lane& lane_for_copy(const Copying& copying, const Tickets& after);
  Lane& lane_for_kernel(const Tickets& after);
  void order(Lane& lane, const Tickets& after);
  static const Lane::Kept& marker_after(const Ticket& ticket);

  std::unique_ptr<Driver> driver_;
  std::mutex mutex_;
  std::array<Lane, first_kernel_lane + 4> lanes_;
  std::size_t turn_ = 0;
  Ticket opening_upload_;  // It began a chain, which the same kernel's other uploads join.
  Ticket crowded_;         // Waiting for it frees many markers.
  Transfers transfers_;
};

}  // namespace tutti::compute
