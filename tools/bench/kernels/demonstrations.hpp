// Five textbook CUDA kernels, with shared memory and barriers, each beside a serial loop.
#pragma once

#include "tutti/backends/device/compute/compute.hpp"

namespace tutti::bench {

class Demonstration {
 public:
  virtual ~Demonstration() = default;

  virtual std::string name() const = 0;
  // Starts the kernels.
  virtual void run(const compute::Device& device) = 0;
  virtual void run_serially() = 0;
  // Whether the two results are the same. The inputs are small integers, so that no order of sums rounds.
  virtual bool agrees() const = 0;
};

// Small sizes are multiples of no tile.
enum class Scale : std::uint8_t { small, large };

std::vector<std::unique_ptr<Demonstration>> demonstrations(Scale scale);

}  // namespace tutti::bench
