#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace tutti::mpi {

// An environment variable, or "" if it is not set.
std::string text_setting(const char* name);
// Nothing if it is not set. Throws BadInput, naming it, unless it is a whole number in that range.
std::optional<int> number_setting(const char* name, int least, int most);

}  // namespace tutti::mpi
