// The functions that an application calls. A handle is an int in MPICH and a pointer in Open MPI, but either
// takes one register or stack slot, so one set of functions serves both.
#include <cstdio>
#include <cstdlib>

#include "tutti/backends/mpi/drop_in/invocation.hpp"

using tutti::mpi::Handle;
using enum tutti::CollectiveKind;

namespace {

void* own_function(const char* name) {
  void* function = tutti::mpi::find_in_loaded_mpi(name);
  if (function) return function;
  std::fprintf(stderr, "tutti: this program has loaded no MPI that has %s\n", name);
  std::abort();
}

// Each use has its own type of lambda, and so its own cached function.
template <class Name, class... Arguments>
int pass_on(Name name, Arguments... arguments) {
  static const auto function = reinterpret_cast<int (*)(Arguments...)>(own_function(name().c_str()));
  return function(arguments...);
}

template <class Name, class... Arguments>
int dispatch(const tutti::mpi::Invocation& call, Name name, Arguments... arguments) {
  const tutti::mpi::Returning returning;
  const std::optional<int> result = tutti::mpi::take(call);
  return result ? *result : pass_on(name, arguments...);
}

int started(int result) {
  if (result == 0) tutti::mpi::after_init();
  return result;
}

}  // namespace

// Names the MPI library's own version of the function that it is used in.
#define OWN [name = __func__] { return std::string("P") + name; }

// NOLINTBEGIN(bugprone-macro-parentheses)
#define REDUCTION(name, kind, Count)                                                                        \
  int name(const void* in, void* out, Count count, Handle type, Handle op, Handle comm) {                   \
    return dispatch({kind, comm, {in, type, count}, {out, type, count}, op}, OWN, in, out, count, type, op, \
                    comm);                                                                                  \
  }

#define EXCHANGE(name, kind, Count)                                                                       \
  int name(const void* in, Count sent, Handle in_type, void* out, Count received, Handle out_type,        \
           Handle comm) {                                                                                 \
    return dispatch({kind, comm, {in, in_type, sent}, {out, out_type, received}}, OWN, in, sent, in_type, \
                    out, received, out_type, comm);                                                       \
  }

#define ROOTED(name, kind, Count)                                                                            \
  int name(const void* in, Count sent, Handle in_type, void* out, Count received, Handle out_type, int root, \
           Handle comm) {                                                                                    \
    return dispatch({kind, comm, {in, in_type, sent}, {out, out_type, received}, 0, root}, OWN, in, sent,    \
                    in_type, out, received, out_type, root, comm);                                           \
  }

#define COLLECTIVES(suffix, Count)                                                                           \
  REDUCTION(MPI_Allreduce##suffix, allreduce, Count)                                                         \
  REDUCTION(MPI_Reduce_scatter_block##suffix, reduce_scatter, Count)                                         \
  REDUCTION(MPI_Scan##suffix, scan, Count)                                                                   \
  REDUCTION(MPI_Exscan##suffix, exscan, Count)                                                               \
  EXCHANGE(MPI_Allgather##suffix, allgather, Count)                                                          \
  EXCHANGE(MPI_Alltoall##suffix, alltoall, Count)                                                            \
  ROOTED(MPI_Gather##suffix, gather, Count)                                                                  \
  ROOTED(MPI_Scatter##suffix, scatter, Count)                                                                \
  int MPI_Bcast##suffix(void* data, Count count, Handle type, int root, Handle comm) {                       \
    return dispatch({broadcast, comm, {data, type, count}, {data, type, count}, 0, root}, OWN, data, count,  \
                    type, root, comm);                                                                       \
  }                                                                                                          \
  int MPI_Reduce##suffix(const void* in, void* out, Count count, Handle type, Handle op, int root,           \
                         Handle comm) {                                                                      \
    return dispatch({reduce, comm, {in, type, count}, {out, type, count}, op, root}, OWN, in, out, count,    \
                    type, op, root, comm);                                                                   \
  }                                                                                                          \
  int MPI_Reduce_scatter##suffix(const void* in, void* out, const Count* counts, Handle type, Handle op,     \
                                 Handle comm) {                                                              \
    return dispatch({reduce_scatterv, comm, {in, type, 0, counts}, {out, type, 0, counts}, op}, OWN, in,     \
                    out, counts, type, op, comm);                                                            \
  }                                                                                                          \
  int MPI_Allgatherv##suffix(const void* in, Count sent, Handle in_type, void* out, const Count* received,   \
                             const Count* to, Handle out_type, Handle comm) {                                \
    return dispatch({allgatherv, comm, {in, in_type, sent}, {out, out_type, 0, received, to}}, OWN, in,      \
                    sent, in_type, out, received, to, out_type, comm);                                       \
  }                                                                                                          \
  int MPI_Gatherv##suffix(const void* in, Count sent, Handle in_type, void* out, const Count* received,      \
                          const Count* to, Handle out_type, int root, Handle comm) {                         \
    return dispatch({gatherv, comm, {in, in_type, sent}, {out, out_type, 0, received, to}, 0, root}, OWN,    \
                    in, sent, in_type, out, received, to, out_type, root, comm);                             \
  }                                                                                                          \
  int MPI_Scatterv##suffix(const void* in, const Count* sent, const Count* from, Handle in_type, void* out,  \
                           Count received, Handle out_type, int root, Handle comm) {                         \
    return dispatch({scatterv, comm, {in, in_type, 0, sent, from}, {out, out_type, received}, 0, root}, OWN, \
                    in, sent, from, in_type, out, received, out_type, root, comm);                           \
  }                                                                                                          \
  int MPI_Alltoallv##suffix(const void* in, const Count* sent, const Count* from, Handle in_type, void* out, \
                            const Count* received, const Count* to, Handle out_type, Handle comm) {          \
    return dispatch({alltoallv, comm, {in, in_type, 0, sent, from}, {out, out_type, 0, received, to}}, OWN,  \
                    in, sent, from, in_type, out, received, to, out_type, comm);                             \
  }
// NOLINTEND(bugprone-macro-parentheses)

extern "C" {

COLLECTIVES(, int)
COLLECTIVES(_c, std::int64_t)

int MPI_Barrier(Handle comm) { return dispatch({barrier, comm}, OWN, comm); }

int MPI_Init(int* count, char*** words) { return started(pass_on(OWN, count, words)); }

int MPI_Init_thread(int* count, char*** words, int wanted, int* provided) {
  return started(pass_on(OWN, count, words, wanted, provided));
}

int MPI_Finalize() {
  tutti::mpi::before_finalize();
  return pass_on(OWN);
}
}
