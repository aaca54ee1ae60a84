#include <algorithm>

#include "tutti/backends/mpi/abi/native.hpp"

namespace tutti::mpi {
namespace {

constexpr std::size_t longest_run = 1 << 30;

class OwnComm final : public Comm {
 public:
  explicit OwnComm(MPI_Comm comm) : comm_(comm) {
    PMPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
    PMPI_Comm_rank(comm, &rank_);
    PMPI_Comm_size(comm, &ranks_);
    PMPI_Query_thread(&thread_level_);
  }
  OwnComm(const OwnComm&) = delete;
  OwnComm& operator=(const OwnComm&) = delete;
  ~OwnComm() override {
    int finished = 0;
    PMPI_Finalized(&finished);
    if (!finished) PMPI_Comm_free(&comm_);
  }

  Rank rank() const override { return rank_; }
  int ranks() const override { return ranks_; }
  Handle handle() const override { return handle_of(comm_); }
  bool allows_threads() const override { return thread_level_ == MPI_THREAD_MULTIPLE; }
  std::unique_ptr<Network> split(int colour, int key) override { return split_off(comm_, colour, key); }

  void send(int slot, Rank to, int tag, Runs runs) override { start(PMPI_Isend, slot, to, tag, runs); }
  void receive(int slot, Rank from, int tag, Runs runs) override { start(PMPI_Irecv, slot, from, tag, runs); }

  // Each test turns the progress engine, so one serves all that is in flight.
  bool is_done(int slot) override {
    if (slot >= std::ssize(in_flight_) || !in_flight_[slot]) return true;
    int done = 0;
    check(PMPI_Testsome(static_cast<int>(requests_.size()), requests_.data(), &done, indices_.data(),
                        MPI_STATUSES_IGNORE));
    for (std::size_t index = requests_.size(); done > 0 && index-- > 0;) {
      if (requests_[index] != MPI_REQUEST_NULL) continue;
      in_flight_[slots_[index]] = false;
      requests_[index] = requests_.back(), requests_.pop_back();
      slots_[index] = slots_.back(), slots_.pop_back();
    }
    return !in_flight_[slot];
  }

  void abandon() noexcept override {
    for (MPI_Request& request : requests_)
      if (request != MPI_REQUEST_NULL) PMPI_Cancel(&request), PMPI_Request_free(&request);
    requests_.clear(), slots_.clear(), in_flight_.clear();
  }

  // A probe that finds a message returns at once, and a rank never sends itself this one.
  void progress() override {
    int found = 0;
    check(PMPI_Iprobe(rank_, tags - 1, comm_, &found, MPI_STATUS_IGNORE));
  }

  std::optional<Arrival> probe(int tag) override {
    int found = 0, size = 0;
    MPI_Status status;
    check(PMPI_Iprobe(MPI_ANY_SOURCE, tag, comm_, &found, &status));
    if (!found) return {};
    check(PMPI_Get_count(&status, MPI_BYTE, &size));
    return Arrival{status.MPI_SOURCE, Bytes{size}};
  }

  void allgather(const void* own, void* all, Bytes size) override {
    const auto count = static_cast<int>(size.value);
    check(PMPI_Allgather(own, count, MPI_BYTE, all, count, MPI_BYTE, comm_));
  }

  void run(const NativeCall& call) override { check(native(call)); }

 private:
  template <class Start>
  void start(Start post, int slot, Rank peer, int tag, Runs runs) {
    if (slot >= std::ssize(in_flight_)) in_flight_.resize(slot + 1), indices_.resize(slot + 1);
    in_flight_[slot] = true;
    slots_.push_back(slot);
    MPI_Request* request = &requests_.emplace_back(MPI_REQUEST_NULL);
    if (runs.empty()) return check(post(nullptr, 0, MPI_BYTE, peer, tag, comm_, request));
    if (runs.size() == 1 && runs[0].size() <= longest_run)
      return check(
          post(runs[0].data(), static_cast<int>(runs[0].size()), MPI_BYTE, peer, tag, comm_, request));
    MPI_Datatype type = type_of(runs);
    const int result = post(runs[0].data(), 1, type, peer, tag, comm_, request);
    PMPI_Type_free(&type);
    check(result);
  }

