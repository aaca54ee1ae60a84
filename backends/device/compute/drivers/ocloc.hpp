#pragma once

#include <cstdint>
#include <string>

namespace tutti::compute {

struct Spirv {
  std::string module;
  bool from_cache = false;
};

// Level Zero's specification takes SPIR-V but no source, so Intel's offline compiler, which comes with its
// driver, makes that from OpenCL C. Throws CompileError with its log, or Unavailable if it is missing.
Spirv compile_to_spirv(const std::string& text, const std::string& name, std::uint32_t device_id);

}  // namespace tutti::compute
