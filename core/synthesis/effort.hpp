#pragma once

#include <chrono>
#include <cstdint>

#include "tutti/core/base/hash.hpp"
#include "tutti/core/base/units.hpp"

namespace tutti::synthesis {

// How long a search goes on. It counts its work rather than time, so only the time limit can change a result.
class Effort {
 public:
  explicit Effort(std::uint64_t seed = 0, double scale = 1, Seconds time_limit = forever)
      : seed_(seed), scale_(scale), time_limit_(time_limit) {}

  std::uint64_t seed() const { return seed_; }
  // The amount of some work that is `usual` at an effort of 1.
  std::int64_t times(double usual) const { return static_cast<std::int64_t>(usual * scale_) + 1; }

  // Ask only when there is more to do, as `stopped` remembers the answer.
  bool out_of_time() const {
    return stopped_ =
               stopped_ || (time_limit_ != forever &&
                            std::chrono::duration<double>(Clock::now() - start_).count() > time_limit_.value);
  }
  bool stopped() const { return stopped_; }

 private:
  using Clock = std::chrono::steady_clock;

  std::uint64_t seed_;
  double scale_;
  Seconds time_limit_;
  Clock::time_point start_ = Clock::now();
  mutable bool stopped_ = false;
};

// The same numbers on every platform, which the standard distributions do not promise.
class Random {
 public:
  explicit Random(std::uint64_t seed) : state_(scramble(seed)) {}
  std::size_t below(std::size_t limit) { return (scramble(++state_) >> 32) * limit >> 32; }

 private:
  std::uint64_t state_;
};

}  // namespace tutti::synthesis
