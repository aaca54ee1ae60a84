#include "tutti/backends/device/compute/kernel.hpp"

#include <fmt/core.h>

#include <memory_resource>

#include "tutti/backends/device/compute/arguments.hpp"
#include "tutti/backends/device/compute/storage.hpp"

namespace tutti::compute {
namespace {

constexpr std::size_t local_alignment = 128;  // Of the widest vector.

// One launch on its way to the driver. Its lists are on the stack, unless the kernel has very many arguments.
class Call {
 public:
  explicit Call(std::size_t count) : rooms_(count, &memory_) { operands_.reserve(count + 1); }

  void add(const Argument& argument, const Parameter* parameter) {
    const std::size_t index = operands_.size();
    operands_.push_back(operand_for(argument, parameter, rooms_[index]));
    if (argument.buffer != nullptr && argument.buffer->size_bytes() > 0)
      uses_.push_back(
          {&argument.buffer->storage(), range_of(*argument.buffer), access_of(argument, parameter), index});
  }

  // Gives the arguments the form that translate.hpp states. Returns the bytes of local memory that they need.
  std::size_t adapt(Language language, Language target, Launch& launch) {
    if (language == Language::opencl_c && launch.shared_bytes != 0)
      throw BadInput("got shared_bytes, which is for CUDA C; OpenCL C takes local<T>(count) as an argument");
    std::size_t total = 0;
    for (Operand& operand : operands_) {
      if (operand.kind != Operand::Kind::local) continue;
      if (language == Language::cuda_c)
        throw BadInput("got local memory as an argument; CUDA C takes the launch's shared_bytes");
      const std::size_t offset = (total + local_alignment - 1) / local_alignment * local_alignment;
      total = offset + operand.size;
      if (target != Language::cuda_c) continue;
      void* room = new (&rooms_[&operand - operands_.data()]) unsigned(static_cast<unsigned>(offset));
      operand = {.kind = Operand::Kind::value, .data = room, .size = sizeof(unsigned)};
    }
    if (language == Language::cuda_c && target == Language::opencl_c)
      operands_.push_back(
          {.kind = Operand::Kind::local, .size = std::max<std::size_t>(launch.shared_bytes, 16)});
    if (language == Language::opencl_c) launch.shared_bytes = total;
    return launch.shared_bytes;
  }

  void start(const std::shared_ptr<Timeline>& place, Function& function, const Launch& launch) {
    std::ranges::sort(uses_, {}, &Use::storage);  // All threads lock in this order.
    std::pmr::vector<std::unique_lock<std::mutex>> locks(&memory_);
    for (const Use& use : uses_)
      if (locks.empty() || locks.back().mutex() != &use.storage->mutex)
        locks.emplace_back(use.storage->mutex);
    for (const Use& use : uses_)
      if (use.access != Access::write) use.storage->fetch(place, use.range);
    Tickets after;
    for (const Use& use : uses_) {
      Operand& operand = operands_[use.index];
      operand.data = use.storage->memory(place);
      operand.offset = use.range.begin;
      operand.size = use.range.size;
      use.storage->add_conflicts(place, use.range, use.access, after);
    }
    const Ticket ticket = place->launch(function, launch, operands_, after);
    for (const Use& use : uses_) use.storage->note(place, use.range, use.access, ticket);
  }

 private:
  struct Use {
    Storage* storage;
    Range range;
    Access access;
    std::size_t index;
  };

  std::array<std::byte, 4096> stack_;
  std::pmr::monotonic_buffer_resource memory_{stack_.data(), stack_.size()};
  std::pmr::vector<std::uint64_t> rooms_;
  std::pmr::vector<Operand> operands_{&memory_};
  std::pmr::vector<Use> uses_{&memory_};
};

}  // namespace

class Kernel::State {
 public:
  State(Source source, std::string name) : source_(std::move(source)), name_(std::move(name)) {
    source_.language = language_ = language_of(source_);
    parameters_ = signature_of(source_, name_);
  }
  State(const State&) = delete;
  State& operator=(const State&) = delete;
  ~State() {
    for (const auto& [timeline, function] : functions_) timeline->drain();
  }

  Function& function_on(const std::shared_ptr<Timeline>& timeline) {
    const std::lock_guard lock(mutex_);
    for (const auto& [owner, function] : functions_)
      if (owner == timeline) return *function;
    Driver& driver = timeline->driver();
    const Translation translation = translate(source_, name_, driver.language);
    try {
      return *functions_.emplace_back(timeline, driver.load(translation, source_.name)).second;
    } catch (const CompileError& error) {
      if (language_ == driver.language) throw;
      throw CompileError(fmt::format(
          "{}\nIt was translated from {} C, so it may also be outside the subset that Tutti translates",
          error.what(), language_ == Language::cuda_c ? "CUDA" : "OpenCL"));
    }
  }

  void start(const std::shared_ptr<Timeline>& timeline, Launch launch, std::span<const Argument> arguments) {
    Function& function = function_on(timeline);
    const Parameter* parameter = nullptr;
    try {
      if (parameters_ && parameters_->size() != arguments.size())
        throw BadInput(fmt::format("got {} arguments, expected {}", arguments.size(), parameters_->size()));
      Call call(arguments.size());
      for (std::size_t index = 0; index < arguments.size(); ++index) {
        parameter = parameters_ ? &(*parameters_)[index] : nullptr;
        call.add(arguments[index], parameter);
      }
      parameter = nullptr;
      const std::size_t local_bytes = call.adapt(language_, timeline->driver().language, launch);
      check_launch(launch, local_bytes, function);
      if (std::min({launch.groups.x, launch.groups.y, launch.groups.z}) > 0)
        call.start(timeline, function, launch);
    } catch (const BadInput& error) {
      throw BadInput(fmt::format("{} on {}{}: {}", name_, timeline->driver().id,
                                 parameter != nullptr ? ", argument " + parameter->name : "", error.what()));
    }
  }

 private:
  Source source_;
  std::string name_;
  Language language_;
  std::optional<std::vector<Parameter>> parameters_;
  std::mutex mutex_;
  std::vector<std::pair<std::shared_ptr<Timeline>, std::unique_ptr<Function>>> functions_;
};

Kernel::Kernel(Source source, std::string name)
    : state_(std::make_shared<State>(std::move(source), std::move(name))) {}

bool Kernel::compile(const Device& device) const { return state_->function_on(device.timeline()).from_cache; }

void Kernel::start(const Device& device, const Launch& launch, std::span<const Argument> arguments) const {
  state_->start(device.timeline(), launch, arguments);
}

}  // namespace tutti::compute
