// The words that leaders' streams write and wait for. They lie in shared host memory, so that a host can end
// a wait, which has no timeout of its own.
//
// A graph holds fixed values, so a word has to be cleared between runs. Runs use two banks in turn. A run
// starts only when every rank has finished the one before, so a leader then clears its word of the other
// bank.
#pragma once

#include "tutti/backends/device/crew.hpp"
#include "tutti/backends/device/cuda/api.hpp"

namespace tutti::cuda {

// Whether all that was put on the stream ends within `patience`.
bool has_finished(const Context& context, StreamHandle stream, Seconds patience);

class Counters {
 public:
  static constexpr int banks = 2;

  // Collective.
  Counters(const Context& context, Peers& peers);
  // Once in each process, before any use.
  void register_memory();
  // Throws unless the stream can write this rank's word and wait for it.
  void test(StreamHandle stream);

  // Returns the bank.
  int begin_run();
  // These need the context to be current.
  void append_waits(StreamHandle stream, int bank, std::span<const CounterValue> awaited) const;
  void append_signal(StreamHandle stream, int bank, int value) const;
  // After a failure, ends every wait of the latest run.
  void force() noexcept;

 private:
  std::uint32_t& word(int bank, Rank leader) const;
  void* on_device(int bank, Rank leader) const;

  const Context& context_;
  Rank rank_;
  int ranks_, bank_ = 1;
  std::shared_ptr<SharedMemory> memory_;
  Owned<void*> registration_;
};

}  // namespace tutti::cuda
