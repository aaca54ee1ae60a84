// What a library on top of a communicator needs in order to work on its memory.
#include "tutti/backends/runtime/communicator.hpp"
#include "tutti/backends/runtime/engine.hpp"
#include "tutti/backends/runtime/launcher.hpp"

namespace tutti {

std::unique_ptr<Launcher> Communicator::launcher() const {
  return std::make_unique<Launcher>(engine_->options().device, engine_->options().timeout);
}

// The heap lies at another address in each process, so what travels is the distance from its start.
std::vector<std::byte*> Communicator::reach(const void* data, Bytes size) {
  if (device() || engine_->board().ranks() != ranks()) return {};
  const Heap& heap = engine_->allocator().heap();
  const auto base = reinterpret_cast<std::intptr_t>(heap.base());
  struct Offer {
    std::int64_t distance, reachable;
  } own{0, true};
  if (size.value > 0)
    own = {
        reinterpret_cast<std::intptr_t>(data) - base,
        engine_->board().lifelines().one_process() || heap.holds(static_cast<const std::byte*>(data), size)};
  std::vector<Offer> offers(ranks());
  allgather(&own, offers.data(), {Elements{2}, DataType::int64});
  std::vector<std::byte*> places;
  for (const Offer& offer : offers) {
    if (!offer.reachable) return {};
    places.push_back(reinterpret_cast<std::byte*>(base + offer.distance));
  }
  return places;
}

}  // namespace tutti
