#pragma once

#include <memory>
#include <optional>

#include "tutti/core/algorithms/choice.hpp"
#include "tutti/core/lower/wire.hpp"
#include "tutti/core/verify/verify.hpp"

namespace tutti {

// How a call is done: as the communicator sees fit, by an algorithm of the catalogue, or by a schedule of
// the user's. Copies are cheap, so make one and use it for many calls.
class Method {
 public:
  Method() = default;
  explicit Method(AlgorithmChoice algorithm);
  explicit Method(Schedule schedule);  // Throws CheckFailed if it is wrong.

  const AlgorithmChoice* algorithm() const { return what_ && !what_->schedule ? &what_->algorithm : nullptr; }
  std::shared_ptr<const VerifiedSchedule> schedule() const { return what_ ? what_->schedule : nullptr; }
  std::uint64_t hash() const { return what_ ? what_->hash : 0; }

 private:
  struct What {
    AlgorithmChoice algorithm;
    std::shared_ptr<const VerifiedSchedule> schedule;
    std::uint64_t hash;
  };
  std::shared_ptr<const What> what_;
};

// One rank's part in one collective. The ranks must agree on everything but the pointers.
//
// `payload` counts one block: what a rank gives to a gather, or gets from a scatter. A buffer that only the
// root has is ignored elsewhere. In place, the smaller buffer is this rank's block of the larger, as in NCCL.
struct Call {
  CollectiveKind kind = CollectiveKind::barrier;
  const void* input = nullptr;
  void* output = nullptr;
  Payload payload;
  ReduceOp op = ReduceOp::sum;
  Rank root = 0;
  // Left out, it is read from the pointers. A root alone cannot decide it for all, so a rooted collective
  // then sets its input aside if it overlaps the output.
  std::optional<bool> in_place;
  bool commutative = true;  // Otherwise contributions are combined in rank order.
  Method method;
  // Of a v-collective, in blocks, and the same on every rank. Such a call is in place only if it says so.
  Counts counts;
  // Lets floating-point data travel in fewer bits, in a collective that does not reduce.
  Accuracy accuracy;
  std::uint64_t tag = 0;  // Anything else that the ranks must agree on.

  static Call allreduce(const void* input, void* output, Payload payload, ReduceOp op = ReduceOp::sum) {
    return {CollectiveKind::allreduce, input, output, payload, op};
  }
  static Call reduce_scatter(const void* input, void* output, Payload payload, ReduceOp op = ReduceOp::sum) {
    return {CollectiveKind::reduce_scatter, input, output, payload, op};
  }
  static Call allgather(const void* input, void* output, Payload payload) {
    return {CollectiveKind::allgather, input, output, payload};
  }
  static Call alltoall(const void* input, void* output, Payload payload) {
    return {CollectiveKind::alltoall, input, output, payload};
  }
  static Call broadcast(void* buffer, Payload payload, Rank root) {
    return {CollectiveKind::broadcast, buffer, buffer, payload, ReduceOp::sum, root, true};
  }
  static Call reduce(const void* input, void* output, Payload payload, ReduceOp op, Rank root) {
    return {CollectiveKind::reduce, input, output, payload, op, root};
  }
  static Call gather(const void* input, void* output, Payload payload, Rank root) {
    return {CollectiveKind::gather, input, output, payload, ReduceOp::sum, root};
  }
  static Call scatter(const void* input, void* output, Payload payload, Rank root) {
    return {CollectiveKind::scatter, input, output, payload, ReduceOp::sum, root};
  }
  // To the next rank, and from the one before.
  static Call sendrecv(const void* input, void* output, Payload payload) {
    return {CollectiveKind::sendrecv, input, output, payload};
  }
  static Call scan(const void* input, void* output, Payload payload, ReduceOp op = ReduceOp::sum) {
    return {CollectiveKind::scan, input, output, payload, op};
  }
  static Call exscan(const void* input, void* output, Payload payload, ReduceOp op = ReduceOp::sum) {
    return {CollectiveKind::exscan, input, output, payload, op};
  }
  // Any v-collective, with counts in elements.
  static Call with_counts(CollectiveKind kind, const void* input, void* output, Counts counts, DataType type,
                          ReduceOp op = ReduceOp::sum, Rank root = 0) {
    return {kind, input, output, {Elements{1}, type}, op, root, false, true, {}, std::move(counts)};
  }
  static Call barrier() { return {}; }

  Call by(Method chosen) const {
    Call call = *this;
    call.method = std::move(chosen);
    return call;
  }
  Call within(const Accuracy& allowed) const {
    Call call = *this;
    call.accuracy = allowed;
    return call;
  }
};

}  // namespace tutti
