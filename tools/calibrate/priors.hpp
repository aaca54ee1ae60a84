#pragma once

#include <string>
#include <vector>

#include "tutti/core/machine/library.hpp"

// Which figures a fit may move, and what it believes of them before it has seen a measurement.
namespace tutti::calibration {

// The logarithm of the figure is normally distributed. With a bound it is that of the distance from it, or of
// the odds.
struct Prior {
  std::string path;
  double typical, deviation;
  std::string follows;  // If that figure turns out higher than typical, so does this one.
  enum class Bound { none, at_most_1, at_least_1 } bound = Bound::none;

  // The figure that lies so far from the typical one, on that scale.
  double shifted(double shift) const;
};

// A limit or a factor of a rule. Times jump with it, so the fit tries each value. The first is the usual one.
struct Switch {
  std::string path;
  std::vector<double> values;
};

struct Priors {
  std::vector<Prior> figures;
  std::vector<Switch> switches;
};

enum class Hardware {
  kept,
  raised,  // Links may become quicker than the machine says, where no library could otherwise be so quick.
  fitted   // The library is taken to use the links in full, so that the times tell what they are.
};

// The factors on the machine's links, by scope.
inline constexpr std::string_view latency_paths[] = {"node.links.latency", "network.latency"},
                                  bandwidth_paths[] = {"node.links.bandwidth", "network.bandwidth"};

// Makes room for those of whose code something is known, whether or not they were measured.
void add_known_algorithms(LibraryProfile& profile);

// Has a prior for each of the profile's `algorithms` too.
Priors priors_for(const LibraryProfile& profile, const Machine& machine, Hardware hardware);

}  // namespace tutti::calibration
