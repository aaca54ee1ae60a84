#pragma once

#include <string>
#include <vector>

#include "tutti/tools/calibrate/fit.hpp"
#include "tutti/tools/calibrate/prediction.hpp"

namespace tutti::calibration {

// Rows predicted by fits that had seen nothing of their kind.
struct LeftOut {
  std::string kind;  // "rank counts", "collectives" or "sizes".
  std::vector<Measurement> rows;
  std::vector<Predicted> predicted;

  Spread spread() const;
};

struct LibraryFit {
  Fitted fitted;
  std::vector<LeftOut> left_out;
};

struct Calibrated {
  std::string document;  // The machine file.
  std::vector<LibraryFit> libraries;
};

struct Effort {
  int jobs = 1;
  bool cross_validates = true, keeps_hardware = false;
};

// Fits a profile for each library of the rows, in place of any that the machine file has under that name.
Calibrated calibrate(std::string document, std::span<const Measurement> rows, const Effort& effort);

}  // namespace tutti::calibration
