#include "tutti/backends/fft/host_copy.hpp"

#include <cstring>

#include "tutti/backends/kernels/stream.hpp"

namespace tutti::fft {
namespace {

constexpr std::int64_t rows_ahead = 4;
constexpr Bytes longest_prefetch{1024};

void prefetch(const std::byte* row, Bytes size) {
  for (std::int64_t at = 0; at < size.value; at += 64) __builtin_prefetch(row + at, 0, 2);
}

// Calls visit(first point) for each row along the box's fastest axis.
template <class Visit>
void for_each_row(const Box& box, Visit visit) {
  const auto [fast, middle, slow] = box.order;
  Triple point = box.first;
  for (; point[slow] < box.end(slow); ++point[slow])
    for (point[middle] = box.first[middle]; point[middle] < box.end(middle); ++point[middle]) visit(point);
}

template <int size>
void copy_spaced(std::byte* to, std::int64_t to_stride, const std::byte* from, std::int64_t from_stride,
                 std::int64_t count) {
  for (std::int64_t i = 0; i < count; ++i) std::memcpy(to + i * to_stride, from + i * from_stride, size);
}

template <class Real>
void multiply(std::byte* row, std::int64_t size, double scale) {
  auto* values = reinterpret_cast<Real*>(row);
  const std::int64_t count = size / std::int64_t{sizeof(Real)};
#pragma omp simd
  for (std::int64_t i = 0; i < count; ++i) values[i] *= static_cast<Real>(scale);
}

}  // namespace

void copy_common(const View& from, const View& to, std::int64_t point_size, bool streams) {
  const Box common = intersection(to.box, from.box);
  if (common.points() == 0) return;
  const int fast = common.order[0], across = common.order[1];
  const Bytes row{common.size[fast] * point_size};
  if (from.strides[fast] == point_size && to.strides[fast] == point_size)
    return for_each_row(common, [&](const Triple& point) {
      // A processor's own prefetcher does not follow short rows that lie apart.
      if (!streams && point[across] + rows_ahead < common.end(across))
        prefetch(from.at(point) + rows_ahead * from.strides[across], std::min(row, longest_prefetch));
      if (streams)
        stream(to.at(point), from.at(point), row);
      else
        std::memcpy(to.at(point), from.at(point), row.value);
    });
  const auto copy = point_size == 16 ? copy_spaced<16> : point_size == 8 ? copy_spaced<8> : copy_spaced<4>;
  for_each_row(common, [&](const Triple& point) {
    copy(to.at(point), to.strides[fast], from.at(point), from.strides[fast], common.size[fast]);
  });
}

void scale_view(const View& view, std::int64_t point_size, DataType type, double scale) {
  if (scale == 1) return;
  for_each_row(view.box, [&](const Triple& point) {
    (type == DataType::float64
         ? multiply<double>
         : multiply<float>)(view.at(point), view.box.size[view.box.order[0]] * point_size, scale);
  });
}

}  // namespace tutti::fft
