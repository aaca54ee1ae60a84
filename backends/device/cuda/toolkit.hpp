#pragma once

#include <initializer_list>

namespace tutti::cuda {

// Opens the library that the environment variable names, or else the first of `names` that the system's
// search or one of the toolkits has. Null if there is none; throws Unavailable if the variable names no
// library.
void* open_toolkit_library(const char* variable, std::initializer_list<const char*> toolkits,
                           std::initializer_list<const char*> names);

}  // namespace tutti::cuda
