// Gives a draft's transfers their buffers. A rank sends a chunk from its input until it has received
// something for it, and from then on from the chunk's *home*: the output if it belongs there, or else
// scratch.
#include <algorithm>
#include <map>
#include <tuple>

#include "tutti/core/synthesis/draft.hpp"

namespace tutti::synthesis {
namespace {

using enum CollectiveKind;

Layout layout_of(const Collective& collective, const Draft& draft) {
  const bool in_shares = collective.kind == allreduce && !draft.sums_everywhere;
  Layout layout{collective, draft.grid, in_shares ? draft.chunks * draft.blocks : draft.chunks};
  Chunk share = layout.chunks;
  for (const Grid::Level& level : draft.grid.levels()) {
    share /= level.size;
    layout.share_strides.push_back(in_shares && level.folded ? share : 0);
  }
  return layout;
}

// Neighbouring chunks that go the same way at the same time make one message.
void join_neighbours(std::vector<Transfer>& transfers) {
  const auto way = [](const Transfer& t) { return std::tie(t.round, t.to, t.from, t.channel, t.reduces); };
  if (!std::ranges::is_sorted(transfers, {}, &Transfer::round))
    std::ranges::stable_sort(transfers, {}, &Transfer::round);
  for (auto first = transfers.begin(), end = first; first != transfers.end(); first = end) {
    while (end != transfers.end() && end->round == first->round) ++end;
    std::sort(first, end, [&](const Transfer& a, const Transfer& b) {
      return way(a) != way(b) ? way(a) < way(b) : a.begin < b.begin;
    });
  }
  std::size_t kept = 0;
  for (const Transfer& transfer : transfers) {
    Transfer& last = transfers[kept - (kept > 0)];
    if (kept > 0 && way(last) == way(transfer) && last.begin + last.size == transfer.begin)
      last.size += transfer.size;
    else
      transfers[kept++] = transfer;
  }
  transfers.resize(kept);
}

class Writer {
 public:
  Writer(const Collective& collective, const Draft& draft)
      : schedule_{layout_of(collective, draft), std::vector<RankSchedule>(draft.grid.classes())},
        layout_(schedule_.layout),
        grid_(layout_.grid),
        kind_(collective.kind),
        chunks_(draft.chunks),
        largest_(draft.largest_message),
        sums_everywhere_(draft.sums_everywhere),
        concatenates_(kind_ == allgather || sums_everywhere_) {
    const Chunk all = layout_.chunks * (sums_everywhere_ ? collective.ranks : collective.blocks());
    for (int index = 0; index < grid_.classes(); ++index) {
      const Rank rank = grid_.rank_of(index);
      holders_.push_back({rank, grid_.block_of(rank) * chunks_, layout_.input(rank), layout_.output(rank),
                          std::vector<bool>(kind_ == alltoall ? 0 : all)});
      schedule_.classes[index].steps.reserve(2 * draft.transfers.size() / grid_.classes() + 2);
      keep_own(index);
    }
  }

  Schedule write(std::span<const Transfer> transfers) {
    for (auto first = transfers.begin(), end = first; first != transfers.end(); first = end) {
      pieces_.clear();
      while (end != transfers.end() && end->round == first->round) ++end;
      round_ = first->round + (kind_ == alltoall && layout_.collective.in_place);
      for (auto begin = first, next = first; begin != end; begin = next) {
        while (next != end && next->to == begin->to && next->from == begin->from) ++next;
        cut({begin, next});
      }
      send_pieces();
      receive_pieces();
    }
    for (int index = 0; sums_everywhere_ && index < grid_.classes(); ++index) sum_all(index);
    return std::move(schedule_);
  }

 private:
  struct Holder {
    Rank rank;
    Chunk own;  // The first chunk of its block.
    Range input, output;
    std::vector<bool> received;
    std::map<Chunk, Chunk> relayed;  // Of an alltoall: where in scratch it keeps others' blocks.
  };

  // One message, as member 0 of each of its two classes sees it.
  struct Piece {
    int sender, receiver;
    Rank to, from;
    Range source, home, addend;
    Chunk begin;   // At the receiver.
    double place;  // The share of this round's data between the two ranks that goes before it.
    Channel channel;
  };

