// Calls as lists of parts: the v-collectives, and others before they have a plan.
#include <algorithm>

#include "tutti/backends/mpi/drop_in/team.hpp"

namespace tutti::mpi {
namespace {

using enum CollectiveKind;
using Part = std::span<std::byte>;

// Every rank needs all ranks' counts and schedules, which costs more than it gains beyond this.
constexpr int most_planned_ranks = 64;

std::size_t total(std::span<const Part> parts) {
  std::size_t sum = 0;
  for (const Part part : parts) sum += part.size();
  return sum;
}

const std::byte* first_of(std::span<const Part> parts) {
  const auto first = std::ranges::find_if_not(parts, &Part::empty);
  return first == parts.end() ? nullptr : first->data();
}

}  // namespace

Outcome Team::run_uneven(const Invocation& call, Reading reading) {
  gpu_.reset();
  if (reading.outcome == Outcome::handled) {
    find_parts(call, reading);
    if (!can_reach(first_of(parts_.sent),
                   reading.in_place && parts_.kernel ? nullptr : first_of(parts_.received)))
      reading.outcome = Outcome::device;
  }
  const bool willing = reading.outcome == Outcome::handled;
  if (!willing) gpu_.reset();
  if (across_nodes_ && ranks_ > most_planned_ranks && !may_use_gpus_ && !is_tuned(call.kind))
    return Outcome::limit;
  if (across_nodes_ || is_tuned(call.kind)) return run_planned(call, reading);
  if (!willing) return veto(reading.outcome);
  const std::optional<Outcome> outcome = run_without_plan(call, reading);
  return outcome ? *outcome : run_planned(call, reading);
}

// Nothing if the call needs a plan after all, as a rank's buffer is on a device.
std::optional<Outcome> Team::run_without_plan(const Invocation& call, const Reading& reading) {
  if (gpu_) {
    engine_->decline(static_cast<std::uint32_t>(gpu_->kind));
  } else if (engine_->try_run(parts_)) {
    if (parts_.kernel && reading.in_place)
      engine_->copy(call.receive.bytes(), output_.data(), Bytes{std::ssize(output_)});
    return Outcome::handled;
  }
  return engine_->least_reason() == 0 ? std::optional(Outcome::other_rank) : std::nullopt;
}

void Team::find_parts(const Invocation& call, const Reading& reading) {
  const CollectiveTraits& traits = traits_of(call.kind);
  parts_.kind = call.kind;
  parts_.in_place = reading.in_place && traits.regular == alltoall;
  parts_.type = reading.payload.type;
  parts_.kernel = traits.reduces ? reduce_kernel(parts_.type, reading.op) : nullptr;
  parts_.signature = {{call.kind, ranks_, call.root, parts_.in_place},
                      {Elements{0}, parts_.type},
                      reading.op,
                      ~std::uint64_t{1}};
  parts_.sent.assign(ranks_, {});
  parts_.received.assign(ranks_, {});
  const auto part_for = [&](const Side& side, BufferShape shape, std::int64_t width, Rank rank) {
    if (side.counts) return Part(side.bytes() + side.places[rank] * width, side.counts[rank] * width);
    return Part(side.bytes() + (shape.block_per_rank ? rank : 0) * side.count * width, side.count * width);
  };
  if (traits.reduces) {
    Part sum(call.receive.bytes(), call.receive.counts[rank_] * reading.send_width);
    if (reading.in_place)
      output_.resize(sum.size()), sum = output_;  // It would overwrite what has yet to be sent.
    std::byte* next = call.send.bytes();
    for (Rank rank = 0; rank < ranks_; next += parts_.sent[rank++].size())
      parts_.sent[rank] = {next, std::size_t(call.send.counts[rank] * reading.send_width)},
      parts_.received[rank] = sum;
    return;
  }
  Side send = call.send, receive = call.receive;
  if (reading.in_place && traits.regular == scatter)
    receive.data = part_for(send, traits.input, reading.send_width, rank_).data();
  if (reading.in_place && !traits.input.block_per_rank)
    send.data = part_for(receive, traits.output, reading.receive_width, rank_).data();
  for (Rank rank = 0; rank < ranks_; ++rank) {
    if (reading.sends && (rank == call.root || !traits.output.root_only))
      parts_.sent[rank] = part_for(send, traits.input, reading.send_width, rank);
    if (reading.receives && (rank == call.root || !traits.input.root_only))
      parts_.received[rank] = part_for(receive, traits.output, reading.receive_width, rank);
  }
}

// In elements. This is also the vote: a negative count is a veto.
std::optional<Counts> Team::gather_counts(const Invocation& call, const Reading& reading) {
  std::vector<std::int64_t> own(call.kind == alltoallv ? ranks_ : 1, -1), all(own.size() * ranks_);
  if (reading.outcome == Outcome::handled && call.kind == alltoallv)
    std::ranges::transform(parts_.sent, own.begin(), &Part::size);
  else if (reading.outcome == Outcome::handled)
    own[0] =
        std::ssize((traits_of(call.kind).input.block_per_rank ? parts_.received : parts_.sent)[call.root]) /
        size_of(parts_.type).value;
  if (!attempt(Call::allgather(own.data(), all.data(), {Elements{std::ssize(own)}, DataType::int64})))
    return {};
  try {
    return call.kind == alltoallv ? Counts::of_pairs(ranks_, all) : Counts::of_ranks(all);
  } catch (const BadInput&) {
    return {};
  }
}

// The parts one after another: where they lie if that is how they do, or else in `room`.
std::byte* Team::packed(std::span<const Part> parts, std::vector<std::byte>& room, bool is_input, bool anew) {
  std::byte *first = nullptr, *end = nullptr;
  for (const Part part : parts) {
    if (part.empty()) continue;
    if (!first) first = end = part.data();
    anew |= part.data() != end;
    end = part.data() + part.size();
  }
  if (!anew) return first;
  room.resize(total(parts));
  for (std::byte* next = room.data(); const Part part : parts) {
    if (is_input) engine_->copy(next, part.data(), Bytes{std::ssize(part)});
    next += part.size();
  }
  return room.data();
}

Outcome Team::run_planned(const Invocation& call, const Reading& reading) {
  const std::optional<Counts> counts = gather_counts(call, reading);
  if (!counts) return reading.outcome == Outcome::handled ? Outcome::other_rank : reading.outcome;
  const CollectiveTraits& traits = traits_of(call.kind);
  const Collective collective{call.kind, ranks_, call.root, false, true, *counts};
  const auto distinct = [&](const std::vector<Part>& parts, BufferShape shape) {
    return shape.block_per_rank ? std::span(parts) : std::span(parts).subspan(call.root, 1);
  };
  const std::span sent = distinct(parts_.sent, traits.input),
                  received = distinct(parts_.received, traits.output);
  const std::size_t width = size_of(parts_.type).value;
  if (total(sent) != collective.input_of(rank_).count * width ||
      total(received) != collective.output_of(rank_).count * width)
    throw CheckFailed("this rank's counts do not match those of the others");

  const bool root_keeps_its_part = reading.in_place && call.kind == scatterv;
  std::byte* input = packed(sent, input_, true, false);
  std::byte* output = packed(received, output_, false, root_keeps_its_part);
  if (!engine_->try_run(
          Call::with_counts(call.kind, input, output, *counts, parts_.type, reading.op, call.root)))
    return Outcome::limit;
  if (traits.reduces && reading.in_place) {
    engine_->copy(call.receive.bytes(), output, Bytes{std::ssize(output_)});
  } else if (output == output_.data() && !root_keeps_its_part) {
    for (const Part part : received)
      engine_->copy(part.data(), std::exchange(output, output + part.size()), Bytes{std::ssize(part)});
  }
  return Outcome::handled;
}

}  // namespace tutti::mpi
