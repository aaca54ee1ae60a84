#pragma once

#include <vector>

#include "tutti/core/machine/scope.hpp"
#include "tutti/core/program/program.hpp"

namespace tutti::sim {

// What each copy and reduction of a program does to memory, where ranks are cores that share it.
class CoreAccesses {
 public:
  explicit CoreAccesses(const Program& program);
  Accesses of(int rank_class, const Operation& operation) const;

 private:
  // How many peers read that range.
  int readers(const Place& place) const;
  // The share of it that any peer reads.
  double shared_part(const Place& place) const;

  const Program& program_;
  std::vector<std::vector<Range>> read_by_peers_;  // By class.
};

}  // namespace tutti::sim
