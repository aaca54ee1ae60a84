#pragma once

#include "tutti/backends/device/compute/translate/tokens.hpp"
#include "tutti/backends/device/compute/translate/translate.hpp"

namespace tutti::compute {

// Takes preprocessed tokens.
Translation opencl_to_cuda(const Tokens& tokens, const std::string& kernel);

}  // namespace tutti::compute
