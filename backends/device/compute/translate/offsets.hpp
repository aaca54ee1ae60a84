#pragma once

#include <string>
#include <vector>

namespace tutti::compute {

// OpenCL 1.2 cannot pass an address within a buffer: its sub-buffers must be aligned, and may not be used
// beside their parent. This gives flattened OpenCL C in which `kernel` takes a further `ulong` for each
// argument that `is_memory`, and adds those bytes to it. `extensions` are the device's, with spaces between
// them.
std::string with_offsets(const std::string& text, const std::string& kernel,
                         const std::vector<bool>& is_memory, const std::string& extensions);

}  // namespace tutti::compute
