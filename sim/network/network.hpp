#pragma once

#include <span>
#include <vector>

#include "tutti/sim/large_vector.hpp"

namespace tutti::sim {

// The part of a transfer that uses bandwidth.
struct Flow {
  double bytes;
  double max_rate;  // From the links of its route that nothing else uses.
  int hops;         // The other links.
};

// The flows that are under way or about to be. Their numbers are small and reused.
class Flows {
 public:
  explicit Flows(int longest_route) : stride_(longest_route) {}

  int stride() const { return stride_; }
  int size() const { return static_cast<int>(flows_.size()); }
  Flow& operator[](int flow) { return flows_[flow]; }
  const Flow& operator[](int flow) const { return flows_[flow]; }
  int* room_for_links(int flow) { return links_.data() + flow * stride_; }
  std::span<const int> links(int flow) const {
    return {links_.data() + flow * stride_, static_cast<std::size_t>(flows_[flow].hops)};
  }

  int take() {
    if (spare_.empty()) {
      flows_.emplace_back();
      links_.resize(links_.size() + stride_);
      return size() - 1;
    }
    const int flow = spare_.back();
    spare_.pop_back();
    return flow;
  }
  void release(int flow) { spare_.push_back(flow); }

 private:
  int stride_;
  LargeVector<Flow> flows_;
  LargeVector<int> links_, spare_;
};

// What a network serves. The network keeps the clock, and calls `advance` at each instant at which flows
// end or that the traffic asked for.
class Traffic {
 public:
  virtual ~Traffic() = default;
  virtual const Flows& flows() const = 0;
  // When something next happens other than a flow's end; infinite if nothing will.
  virtual double next_event() const = 0;
  // Returns the flows that start now.
  virtual std::span<const int> advance(double now, std::span<const int> ended) = 0;
};

// Each runs the traffic to its end, sharing each link's capacity max-min fairly, and returns the time.
// The fast one gives up and returns infinity once it passes `limit`.
double run_on_fast_network(Traffic& traffic, std::span<const double> capacities, double limit);
double run_on_reference_network(Traffic& traffic, std::span<const double> capacities);

}  // namespace tutti::sim
