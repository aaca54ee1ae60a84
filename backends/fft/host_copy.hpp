#pragma once

#include "tutti/backends/fft/view.hpp"

namespace tutti::fft {

// Copies the points that two views share. With `streams` they go to memory without passing through the
// caches.
void copy_common(const View& from, const View& to, std::int64_t point_size, bool streams);

// Multiplies the points of a view whose fastest axis is packed.
void scale_view(const View& view, std::int64_t point_size, DataType type, double scale);

}  // namespace tutti::fft
