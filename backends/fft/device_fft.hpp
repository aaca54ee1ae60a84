// The libraries that transform on GPUs.
#pragma once

#include <functional>

#include "tutti/backends/device/stream.hpp"
#include "tutti/backends/fft/view.hpp"

namespace tutti::fft {

// Transforms of one or two axes, one after another in memory, in place. The first axis is the fastest. If it
// is real, its rows are as long as the complex ones that they become.
struct Batch {
  std::vector<std::int64_t> lengths;
  std::int64_t count;
  DataType type;
  bool real, backward;
  std::byte* data;  // The start of an allocation.
  Bytes size;
};

// Adds the transforms to the stream. These are empty for a stream of another backend.
using DeviceFft = std::function<void()>;
DeviceFft cufft_plan(Stream& stream, const Batch& batch);
DeviceFft vkfft_plan(Stream& stream, const Batch& batch);

}  // namespace tutti::fft
