#include "tutti/backends/device/cuda/toolkit.hpp"

#include <dlfcn.h>
#include <fmt/format.h>

#include <cstdlib>
#include <string>
#include <vector>

#include "tutti/core/base/errors.hpp"

namespace tutti::cuda {

void* open_toolkit_library(const char* variable, std::initializer_list<const char*> toolkits,
                           std::initializer_list<const char*> names) {
  if (const char* path = std::getenv(variable); path && *path) {
    if (void* library = dlopen(path, RTLD_NOW)) return library;
    throw Unavailable(fmt::format("{}: {}", variable, dlerror()));
  }
  std::vector<std::string> folders{""};
  for (const char* toolkit : toolkits)
    if (toolkit && *toolkit == '/') folders.push_back(fmt::format("{}/lib64/", toolkit));
  for (const std::string& folder : folders)
    for (const char* name : names)
      if (void* library = dlopen((folder + name).c_str(), RTLD_NOW)) return library;
  return nullptr;
}

}  // namespace tutti::cuda
