#pragma once

#include "tutti/backends/device/cuda/api.hpp"
#include "tutti/backends/device/cuda/cuda.hpp"

namespace tutti::cuda {

// Whether kernels on one GPU can use the memory of another.
bool reaches(int gpu, int peer);

// Collective.
std::unique_ptr<DeviceGroup> connect_group(const Context& context, const Settings& settings, Peers& peers);

}  // namespace tutti::cuda