  void add(int index, Step step, std::span<const Operand> operands = {}) {
    check_stored_steps(++steps_);
    RankSchedule& rank = schedule_.classes[index];
    step.round = round_;
    step.first_operand = static_cast<std::uint32_t>(rank.operands.size());
    step.operand_count = static_cast<std::uint32_t>(operands.size());
    rank.operands.insert(rank.operands.end(), operands.begin(), operands.end());
    if (step.range.buffer == Buffer::scratch) rank.scratch = std::max(rank.scratch, step.range.end());
    rank.steps.push_back(step);
  }

  void copy(int index, const Range& to, const Range& from) {
    const Operand operands[] = {from};
    if (to != from) add(index, {.kind = StepKind::copy, .range = to}, operands);
  }

  void keep_own(int index) {
    Holder& me = holders_[index];
    if (kind_ == allgather) copy(index, me.output.slice(me.own, chunks_), me.input);
    if (kind_ == broadcast && !me.input.empty()) copy(index, me.output, me.input);
    if (kind_ != alltoall) return;
    copy(index, me.output.slice(me.own, chunks_), me.input.slice(me.own, chunks_));
    // In place, a block may arrive before the one that it replaces has left.
    if (layout_.collective.in_place) copy(index, me.input = {Buffer::scratch, 0, me.input.size}, me.output);
  }

  void sum_all(int index) {
    const Holder& me = holders_[index];
    std::vector<Operand> operands;
    for (Rank rank = 0; rank < grid_.ranks(); ++rank)
      operands.emplace_back(rank == me.rank ? me.input : Range{Buffer::scratch, rank * chunks_, chunks_});
    round_ += index == 0;
    add(index, {.kind = StepKind::reduce, .range = me.output}, operands);
  }

  // These two return the longest range, up to `size`, that starts with that chunk.
  Range home(Holder& me, Chunk chunk, Chunk size) const {
    if (kind_ == alltoall) {
      const Chunk block = chunk / chunks_, offset = chunk % chunks_;
      size = std::min(size, chunks_ - offset);
      if (block % grid_.ranks() == me.rank)
        return me.output.slice(block / grid_.ranks() * chunks_ + offset, size);
      const Chunk next = std::ssize(me.relayed) * chunks_ + (layout_.collective.in_place ? me.input.size : 0);
      return {Buffer::scratch, me.relayed.try_emplace(block, next).first->second + offset, size};
    }
    const Chunk first = kind_ == reduce_scatter ? me.own : 0, end = first + me.output.size;
    if (sums_everywhere_ || chunk >= end) return {Buffer::scratch, chunk, size};
    if (chunk < first) return {Buffer::scratch, chunk, std::min(size, first - chunk)};
    return me.output.slice(chunk - first, std::min(size, end - chunk));
  }

  Range latest(Holder& me, Chunk chunk, Chunk size) const {
    if (kind_ == alltoall)
      return chunk / me.input.size == me.rank
                 ? me.input.slice(chunk % me.input.size, std::min(size, chunks_ - chunk % chunks_))
                 : home(me, chunk, size);
    const auto first = me.received.begin() + chunk;
    const bool received = *first;
    size = std::find(first, first + size, !received) - first;
    return received ? home(me, chunk, size) : me.input.slice(chunk - (concatenates_ ? me.own : 0), size);
  }

  // What member 0 of a rank's class calls that chunk and that peer.
  std::pair<Chunk, Rank> seen_by(Rank rank, Chunk chunk, Rank peer) const {
    if (grid_.members() == 1) return {chunk, peer};
    const int shift = grid_.inverse(grid_.member_of(rank));
    const Rank owner = grid_.seen_from(shift, grid_.owner_of(static_cast<int>(chunk / chunks_)));
    return {grid_.block_of(owner) * chunks_ + chunk % chunks_, grid_.seen_from(shift, peer)};
  }

