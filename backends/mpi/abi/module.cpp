// Built once for each MPI, and linked to none: it binds to the copy that the program has loaded.
#include <algorithm>
#include <bit>
#include <numeric>
#include <thread>

#include "tutti/backends/mpi/abi/native.hpp"

namespace tutti::mpi {
namespace {

enum class Number { none, signed_integer, unsigned_integer, real, complex };

std::optional<DataType> element_of(Number number, int size) {
  const int bits = std::countr_zero(static_cast<unsigned>(size)) - (number == Number::complex);
  if (number == Number::none || bits > 3) return {};
  if (number >= Number::real)
    return bits < 2 ? std::nullopt : std::optional(bits == 2 ? DataType::float32 : DataType::float64);
  return static_cast<DataType>(
      static_cast<int>(number == Number::signed_integer ? DataType::int8 : DataType::uint8) + bits);
}

std::vector<BasicType> basic_types() {
  std::vector<BasicType> types;
  const auto add = [&](Number number, std::initializer_list<MPI_Datatype> natives) {
    for (MPI_Datatype type : natives) {
      int size = 0;
      if (type != MPI_DATATYPE_NULL) check(PMPI_Type_size(type, &size));
      if (size > 0)
        types.push_back({handle_of(type), size, element_of(number, size), number == Number::complex ? 2 : 1});
    }
  };
  add(Number::real, {MPI_DOUBLE, MPI_FLOAT});
  add(Number::signed_integer, {MPI_INT, MPI_LONG});
  add(Number::none, {MPI_BYTE, MPI_CHAR});
  add(Number::signed_integer, {MPI_LONG_LONG, MPI_INT64_T, MPI_INT32_T, MPI_INTEGER, MPI_SHORT,
                               MPI_SIGNED_CHAR, MPI_INT16_T, MPI_INT8_T, MPI_AINT, MPI_OFFSET, MPI_COUNT});
  add(Number::unsigned_integer,
      {MPI_UNSIGNED, MPI_UNSIGNED_LONG, MPI_UNSIGNED_LONG_LONG, MPI_UINT64_T, MPI_UINT32_T, MPI_UNSIGNED_CHAR,
       MPI_UNSIGNED_SHORT, MPI_UINT16_T, MPI_UINT8_T});
  add(Number::real, {MPI_DOUBLE_PRECISION, MPI_REAL, MPI_LONG_DOUBLE});
  add(Number::complex, {MPI_C_DOUBLE_COMPLEX, MPI_C_FLOAT_COMPLEX, MPI_DOUBLE_COMPLEX, MPI_COMPLEX,
                        MPI_CXX_DOUBLE_COMPLEX, MPI_CXX_FLOAT_COMPLEX});
#ifdef MPI_REAL8
  add(Number::real, {MPI_REAL8, MPI_REAL4});
  add(Number::signed_integer, {MPI_INTEGER8, MPI_INTEGER4});
#endif
  add(Number::none, {MPI_PACKED, MPI_WCHAR, MPI_C_BOOL, MPI_CXX_BOOL, MPI_LOGICAL, MPI_CHARACTER, MPI_2INT,
                     MPI_C_LONG_DOUBLE_COMPLEX});
  return types;
}

class NativeLibrary final : public Library {
 public:
  std::string version() const override {
    std::string text(MPI_MAX_LIBRARY_VERSION_STRING, '\0');
    int length = 0;
    check(PMPI_Get_library_version(text.data(), &length));
    std::ranges::replace(text, '\t', ' ');
    return text.substr(0, text.find_first_of(std::string_view(",\n\0", 3)));
  }

  void start(bool threads) override {
    int provided = 0;
    check(PMPI_Init_thread(nullptr, nullptr, threads ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE, &provided));
  }

  // Between nodes, MPICH before 4.2 hangs in MPI_Finalize if a rank gets there while another is still in a
  // call.
  void settle() override {
#if defined(MPICH_NUMVERSION) && MPICH_NUMVERSION < 40200000
    MPI_Comm node = MPI_COMM_NULL;
    int comparison = 0;
    PMPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node);
    PMPI_Comm_compare(MPI_COMM_WORLD, node, &comparison);
    PMPI_Comm_free(&node);
    if (comparison != MPI_UNEQUAL) return;
    PMPI_Barrier(MPI_COMM_WORLD);
    std::this_thread::sleep_for(std::chrono::milliseconds(500));
#endif
  }

