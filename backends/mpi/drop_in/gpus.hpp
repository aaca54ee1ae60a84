// Tells device memory from the host's. It loads and initialises no driver: only one that the application uses
// can have given it a buffer.
#pragma once

#include <memory>
#include <optional>

#include "tutti/backends/device/device.hpp"

namespace tutti::mpi {

enum class GpuKind : std::uint8_t { cuda = 1, level_zero };

struct Gpu {
  GpuKind kind;
  int index = 0;
  void *context = nullptr, *device = nullptr;  // Level Zero's handles, if they are known.
};

// Nothing for host memory.
std::optional<Gpu> gpu_holding(const void* pointer);
std::shared_ptr<Device> open_gpu(const Gpu& gpu);
// Whether the application has loaded a driver, or this machine has NVIDIA's for it to load.
bool may_use_gpus();

// The library if the application has loaded it. It then stays loaded.
void* already_loaded(const char* file);
// These two are built only with the level_zero backend.
std::optional<Gpu> level_zero_gpu_holding(const void* pointer);
std::shared_ptr<Device> open_level_zero_gpu(Gpu gpu);

inline constexpr const char* level_zero_loader = "libze_loader.so.1";

}  // namespace tutti::mpi
