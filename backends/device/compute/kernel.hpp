#pragma once

#include <array>
#include <bit>
#include <optional>

#include "tutti/backends/device/compute/buffer.hpp"
#include "tutti/backends/device/compute/launch.hpp"
#include "tutti/backends/device/compute/source.hpp"
#include "tutti/backends/device/kernel_cache.hpp"
#include "tutti/core/base/data_type.hpp"

namespace tutti::compute {

template <class T>
constexpr std::optional<DataType> number_type_of() {
  if constexpr (std::is_enum_v<T>) return number_type_of<std::underlying_type_t<T>>();
  if (std::is_same_v<T, float>) return DataType::float32;
  if (std::is_same_v<T, double>) return DataType::float64;
  if (!std::is_integral_v<T> || sizeof(T) > 8) return {};
  const DataType narrowest = std::is_signed_v<T> ? DataType::int8 : DataType::uint8;
  return static_cast<DataType>(static_cast<int>(narrowest) + std::countr_zero(sizeof(T)));
}

// It refers to what it was made from, so make it in the call.
struct Argument {
  Argument() = default;
  Argument(std::nullptr_t) {}
  // Unmarked, it is read where the kernel says const, and otherwise read and written.
  template <class T>
  Argument(const Buffer<T>& elements, std::optional<Access> mark = {})
      : buffer(&elements), access(mark), number(number_type_of<T>()) {}
  template <class T>
  requires(std::is_trivially_copyable_v<T> && !std::is_pointer_v<T> && !std::is_array_v<T> &&
           !std::is_same_v<T, Argument>) Argument(const T& plain)
      : value(&plain), size(sizeof(T)), number(number_type_of<T>()) {}

  const RawBuffer* buffer = nullptr;
  std::optional<Access> access;
  const void* value = nullptr;
  std::size_t size = 0;  // Of the value, or of local memory.
  bool is_local = false;
  std::optional<DataType> number;
};

template <class T>
Argument read(const Buffer<T>& buffer) {
  return {buffer, Access::read};
}
template <class T>
Argument write(const Buffer<T>& buffer) {
  return {buffer, Access::write};
}
template <class T>
Argument read_write(const Buffer<T>& buffer) {
  return {buffer, Access::read_write};
}

// For a `local T*` of OpenCL C.
template <class T>
Argument local(std::size_t count) {
  Argument argument;
  argument.size = std::min(count, SIZE_MAX / 1024 / sizeof(T)) * sizeof(T);
  argument.is_local = true;
  return argument;
}

// One kernel of a source in OpenCL C or CUDA C, for any device. A handle, which any thread may use. The last
// to go waits for the devices that it ran on.
class Kernel {
 public:
  // `name` may be a CUDA template with its arguments: "sum<float, 256>".
  Kernel(Source source, std::string name);
  Kernel(std::string text, std::string name) : Kernel(Source{std::move(text)}, std::move(name)) {}

  // The first launch on a device does this itself. Returns whether the binary came from the cache on disk.
  // Throws CompileError with the compiler's log.
  bool compile(const Device& device) const;

  // Starts it after the work that it depends on, and the copies that it needs. Numbers convert to the
  // kernel's types. Throws BadInput, having started nothing, if the arguments or the launch do not fit the
  // kernel.
  template <class... Arguments>
  void operator()(const Device& device, const Launch& launch, const Arguments&... arguments) const {
    start(device, launch, std::array<Argument, sizeof...(Arguments)>{Argument(arguments)...});
  }
  void start(const Device& device, const Launch& launch, std::span<const Argument> arguments) const;

 private:
  class State;
  std::shared_ptr<State> state_;
};

}  // namespace tutti::compute
