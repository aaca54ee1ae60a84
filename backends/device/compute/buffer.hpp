#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <type_traits>

#include "tutti/backends/device/compute/device.hpp"

namespace tutti::compute {

class Storage;

// `write` promises that every element is overwritten, so nothing is fetched first.
enum class Access : std::uint8_t { read, write, read_write };

// What a Buffer is, in bytes.
class RawBuffer {
 public:
  // Starts the copies that the next use there would need, without waiting for them.
  void prefetch(const Device& device) const;
  void prefetch_to_host() const;

  // Whether all of it is there, or on its way.
  bool is_valid_on(const Device& device) const;
  bool is_valid_on_host() const;
  // Of the whole buffer that this may be a part of.
  Transfers transfers() const;

  Storage& storage() const { return *storage_; }
  std::size_t offset_bytes() const { return offset_; }
  std::size_t size_bytes() const { return size_; }

 protected:
  RawBuffer(std::size_t count, std::size_t width, const Device* pinned_for);
  void narrow(std::size_t first, std::size_t count, std::size_t width);
  std::byte* on_host(Access access) const;

 private:
  std::shared_ptr<Storage> storage_;
  std::size_t offset_ = 0, size_ = 0;
};

// An array that knows which of its elements are up to date on the host and on each device. It starts as
// zeros. A handle: copies and parts share the elements. The last to go waits for the work that uses them.
template <class T>
class Buffer : public RawBuffer {
  static_assert(std::is_trivially_copyable_v<T> && !std::is_pointer_v<T> && alignof(T) <= 128);

 public:
  explicit Buffer(std::size_t count) : RawBuffer(count, sizeof(T), nullptr) {}
  explicit Buffer(std::span<const T> values) : Buffer(values.size()) {
    std::ranges::copy(values, write().begin());
  }
  // In host memory that `device` copies at full speed, and while the caller goes on.
  static Buffer pinned(std::size_t count, const Device& device) { return Buffer(count, device); }

  std::size_t size() const { return size_bytes() / sizeof(T); }
  // Throws BadInput unless it lies within this one.
  Buffer part(std::size_t first, std::size_t count) const {
    Buffer result = *this;
    result.narrow(first, count, sizeof(T));
    return result;
  }

  // The elements on the host, once the work before has ended. Ask again after a kernel or prefetch has used
  // them.
  std::span<const T> read() const { return elements(Access::read); }
  std::span<T> write() const { return elements(Access::write); }
  std::span<T> read_write() const { return elements(Access::read_write); }

 private:
  Buffer(std::size_t count, const Device& device) : RawBuffer(count, sizeof(T), &device) {}
  std::span<T> elements(Access access) const { return {reinterpret_cast<T*>(on_host(access)), size()}; }
};

template <class T>
Buffer(const std::vector<T>&) -> Buffer<T>;

}  // namespace tutti::compute
