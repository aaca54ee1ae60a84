#pragma once

#include <doctest/doctest.h>

#include <cstdlib>
#include <numeric>
#include <set>

#include "tutti/backends/device/compute/compute.hpp"

namespace tutti::compute::testing {

// Every device here. PoCL is asked for two, so that there are always transfers between devices.
inline const std::vector<Device>& devices() {
  setenv("POCL_DEVICES", "pthread pthread", 0);
  static const std::vector<Device> found = Device::all();
  REQUIRE(found.size() >= 2);
  return found;
}

// One of each model under each interface.
inline std::vector<Device> kinds_of_device() {
  std::set<std::string> seen;
  std::vector<Device> kinds;
  for (const Device& device : devices())
    if (seen.insert(device.id().substr(0, device.id().find(':')) + device.name()).second)
      kinds.push_back(device);
  return kinds;
}

template <class Call>
std::string error_of(Call call) {
  try {
    call();
  } catch (const Error& error) {
    return error.what();
  }
  return "no error";
}

#define CHECK_SAYS(call, words)                                                   \
  do {                                                                            \
    const std::string message = tutti::compute::testing::error_of([&] { call; }); \
    CHECK_MESSAGE(message.find(words) != message.npos, message);                  \
  } while (false)

}  // namespace tutti::compute::testing
