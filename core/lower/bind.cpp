#include "tutti/core/lower/bind.hpp"

#include <algorithm>
#include <numeric>
#include <optional>

#include "tutti/core/lower/crossings.hpp"
#include "tutti/core/lower/headers.hpp"
#include "tutti/core/program/wiring.hpp"

namespace tutti {
namespace {

// Where each class keeps its landing buffers: in the outbox, or in the workspace behind the scratch.
class Landings {
 public:
  Landings(const Program& program, Payload payload) : offsets_(program.classes.size()) {
    const Layout& layout = program.layout;
    std::vector<std::vector<Elements>> lengths;
    lengths.reserve(program.classes.size());
    for (const RankProgram& rank : program.classes) lengths.emplace_back(rank.landing_slots);
    for (const RankProgram& rank : program.classes)
      for (const Operation& operation : rank.operations)
        if (const auto& [owner, range] = operation.target; is_landing(range.buffer)) {
          Elements& length = lengths[layout.grid.class_of(owner)][slot_of(range.buffer)];
          length = std::max(length, layout.longest(range, payload.count));
        }

    const std::int64_t skew = program.outboxes ? outbox_skew : 0;
    for (std::size_t index = 0; index < lengths.size(); ++index) {
      const std::int64_t scratch_blocks =
          (program.classes[index].scratch + layout.chunks - 1) / layout.chunks;
      scratch_.push_back(payload.block_size() * scratch_blocks);
      Bytes end = program.outboxes ? Bytes{0} : scratch_.back();
      for (const Elements length : lengths[index]) {
        const Bytes size = size_of(length, payload.type);
        if (size.value >= 64) end.value = (end.value + skew + 63) / 64 * 64 - skew;
        offsets_[index].push_back(end);
        end += size;
      }
      ends_.push_back(end);
    }
  }

  Bytes offset(int rank_class, Buffer buffer) const { return offsets_[rank_class][slot_of(buffer)]; }
  Bytes scratch(int rank_class) const { return scratch_[rank_class]; }
  const std::vector<Bytes>& ends() const { return ends_; }

 private:
  std::vector<std::vector<Bytes>> offsets_;
  std::vector<Bytes> scratch_, ends_;
};

// Which operations become events. A message that only reports one operation of its own rank is that
// operation's event, so telling many peers costs no more than telling one. Across nodes it is not, as a
// transfer ends later than the command that starts it.
class Events {
 public:
  static constexpr int in_header = -1;
  struct Role {
    bool opens = false;
    int stand_in = in_header;  // The operation whose end means that this one has ended.
    Audience audience = Audience::nobody;
    int event = -1;
  };

  Events(const Program& program, bool one_node)
      : program_(program), grid_(program.layout.grid), wiring_(program), roles_(grid_.classes()) {
    for (int index = 0; index < grid_.classes(); ++index) find_stand_ins(index, one_node);
    for (int index = 0; index < grid_.classes(); ++index) find_audiences(index);
    for (std::vector<Role>& roles : roles_) {
      int events = 0;
      for (Role& role : roles)
        if (role.audience != Audience::nobody) role.event = events++;
      most_ = std::max(most_, events);
    }
  }

  const Role& role(int rank_class, int operation) const { return roles_[rank_class][operation]; }
  int most() const { return most_; }
  const Wiring& wiring() const { return wiring_; }

  std::vector<Event> awaited_by(Rank rank, std::span<const Trigger> triggers) const {
    std::vector<Event> events;
    for (const Trigger& trigger : triggers) {
      const Producer& producer = wiring_.producer(grid_.class_of(rank), trigger.counter);
      if (const int stand_in = role(producer.rank_class, producer.operation).stand_in; stand_in != in_header)
        events.push_back({grid_.seen_from(grid_.member_of(rank), producer.rank),
                          role(producer.rank_class, stand_in).event});
    }
    std::ranges::sort(events);
    events.erase(std::unique(events.begin(), events.end()), events.end());
    return events;
  }

 private:
  void find_stand_ins(int index, bool one_node) {
    const RankProgram& rank = program_.classes[index];
    const std::vector<bool> opening = find_opening(program_, index);
    for (int o = 0; o < std::ssize(rank.operations); ++o) {
      const Operation& operation = rank.operations[o];
      Role role{.opens = opening[o], .stand_in = opening[o] ? in_header : o};
      if (one_node && !role.opens && operation.source_count == 0 &&
          operation.kind != OperationKind::compute && operation.trigger_count == 1) {
        const Producer& cause = wiring_.producer(index, rank.triggers_of(operation)[0].counter);
        if (cause.rank == grid_.rank_of(index)) role.stand_in = roles_[index][cause.operation].stand_in;
      }
      roles_[index].push_back(role);
    }
  }