  MPI_Datatype type_of(Runs runs) {
    lengths_.clear();
    places_.clear();
    for (const std::span<std::byte> run : runs)
      for (std::size_t at = 0; at < run.size(); at += longest_run) {
        lengths_.push_back(static_cast<int>(std::min(longest_run, run.size() - at)));
        places_.push_back(run.data() + at - runs[0].data());
      }
    MPI_Datatype type{};
    check(PMPI_Type_create_hindexed(static_cast<int>(lengths_.size()), lengths_.data(), places_.data(),
                                    MPI_BYTE, &type));
    check(PMPI_Type_commit(&type));
    return type;
  }

  int native(const NativeCall& call) const {
    const auto type = as<MPI_Datatype>(call.type);
    const auto op = as<MPI_Op>(call.op);
    const void* in = call.input;
    void* out = call.output;
    const int count = call.count, root = call.root;
    const int *sent = call.send_counts.data(), *from = call.send_places.data(),
              *received = call.receive_counts.data(), *to = call.receive_places.data();
    switch (call.kind) {
      using enum CollectiveKind;
      case allreduce:
        return PMPI_Allreduce(in, out, count, type, op, comm_);
      case reduce_scatter:
        return PMPI_Reduce_scatter_block(in, out, count, type, op, comm_);
      case allgather:
        return PMPI_Allgather(in, count, type, out, count, type, comm_);
      case alltoall:
        return PMPI_Alltoall(in, count, type, out, count, type, comm_);
      case broadcast:
        return PMPI_Bcast(out, count, type, root, comm_);
      case reduce:
        return PMPI_Reduce(in, out, count, type, op, root, comm_);
      case gather:
        return PMPI_Gather(in, count, type, out, count, type, root, comm_);
      case scatter:
        return PMPI_Scatter(in, count, type, out, count, type, root, comm_);
      case barrier:
        return PMPI_Barrier(comm_);
      case sendrecv:
        return shift(in, out, count, type);
      case scan:
        return PMPI_Scan(in, out, count, type, op, comm_);
      case exscan:
        return PMPI_Exscan(in, out, count, type, op, comm_);
      case reduce_scatterv:
        return PMPI_Reduce_scatter(in, out, sent, type, op, comm_);
      case allgatherv:
        return PMPI_Allgatherv(in, count, type, out, received, to, type, comm_);
      case alltoallv:
        return PMPI_Alltoallv(in, sent, from, type, out, received, to, type, comm_);
      case gatherv:
        return PMPI_Gatherv(in, count, type, out, received, to, type, root, comm_);
      case scatterv:
        return PMPI_Scatterv(in, sent, from, type, out, count, type, root, comm_);
    }
    return MPI_ERR_ARG;
  }

  int shift(const void* in, void* out, int count, MPI_Datatype type) const {
    const Rank next = (rank_ + 1) % ranks_, previous = (rank_ + ranks_ - 1) % ranks_;
    return in == MPI_IN_PLACE
               ? PMPI_Sendrecv_replace(out, count, type, next, 0, previous, 0, comm_, MPI_STATUS_IGNORE)
               : PMPI_Sendrecv(in, count, type, next, 0, out, count, type, previous, 0, comm_,
                               MPI_STATUS_IGNORE);
  }

  MPI_Comm comm_;
  int rank_ = 0, ranks_ = 0, thread_level_ = 0;
  std::vector<MPI_Request> requests_;
  std::vector<int> slots_, indices_, lengths_;  // `slots_` goes with `requests_`.
  std::vector<char> in_flight_;                 // By slot.
  std::vector<MPI_Aint> places_;
};

}  // namespace

std::unique_ptr<Comm> split_off(MPI_Comm parent, int colour, int key) {
  MPI_Comm part = MPI_COMM_NULL;
  check(PMPI_Comm_split(parent, colour < 0 ? MPI_UNDEFINED : colour, key, &part));
  return part == MPI_COMM_NULL ? nullptr : std::make_unique<OwnComm>(part);
}

}  // namespace tutti::mpi
