#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "tutti/core/base/errors.hpp"

namespace tutti::compute {

class Driver;
class Timeline;

// Copies from the host's memory to a device's, and back.
struct Transfers {
  std::size_t uploads = 0, downloads = 0, uploaded_bytes = 0, downloaded_bytes = 0;

  friend bool operator==(const Transfers&, const Transfers&) = default;
};

// A handle: copies, and devices opened by the same name, are one device. Any thread may use it.
class Device {
 public:
  // "cuda", "level_zero", "opencl" or "cpu", with a number after a colon for any but the first: "cuda:1".
  // Throws Unavailable, saying why, if there is no such device.
  explicit Device(std::string_view id);
  // The first of all().
  Device();
  // For a kind of device that Tutti lacks.
  explicit Device(std::unique_ptr<Driver> driver);

  // GPUs come first. One that two interfaces reach is there twice.
  static std::vector<Device> all();

  const std::string& id() const;
  const std::string& name() const;
  Transfers transfers() const;
  // Waits for every kernel and copy that has been started on it.
  void finish() const;

  const std::shared_ptr<Timeline>& timeline() const { return timeline_; }
  friend bool operator==(const Device&, const Device&) = default;

 private:
  std::shared_ptr<Timeline> timeline_;
};

}  // namespace tutti::compute
