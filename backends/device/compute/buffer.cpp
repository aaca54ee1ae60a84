#include "tutti/backends/device/compute/buffer.hpp"

#include <fmt/core.h>

#include "tutti/backends/device/compute/storage.hpp"

namespace tutti::compute {

RawBuffer::RawBuffer(std::size_t count, std::size_t width, const Device* pinned_for) : size_(count * width) {
  if (count > static_cast<std::size_t>(max_chunks) / width)
    throw BadInput(
        fmt::format("got a buffer of {} elements of {} bytes, expected at most 4 TiB", count, width));
  storage_ = std::make_shared<Storage>(size_, pinned_for != nullptr ? pinned_for->timeline() : nullptr);
}

void RawBuffer::narrow(std::size_t first, std::size_t count, std::size_t width) {
  const std::size_t elements = size_ / width;
  if (first > elements || count > elements - first)
    throw BadInput(
        fmt::format("got a part of {} elements from {} on, but the buffer has {}", count, first, elements));
  offset_ += first * width;
  size_ = count * width;
}

std::byte* RawBuffer::on_host(Access access) const {
  const Range range = range_of(*this);
  std::unique_lock lock(storage_->mutex);
  if (access != Access::write) storage_->fetch(nullptr, range);
  Tickets before;
  storage_->add_conflicts(nullptr, range, access, before);
  lock.unlock();  // Other threads may use other parts meanwhile.
  for (const Ticket& ticket : before) wait_for(ticket);
  lock.lock();
  if (access != Access::read) storage_->note(nullptr, range, access, {});
  return static_cast<std::byte*>(storage_->memory(nullptr)) + offset_;
}

void RawBuffer::prefetch(const Device& device) const {
  const std::lock_guard lock(storage_->mutex);
  storage_->fetch(device.timeline(), range_of(*this), true);
}

void RawBuffer::prefetch_to_host() const {
  const std::lock_guard lock(storage_->mutex);
  storage_->fetch(nullptr, range_of(*this), true);
}

bool RawBuffer::is_valid_on(const Device& device) const {
  const std::lock_guard lock(storage_->mutex);
  return storage_->is_valid(device.timeline(), range_of(*this));
}

bool RawBuffer::is_valid_on_host() const {
  const std::lock_guard lock(storage_->mutex);
  return storage_->is_valid(nullptr, range_of(*this));
}

Transfers RawBuffer::transfers() const {
  const std::lock_guard lock(storage_->mutex);
  return storage_->transfers;
}

}  // namespace tutti::compute
