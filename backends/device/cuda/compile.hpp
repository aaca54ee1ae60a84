// CUDA C, compiled at run time by NVRTC. That needs neither a GPU nor its driver.
//
// NVRTC is the library that TUTTI_NVRTC names. Otherwise it is looked for where the system keeps libraries,
// and then in the toolkit: under CUDA_HOME, CUDA_PATH or /usr/local/cuda.
#pragma once

#include <string>
#include <vector>

#include "tutti/backends/device/kernel_cache.hpp"

namespace tutti::cuda {

struct Source {
  std::string text;
  std::string name = "kernel.cu";  // As the compiler's log calls it.
  std::vector<std::string> options;
  // Kernels without `extern "C"`, such as "scale" or "sum<float>", whose symbols are wanted.
  std::vector<std::string> kernels;
};

struct Binary {
  std::string image;                 // For Context::load.
  std::vector<std::string> symbols;  // Of the source's `kernels`, for Context::function.
  bool from_cache = false;
};

// Such as "NVRTC 13.0". Both functions throw Unavailable, saying why, if NVRTC is not installed.
std::string compiler_version();

// Gives a cubin, or PTX if the architecture is newer than the compiler, and keeps it in the kernel cache.
// Throws CompileError with the compiler's log.
Binary compile(const Source& source, int architecture);

}  // namespace tutti::cuda
