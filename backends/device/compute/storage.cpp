#include "tutti/backends/device/compute/storage.hpp"

#include <fmt/core.h>

#include <cstdlib>
#include <cstring>

namespace tutti::compute {
namespace {

// Pages that the host never touches cost nothing.
Handle allocate_zeros(std::size_t size) {
  constexpr std::size_t alignment = 128;
  std::size_t room = size + alignment;
  Handle block(std::calloc(room, 1), std::free);
  if (!block) throw CheckFailed(fmt::format("out of host memory for a buffer of {} bytes", size));
  void* start = block.get();
  return {std::move(block), std::align(alignment, size, start, room)};
}

}  // namespace

Storage::Storage(std::size_t size, Place pinned_for)
    : size_(size), pinned_for_(size > 0 ? std::move(pinned_for) : nullptr) {
  Copy& host = *copies_.emplace_back(std::make_unique<Copy>());
  host.memory = pinned_for_ ? pinned_for_->allocate(size, true) : allocate_zeros(size);
  if (pinned_for_) std::memset(host.memory.get(), 0, size);
  host.states.assign({.size = static_cast<Chunk>(size)}, {true});
}

Storage::~Storage() {
  Tickets pending;
  for (const auto& copy : copies_)
    add_conflicts(copy->place, {.size = static_cast<Chunk>(size_)}, Access::write, pending);
  for (const Ticket& ticket : pending) {
    try {
      wait_for(ticket);
    } catch (const Error&) {
      continue;  // A device that has failed runs nothing more.
    }
  }
}

Storage::Copy& Storage::copy_on(const Place& place) {
  for (const auto& copy : copies_)
    if (copy->place == place) return *copy;
  return *copies_.emplace_back(
      std::make_unique<Copy>(Copy{place, place->allocate(size_, false), RangeMap<State>()}));
}

std::vector<Range> Storage::runs_of(const Copy& copy, const Range& range, bool valid) {
  std::vector<Range> runs;
  copy.states.read(range, [&](const Range& part, const State& state) {
    if (state.is_valid != valid) return;
    if (!runs.empty() && runs.back().end() == part.begin)
      runs.back().size += part.size;
    else
      runs.push_back(part);
  });
  return runs;
}

bool Storage::is_valid(const Place& place, const Range& range) const {
  return range.empty() || std::ranges::any_of(copies_, [&](const auto& copy) {
           return copy->place == place && runs_of(*copy, range, false).empty();
         });
}

// Every byte is valid somewhere. From one device to another it goes through the host, and stays valid there.
void Storage::fetch(const Place& place, const Range& range, bool is_ahead) {
  if (range.empty()) return;
  Copy& target = copy_on(place);
  if (place) {
    const std::vector<Range> stale = runs_of(target, range, false);
    for (const Range& run : stale) fetch(nullptr, run);
    for (const Range& run : stale) transfer(*copies_[0], target, run, is_ahead);
    return;
  }
  for (const auto& source : std::span(copies_).subspan(1))
    for (const Range& stale : runs_of(target, range, false))
      for (const Range& run : runs_of(*source, stale, true)) transfer(*source, target, run, is_ahead);
}

void Storage::transfer(Copy& from, Copy& to, const Range& range, bool is_ahead) {
  Tickets after;
  add_conflicts(from.place, range, Access::read, after);
  add_conflicts(to.place, range, Access::write, after);
  const Copy& on_device = to.place ? to : from;
  const Copying copying{.is_upload = to.place != nullptr,
                        .is_ahead = is_ahead,
                        .memory = on_device.memory.get(),
                        .offset = static_cast<std::size_t>(range.begin),
                        .size = static_cast<std::size_t>(range.size),
                        .host = static_cast<std::byte*>(copies_[0]->memory.get()) + range.begin};
  const Ticket ticket = on_device.place->copy(copying, after);
  copying.add_to(transfers);
  note(from.place, range, Access::read, ticket);
  to.states.assign(range, {true, ticket});
}

void Storage::add_conflicts(const Place& place, const Range& range, Access access, Tickets& tickets) {
  copy_on(place).states.read(range, [&](const Range&, const State& state) {
    if (state.writer.is_pending()) tickets.push_back(state.writer);
    if (access == Access::read) return;
    for (const Ticket& reader : state.readers)
      if (reader.is_pending()) tickets.push_back(reader);
  });
}

void Storage::note(const Place& place, const Range& range, Access access, const Ticket& ticket) {
  if (access == Access::read) {
    copy_on(place).states.update(range, [&](State& state) {
      std::erase_if(state.readers,
                    [&](const Ticket& reader) { return reader.lane == ticket.lane || !reader.is_pending(); });
      if (ticket.lane != nullptr) state.readers.push_back(ticket);
    });
    return;
  }
  for (const auto& copy : copies_) {
    if (copy->place == place)
      copy->states.assign(range, {true, ticket});
    else
      copy->states.update(range, [](State& state) { state.is_valid = false; });
  }
}

}  // namespace tutti::compute
