// MPI without <mpi.h>. Open MPI and MPICH differ in their handles and constants, so all that knows them is
// one small module for each (abi/), and everything else is built once.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <type_traits>
#include <vector>

#include "tutti/backends/runtime/network.hpp"

namespace tutti::mpi {

// A communicator, datatype or op: a pointer in Open MPI, and an int in MPICH.
using Handle = std::uintptr_t;

template <class Native>
Handle handle_of(Native native) {
  if constexpr (std::is_pointer_v<Native>)
    return reinterpret_cast<Handle>(native);
  else
    return static_cast<std::make_unsigned_t<Native>>(native);
}

// The arguments of one of the library's own collectives. `count` is that of one rank's part.
struct NativeCall {
  CollectiveKind kind;
  const void* input;
  void* output;
  int count = 0;
  Handle type = 0, op = 0;
  Rank root = 0;
  std::vector<int> send_counts, send_places, receive_counts, receive_places;  // Of a v-collective.
};

// A communicator of our own, so that no message of ours can meet one of the application's.
class Comm : public Network {
 public:
  struct Arrival {
    Rank from;
    Bytes size;
  };

  virtual Rank rank() const = 0;
  virtual int ranks() const = 0;
  virtual Handle handle() const = 0;
  virtual void allgather(const void* own, void* all, Bytes size) = 0;
  virtual void run(const NativeCall& call) = 0;
  // The next message with this tag that has no receive yet.
  virtual std::optional<Arrival> probe(int tag) = 0;
};

// A predefined datatype without gaps.
struct BasicType {
  Handle handle;
  int size;
  std::optional<DataType> element;  // If our kernels can reduce it.
  int elements = 1;                 // A complex number is two, which is right only for a sum.
};

struct BasicOp {
  Handle handle;
  ReduceOp op;
};

struct Constants {
  Handle mask;  // Of the bits of an argument that are the handle.
  Handle world, null_comm, null_type;
  const void* in_place;
  std::vector<BasicType> types;  // The most used first.
  std::vector<BasicOp> ops;

  std::optional<Handle> type_for(DataType element) const;
  std::optional<Handle> op_for(ReduceOp op) const;
};

// Its functions throw CheckFailed if MPI reports an error.
class Library {
 public:
  virtual ~Library() = default;

  virtual std::string version() const = 0;
  virtual void start(bool threads) = 0;
  // Collective. After traffic of ours just before MPI is finalized.
  virtual void settle() = 0;
  virtual void finish() = 0;
  virtual void abort(int status) = 0;
  virtual bool is_running() const = 0;
  virtual const Constants& constants() const = 0;

  // Collective, as MPI_Comm_split with the ranks in their order. Null for a negative colour.
  virtual std::unique_ptr<Comm> open(Handle comm, int colour = 0) = 0;
  // Collective, on the communicator itself. Replaces each value with the greatest on any rank.
  virtual void agree(Handle comm, std::span<std::int64_t> values) = 0;
  // Empty for an inter-communicator. A rank of another job is `no_rank`.
  virtual std::vector<Rank> ranks_in_world(Handle comm) const = 0;
  virtual Rank rank_in(Handle comm) const = 0;
  virtual Bytes size_of(Handle type) const = 0;

  // What is attached is dropped when the communicator is freed, and is not copied to its duplicates.
  virtual void attach(Handle comm, std::shared_ptr<void> state) = 0;
  virtual void* attached(Handle comm) const = 0;
  // Calls the communicator's error handler, and returns the code for the caller.
  virtual int raise_error(Handle comm) = 0;
};

// The MPI that this process has loaded, or null if there is none.
void* find_in_loaded_mpi(const char* symbol);
// Throws Unavailable if there is none, or no module for it.
Library& loaded_library();
// Loads one first if need be: the launcher's, or else whichever is installed. Throws Unavailable.
Library& load_library();
// "openmpi" or "mpich".
std::string loaded_family();

}  // namespace tutti::mpi
