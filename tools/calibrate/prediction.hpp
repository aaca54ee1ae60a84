#pragma once

#include <span>
#include <string>
#include <vector>

#include "tutti/core/formats/measurements/measurements.hpp"
#include "tutti/tools/study/plans.hpp"

// A measurement's case, simulated as `tutti run` would, and how far the two are apart.
namespace tutti::calibration {

// Everything but the measured time. Throws BadInput if it does not fit the machine.
Case case_of(const Measurement& row, const Machine& machine);

struct Predicted {
  Seconds time;
  std::string algorithm, program;
  std::string uncalibrated;  // Why no calibration backs it.
  std::string skipped;       // Why it has no time.
};

// Throws BadInput, naming the row, for an unknown algorithm.
std::vector<Predicted> predict_all(std::span<const Measurement> rows, const Machine& machine, Plans& plans,
                                   int jobs);

inline double error_of(Seconds predicted, Seconds measured) {
  return std::max(predicted - measured, measured - predicted).value / measured.value;
}

struct Spread {
  explicit Spread(std::vector<double> errors = {});
  int rows = 0;
  double median = 0, p90 = 0;
};

// Cases in which several named algorithms were measured.
struct Contests {
  Contests(std::span<const Measurement> rows, std::span<const Predicted> predicted);
  int cases = 0;
  int same = 0;   // The model's fastest is the measured one.
  int close = 0;  // The model's fastest was measured within 10% of it.
};

}  // namespace tutti::calibration
