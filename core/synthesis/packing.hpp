#pragma once

#include "tutti/core/synthesis/cheapest_ways.hpp"
#include "tutti/core/synthesis/effort.hpp"

namespace tutti::synthesis {

// Whether a collective on so many ranks is small enough to pack.
bool can_pack(const Collective& collective);

// The best use of bandwidth in a number of steps: each block is divided among trees or paths so that the
// steps, each as long as its busiest link needs, add up to the least. It is a linear program with a column
// for every way, of which only those are written down that the current prices on links favour.
class Packing {
 public:
  enum class Timing {
    in_steps,
    pipelined  // All the steps at once, as for a stream of segments.
  };

  // Keeps a reference to the network. It stops once `cost` is within `tolerance` of `bound`.
  Packing(const Network& network, Demand demand, const Finder& finder, int steps, Timing timing,
          double tolerance, const Effort& effort);

  // These are in seconds for each byte of a block. The cost is infinite if there are too few steps.
  double cost() const { return cost_; }
  double bound() const { return bound_; }

  // With a whole number of chunks on each way. Also returns what it then costs.
  std::pair<Draft, double> rounded(Chunk chunks) const;

 private:
  int row(int step, int link) const { return (periods_ == 1 ? 0 : step) * links_ + link; }
  std::vector<Way> ask(const Finder& finder, std::span<const double> link_prices);
  template <class Visit>
  void for_each_use(const Way& way, Visit visit) const;

  const Network& network_;
  Demand demand_;
  int steps_, periods_, links_;
  double unit_, cost_ = forever.value, bound_ = 0;
  std::vector<double> proof_;  // By row: the prices that give the bound.
  std::vector<Way> ways_;
  std::vector<double> lengths_, shares_;  // By period, and by way.
};

// Seconds for each byte of a block that no schedule on this network beats. Needs `can_pack`.
double bandwidth_bound(const Collective& collective, const Network& network, const Effort& effort);

}  // namespace tutti::synthesis
