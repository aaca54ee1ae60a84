#include "tutti/backends/device/compute/drivers/ocloc.hpp"

#include <dlfcn.h>
#include <fmt/core.h>
#include <sys/stat.h>

#include <cstdint>
#include <iterator>
#include <mutex>

#include "tutti/backends/device/kernel_cache.hpp"

namespace tutti::compute {
namespace {

using Count = std::uint32_t;
using Length = std::uint64_t;
using Byte = std::uint8_t;

struct Ocloc {
  Ocloc() {
    void* library = dlopen("libocloc.so", RTLD_NOW);
    if (library != nullptr) {
      invoke = reinterpret_cast<decltype(invoke)>(dlsym(library, "oclocInvoke"));
      free = reinterpret_cast<decltype(free)>(dlsym(library, "oclocFreeOutput"));
    }
    if (invoke == nullptr || free == nullptr)
      throw Unavailable(fmt::format("kernels for Level Zero need Intel's compiler, ocloc: {}", dlerror()));
    // Its own version is that of its interface, which does not change with a release.
    Dl_info file{};
    struct stat status {};
    if (dladdr(reinterpret_cast<void*>(invoke), &file) != 0) stat(file.dli_fname, &status);
    version = fmt::format("ocloc of {} bytes, from {}", status.st_size, status.st_mtime);
  }

  // The command line, the sources, the headers and the outputs.
  int (*invoke)(unsigned, const char**, Count, const Byte**, const Length*, const char**, Count, const Byte**,
                const Length*, const char**, Count*, Byte***, Length**, char***) = nullptr;
  int (*free)(Count*, Byte***, Length**, char***) = nullptr;
  std::string version;
  std::mutex mutex;
};

}  // namespace

Spirv compile_to_spirv(const std::string& text, const std::string& name, std::uint32_t device_id) {
  static Ocloc ocloc;
  const char* options = "-cl-std=CL1.2 -w";
  const std::string device = fmt::format("{:#06x}", device_id), maker = device + ", " + ocloc.version;
  const KernelKey key{text, options, maker};
  if (std::optional<std::string> cached = find_cached_kernel(key)) return {std::move(*cached), true};

  const char* file = "kernel.cl";
  const char* command[] = {"ocloc",        "compile", "-q", "-spv_only", "-device",
                           device.c_str(), "-file",   file, "-options",  options};
  const auto* source = reinterpret_cast<const Byte*>(text.c_str());
  const Length length = text.size() + 1;
  Count count = 0;
  Byte** outputs = nullptr;
  Length* lengths = nullptr;
  char** names = nullptr;
  const std::lock_guard lock(ocloc.mutex);
  const int status = ocloc.invoke(std::size(command), command, 1, &source, &length, &file, 0, nullptr,
                                  nullptr, nullptr, &count, &outputs, &lengths, &names);
  std::string module, log;
  for (Count index = 0; index < count; ++index) {
    const std::string_view output(reinterpret_cast<const char*>(outputs[index]), lengths[index]);
    if (std::string_view(names[index]).ends_with(".spv")) module = output;
    if (std::string_view(names[index]) == "stdout.log") log = output;
  }
  ocloc.free(&count, &outputs, &lengths, &names);
  if (status != 0 || module.empty())
    throw CompileError(fmt::format("{} does not compile with ocloc:\n{}", name, log.c_str()));
  cache_kernel(key, module);
  return {module, false};
}

}  // namespace tutti::compute
