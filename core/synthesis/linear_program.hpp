#pragma once

#include <map>
#include <span>

namespace tutti::synthesis {

// Minimises a cost over columns of at least 0, with COIN-OR's CLP. That loads on first use, as it brings
// LAPACK along and would slow the start of every command. Throws Unavailable if it cannot.
class LinearProgram {
 public:
  // Each row must add up to at least its entry.
  explicit LinearProgram(std::span<const double> least);
  LinearProgram(const LinearProgram&) = delete;
  LinearProgram& operator=(const LinearProgram&) = delete;
  ~LinearProgram();

  void add_column(double cost, const std::map<int, double>& by_row);
  // Goes on from the last solution. Returns false if it finds no optimum.
  bool solve();

  double cost() const;
  std::span<const double> values() const;  // By column.
  std::span<const double> prices() const;  // By row.

 private:
  void* model_;
};

}  // namespace tutti::synthesis
