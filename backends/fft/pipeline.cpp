#include "tutti/backends/fft/pipeline.hpp"

#include <algorithm>

#include "tutti/core/lower/compress.hpp"

namespace tutti::fft {
namespace {

std::int64_t point_size(DataType type, bool real) { return size_of(type).value * (real ? 1 : 2); }

// As the receiver goes through it: the planes of its stage one after another.
Order order_for(const Stage& receiving, Rank receiver) {
  Order order = receiving.before[receiver].order;
  if (std::ranges::count(receiving.axes, order[2]) > 0) std::swap(order[1], order[2]);
  return order;
}

}  // namespace

Pipeline::Pipeline(Communicator& communicator, std::vector<Stage> stages, DataType type, bool backward,
                   const MakeTransformer& make)
    : communicator_(communicator),
      rank_(communicator.rank()),
      stages_(std::move(stages)),
      type_(type),
      backward_(backward) {
  for (const Stage& stage : stages_)
    transformers_.push_back(
        make({stage.before[rank_], stage.after[rank_], stage.axes, point_size(type, stage.real_before),
              point_size(type, stage.real_after), type, backward}));
  for (std::size_t index = 0; index + 1 < stages_.size(); ++index) handovers_.push_back(plan_handover(index));
}

Pipeline::Handover Pipeline::plan_handover(std::size_t index) const {
  const Stage &from = stages_[index], &to = stages_[index + 1];
  Handover handover{exchange_between(from, to, type_), point_size(type_, from.real_after)};
  const auto& [collective, payload] = handover.exchange;
  const auto add = [&](std::vector<Piece>& pieces, Rank peer, Rank sender, Rank receiver) {
    Box box = intersection(from.after[sender], to.before[receiver]);
    box.order = order_for(to, receiver);
    if (box.points() > 0)
      pieces.push_back({peer, box,
                        payload.block_size() * collective.counts.sent_before(
                                                   sender, sender == receiver ? collective.ranks : receiver),
                        payload.block_size() * collective.counts.received_before(sender, receiver)});
  };
  for (Rank peer = 0; peer < collective.ranks; ++peer) {
    add(handover.sent, peer, rank_, peer);
    add(handover.received, peer, peer, rank_);
  }
  handover.loss.wire_bytes = bytes_needed(collective, payload);
  return handover;
}

Bytes Pipeline::outbox_size(int which) const {
  Bytes most;
  for (std::size_t index = which; index < handovers_.size(); index += 2)
    most = std::max(most, Bytes{stages_[index].after[rank_].points() * handovers_[index].point_size});
  return most;
}

Bytes Pipeline::inbox_size() const {
  Bytes most;
  for (const Handover& handover : handovers_)
    if (const auto& [collective, payload] = handover.exchange; handover.call)
      most = std::max(most, payload.block_size() * collective.output_of(rank_).count);
  return most;
}

void Pipeline::choose_paths(bool shared, const Accuracy& accuracy) {
  for (Handover& handover : handovers_) {
    const auto& [collective, payload] = handover.exchange;
    if (payload.count.value == 0) continue;
    const Call call{.kind = collective.kind,
                    .payload = payload,
                    .in_place = false,
                    .counts = collective.counts,
                    .accuracy = accuracy};
    if (accuracy.allows_loss()) handover.loss = communicator_.plan(call).loss();
    if (!shared || handover.loss.choice.wire.is_lossy()) handover.call = call;
  }
}

Pipeline::Reach Pipeline::reach_of(std::byte* own, bool input) {
  const Stage& stage = input ? stages_.front() : stages_.back();
  const Handover& handover = input ? handovers_.front() : handovers_.back();
  Reach reach;
  if (stage.axes.empty() && !handover.call)
    reach = communicator_.reach(own, Bytes{stage.before[rank_].points() * handover.point_size});
  if (reach.empty()) reach.resize(communicator_.ranks());
  reach[rank_] = own;
  return reach;
}

// Both ends of a piece come to the same answer.
std::optional<View> Pipeline::in_callers_buffer(std::size_t index, Rank sender, Rank receiver,
                                                const Box& piece) const {
  const auto within = [&](const Reach& reach, Rank owner, const Box& box) -> std::optional<View> {
    if (!reach[sender] || !reach[receiver]) return {};
    return View::packed(box, reach[owner], handovers_[index].point_size)
        .part({piece.first, piece.size, box.order});
  };
  if (stages_[index].axes.empty()) return within(inputs_, sender, stages_[index].before[sender]);
  if (stages_[index + 1].axes.empty()) return within(outputs_, receiver, stages_[index + 1].after[receiver]);
  return {};
}

std::vector<Loss> Pipeline::run(const Workspace& workspace, std::byte* input, std::byte* output,
                                double scale) {
  // After this no peer still reads what the last run left in the outboxes.
  communicator_.run({.tag = 1U + backward_});
  inputs_ = reach_of(input, true);
  outputs_ = reach_of(output, false);
  const auto whole = [&](const Box& box, std::byte* data, bool real) {
    return View::packed(box, data, point_size(type_, real));
  };
  const std::size_t last = stages_.size() - 1, scaled = last - stages_[last].axes.empty();

  std::vector<Loss> losses;
  std::vector<View> from{whole(stages_[0].before[rank_], input, stages_[0].real_before)}, to;
  for (std::size_t index = 0; index < last; ++index) {
    Handover& handover = handovers_[index];
    std::byte* outbox = workspace.outboxes[index % 2].data();
    to.clear();
    for (const auto& [peer, box, in_outbox, in_inbox] : handover.sent)
      if (const std::optional<View> direct = in_callers_buffer(index, rank_, peer, box); !direct)
        to.push_back(View::packed(box, outbox + in_outbox.value, handover.point_size));
      else if (!stages_[index].axes.empty())
        to.push_back(*direct);
    transformers_[index]->run(from, to, index == scaled ? scale : 1);

    if (handover.call) {
      handover.call->input = outbox, handover.call->output = workspace.inbox.data();
      communicator_.run(*handover.call);
      if (handover.call->accuracy.allows_loss()) handover.loss = communicator_.last_route().loss;
    } else {
      communicator_.barrier();
    }
    if (handover.exchange.payload.count.value > 0) losses.push_back(handover.loss);

    from.clear();
    for (const auto& [peer, box, in_outbox, in_inbox] : handover.received)
      if (const std::optional<View> direct = in_callers_buffer(index, peer, rank_, box); !direct)
        from.push_back(View::packed(box,
                                    peer == rank_   ? outbox + in_outbox.value
                                    : handover.call ? workspace.inbox.data() + in_inbox.value
                                                    : workspace.peers[index % 2][peer] + in_outbox.value,
                                    handover.point_size));
      else if (!stages_[index + 1].axes.empty())
        from.push_back(*direct);
  }
  to = {whole(stages_[last].after[rank_], output, stages_[last].real_after)};
  transformers_[last]->run(from, to, last == scaled ? scale : 1);
  // A rank may free its workspace as soon as it returns.
  communicator_.barrier();
  return losses;
}

}  // namespace tutti::fft
