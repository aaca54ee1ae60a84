// A plain MPI program for the drop-in. It makes seeded random calls twice, as MPI_ and as the library's own
// PMPI_, and compares every byte of the buffers. Other modes check one guarantee each.
#include <mpi.h>

#include <algorithm>
#include <chrono>
#include <complex>
#include <cstdio>
#include <cstring>
#include <numeric>
#include <random>
#include <string>
#include <thread>
#include <vector>

namespace {

enum Kind {
  allreduce,
  reduce,
  scan,
  exscan,
  reduce_scatter_block,
  reduce_scatter,
  bcast,
  allgather,
  alltoall,
  gather,
  scatter,
  allgatherv,
  alltoallv,
  gatherv,
  scatterv,
  barrier,
  kinds
};

using Bytes = std::vector<unsigned char>;

void expect(bool holds, const std::string& promise) {
  if (holds) return;
  std::fprintf(stderr, "expected that %s\n", promise.c_str());
  MPI_Abort(MPI_COMM_WORLD, 1);
}

int rank_in(MPI_Comm comm) {
  int rank = 0;
  MPI_Comm_rank(comm, &rank);
  return rank;
}

int size_of(MPI_Comm comm) {
  int ranks = 0;
  MPI_Comm_size(comm, &ranks);
  return ranks;
}

struct Element {
  MPI_Datatype type;
  int size;
  int ops;  // How many of the list apply.
  void (*write)(unsigned char*, int);
};

template <class Number>
Element element(MPI_Datatype type, int ops) {
  return {type, sizeof(Number), ops, [](unsigned char* place, int value) {
            const auto number = static_cast<Number>(std::is_unsigned_v<Number> ? value : value - 1);
            std::memcpy(place, &number, sizeof number);
          }};
}

// How this rank describes a unit of two elements: as they are, as one derived type, or with a gap between
// them.
struct Description {
  Description(const Element& element, int style) : type(element.type), is_derived(style >= 1 && style <= 2) {
    if (!is_derived) return;
    MPI_Datatype pair;
    MPI_Type_vector(2, 1, style, element.type, &pair);
    MPI_Type_create_resized(pair, 0, 2 * style * element.size, &type);
    MPI_Type_commit(&type);
    MPI_Type_free(&pair);
    count = 1, extent = 2 * style;
  }
  ~Description() {
    if (is_derived) MPI_Type_free(&type);
  }

