// An MPI program that knows nothing of Tutti. It times each collective on ordinary buffers, and prints a line
// a point: the collective, the bytes of the larger buffer, and the slowest rank's median in seconds.
// Arguments: the factor between sizes, the seconds for each point, the largest size, and optionally the only
// collectives to time.
#include <mpi.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <functional>
#include <numeric>
#include <string>
#include <string_view>
#include <vector>

namespace {

constexpr long smallest = 8, huge = 32 << 20;

int rank = 0, ranks = 0;

struct Point {
  std::vector<float> input, output;
  std::vector<int> counts, places;
  int count = 0;
};

enum Shape { none, one, each, one_at_root, each_at_root };

struct Collective {
  std::string_view name;
  Shape input, output;
  void (*call)(const float* in, float* out, int n, const int* counts, const int* places);
};

#define CALL(call)                                                                        \
  [](const float* in, float* out, [[maybe_unused]] int n, [[maybe_unused]] const int* ns, \
     [[maybe_unused]] const int* at) { call; }
#define FLOATS MPI_FLOAT
#define ALL MPI_COMM_WORLD
const Collective collectives[] = {
    {"allreduce", one, one, CALL(MPI_Allreduce(in, out, n, FLOATS, MPI_SUM, ALL))},
    {"reduce", one, one_at_root, CALL(MPI_Reduce(in, out, n, FLOATS, MPI_SUM, 0, ALL))},
    {"reduce_scatter", each, one, CALL(MPI_Reduce_scatter_block(in, out, n, FLOATS, MPI_SUM, ALL))},
    {"allgather", one, each, CALL(MPI_Allgather(in, n, FLOATS, out, n, FLOATS, ALL))},
    {"alltoall", each, each, CALL(MPI_Alltoall(in, n, FLOATS, out, n, FLOATS, ALL))},
    {"broadcast", one_at_root, one,
     CALL(MPI_Bcast(rank == 0 ? const_cast<float*>(in) : out, n, FLOATS, 0, ALL))},
    {"gather", one, each_at_root, CALL(MPI_Gather(in, n, FLOATS, out, n, FLOATS, 0, ALL))},
    {"scatter", each_at_root, one, CALL(MPI_Scatter(in, n, FLOATS, out, n, FLOATS, 0, ALL))},
    {"scan", one, one, CALL(MPI_Scan(in, out, n, FLOATS, MPI_SUM, ALL))},
    {"allgatherv", one, each, CALL(MPI_Allgatherv(in, n, FLOATS, out, ns, at, FLOATS, ALL))},
    {"alltoallv", each, each, CALL(MPI_Alltoallv(in, ns, at, FLOATS, out, ns, at, FLOATS, ALL))},
    {"gatherv", one, each_at_root, CALL(MPI_Gatherv(in, n, FLOATS, out, ns, at, FLOATS, 0, ALL))},
    {"scatterv", each_at_root, one, CALL(MPI_Scatterv(in, ns, at, FLOATS, out, n, FLOATS, 0, ALL))},
    {"barrier", none, none, [](const float*, float*, int, const int*, const int*) { MPI_Barrier(ALL); }}};

int blocks_of(Shape shape, bool is_root) {
  if (shape == none || (shape >= one_at_root && !is_root)) return 0;
  return shape == each || shape == each_at_root ? ranks : 1;
}

double slowest(double own) {
  MPI_Allreduce(MPI_IN_PLACE, &own, 1, MPI_DOUBLE, MPI_MAX, ALL);
  return own;
}

double seconds_taken(const auto& work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

// As an application would, each rank reads its last result and writes a new input first.
double time_one_call(const Collective& collective, Point& point, int turn) {
  for (std::size_t at = 0; at < point.output.size(); at += 16)
    static_cast<void>(*static_cast<volatile float*>(&point.output[at]));
  std::ranges::fill(point.input, static_cast<float>(rank + turn % 64));
  MPI_Barrier(ALL);
  MPI_Barrier(ALL);
  return seconds_taken([&] {
    collective.call(point.input.data(), point.output.data(), point.count, point.counts.data(),
                    point.places.data());
  });
}

void measure(const Collective& collective, long size, double seconds) {
  Point point;
  point.count = static_cast<int>(
      size / 4 / std::max({blocks_of(collective.input, true), blocks_of(collective.output, true), 1}));
  if (point.count == 0) return;
  point.input.resize(std::size_t(point.count) * blocks_of(collective.input, rank == 0));
  point.output.resize(std::size_t(point.count) * blocks_of(collective.output, rank == 0));
  point.counts.assign(ranks, point.count);
  point.places.resize(ranks);
  std::exclusive_scan(point.counts.begin(), point.counts.end(), point.places.begin(), 0);

  int turn = 0;
  double each_turn = 1;
  while (turn < (size >= huge ? 4 : 16))
    each_turn =
        std::min(each_turn, slowest(seconds_taken([&] { time_one_call(collective, point, turn++); })));
  std::vector<double> times(static_cast<std::size_t>(std::clamp(seconds / each_turn, 5.0, 5000.0)));
  for (double& time : times) time = time_one_call(collective, point, turn++);
  std::ranges::sort(times);
  const double median = slowest(times[times.size() / 2]);
  if (rank == 0)
    std::printf("%s %ld %g\n", collective.name.data(), collective.input == none ? 0 : size, median);
}

}  // namespace

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(ALL, &rank);
  MPI_Comm_size(ALL, &ranks);
  const long factor = argc > 3 ? std::max(2L, std::stol(argv[1])) : 4;
  const double seconds = argc > 3 ? std::stod(argv[2]) : 0.02;
  const long largest = argc > 3 ? std::stol(argv[3]) : 2 * huge;
  for (const Collective& collective : collectives) {
    if (argc > 4 && std::count(argv + 4, argv + argc, collective.name) == 0) continue;
    for (long size = smallest; size < largest && collective.input != none; size *= factor)
      measure(collective, size, seconds);
    measure(collective, largest, seconds);
  }
  return MPI_Finalize();
}
