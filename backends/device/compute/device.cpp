#include "tutti/backends/device/compute/device.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <map>

#include "tutti/backends/device/compute/timeline.hpp"

namespace tutti::compute {
namespace {

struct Interface {
  std::string_view name;
  int (*count)();
  std::unique_ptr<Driver> (*open)(int);
};

constexpr Interface interfaces[] = {{"cuda", count_cuda_devices, open_cuda_device},
                                    {"level_zero", count_level_zero_devices, open_level_zero_device},
                                    {"opencl", count_opencl_devices, open_opencl_device}};

std::shared_ptr<Timeline> open(std::string_view id) {
  std::string_view kind = id.substr(0, id.find(':'));
  const std::string_view digits = kind.size() < id.size() ? id.substr(kind.size() + 1) : "0";
  int index = -1;
  const bool is_cpu = kind == "cpu";
  const Interface* const found = std::ranges::find(interfaces, is_cpu ? "opencl" : kind, &Interface::name);
  if (std::from_chars(digits.begin(), digits.end(), index).ptr != digits.end() || index < 0 ||
      found == std::end(interfaces))
    throw BadInput(fmt::format(
        "got the device \"{}\", expected cuda, level_zero, opencl or cpu, or one with a number: cuda:1", id));
  const int count = is_cpu ? static_cast<int>(cpu_devices().size()) : found->count();
  if (index >= count)
    throw Unavailable(fmt::format("there is no device {}: found {} of that kind{}", id, count,
                                  is_cpu ? "; PoCL gives one" : ""));
  if (is_cpu) index = cpu_devices()[index];

  static std::mutex mutex;
  static std::map<std::string, std::weak_ptr<Timeline>> opened;
  const std::lock_guard lock(mutex);
  const std::string own_id = fmt::format("{}:{}", found->name, index);
  std::shared_ptr<Timeline> timeline = opened[own_id].lock();
  if (!timeline) {
    opened[own_id] = timeline = std::make_shared<Timeline>(found->open(index));
    timeline->driver().id = own_id;
  }
  return timeline;
}

std::vector<std::string> all_ids(std::string& reasons) {
  std::vector<std::string> ids;
  for (const Interface& each : interfaces) {
    try {
      for (int index = 0, count = each.count(); index < count; ++index)
        ids.push_back(fmt::format("{}:{}", each.name, index));
    } catch (const Unavailable& error) {
      reasons += fmt::format("\n  {}", error.what());
    }
  }
  return ids;
}

}  // namespace

#ifndef TUTTI_OPENCL
int count_opencl_devices() {
  throw Unavailable("no OpenCL device: Tutti was built without OpenCL's headers");
}
std::unique_ptr<Driver> open_opencl_device(int) { return nullptr; }
std::vector<int> cpu_devices() { return std::vector<int>(count_opencl_devices()); }
#endif
#ifndef TUTTI_LEVEL_ZERO
int count_level_zero_devices() {
  throw Unavailable("no Intel GPU: Tutti was built without Level Zero's headers");
}
std::unique_ptr<Driver> open_level_zero_device(int) { return nullptr; }
#endif

Device::Device(std::string_view id) : timeline_(open(id)) {}
Device::Device(std::unique_ptr<Driver> driver) : timeline_(std::make_shared<Timeline>(std::move(driver))) {}

Device::Device() {
  std::string reasons;
  const std::vector<std::string> ids = all_ids(reasons);
  if (ids.empty()) throw Unavailable("there is no device:" + reasons);
  timeline_ = open(ids[0]);
}

std::vector<Device> Device::all() {
  std::string reasons;
  const std::vector<std::string> ids = all_ids(reasons);
  return {ids.begin(), ids.end()};
}

const std::string& Device::id() const { return timeline_->driver().id; }
const std::string& Device::name() const { return timeline_->driver().name; }
Transfers Device::transfers() const { return timeline_->transfers(); }
void Device::finish() const { timeline_->finish(); }

}  // namespace tutti::compute
