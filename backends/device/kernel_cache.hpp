// Compiled kernels, kept on disk for one user: in TUTTI_KERNEL_CACHE, or else in tutti/kernels under
// XDG_CACHE_HOME or ~/.cache. TUTTI_KERNEL_CACHE=off keeps none.
//
// The cache only saves time. A folder that is missing, full or open to other users, and a damaged entry, all
// count as a miss. Any number of threads and processes may use it at once.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "tutti/core/base/errors.hpp"
#include "tutti/core/base/units.hpp"

namespace tutti {

// The message holds the compiler's log.
struct CompileError : BadInput {
  using BadInput::BadInput;
};

// All that a binary depends on. An entry holds its whole key, so two keys never get each other's binary.
struct KernelKey {
  std::string_view source;
  std::string_view options;
  std::string_view device;  // With the version of its compiler.

  // A key cannot tell whether an included file has changed, so such a source is never kept.
  bool is_complete() const;
};

inline constexpr Bytes kernel_cache_limit{256 << 20};

std::optional<std::string> find_cached_kernel(const KernelKey& key);
// Beyond `limit`, the entries that were used longest ago go.
void cache_kernel(const KernelKey& key, std::string_view binary, Bytes limit = kernel_cache_limit);

}  // namespace tutti
