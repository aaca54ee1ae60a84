#pragma once

#include "tutti/backends/mpi/library.hpp"

namespace tutti::mpi {

// Counts or displacements, which are 64 bits wide in MPI 4's large-count functions.
class Numbers {
 public:
  Numbers() = default;
  Numbers(const int* narrow) : narrow_(narrow) {}
  Numbers(const std::int64_t* wide) : wide_(wide) {}

  explicit operator bool() const { return narrow_ || wide_; }
  std::int64_t operator[](Rank rank) const { return narrow_ ? narrow_[rank] : wide_[rank]; }

 private:
  const int* narrow_ = nullptr;
  const std::int64_t* wide_ = nullptr;
};

// One of a call's two buffers, as the application gave it. What MPI ignores on a rank may be anything.
struct Side {
  const void* data = nullptr;
  Handle type = 0;
  std::int64_t count = 0;
  Numbers counts, places;

  std::byte* bytes() const { return static_cast<std::byte*>(const_cast<void*>(data)); }
};

struct Invocation {
  CollectiveKind kind;
  Handle comm;
  Side send, receive;
  Handle op = 0;
  Rank root = 0;
};

// Who did a call, and why if it was MPI.
enum class Outcome {
  handled,
  datatype,
  op,
  other_rank,
  inter_communicator,
  one_rank,
  small_across_nodes,
  device,
  limit,
  invalid
};

// The MPI result if Tutti has done the call, and nothing if MPI is to do it. All ranks get the same answer.
std::optional<int> take(Invocation call) noexcept;
void after_init() noexcept;
void before_finalize() noexcept;

// Notes when a call ends, whoever did it.
struct Returning {
  Returning() = default;
  Returning(const Returning&) = delete;
  Returning& operator=(const Returning&) = delete;
  ~Returning();
};

}  // namespace tutti::mpi
