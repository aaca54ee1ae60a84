// A buffer's copies: which bytes of each are valid, and which commands still use them.
#pragma once

#include "tutti/backends/device/compute/buffer.hpp"
#include "tutti/backends/device/compute/timeline.hpp"
#include "tutti/core/schedule/range_map.hpp"

namespace tutti::compute {

// A place is a device's timeline, or null for the host. Ranges count bytes. Hold `mutex` for every call.
class Storage {
 public:
  using Place = std::shared_ptr<Timeline>;

  Storage(std::size_t size, Place pinned_for);
  Storage(const Storage&) = delete;
  Storage& operator=(const Storage&) = delete;
  ~Storage();

  // Starts the copies that make the range valid there.
  void fetch(const Place& place, const Range& range, bool is_ahead = false);
  bool is_valid(const Place& place, const Range& range) const;
  void* memory(const Place& place) { return copy_on(place).memory.get(); }

  // Adds the commands that must end before this access.
  void add_conflicts(const Place& place, const Range& range, Access access, Tickets& tickets);
  // Notes a command that makes it. One that writes outdates the other copies.
  void note(const Place& place, const Range& range, Access access, const Ticket& ticket);

  std::mutex mutex;
  Transfers transfers;

 private:
  struct State {
    bool is_valid = false;
    Ticket writer;
    Tickets readers;  // Since the writer, the last of each lane.
  };
  struct Copy {
    Place place;
    Handle memory;
    RangeMap<State> states;
  };

  Copy& copy_on(const Place& place);
  void transfer(Copy& from, Copy& to, const Range& range, bool is_ahead);
  static std::vector<Range> runs_of(const Copy& copy, const Range& range, bool valid);

  std::size_t size_;
  Place pinned_for_;
  std::vector<std::unique_ptr<Copy>> copies_;  // The host's is first.
};

inline Range range_of(const RawBuffer& buffer) {
  return {.begin = static_cast<Chunk>(buffer.offset_bytes()),
          .size = static_cast<Chunk>(buffer.size_bytes())};
}

}  // namespace tutti::compute
