// Checks a call against the kernel's declaration, where a driver would read or write out of bounds.
#pragma once

#include "tutti/backends/device/compute/driver.hpp"
#include "tutti/backends/device/compute/kernel.hpp"
#include "tutti/backends/device/compute/translate/signature.hpp"

namespace tutti::compute {

// These throw BadInput, saying what was found and expected. A parameter is null if it is not known.

// A converted number is put in `room`. Memory is left for the caller to fill in.
Operand operand_for(const Argument& argument, const Parameter* parameter, std::uint64_t& room);
Access access_of(const Argument& argument, const Parameter* parameter);
void check_launch(const Launch& launch, std::size_t local_bytes, const Function& function);

}  // namespace tutti::compute
