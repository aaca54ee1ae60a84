#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "tutti/core/machine/machine.hpp"
#include "tutti/core/machine/scope.hpp"
#include "tutti/core/program/program.hpp"
#include "tutti/sim/large_vector.hpp"

namespace tutti::sim {

// What a rank has a limited number of.
enum class Engine : std::uint8_t { issue, compute, copy, network, none };
inline constexpr int engine_kinds = 4;

// Something that takes time. Like the program, it stands for every member of a class.
struct Activity {
  // A rank may be late for its `entry`. A `wait` takes time but no engine.
  enum class Kind : std::uint8_t { join, entry, wait, issue, compute, copy, reduce, message, push, pull };

  Kind kind = Kind::join;
  Leg leg = Leg::whole;  // Of a push.
  int rank_class = 0;
  Rank peer = no_rank;  // Of a message, push or pull.
  Range range;          // Its length is the data's.
  double seconds = 0, seconds_per_byte = 0;

  bool travels() const { return kind >= Kind::message; }
  bool carries_data() const { return kind >= Kind::push; }
};

std::string_view name_of(Activity::Kind kind);

// From member m to member shifted(m, shift) of the activity.
struct Edge {
  int activity, shift;
  friend auto operator<=>(const Edge&, const Edge&) = default;
};

// A program reduced to what takes time on a machine. Operations that cost nothing there are left out, and
// those that wait for them wait for what they waited for. Activities are in topological order.
class TimingGraph {
 public:
  // Only the graph for a LogGOPS machine depends on the payload. With `gates`, each class has an entry that
  // all its activities follow, and an exit that ends when it leaves.
  TimingGraph(const Program& program, const Machine& machine, Payload payload = {}, bool gates = false);
  // An empty graph with a class for each rank, to which `append` adds activities of known sizes.
  explicit TimingGraph(int ranks) : most_sent_(ranks), most_received_(ranks), paced_(false) {}
  int append(const Activity& activity, std::span<const Edge> before, double bytes);
  std::span<const double> appended_bytes() const { return appended_bytes_; }
  // Of a reduce on a core, which stands for a copy too.
  const Accesses& accesses(int activity) const { return accesses_[activity]; }
  int exit_of(int rank_class) const { return exits_[rank_class]; }

  int size() const { return static_cast<int>(activities_.size()); }
  const Activity& operator[](int activity) const { return activities_[activity]; }
  std::span<const Edge> before(int activity) const {
    return {before_.data() + first_before_[activity], before_.data() + first_before_[activity + 1]};
  }

  // Whether a rank of this class never has two transfers under way in that direction.
  bool sends_one_at_a_time(int rank_class) const { return most_sent_[rank_class] <= 1 && paced_; }
  bool receives_one_at_a_time(int rank_class) const { return most_received_[rank_class] <= 1 && paced_; }
  // The sum over classes of the most transfers that one sends in a round.
  std::int64_t widest_round() const;

 private:
  friend class GraphBuilder;

  LargeVector<Activity> activities_;
  std::vector<Edge> before_;
  std::vector<int> first_before_{0};
  std::vector<double> appended_bytes_;
  std::vector<Accesses> accesses_;
  std::vector<int> exits_;
  std::vector<int> most_sent_, most_received_;
  bool paced_;
};

}  // namespace tutti::sim
