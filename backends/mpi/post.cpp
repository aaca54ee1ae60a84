#include "tutti/backends/mpi/post.hpp"

#include <chrono>
#include <thread>

namespace tutti::mpi {
namespace {

constexpr int tag = 1, receiving_slot = 0;

void pause() { std::this_thread::sleep_for(std::chrono::microseconds(50)); }

}  // namespace

void Post::send(Rank to, std::string text) {
  collect_sent();
  if (free_slots_.empty()) free_slots_.push_back(static_cast<int>(outgoing_.size()) + 1);
  Outgoing& letter = outgoing_.emplace_back(Outgoing{free_slots_.back(), std::move(text)});
  free_slots_.pop_back();
  const std::span<std::byte> bytes = std::as_writable_bytes(std::span(letter.text));
  comm_->send(letter.slot, to, tag, {&bytes, 1});
}

void Post::collect_sent() {
  for (; !outgoing_.empty() && comm_->is_done(outgoing_.front().slot); outgoing_.pop_front())
    free_slots_.push_back(outgoing_.front().slot);
}

std::optional<Post::Letter> Post::receive() {
  collect_sent();
  const std::optional<Comm::Arrival> arrival = comm_->probe(tag);
  if (!arrival) return {};
  Letter letter{arrival->from, std::string(arrival->size.value, '\0')};
  const std::span<std::byte> bytes = std::as_writable_bytes(std::span(letter.text));
  comm_->receive(receiving_slot, letter.from, tag, {&bytes, 1});
  while (!comm_->is_done(receiving_slot)) std::this_thread::yield();
  return letter;
}

Post::Letter Post::await() {
  for (;; pause())
    if (std::optional<Letter> letter = receive()) return std::move(*letter);
}

void Post::flush() {
  for (collect_sent(); !outgoing_.empty(); collect_sent()) pause();
}

}  // namespace tutti::mpi