  void find_audiences(int index) {
    const auto listen = [&](std::span<const Trigger> triggers, Audience from_afar) {
      for (const Trigger& trigger : triggers) {
        const Producer& producer = wiring_.producer(index, trigger.counter);
        const int stand_in = role(producer.rank_class, producer.operation).stand_in;
        if (stand_in == in_header) continue;
        Audience& audience = roles_[producer.rank_class][stand_in].audience;
        audience = std::max(audience, producer.rank == grid_.rank_of(index) ? Audience::self : from_afar);
      }
    };
    const RankProgram& rank = program_.classes[index];
    for (int o = 0; o < std::ssize(rank.operations); ++o)
      if (role(index, o).stand_in == o) listen(rank.triggers_of(rank.operations[o]), Audience::peers);
    listen(rank.exit, Audience::leaving_peers);
  }

  const Program& program_;
  const Grid& grid_;
  Wiring wiring_;
  std::vector<std::vector<Role>> roles_;
  int most_ = 0;
};

class Binder {
 public:
  Binder(const Program& program, const Binding& binding)
      : program_(program),
        grid_(program.layout.grid),
        binding_(binding),
        class_(grid_.class_of(binding.rank)),
        own_(program.classes[class_]),
        landings_(program, binding.payload),
        events_(program, binding.ranks_per_node >= grid_.ranks()) {
    if (binding.ranks_per_node < grid_.ranks())
      crossings_.emplace(program, events_.wiring(), binding.rank, binding.ranks_per_node);
  }

  BoundProgram bind() const {
    BoundProgram bound{.rank = binding_.rank,
                       .ranks = grid_.ranks(),
                       .type = binding_.payload.type,
                       .op = binding_.op,
                       .exit = waiting_for(own_.exit).after,
                       .most_events = events_.most(),
                       .workspace = program_.outboxes ? landings_.scratch(class_) : landings_.ends()[class_],
                       .all_ranks = grid_.ranks(),
                       .visited = visited_regions()};
    if (crossings_) add_transfers(bound);
    for (int o = 0; o < std::ssize(own_.operations); ++o) {
      const Events::Role& role = events_.role(class_, o);
      if (crossings_ && crossings_->started_by(o) >= 0)
        bound.commands.push_back(start_of_transfer(o));
      else if (role.stand_in == o || (role.opens && own_.operations[o].source_count > 0))
        bound.commands.push_back(command_for(own_.operations[o], role));
    }
    if (crossings_) append_end_of_transfers(bound);
    if (binding_.op == ReduceOp::avg) append_division(bound);
    if (crossings_) crossings_->confine(bound);
    return bound;
  }

 private:
  struct Run {
    Address start;
    Elements count;
  };

  Region region_of(Buffer buffer) const {
    if (buffer == Buffer::input) return Region::input;
    if (buffer == Buffer::output) return Region::output;
    return is_landing(buffer) && program_.outboxes ? Region::outbox : Region::workspace;
  }

  Bytes bytes(Elements count) const { return size_of(count, binding_.payload.type); }

  // Last first, so that they can be used up from the back.
  std::vector<Run> runs_of(const Place& place) const {
    const Rank rank = grid_.seen_from(grid_.member_of(binding_.rank), place.rank);
    const Buffer buffer = place.range.buffer;
    const Elements count = binding_.payload.count;
    std::vector<Extent> extents;
    program_.layout.append_extents(rank, place.range, count, extents);

    const Bytes start = is_landing(buffer) ? landings_.offset(grid_.class_of(rank), buffer) : Bytes{0};
    const bool strided = buffer <= Buffer::output && binding_.stride != count;
    std::vector<Run> runs;
    for (auto [offset, left] : extents)
      while (left.value > 0) {
        const Elements within{offset.value % count.value};
        const Elements length = strided ? std::min(left, count - within) : left;
        const Elements at = strided ? binding_.stride * (offset.value / count.value) + within : offset;
        runs.push_back({{rank, region_of(buffer), start + bytes(at)}, length});
        offset += length;
        left = left - length;
      }
    std::ranges::reverse(runs);
    return runs;
  }

