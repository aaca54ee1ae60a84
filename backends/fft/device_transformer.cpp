// A stage on a GPU: one kernel gathers the box with the stage's axes fastest, a library transforms it in
// place, and another scatters it.
#include "tutti/backends/fft/device_transformer.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "tutti/backends/device/device.hpp"
#include "tutti/backends/fft/device_fft.hpp"
#include "tutti/core/base/errors.hpp"

namespace tutti {
extern const DeviceKernel copy_box_kernel;
}

namespace tutti::fft {
namespace {

// As in copy_box.cl.
struct Copy {
  std::int64_t target, source;
  Triple size, to, from;
  std::int64_t depth, target_size, source_size, real_size;
  double scale;

  std::int64_t items() const { return size[0] * ((size[1] + depth - 1) / depth * depth) * size[2]; }
};

class DeviceTransformer final : public Transformer {
 public:
  DeviceTransformer(const LocalStage& stage, DeviceRoom& room) : stage_(stage), launcher_(*room.launcher) {
    if (stage.axes.empty() || stage.before.points() == 0) return;
    const bool real = stage.point_before != stage.point_after;
    const int real_axis = !real ? -1 : stage.backward ? stage.axes.back() : stage.axes.front();
    Box complex = stage.backward ? stage.before : stage.after;
    const Box& whole = stage.backward ? stage.after : stage.before;
    std::ranges::stable_partition(complex.order,
                                  [&](int axis) { return std::ranges::count(stage.axes, axis) > 0; });
    std::ranges::stable_partition(complex.order, [&](int axis) { return axis == real_axis; });

    // An axis of one point needs no transform, and the copy makes its real points complex.
    const std::int64_t point = 2 * size_of(stage.type).value;
    Batch batch{{},
                whole.points(),
                stage.type,
                real && whole.size[real_axis] > 1,
                stage.backward,
                room.work.data(),
                room.work.size()};
    for (const int axis : std::span(complex.order).first(stage.axes.size()))
      if (whole.size[axis] > 1) batch.count /= batch.lengths.emplace_back(whole.size[axis]);
    gathered_ = transformed_ = {View::packed(complex, room.work.data(), point), point};
    if (Typed& reals = stage.backward ? transformed_ : gathered_; batch.real)
      reals.view.box.size = whole.size, reals.view.strides[real_axis] = reals.point_size = point / 2;
    if (batch.lengths.empty()) return;
    if (!(transform_ = cufft_plan(launcher_.stream(), batch)) &&
        !(transform_ = vkfft_plan(launcher_.stream(), batch)))
      throw Unavailable(
          fmt::format("no FFT library runs on {}: use the cuda backend, or opencl in a build with VkFFT",
                      launcher_.device().name()));
  }

  void run(Views from, Views to, double scale) override {
    if (stage_.before.points() == 0) return;
    if (stage_.axes.empty()) {
      copy(from, stage_.point_before, to, stage_.point_after, 1);
    } else {
      copy(from, stage_.point_before, {&gathered_.view, 1}, gathered_.point_size, 1);
      if (transform_) transform_();
      copy({&transformed_.view, 1}, transformed_.point_size, to, stage_.point_after, scale);
    }
    launcher_.finish();
  }

 private:
  struct Typed {
    View view;
    std::int64_t point_size = 0;
  };

  std::byte* allocation_of(const View& view, std::int64_t point_size) const {
    const std::optional<Allocation> found = launcher_.device().find(view.data);
    if (!found || reinterpret_cast<std::uintptr_t>(view.data) % point_size != 0)
      throw BadInput("the buffers of a transform on a device must be device memory, aligned to their points");
    return found->base;
  }

  // One launch for each two allocations.
  void copy(Views from, std::int64_t source_size, Views to, std::int64_t target_size, double scale) {
    std::map<std::pair<std::byte*, std::byte*>, std::vector<Copy>> launches;
    for (const View& source : from)
      for (const View& target : to) {
        Box common = intersection(target.box, source.box);
        if (common.points() == 0) continue;
        const bool transposes = source.box.order[0] != common.order[0];
        if (source.box.order[0] == common.order[2]) std::swap(common.order[1], common.order[2]);
        const auto ordered = [&](const Triple& by_axis) {
          return Triple{by_axis[common.order[0]], by_axis[common.order[1]], by_axis[common.order[2]]};
        };
        const std::pair bases(allocation_of(target, target_size), allocation_of(source, source_size));
        launches[bases].push_back({target.at(common.first) - bases.first,
                                   source.at(common.first) - bases.second, ordered(common.size),
                                   ordered(target.strides), ordered(source.strides), transposes ? 8 : 1,
                                   target_size, source_size, size_of(stage_.type).value, scale});
      }
    for (const auto& [bases, copies] : launches) {
      const std::int64_t items = std::ranges::max(copies, {}, &Copy::items).items();
      if (items > std::int64_t{1} << 31) throw NotApplicable("a device's box may have at most 2^31 points");
      launcher_.launch(copy_box_kernel, bases.first, bases.second, items, copies);
    }
  }

  LocalStage stage_;
  Launcher& launcher_;
  Typed gathered_, transformed_;
  DeviceFft transform_;
};

}  // namespace

std::unique_ptr<Transformer> device_transformer(const LocalStage& stage, DeviceRoom& room) {
  return std::make_unique<DeviceTransformer>(stage, room);
}

}  // namespace tutti::fft
