#include "tutti/backends/device/cuda/counters.hpp"

namespace tutti::cuda {
namespace {

constexpr std::int64_t line = 64, page = 64 << 10;
constexpr std::uint32_t beyond_all = 1 << 30;  // Waits compare in a circle, so not the largest number.

}  // namespace

bool has_finished(const Context& context, StreamHandle stream, Seconds patience) {
  const Context::Current current(context);
  return poll([&] { return api().cuStreamQuery.ready(stream); }, patience, true);
}

Counters::Counters(const Context& context, Peers& peers)
    : context_(context),
      rank_(peers.rank()),
      ranks_(peers.ranks()),
      memory_(SharedMemory::create(peers, Bytes{round_up(line * banks * ranks_, page)})) {}

void Counters::register_memory() {
  const Context::Current current(context_);
  api().cuMemHostRegister(memory_->data(), memory_->size().value, host_portable | host_mapped);
  registration_ = {memory_->data(), {&context_, &api().cuMemHostUnregister}};
}

// The first run clears this bank.
void Counters::test(StreamHandle stream) {
  const Context::Current current(context_);
  const CounterValue own{rank_, 1};
  append_signal(stream, bank_, own.value);
  append_waits(stream, bank_, {&own, 1});
  const bool ended = has_finished(context_, stream, Seconds{30});
  if (std::atomic_ref(word(bank_, rank_)).exchange(beyond_all) != 1 || !ended)
    throw CheckFailed("its stream does not see counters in host memory");
}

int Counters::begin_run() {
  std::atomic_ref(word(bank_, rank_)).store(0, std::memory_order_release);
  return bank_ = 1 - bank_;
}

void Counters::append_waits(StreamHandle stream, int bank, std::span<const CounterValue> awaited) const {
  constexpr std::size_t most = 255;
  std::vector<MemoryOperation> waits;
  for (const CounterValue& counter : awaited)
    waits.push_back({MemoryOperation::wait, on_device(bank, counter.leader),
                     static_cast<std::uint64_t>(counter.value), wait_at_least});
  for (std::size_t at = 0; at < waits.size(); at += most)
    api().cuStreamBatchMemOp(stream, static_cast<unsigned>(std::min(most, waits.size() - at)), &waits[at], 0);
}

// By default the write comes after a fence, so peers that see it also see the data.
void Counters::append_signal(StreamHandle stream, int bank, int value) const {
  api().cuStreamWriteValue32(stream, on_device(bank, rank_), value, 0);
}

void Counters::force() noexcept {
  for (Rank rank = 0; rank < ranks_; ++rank) std::atomic_ref(word(bank_, rank)) = beyond_all;
}

std::uint32_t& Counters::word(int bank, Rank leader) const {
  return *reinterpret_cast<std::uint32_t*>(memory_->data() + line * (bank * ranks_ + leader));
}

void* Counters::on_device(int bank, Rank leader) const {
  void* address = nullptr;
  api().cuMemHostGetDevicePointer(&address, &word(bank, leader), 0);
  return address;
}

}  // namespace tutti::cuda
