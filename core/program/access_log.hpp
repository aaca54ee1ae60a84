#pragma once

#include <vector>

#include "tutti/core/schedule/range_map.hpp"

namespace tutti {

// Who last wrote each part of one rank's memory, and who has read it since. An access is any number that
// is not negative. Each call passes the earlier accesses that the new one conflicts with to `conflict`.
class AccessLog {
 public:
  template <class Conflict>
  void read(const Range& range, int access, Conflict conflict) {
    history_.update(footprint(range), [&](History& history) {
      if (history.writer != none && history.writer != access) conflict(history.writer);
      readers_.push_back({access, history.last_reader});
      history.last_reader = static_cast<int>(readers_.size()) - 1;
    });
  }

  // A writer that has been read needs no mention, as its readers follow it.
  template <class Conflict>
  void write(const Range& range, int access, Conflict conflict) {
    history_.read(footprint(range), [&](const Range&, const History& history) {
      if (history.last_reader == none && history.writer != none) conflict(history.writer);
      for (int at = history.last_reader; at != none; at = readers_[at].previous)
        if (readers_[at].access != access) conflict(readers_[at].access);
    });
    history_.assign(footprint(range), {access, none});
  }

 private:
  static constexpr int none = -1;
  struct History {
    int writer = none, last_reader = none;
  };
  struct Reader {
    int access, previous;
  };

  // Whatever a landing buffer holds starts at its first byte.
  static Range footprint(const Range& range) {
    return is_landing(range.buffer) ? Range{range.buffer, 0, 1} : range;
  }

  RangeMap<History> history_;
  std::vector<Reader> readers_;
};

}  // namespace tutti
