#include <fmt/format.h>

#include <algorithm>

#include "tutti/core/base/errors.hpp"
#include "tutti/core/schedule/range_map.hpp"
#include "tutti/core/verify/checks.hpp"
#include "tutti/core/verify/contributions.hpp"

// A chunk's value is its *origin*, which is its place in the collective's larger buffer, and the ranks whose
// contributions it combines. On a folded level those ranks are counted from the owner of the origin's share.
// That description holds for every member, and a message changes only how its origin is named.
namespace tutti {
namespace {

using Id = Contributions::Id;

struct Value {
  Chunk displacement = 0;  // Origin minus position, which is the same all along a run.
  Id from = Contributions::none;
  std::int32_t step = -1;  // The one that wrote it.
};

struct Run {
  Chunk size, origin;
  Id from;
};

class DataCheck {
 public:
  DataCheck(const Schedule& schedule, const Messages& messages)
      : schedule_(schedule),
        layout_(schedule.layout),
        grid_(layout_.grid),
        traits_(layout_.collective.traits()),
        counts_(layout_.collective.counts),
        messages_(messages),
        blocks_(traits_.block_per_rank()),
        cell_(layout_.cell(blocks_)),
        trees_(grid_.ranks()),
        memory_(grid_.classes()),
        in_flight_(messages.all().size()) {}

  Verdict run() {
    for (int index = 0; index < grid_.classes(); ++index) fill_input(index);
    for (const std::span<const Turn> round : messages_.rounds()) {
      runs_.clear();
      for (const Turn& turn : round)
        for (std::uint32_t s = turn.begin; s < turn.end; ++s) send(turn.rank_class, s);
      for (const Turn& turn : round)
        for (std::uint32_t s = turn.begin; s < turn.end; ++s) apply(turn.rank_class, s);
    }
    for (int index = 0; index < grid_.classes(); ++index) check_output(index);
    return verdict_;
  }

 private:
  struct Slice {
    std::size_t begin, end;  // In `runs_`.
  };

  bool gathers() const { return blocks_ && !traits_.input.block_per_rank; }

  // Where the part for `to` starts in the input of `from`. In a gather, that of `to` in the output.
  Chunk part_begin(Rank from, Rank to) const {
    return (counts_.empty() ? grid_.block_of(to) : counts_.sent_before(from, to)) * layout_.chunks;
  }

  // Gathered blocks are told apart by origin alone, so that neighbouring ones make a single run.
  Id contribution(Rank rank, Chunk origin) const {
    if (gathers()) return Contributions::of(0);
    return Contributions::of(cell_ == 0 ? rank : grid_.seen_from(layout_.owner_shift(origin, blocks_), rank));
  }

  void fill_input(int index) {
    const Rank rank = grid_.rank_of(index);
    const Range input = layout_.input(rank);
    const Chunk first = gathers() ? part_begin(rank, rank) : 0;
    const Chunk size = cell_ == 0 ? input.size : std::min(cell_, input.size);
    for (Chunk at = 0; at < input.size; at += size)
      memory_[index].assign(input.slice(at, size), {first - input.begin, contribution(rank, first + at)});
  }

  Slice read(int index, std::uint32_t s, const Range& range) {
    const std::size_t begin = runs_.size();
    memory_[index].read(range, [&](const Range& part, const Value& value) {
      if (value.from == Contributions::none)
        fail_at(schedule_, index, s, fmt::format("reads {}, which is uninitialised", to_string(part)));
      runs_.push_back({part.size, part.begin + value.displacement, value.from});
    });
    return {begin, runs_.size()};
  }

  void send(int index, std::uint32_t s) {
    const Step& step = schedule_.classes[index].steps[s];
    if (step.kind != StepKind::send) return;
    const std::uint32_t message = messages_.sent_by(index, s);
    const Slice sent = in_flight_[message] = read(index, s, step.range);
    if (messages_.all()[message].shift == 0) return;
    const int back = grid_.inverse(messages_.all()[message].shift);
    for (std::size_t i = sent.begin; i < sent.end; ++i)
      runs_[i].origin = layout_.rotated(runs_[i].origin, back, blocks_);
  }

  void apply(int index, std::uint32_t s) {
    const RankSchedule& rank = schedule_.classes[index];
    const Step& step = rank.steps[s];
    if (step.kind == StepKind::send || step.range.empty()) return;
    const std::size_t kept = runs_.size();
    Slice result{};
    for (std::uint32_t o = step.first_operand; o < step.first_operand + step.operand_count; ++o) {
      const Slice operand = rank.operands[o].is_message() ? in_flight_[messages_.received_by(index, o)]
                                                          : read(index, s, rank.operands[o].range);
      result = o == step.first_operand ? operand : combine(index, s, result, operand);
    }
    Chunk at = step.range.begin;
    for (std::size_t i = result.begin; i < result.end; at += runs_[i++].size) {
      const Run& run = runs_[i];
      // One step can move thousands of differently reduced runs, and each takes memory.
      check_stored_steps(++runs_written_ / 4);
      if ((run.origin - at) % layout_.chunks != 0) verdict_.any_count = false;
      memory_[index].assign(
          {step.range.buffer, at, run.size}, {run.origin - at, run.from, static_cast<std::int32_t>(s)},
          [&](const Value& left, const Value& right, Chunk position) {
            return left.displacement == right.displacement && trees_.interchangeable(left.from, right.from) &&
                   (cell_ == 0 || (position + left.displacement) % cell_ != 0);
          });
    }
    runs_.resize(kept);
  }