  void finish() override { settle(), PMPI_Finalize(); }
  void abort(int status) override { PMPI_Abort(MPI_COMM_WORLD, status); }

  bool is_running() const override {
    int started = 0, finished = 0;
    PMPI_Initialized(&started);
    PMPI_Finalized(&finished);
    return started && !finished;
  }

  const Constants& constants() const override {
    static const auto* constants = new Constants{~Handle{0} >> 8 * (sizeof(Handle) - sizeof(MPI_Comm)),
                                                 handle_of(MPI_COMM_WORLD),
                                                 handle_of(MPI_COMM_NULL),
                                                 handle_of(MPI_DATATYPE_NULL),
                                                 MPI_IN_PLACE,
                                                 basic_types(),
                                                 {{handle_of(MPI_SUM), ReduceOp::sum},
                                                  {handle_of(MPI_MAX), ReduceOp::max},
                                                  {handle_of(MPI_MIN), ReduceOp::min},
                                                  {handle_of(MPI_PROD), ReduceOp::prod},
                                                  {handle_of(MPI_BAND), ReduceOp::bit_and},
                                                  {handle_of(MPI_BOR), ReduceOp::bit_or},
                                                  {handle_of(MPI_BXOR), ReduceOp::bit_xor}}};
    return *constants;
  }

  std::unique_ptr<Comm> open(Handle comm, int colour) override {
    return split_off(as<MPI_Comm>(comm), colour, 0);
  }

  void agree(Handle comm, std::span<std::int64_t> values) override {
    check(PMPI_Allreduce(MPI_IN_PLACE, values.data(), static_cast<int>(values.size()), MPI_INT64_T, MPI_MAX,
                         as<MPI_Comm>(comm)));
  }

  std::vector<Rank> ranks_in_world(Handle handle) const override {
    const auto comm = as<MPI_Comm>(handle);
    int inter = 0, size = 0;
    check(PMPI_Comm_test_inter(comm, &inter));
    if (inter) return {};
    MPI_Group own{}, world{};
    check(PMPI_Comm_size(comm, &size));
    check(PMPI_Comm_group(comm, &own));
    check(PMPI_Comm_group(MPI_COMM_WORLD, &world));
    std::vector<Rank> ranks(size), in_world(size);
    std::iota(ranks.begin(), ranks.end(), 0);
    check(PMPI_Group_translate_ranks(own, size, ranks.data(), world, in_world.data()));
    PMPI_Group_free(&own);
    PMPI_Group_free(&world);
    std::ranges::replace(in_world, MPI_UNDEFINED, no_rank);
    return in_world;
  }

  Rank rank_in(Handle comm) const override {
    Rank rank = 0;
    check(PMPI_Comm_rank(as<MPI_Comm>(comm), &rank));
    return rank;
  }

  Bytes size_of(Handle type) const override {
    MPI_Count size = 0;
    check(PMPI_Type_size_x(as<MPI_Datatype>(type), &size));
    return Bytes{size};
  }

  void attach(Handle comm, std::shared_ptr<void> state) override {
    check(PMPI_Comm_set_attr(as<MPI_Comm>(comm), key(), new std::shared_ptr<void>(std::move(state))));
  }

  void* attached(Handle comm) const override {
    std::shared_ptr<void>* state = nullptr;
    int found = 0;
    check(PMPI_Comm_get_attr(as<MPI_Comm>(comm), key(), static_cast<void*>(&state), &found));
    return found ? state->get() : nullptr;
  }

  int raise_error(Handle comm) override {
    PMPI_Comm_call_errhandler(as<MPI_Comm>(comm), MPI_ERR_OTHER);
    return MPI_ERR_OTHER;
  }

 private:
  static int key() {
    static const int key = [] {
      const auto drop = [](MPI_Comm, int, void* state, void*) {
        delete static_cast<std::shared_ptr<void>*>(state);
        return MPI_SUCCESS;
      };
      int made = 0;
      check(PMPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, drop, &made, nullptr));
      return made;
    }();
    return key;
  }
};

}  // namespace
}  // namespace tutti::mpi

extern "C" [[gnu::visibility("default")]] tutti::mpi::Library* tutti_mpi_library() {
  static auto* library = new tutti::mpi::NativeLibrary;  // MPI may be called until the very end of a process.
  return library;
}
