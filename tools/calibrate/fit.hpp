#pragma once

#include <string>
#include <vector>

#include "tutti/tools/calibrate/priors.hpp"
#include "tutti/tools/calibrate/samples.hpp"

namespace tutti::calibration {

struct Estimate {
  std::string path;
  Unit unit;
  double value;
  double deviation = no_limit;  // Of its logarithm. A switch has none, but `determined` holds for it too.
  bool used = false;            // By some row.
  bool determined = false;      // Otherwise the prior says about as much as the rows do.
};

struct Fitted {
  Model model;
  std::vector<Estimate> estimates;
};

// The model in which every figure is typical.
Model typical_model(LibraryProfile profile, const Priors& priors);

// The most probable model for those rows, if their errors have long tails. With `simulates`, it renews the
// outlines on the way.
Fitted fit(Samples& samples, std::span<const int> rows, const LibraryProfile& blank, const Priors& priors,
           bool simulates);

}  // namespace tutti::calibration
