// The messages of Tutti's algorithms for float32, as an MPI program for SMPI. It reduces nothing and its
// buffers take no memory, so SMPI pays for the messages alone.
// Usage: smpi_peer allreduce|alltoall|direct BYTES [SPEED], or smpi_peer alltoallv COUNTS_FILE
// Those are a ring, a pairwise exchange, and all at once. SPEED scales the first host's link.
#include <smpi/smpi.h>

#include <algorithm>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <iterator>
#include <simgrid/s4u/Host.hpp>
#include <simgrid/s4u/Link.hpp>
#include <string_view>
#include <vector>

namespace {

constexpr int envelope = 16;  // Bytes that SMPI adds to each message.

// All ranks share this process's globals.
char* buffer = nullptr;
int room = 0, ranks_started = 0, ranks_done = 0;
std::vector<int> counts;  // By sender, then receiver.

void slow_first_host(double speed) {
  const auto *first = simgrid::s4u::Host::by_name("host0"), *second = simgrid::s4u::Host::by_name("host1");
  std::vector<simgrid::s4u::Link*> out, in;
  first->route_to(second, out, nullptr);
  second->route_to(first, in, nullptr);
  for (simgrid::s4u::Link* link : {out.front(), in.back()})
    link->set_bandwidth(link->get_bandwidth() * speed);
}

void all_at_once(int rank, int ranks, int bytes) {
  std::vector<MPI_Request> requests;
  for (int distance = 1; distance < ranks; ++distance) {
    MPI_Irecv(buffer + room, room, MPI_BYTE, (rank - distance + ranks) % ranks, 0, MPI_COMM_WORLD,
              &requests.emplace_back());
    MPI_Isend(buffer, bytes - envelope, MPI_BYTE, (rank + distance) % ranks, 0, MPI_COMM_WORLD,
              &requests.emplace_back());
  }
  for (MPI_Request& request : requests) MPI_Wait(&request, MPI_STATUS_IGNORE);
}

void round_by_round(int rank, int ranks, bool ring, std::int64_t elements) {
  for (int round = 1; round <= (ring ? 2 : 1) * (ranks - 1); ++round) {
    const int distance = ring ? 1 : round, share = (rank - round + 2 * ranks) % ranks,
              to = (rank + distance) % ranks;
    const std::int64_t count = ring             ? (share + 1) * elements / ranks - share * elements / ranks
                               : counts.empty() ? elements / ranks
                                                : counts[rank * ranks + to];
    MPI_Sendrecv(buffer, static_cast<int>(4 * count) - envelope, MPI_BYTE, to, 0, buffer + room, room,
                 MPI_BYTE, (rank - distance + ranks) % ranks, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  }
}

}  // namespace

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  int rank = 0, ranks = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  const std::string_view pattern = argv[1];
  const std::int64_t elements = pattern == "alltoallv" ? 0 : std::stoll(argv[2]) / 4;
  if (ranks_started++ == 0) {
    if (pattern == "alltoallv") {
      std::ifstream file(argv[2]);
      counts.assign(std::istream_iterator<int>(file), {});
    }
    room = 4 * (counts.empty() ? static_cast<int>(elements / ranks + 1) : *std::ranges::max_element(counts));
    buffer = static_cast<char*>(SMPI_SHARED_MALLOC(2 * room));
    if (argc > 3) slow_first_host(std::stod(argv[3]));
  }
  if (pattern == "direct")
    all_at_once(rank, ranks, static_cast<int>(elements / ranks * 4));
  else
    round_by_round(rank, ranks, pattern == "allreduce", elements);
  if (++ranks_done == ranks) {
    std::printf("\"time_us\": %.6f\n", MPI_Wtime() * 1e6);
    SMPI_SHARED_FREE(buffer);
  }
  MPI_Finalize();
}
