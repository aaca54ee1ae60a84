#pragma once

#include <deque>
#include <string>

#include "tutti/backends/mpi/library.hpp"

namespace tutti::mpi {

// Text between any two ranks, in the order that it was sent. Nobody waits for a receiver.
class Post {
 public:
  struct Letter {
    Rank from;
    std::string text;
  };

  explicit Post(std::unique_ptr<Comm> comm) : comm_(std::move(comm)) {}

  Comm& comm() const { return *comm_; }
  void send(Rank to, std::string text);
  // The next letter, if one has come. This also moves on those that are being sent.
  std::optional<Letter> receive();
  Letter await();
  bool is_sending() const { return !outgoing_.empty(); }
  // Waits until all that was sent has left.
  void flush();

 private:
  struct Outgoing {
    int slot;
    std::string text;
  };

  void collect_sent();

  std::unique_ptr<Comm> comm_;
  std::deque<Outgoing> outgoing_;
  std::vector<int> free_slots_;
};

}  // namespace tutti::mpi
