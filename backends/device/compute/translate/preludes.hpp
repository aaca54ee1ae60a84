// The files in preludes/, which the build embeds.
#pragma once

#include <string_view>

namespace tutti::compute {

extern const std::string_view opencl_vectors_text, opencl_functions_text;

}  // namespace tutti::compute
