#pragma once

#include <functional>
#include <map>
#include <span>
#include <vector>

#include "tutti/core/formats/measurements/measurements.hpp"
#include "tutti/core/formats/tuning/library_rules.hpp"
#include "tutti/sim/outline.hpp"
#include "tutti/tools/study/plans.hpp"

namespace tutti::calibration {

// What a fit moves.
struct Model {
  LibraryProfile profile;
  LinkScales links;
};

// The machine that is being fitted, with its links scaled.
using ScaledMachine = std::function<Machine(const LinkScales&)>;

// The machine with the model's links, and its profile as the only one.
Machine machine_of(const Model& model, const ScaledMachine& scaled);

// One library's measurements, each with the outline of its simulation. A fit prices the outlines millions of
// times, and simulates again only when it has moved far, or when the library's rule picks another algorithm.
class Samples {
 public:
  Samples(std::span<const Measurement> rows, const Model& model, ScaledMachine scaled, Plans& plans);

  struct Simulated {
    std::shared_ptr<Plan> plan;
    Outline outline;
    double correction = 1;  // The simulated time over the outline's.
    int age = -1;
  };
  // A row under one setting of the switches. It refers to the model's profile.
  struct Bound {
    Usage usage;
    const Simulated* simulated;
    double log_measured;

    // The logarithm of predicted over measured.
    double miss(const Model& model) const;
  };

  // Throws BadInput if a row cannot be simulated.
  std::vector<Bound> bind(const Model& model, std::span<const int> indices);
  // Makes `bind` simulate afresh, under this model.
  void refresh(const Model& model);

  std::span<const Measurement> rows() const { return rows_; }
  Machine machine_of(const Model& model) const { return calibration::machine_of(model, scaled_); }

 private:
  struct Sample {
    Case c;
    tuning::Site site;
    std::map<std::string, Simulated> by_algorithm;
  };
  const Simulated& simulate(int index, const AlgorithmChoice& choice);

  std::span<const Measurement> rows_;
  ScaledMachine scaled_;
  Plans& plans_;
  std::vector<Sample> samples_;
  Model simulated_under_;
  Machine machine_;
  int age_ = 0;
};

}  // namespace tutti::calibration
