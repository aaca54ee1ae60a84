#pragma once

#include <mpi.h>

#include "tutti/backends/mpi/library.hpp"
#include "tutti/core/base/errors.hpp"

namespace tutti::mpi {

template <class Native>
Native as(Handle handle) {
  if constexpr (std::is_pointer_v<Native>)
    return reinterpret_cast<Native>(handle);
  else
    return static_cast<Native>(handle);
}

[[noreturn]] inline void throw_error(int code) {
  char text[MPI_MAX_ERROR_STRING] = {};
  int length = 0;
  PMPI_Error_string(code, text, &length);
  throw CheckFailed(std::string("MPI: ") + text);
}

inline void check(int code) {
  if (code != MPI_SUCCESS) throw_error(code);
}

// Collective. Unlike a duplicate, a split does not call the application's functions that copy attributes.
std::unique_ptr<Comm> split_off(MPI_Comm parent, int colour, int key);

}  // namespace tutti::mpi
