#include "tutti/backends/fft/transform.hpp"

#include <fmt/core.h>

#include <bit>
#include <cmath>

#include "tutti/backends/fft/device_transformer.hpp"
#include "tutti/backends/fft/pipeline.hpp"
#include "tutti/core/base/errors.hpp"
#include "tutti/core/base/hash.hpp"

namespace tutti::fft {
namespace {

std::vector<Stage> agree_on_stages(Communicator& communicator, const Shape& shape, const Box& input,
                                   const Box& output, const Settings& settings) {
  struct Wish {
    Box input, output;
    std::uint64_t rest;
  };
  const Wish own{
      input, output,
      Hasher()
          .add(shape.grid[0], shape.grid[1], shape.grid[2], shape.type, shape.real_axis.value_or(3),
               shape.decomposition, settings.accuracy.hash(), settings.reads_peers)
          .value()};
  std::vector<Wish> wishes(communicator.ranks());
  communicator.allgather(&own, wishes.data(), {Elements{sizeof own}, DataType::uint8});
  InputAndOutput boxes;
  for (const Wish& wish : wishes) {
    if (wish.rest != wishes[0].rest)
      throw BadInput(fmt::format("ranks 0 and {} ask for transforms of different shapes or settings",
                                 boxes.input.size()));
    boxes.input.push_back(wish.input);
    boxes.output.push_back(wish.output);
  }
  return plan_stages(shape, boxes.input, boxes.output);
}

}  // namespace

struct Transform::State {
  State(Communicator& communicator, const Shape& given, const std::vector<Stage>& stages,
        const Settings& settings)
      : shape(given),
        budget(shape, stages),
        measured(settings.accuracy.measured),
        input_size(
            size_of(Elements{stages.front().before[communicator.rank()].points() * (shape.real_axis ? 1 : 2)},
                    shape.type)),
        output_size(size_of(Elements{stages.back().after[communicator.rank()].points() * 2}, shape.type)) {
    const Accuracy accuracy = budget.for_each_exchange(settings.accuracy);
    if (communicator.device()) {
      Elements points;
      for (const Stage& stage : stages)
        points.value =
            std::max(points.value, stage.after[communicator.rank()].points() * !stage.axes.empty());
      room.emplace(communicator.launcher(), communicator.allocate(size_of(points * 2, shape.type)));
    }
    const Pipeline::MakeTransformer make = [&](const LocalStage& stage) {
      return room ? device_transformer(stage, *room) : host_transformer(stage, settings.planning);
    };
    Pipeline &forward = pipelines[0].emplace(communicator, stages, shape.type, false, make),
             &backward = pipelines[1].emplace(communicator, reversed(stages), shape.type, true, make);
    for (const int which : {0, 1}) {
      Memory& outbox = workspace.outboxes[which];
      outbox = communicator.allocate(std::max(forward.outbox_size(which), backward.outbox_size(which)));
      if (settings.reads_peers) workspace.peers[which] = communicator.reach(outbox.data(), outbox.size());
    }
    for (Pipeline* pipeline : {&forward, &backward})
      pipeline->choose_paths(!workspace.peers[0].empty() && !workspace.peers[1].empty(), accuracy);
    workspace.inbox = communicator.allocate(std::max(forward.inbox_size(), backward.inbox_size()));
  }

  void run(bool backward, const void* input, void* output, Scaling scaling) {
    if ((!input && (backward ? output_size : input_size).value > 0) ||
        (!output && (backward ? input_size : output_size).value > 0))
      throw BadInput("a buffer of the transform is null");
    const auto points = static_cast<double>(Box{{}, shape.grid}.points());
    const double scale =
        scaling == Scaling::none ? 1 : 1 / (scaling == Scaling::full ? points : std::sqrt(points));
    const std::vector<Loss> losses = pipelines[backward]->run(
        workspace, static_cast<std::byte*>(const_cast<void*>(input)), static_cast<std::byte*>(output), scale);
    report = {static_cast<int>(losses.size())};
    std::vector<double> guaranteed, made;
    for (const Loss& loss : losses) {
      if (!report.choice.wire.is_lossy()) report.choice = loss.choice;
      report.wire_bytes += loss.wire_bytes;
      guaranteed.push_back(guaranteed_error(loss.choice.wire, shape.type));
      made.push_back(loss.error.value_or(0));
    }
    report.guaranteed_error = budget.total(guaranteed);
    if (measured) report.error = budget.total(made);
  }

  Shape shape;
  ErrorBudget budget;
  bool measured;
  Bytes input_size, output_size;
  Workspace workspace;
  std::optional<DeviceRoom> room;
  std::optional<Pipeline> pipelines[2];
  Report report;
};

Transform::Transform(Communicator& communicator, const Shape& shape, const Box& input, const Box& output,
                     const Settings& settings)
    : state_(std::make_unique<State>(
          communicator, shape, agree_on_stages(communicator, shape, input, output, settings), settings)) {}

Transform::Transform(Transform&&) noexcept = default;
Transform& Transform::operator=(Transform&&) noexcept = default;
Transform::~Transform() = default;

void Transform::forward(const void* input, void* output, Scaling scaling) {
  state_->run(false, input, output, scaling);
}

void Transform::backward(const void* spectrum, void* values, Scaling scaling) {
  state_->run(true, spectrum, values, scaling);
}

Bytes Transform::input_size() const { return state_->input_size; }

Bytes Transform::output_size() const { return state_->output_size; }

Bytes Transform::workspace() const {
  const Workspace& memory = state_->workspace;
  return memory.outboxes[0].size() + memory.outboxes[1].size() + memory.inbox.size() +
         (state_->room ? state_->room->work.size() : Bytes{0});
}

const Report& Transform::report() const { return state_->report; }

}  // namespace tutti::fft