  // Cuts all operands wherever any of them is cut.
  std::vector<Piece> pieces_of(const Place& target, std::span<const Place> sources) const {
    std::vector<std::vector<Run>> operands{runs_of(target)};
    for (const Place& source : sources) operands.push_back(runs_of(source));
    std::vector<Piece> pieces;
    while (!operands[0].empty()) {
      Piece piece{.target = operands[0].back().start, .count = operands[0].back().count};
      for (const std::vector<Run>& runs : operands)
        piece.count = std::min(piece.count, runs.at(runs.size() - 1).count);
      for (std::vector<Run>& runs : operands) {
        Run& run = runs.back();
        if (&runs != operands.data()) piece.sources.push_back(run.start);
        run.start.offset += bytes(piece.count);
        run.count = run.count - piece.count;
        if (run.count.value == 0) runs.pop_back();
      }
      pieces.push_back(std::move(piece));
    }
    return pieces;
  }

  Command waiting_for(std::span<const Trigger> triggers) const {
    Command command;
    command.after = events_.awaited_by(
        binding_.rank, crossings_ ? crossings_->sort_out(triggers, command.after_transfers) : triggers);
    return command;
  }

  void add_transfers(BoundProgram& bound) const {
    for (const auto& [transfer, range] : crossings_->all()) {
      std::vector<Transfer::Run>& runs = bound.transfers.emplace_back(transfer).runs;
      for (const Piece& piece : pieces_of({grid_.rank_of(class_), range}, {}))
        runs.push_back({piece.target.region, piece.target.offset, bytes(piece.count)});
    }
    bound.transfer_rounds = crossings_->rounds();
    for (const int signal : crossings_->incoming_signals())
      bound.commands.push_back({.starts_transfer = signal});
  }

  Command start_of_transfer(int operation) const {
    Command command = waiting_for(own_.triggers_of(own_.operations[operation]));
    command.round = own_.operations[operation].round;
    command.starts_transfer = crossings_->started_by(operation);
    return command;
  }

  static void append_end_of_transfers(BoundProgram& bound) {
    std::vector<int>& all = bound.commands.emplace_back().after_transfers;
    all.resize(bound.transfers.size());
    std::iota(all.begin(), all.end(), 0);
  }

  Command command_for(const Operation& operation, const Events::Role& role) const {
    Command command = waiting_for(own_.triggers_of(operation));
    command.audience = role.audience;
    command.event = role.event;
    command.opens = role.opens;
    command.duration = operation.duration;
    command.round = operation.round;
    if (operation.kind == OperationKind::compute) command.kind = CommandKind::compute;
    if (operation.source_count == 0) return command;
    command.kind = operation.source_count == 1 ? CommandKind::copy : CommandKind::reduce;
    command.pieces = pieces_of(operation.target, own_.sources_of(operation));
    return command;
  }

  // It comes last, as peers may read the sums until this rank could leave.
  void append_division(BoundProgram& bound) const {
    const Place output{grid_.rank_of(class_), program_.layout.output(binding_.rank)};
    Command division{.kind = CommandKind::divide, .after = bound.exit, .pieces = pieces_of(output, {})};
    if (!division.pieces.empty()) bound.commands.push_back(std::move(division));
  }

  std::array<bool, region_count> visited_regions() const {
    std::array<bool, region_count> visited{};
    for (int index = 0; index < grid_.classes(); ++index) {
      const auto note = [&](const Place& place) {
        if (place.rank != grid_.rank_of(index) && grid_.class_of(place.rank) == class_ &&
            !place.range.empty())
          visited[static_cast<int>(region_of(place.range.buffer))] = true;
      };
      for (const Operation& operation : program_.classes[index].operations) note(operation.target);
      for (const Place& source : program_.classes[index].sources) note(source);
    }
    return visited;
  }

  const Program& program_;
  const Grid& grid_;
  const Binding& binding_;
  int class_;
  const RankProgram& own_;
  Landings landings_;
  Events events_;
  std::optional<Crossings> crossings_;
};

}  // namespace

BoundProgram bind(const Program& program, const Binding& binding) { return Binder(program, binding).bind(); }

Bytes outbox_needed(const Program& program, Payload payload) {
  return program.outboxes ? std::ranges::max(Landings(program, payload).ends()) : Bytes{0};
}

}  // namespace tutti