  Slice combine(int index, std::uint32_t s, Slice left, Slice right) {
    const std::size_t begin = runs_.size();
    for (Chunk at = 0, into_left = 0, into_right = 0; left.begin < left.end;) {
      const Run a = runs_[left.begin], b = runs_[right.begin];
      const Chunk size = std::min(a.size - into_left, b.size - into_right), origin = a.origin + into_left;
      if (origin != b.origin + into_right)
        fail_at(schedule_, index, s,
                fmt::format("{} combines {} with {}",
                            to_string(schedule_.classes[index].steps[s].range.slice(at, size)),
                            describe(origin, size), describe(b.origin + into_right, size)));
      runs_.push_back({size, origin, trees_.combine(a.from, b.from)});
      at += size;
      if ((into_left += size) == a.size) ++left.begin, into_left = 0;
      if ((into_right += size) == b.size) ++right.begin, into_right = 0;
    }
    return {begin, runs_.size()};
  }

  std::string describe(Chunk origin, Chunk size) const {
    if (!gathers()) return to_string(Range{Buffer::input, origin, size});
    if (!counts_.empty()) return "the data for " + to_string(Range{Buffer::output, origin, size});
    return fmt::format("{} of rank {}", to_string(Range{Buffer::input, origin % layout_.chunks, size}),
                       grid_.owner_of(static_cast<int>(origin / layout_.chunks)));
  }

  // What `rank` must hold at `offset` in the part of its output that comes from `source`.
  Run promised(Rank rank, Rank source, Chunk offset) {
    const Chunk origin = offset + (traits_.input.block_per_rank ? part_begin(source, rank) : 0);
    if (traits_.scans()) return {0, origin, trees_.up_to(rank - (traits_.kind == CollectiveKind::exscan))};
    return {0, origin, traits_.reduces ? trees_.up_to(grid_.ranks() - 1) : contribution(source, origin)};
  }

  void check_output(int index) {
    const Rank rank = grid_.rank_of(index);
    const Range output = layout_.output(rank);
    if (traits_.kind == CollectiveKind::sendrecv)
      return check_part(index, (rank + grid_.ranks() - 1) % grid_.ranks(), output);
    if (traits_.regular != CollectiveKind::alltoall)
      return check_part(index, layout_.collective.root, output);
    for (int block = 0; block < grid_.ranks(); ++block) {
      const Rank source = grid_.owner_of(block);
      check_part(index, source,
                 output.slice(counts_.received_before(block, rank) * layout_.chunks,
                              layout_.collective.blocks_between(source, rank) * layout_.chunks));
    }
  }

  void check_part(int index, Rank source, const Range& output) {
    memory_[index].read(output, [&](const Range& part, const Value& value) {
      const Run expected = promised(grid_.rank_of(index), source, part.begin - output.begin);
      if (value.from == Contributions::none || part.begin + value.displacement != expected.origin ||
          !trees_.same_ranks(value.from, expected.from))
        explain(index, part, value, expected);
      if (traits_.reduces) judge_order(part, value.from);
    });
  }

  void judge_order(const Range& part, Id tree) {
    // A rotating order starts from another rank in every share.
    verdict_.keeps_order = verdict_.keeps_order && grid_.members() == 1 && trees_.in_rank_order(tree);
    if (traits_.kind != CollectiveKind::allreduce) return;
    // The members of a class see each share at every offset, so all offsets must agree with the first.
    const Range first{part.buffer, layout_.rotated(part.begin, layout_.owner_shift(part.begin, false), false),
                      part.size};
    bool unseen = false;
    seen_.read(first, [&](const Range&, const Value& seen) {
      if (seen.from == Contributions::none)
        unseen = true;
      else if (trees_.shape(seen.from) != trees_.shape(tree))
        verdict_.identical_bits = false;
    });
    if (unseen) seen_.assign(first, {.from = tree});
  }

  [[noreturn]] void explain(int index, const Range& part, const Value& value, const Run& expected) {
    std::string problem = "is never written";
    if (value.from != Contributions::none && part.begin + value.displacement != expected.origin) {
      problem = fmt::format("holds {}, expected {}", describe(part.begin + value.displacement, part.size),
                            describe(expected.origin, part.size));
    } else if (value.from != Contributions::none) {
      const int owner = grid_.inverse(layout_.owner_shift(expected.origin, blocks_));
      std::map<Rank, double> surplus = trees_.count(value.from);
      for (const auto& [rank, times] : trees_.count(expected.from)) surplus[rank] -= times;
      const auto [rank, extra] = *std::ranges::min_element(surplus, {}, [](const auto& entry) {
        return entry.second < 0 ? 0 : entry.second > 0 ? 1 : 2;
      });
      problem = fmt::format(fmt::runtime(extra < 0 ? "lacks rank {}" : "counts rank {} too often"),
                            grid_.seen_from(owner, rank));
    }
    if (value.step >= 0)
      fail_at(schedule_, index, value.step, fmt::format("{} {}", to_string(part), problem));
    throw CheckFailed(
        fmt::format("rank {}, after its last step: {} {}", grid_.rank_of(index), to_string(part), problem));
  }

  const Schedule& schedule_;
  const Layout& layout_;
  const Grid& grid_;
  const CollectiveTraits& traits_;
  const Counts& counts_;
  const Messages& messages_;
  bool blocks_;
  Chunk cell_;

  Contributions trees_;
  std::vector<RangeMap<Value>> memory_;
  std::vector<Run> runs_;  // This round's messages, then one step's operands.
  std::vector<Slice> in_flight_;
  RangeMap<Value> seen_;  // The tree of the first output found for each chunk.
  Verdict verdict_;
  std::int64_t runs_written_ = 0;
};

}  // namespace

Verdict check_data(const Schedule& schedule, const Messages& messages) {
  return DataCheck(schedule, messages).run();
}

}  // namespace tutti
