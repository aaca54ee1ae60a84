#pragma once

#include "tutti/backends/device/opencl/buffers.hpp"

namespace tutti::opencl {

// Collective.
std::unique_ptr<DeviceGroup> connect_group(Buffers& device, Peers& peers);

}  // namespace tutti::opencl