  MPI_Datatype type;
  bool is_derived;
  int count = 2, extent = 2;  // Of a unit: in MPI's counts, and in elements.
};

struct Layout {
  std::vector<int> counts, places;
  int elements = 0;
};

// Uneven parts lie in any order, with gaps.
Layout lay_out(const std::vector<int>& units, const Description& as, bool scattered, std::mt19937& own) {
  Layout layout{std::vector<int>(units.size()), std::vector<int>(units.size())};
  std::vector<int> order(units.size());
  std::iota(order.begin(), order.end(), 0);
  if (scattered) std::shuffle(order.begin(), order.end(), own);
  int next = 0;
  for (const int rank : order) {
    layout.counts[rank] = units[rank] * as.count;
    layout.places[rank] = next * as.count;
    next += units[rank] + scattered * (own() % 3);
  }
  layout.elements = next * as.extent;
  return layout;
}

#define EITHER(name) (theirs ? PMPI_##name : MPI_##name)

void compare_one_call(MPI_Comm comm, unsigned seed) {
  const int rank = rank_in(comm), ranks = size_of(comm);
  std::mt19937 all(seed), own(seed * 1000 + rank);
  const MPI_Op ops[] = {MPI_SUM, MPI_PROD, MPI_MAX, MPI_MIN, MPI_BAND, MPI_BOR, MPI_BXOR, MPI_LOR};
  const Element elements[] = {element<double>(MPI_DOUBLE, 4),
                              element<float>(MPI_FLOAT, 4),
                              element<int>(MPI_INT, 8),
                              element<long>(MPI_LONG, 8),
                              element<short>(MPI_SHORT, 8),
                              element<unsigned>(MPI_UNSIGNED, 8),
                              element<std::uint8_t>(MPI_UINT8_T, 8),
                              element<std::int8_t>(MPI_INT8_T, 8),
                              element<std::complex<double>>(MPI_C_DOUBLE_COMPLEX, 1)};
  const auto kind = static_cast<Kind>(all() % kinds);
  const Element& element = elements[all() % std::size(elements)];
  const MPI_Op op = ops[all() % element.ops];
  constexpr int limits[] = {1, 3, 40, 400, 9000, 90'000};
  const int limit = limits[all() % std::size(limits)], root = all() % ranks, units = all() % limit;
  const bool reduces = kind <= reduce_scatter,
             uneven = kind == reduce_scatter || (kind >= allgatherv && kind != barrier);
  const bool rooted =
      kind == reduce || kind == gather || kind == scatter || kind == gatherv || kind == scatterv;
  const bool wants_in_place = all() % 3 == 0,
             in_place = wants_in_place && kind != bcast && (!rooted || rank == root);
  const bool mixes_types = !reduces && all() % 4 == 0;
  const Description sent(element, mixes_types ? own() % 5 : 0),
      received(element, mixes_types ? own() % 5 : 0);

  std::vector<int> matrix(ranks * ranks, units), to(ranks), from(ranks);
  for (int& count : matrix) count = !uneven ? units : all() % 4 == 0 ? 0 : all() % limit;
  const auto between = [&](int a, int b) {
    if (kind == alltoallv)
      return wants_in_place ? matrix[std::min(a, b) * ranks + std::max(a, b)] : matrix[a * ranks + b];
    return matrix[kind == scatterv || kind == reduce_scatter ? b : a];
  };
  for (int peer = 0; peer < ranks; ++peer) to[peer] = between(rank, peer), from[peer] = between(peer, rank);
  const bool scattered = uneven && !reduces && own() % 2 == 0;
  const Layout out = lay_out(to, sent, scattered, own), in = lay_out(from, received, scattered, own);

  Bytes inputs[2], outputs[2];
  for (Bytes* buffer : {inputs, outputs}) {
    buffer->resize((std::max(out.elements, in.elements) + 1) * element.size);
    for (std::size_t at = 0; at < buffer->size(); at += element.size)
      element.write(buffer->data() + at, op == MPI_PROD ? own() % 2 * 2 : own() % (reduces ? 7 : 100));
    buffer[1] = buffer[0];
  }
  const Bytes input = inputs[0];
  for (const bool theirs : {false, true}) {
    const bool scatters = kind == scatter || kind == scatterv, ignored = rooted && rank != root;
    void* s = in_place && !scatters ? MPI_IN_PLACE : ignored && scatters ? nullptr : inputs[theirs].data();
    void* r = in_place && scatters ? MPI_IN_PLACE : ignored && !scatters ? nullptr : outputs[theirs].data();
    const MPI_Datatype st = s && s != MPI_IN_PLACE ? sent.type : MPI_DATATYPE_NULL,
                       rt = r && r != MPI_IN_PLACE ? received.type : MPI_DATATYPE_NULL, t = element.type;
    const int n = out.counts[root], m = in.counts[root];
    const int *ns = out.counts.data(), *ps = out.places.data(), *ms = in.counts.data(),
              *qs = in.places.data();
    if (kind == allreduce) EITHER(Allreduce)(s, r, n, t, op, comm);
    if (kind == reduce && (!theirs || !wants_in_place)) EITHER(Reduce)(s, r, n, t, op, root, comm);
    // MPICH 4.0 crashes on a large reduce in place to another root than 0.
    if (kind == reduce && theirs && wants_in_place)
      PMPI_Reduce(in_place ? Bytes(outputs[1]).data() : s, r, n, t, op, root, comm);
    if (kind == scan) EITHER(Scan)(s, r, n, t, op, comm);
    if (kind == exscan) EITHER(Exscan)(s, r, n, t, op, comm);
    if (kind == reduce_scatter_block) EITHER(Reduce_scatter_block)(s, r, n, t, op, comm);
    if (kind == reduce_scatter) EITHER(Reduce_scatter)(s, r, ns, t, op, comm);
    if (kind == bcast) EITHER(Bcast)(r, m, rt, root, comm);
    if (kind == allgather) EITHER(Allgather)(s, n, st, r, m, rt, comm);
    if (kind == alltoall) EITHER(Alltoall)(s, n, st, r, m, rt, comm);
    if (kind == gather) EITHER(Gather)(s, n, st, r, m, rt, root, comm);
    if (kind == scatter) EITHER(Scatter)(s, n, st, r, m, rt, root, comm);
    if (kind == allgatherv) EITHER(Allgatherv)(s, n, st, r, ms, qs, rt, comm);
    if (kind == alltoallv) EITHER(Alltoallv)(s, ns, ps, st, r, ms, qs, rt, comm);
    if (kind == gatherv) EITHER(Gatherv)(s, n, st, r, ms, qs, rt, root, comm);
    if (kind == scatterv) EITHER(Scatterv)(s, ns, ps, st, r, m, rt, root, comm);
    if (kind == barrier) EITHER(Barrier)(comm);
    // MPI leaves these parts undefined.
    if (in_place && (kind == reduce_scatter || kind == reduce_scatter_block))
      outputs[theirs].resize(ns[rank] * element.size);
    if (kind == exscan && rank == 0 && !in_place) outputs[theirs].clear();
  }
  const std::string call = "call " + std::to_string(seed) + " of kind " + std::to_string(kind) + " on rank " +
                           std::to_string(rank);
  expect(inputs[0] == input, call + " leaves its input alone");
  expect(outputs[0] == outputs[1], call + " gives MPI's result");
}

void compare_calls(int calls, unsigned seed) {
  const int rank = rank_in(MPI_COMM_WORLD);
  MPI_Comm comms[] = {MPI_COMM_WORLD, MPI_COMM_WORLD, MPI_COMM_WORLD, MPI_COMM_NULL, MPI_COMM_NULL};
  for (int call = 0; call < calls; ++call) {
    // Freed handles come back with other members.
    if (call % 100 == 0) {
      if (call > 0) MPI_Comm_free(comms + 3), MPI_Comm_free(comms + 4);
      MPI_Comm_split(MPI_COMM_WORLD, 0, -rank, comms + 3 + call / 100 % 2);
      MPI_Comm_split(MPI_COMM_WORLD, rank % 2, 0, comms + 4 - call / 100 % 2);
    }
    // A size gets a plan only once it has recurred.
    for (int again = 0; again < (call % 7 == 0 ? 6 : 1); ++again)
      compare_one_call(comms[call % 5], seed + call);
  }
}

void compare_on_threads(int calls) {
  MPI_Comm comms[3];
  for (MPI_Comm& comm : comms) MPI_Comm_dup(MPI_COMM_WORLD, &comm);
  std::vector<std::jthread> threads;
  for (int thread = 0; thread < 3; ++thread)
    threads.emplace_back([=] {
      for (int call = 0; call < calls; ++call) compare_one_call(comms[thread], 7000 * (thread + 1) + call);
    });
}

int sum_of_ones(MPI_Comm comm, MPI_Op op = MPI_SUM) {
  int one = 1, sum = 0;
  MPI_Allreduce(&one, &sum, 1, MPI_INT, op, comm);
  return sum;
}

// Rank 1 reaches each barrier only if rank 0 moves its traffic on while it waits there.
void check_progress() {
  const int rank = rank_in(MPI_COMM_WORLD);
  std::vector<int> data(1 << 20, rank), sums(data.size());
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Barrier(MPI_COMM_WORLD);
  if (rank == 0) MPI_Irecv(data.data(), 1 << 20, MPI_INT, 1, 0, MPI_COMM_WORLD, &request);
  if (rank == 1)
    std::this_thread::sleep_for(std::chrono::milliseconds(300)),
        MPI_Ssend(data.data(), 1 << 20, MPI_INT, 0, 0, MPI_COMM_WORLD);
  MPI_Barrier(MPI_COMM_WORLD);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  expect(rank != 0 || data.back() == 1, "a receive completes during a barrier");

  MPI_Iallreduce(data.data(), sums.data(), 1 << 20, MPI_INT, MPI_MAX, MPI_COMM_WORLD, &request);
  if (rank == 1) MPI_Wait(&request, MPI_STATUS_IGNORE);
  MPI_Barrier(MPI_COMM_WORLD);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  expect(sums.back() == size_of(MPI_COMM_WORLD) - 1, "a nonblocking collective completes during a barrier");
}

void check_what_is_passed_on() {
  const int rank = rank_in(MPI_COMM_WORLD), ranks = size_of(MPI_COMM_WORLD);
  MPI_Op add_one_more;
  MPI_Op_create(
      [](void* in, void* out, int*, MPI_Datatype*) { *static_cast<int*>(out) += *static_cast<int*>(in) + 1; },
      1, &add_one_more);
  expect(sum_of_ones(MPI_COMM_WORLD, add_one_more) == 2 * ranks - 1, "the user's op is applied");

  MPI_Comm half, inter;
  MPI_Comm_split(MPI_COMM_WORLD, rank == 0, 0, &half);
  MPI_Intercomm_create(half, 0, MPI_COMM_WORLD, rank == 0, 0, &inter);
  expect(sum_of_ones(inter) == (rank == 0 ? ranks - 1 : 1), "an inter-communicator sums the other group");
  expect(sum_of_ones(MPI_COMM_SELF) == 1, "one rank sums itself");

  MPI_Comm forgiving;
  MPI_Comm_dup(MPI_COMM_WORLD, &forgiving);
  MPI_Comm_set_errhandler(forgiving, MPI_ERRORS_RETURN);
  int data = 0, kind = 0;
  MPI_Error_class(MPI_Bcast(&data, 1, MPI_INT, ranks, forgiving), &kind);
  expect(kind == MPI_ERR_ROOT && sum_of_ones(forgiving) == ranks, "a bad root gets MPI's error, and no more");
}

void use_many_communicators() {
  for (int made = 0; made < 70; ++made) {
    MPI_Comm comm;
    MPI_Comm_dup(MPI_COMM_WORLD, &comm);
    expect(sum_of_ones(comm) == size_of(comm), "every communicator works");
  }
}

// Three turns of a loop: computation, an allreduce in each half, and a broadcast.
void run_a_small_application() {
  MPI_Comm half;
  MPI_Comm_split(MPI_COMM_WORLD, rank_in(MPI_COMM_WORLD) % 2, 0, &half);
  std::vector<double> data(1000);
  for (int turn = 0; turn < 3; ++turn) {
    std::this_thread::sleep_for(std::chrono::milliseconds(50));
    MPI_Allreduce(MPI_IN_PLACE, data.data(), 1000, MPI_DOUBLE, MPI_SUM, half);
    MPI_Bcast(data.data(), 10, MPI_DOUBLE, 1, MPI_COMM_WORLD);
  }
}

// The order in which these are summed shows in the result.
void print_a_sum() {
  const int rank = rank_in(MPI_COMM_WORLD);
  float data = rank % 2 == 1 ? 1 : rank == 0 ? 1e8F : -1e8F;
  MPI_Allreduce(MPI_IN_PLACE, &data, 1, MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD);
  if (rank == 0) std::printf("%g\n", data);
}

void stop_one_rank() {
  MPI_Barrier(MPI_COMM_WORLD);
  if (rank_in(MPI_COMM_WORLD) == 1) std::this_thread::sleep_for(std::chrono::seconds(100));
  MPI_Barrier(MPI_COMM_WORLD);
}

}  // namespace

int main(int argc, char** argv) {
  const std::vector<std::string> words(argv + 1, argv + argc);
  int provided = 0;
  MPI_Init_thread(&argc, &argv,
                  std::ranges::count(words, "threads") > 0 ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE,
                  &provided);
  for (const std::string& word : words) {
    if (word == "threads") compare_on_threads(30);
    if (word == "progress") check_progress();
    if (word == "passed") check_what_is_passed_on();
    if (word == "many") use_many_communicators();
    if (word == "application") run_a_small_application();
    if (word == "sum") print_a_sum();
    if (word == "stop") stop_one_rank();
    // CALLS@SEED
    if (const auto at = word.find('@'); at != std::string::npos)
      compare_calls(std::stoi(word), std::stoi(word.substr(at + 1)));
  }
  return MPI_Finalize();
}
