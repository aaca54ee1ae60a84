#pragma once

#include <algorithm>
#include <limits>
#include <vector>

#include "tutti/core/schedule/range.hpp"

namespace tutti {

// A value for every chunk of one rank's buffers, stored as runs. Cost depends on the runs, not their size.
// Verifying and lowering spend most of their time here, so the runs lie in sorted arrays of bounded length.
template <class Value>
class RangeMap {
 public:
  RangeMap() { clear(); }

  void clear() {
    leaves_.resize(1);
    leaves_[0].assign({{0, Value{}}, {std::numeric_limits<Chunk>::max(), Value{}}});
  }

  // Calls visit(part, value) for each run that overlaps `range`, clipped to it. It must not change this map.
  template <class Visit>
  void read(const Range& range, Visit visit) const {
    const Chunk base = key(range) - range.begin, end = base + range.end();
    Cursor cursor = find(key(range));
    for (Chunk at = key(range); at < end;) {
      const Value& value = run(cursor).value;
      cursor = next(cursor);
      const Chunk stop = std::min(end, run(cursor).begin);
      visit(Range{range.buffer, at - base, stop - at}, value);
      at = stop;
    }
  }

  // Calls change(value) on each run within `range`.
  template <class Change>
  void update(const Range& range, Change change) {
    if (range.empty()) return;
    const auto [first, end] = isolate(range);
    for (Cursor cursor = first; cursor != end; cursor = next(cursor)) change(run(cursor).value);
    split_if_long(end.leaf);
    split_if_long(first.leaf);
  }

  // Neighbours for which joins(left, right, position) holds become one run.
  template <class Joins>
  void assign(const Range& range, const Value& value, Joins joins) {
    if (range.empty()) return;
    const auto [first, after] = isolate(range);
    run(first).value = value;
    const Cursor end = joins(value, run(after).value, range.end()) ? next(after) : after;
    const bool joins_left = range.begin > 0 && joins(run(previous(first)).value, value, range.begin);
    erase(joins_left ? first : next(first), end);
    if (first.leaf + 1 < leaves_.size()) split_if_long(first.leaf + 1);
    split_if_long(first.leaf);
  }
  void assign(const Range& range, const Value& value) {
    assign(range, value, [](const Value&, const Value&, Chunk) { return false; });
  }

 private:
  struct Run {
    Chunk begin;
    Value value;
  };
  struct Cursor {
    std::size_t leaf, at;
    friend bool operator==(Cursor, Cursor) = default;
  };
  static constexpr std::size_t longest_leaf = 160;

  static Chunk key(const Range& range) {
    return static_cast<Chunk>(range.buffer) * 2 * max_chunks + range.begin;
  }

  Run& run(Cursor cursor) { return leaves_[cursor.leaf][cursor.at]; }
  const Run& run(Cursor cursor) const { return leaves_[cursor.leaf][cursor.at]; }
  Cursor next(Cursor c) const {
    return c.at + 1 < leaves_[c.leaf].size() ? Cursor{c.leaf, c.at + 1} : Cursor{c.leaf + 1, 0};
  }
  Cursor previous(Cursor c) const {
    return c.at > 0 ? Cursor{c.leaf, c.at - 1} : Cursor{c.leaf - 1, leaves_[c.leaf - 1].size() - 1};
  }

  // The last item that begins at or before `at`, found without a branch that depends on it.
  template <class Item, class Begin>
  static std::size_t last_up_to(const std::vector<Item>& items, Chunk at, Begin begin_of) {
    std::size_t first = 0;
    for (std::size_t left = items.size(); left > 1; left -= left / 2)
      first += begin_of(items[first + left / 2]) <= at ? left / 2 : 0;
    return first;
  }
  Cursor find(Chunk at) const {
    const std::size_t leaf =
        last_up_to(leaves_, at, [](const std::vector<Run>& runs) { return runs[0].begin; });
    return {leaf, last_up_to(leaves_[leaf], at, [](const Run& one) { return one.begin; })};
  }

  // Makes runs begin at both ends of `range`.
  std::pair<Cursor, Cursor> isolate(const Range& range) {
    const auto cut = [&](Cursor within, Chunk at) {
      if (run(within).begin == at) return within;
      std::vector<Run>& runs = leaves_[within.leaf];
      runs.insert(runs.begin() + within.at + 1, {at, run(within).value});
      return Cursor{within.leaf, within.at + 1};
    };
    const Chunk end = key(range) + range.size;
    const Cursor first = cut(find(key(range)), key(range));
    Cursor last = first;
    while (run(next(last)).begin <= end) last = next(last);
    return {first, cut(last, end)};
  }

  void erase(Cursor begin, Cursor end) {
    std::vector<Run>& last = leaves_[end.leaf];
    last.erase(last.begin() + (begin.leaf == end.leaf ? begin.at : 0), last.begin() + end.at);
    if (begin.leaf == end.leaf) return;
    leaves_[begin.leaf].resize(begin.at);
    leaves_.erase(leaves_.begin() + begin.leaf + (begin.at > 0), leaves_.begin() + end.leaf);
  }

  void split_if_long(std::size_t leaf) {
    if (leaves_[leaf].size() <= longest_leaf) return;
    std::vector<Run> upper(leaves_[leaf].begin() + longest_leaf / 2, leaves_[leaf].end());
    leaves_[leaf].resize(longest_leaf / 2);
    leaves_.insert(leaves_.begin() + leaf + 1, std::move(upper));
  }

  std::vector<std::vector<Run>> leaves_;  // None is empty, and the last run begins past every buffer.
};

}  // namespace tutti