  // Cuts what one rank sends to another wherever either keeps it in more than one place.
  void cut(std::span<const Transfer> transfers) {
    double total = 0, before = 0;
    for (const Transfer& transfer : transfers) total += static_cast<double>(transfer.size);
    for (const Transfer& transfer : transfers)
      for (Chunk at = transfer.begin, end = at + transfer.size; at < end;) {
        const int sender = grid_.class_of(transfer.from), receiver = grid_.class_of(transfer.to);
        const auto [there, to] = seen_by(transfer.from, at, transfer.to);
        const auto [here, from] = seen_by(transfer.to, at, transfer.from);
        const Chunk parts = (end - at + largest_ - 1) / largest_, part = (end - at + parts - 1) / parts;
        const Range source = latest(holders_[sender], there,
                                    grid_.members() == 1 ? part : std::min(part, chunks_ - at % chunks_));
        const Range addend = transfer.reduces ? latest(holders_[receiver], here, source.size) : Range{};
        const Range kept = home(holders_[receiver], here, transfer.reduces ? addend.size : source.size);
        pieces_.push_back({sender, receiver, to, from, source.slice(0, kept.size), kept,
                           addend.slice(0, transfer.reduces ? kept.size : 0), here, before / total,
                           transfer.channel});
        at += kept.size;
        before += static_cast<double>(kept.size);
      }
  }

  // Engines serve messages in order, so a rank takes its peers in turn, starting with the next.
  void send_pieces() {
    const auto key = [&](const Piece& piece) {
      const Rank self = holders_[piece.sender].rank;
      return std::tuple(piece.sender, piece.place, piece.to < self, piece.to, piece.begin);
    };
    std::ranges::sort(pieces_, {}, key);
    for (const Piece& piece : pieces_)
      add(piece.sender, {.channel = piece.channel, .peer = piece.to, .range = piece.source});
  }

  // Messages between two ranks match in order. So a message joins an earlier reduction of the same range only
  // if it overtakes none from its sender.
  void receive_pieces() {
    std::ranges::stable_sort(pieces_, {},
                             [](const Piece& piece) { return std::pair(piece.receiver, piece.place); });
    for (auto piece = pieces_.begin(); piece != pieces_.end(); ++piece) {
      if (piece->home.empty()) continue;
      Holder& me = holders_[piece->receiver];
      operands_.assign(1, Operand(piece->from));
      if (piece->addend.empty()) {
        add(piece->receiver, {.kind = StepKind::copy, .channel = piece->channel, .range = piece->home},
            operands_);
      } else {
        waiting_.clear();
        for (auto other = piece + 1; other != pieces_.end() && other->receiver == piece->receiver; ++other) {
          if (other->home.empty() || std::ranges::count(waiting_, other->from) > 0) continue;
          if (other->home != piece->home || other->channel != piece->channel || other->addend.empty()) {
            waiting_.push_back(other->from);
            continue;
          }
          operands_.emplace_back(other->from);
          other->home = {};
        }
        reduce(*piece);
      }
      if (kind_ != alltoall) std::fill_n(me.received.begin() + piece->begin, piece->home.size, true);
    }
  }

  // An earlier step of this round may have begun the sum for a part of the range. The rest then goes home
  // first.
  void reduce(const Piece& piece) {
    Holder& me = holders_[piece.receiver];
    Range addend = latest(me, piece.begin, piece.home.size);
    if (addend.size < piece.home.size) {
      for (Chunk at = 0; at < piece.home.size; at += addend.size) {
        addend = latest(me, piece.begin + at, piece.home.size - at);
        copy(piece.receiver, piece.home.slice(at, addend.size), addend);
      }
      addend = piece.home;
    }
    operands_.emplace_back(addend);
    add(piece.receiver, {.kind = StepKind::reduce, .channel = piece.channel, .range = piece.home}, operands_);
  }

  Schedule schedule_;
  const Layout& layout_;
  const Grid& grid_;
  CollectiveKind kind_;
  Chunk chunks_, largest_;
  bool sums_everywhere_, concatenates_;
  std::vector<Holder> holders_;  // By class.

  Round round_ = 0;
  std::int64_t steps_ = 0;
  std::vector<Piece> pieces_;
  std::vector<Operand> operands_;
  std::vector<Rank> waiting_;
};

}  // namespace

Schedule to_schedule(const Collective& collective, Draft draft) {
  join_neighbours(draft.transfers);
  return Writer(collective, draft).write(draft.transfers);
}

}  // namespace tutti::synthesis
