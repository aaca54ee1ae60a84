#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "tutti/sim/large_vector.hpp"
#include "tutti/sim/network/network.hpp"

namespace tutti::sim {

// Keeps the max-min fair rates of a changing set of flows, revisiting only those near a change.
//
// No flow gets less than its *floor*: the smallest even split of a link on its route. So if that is the
// floor of every flow on the link, none can have more, whatever happens elsewhere. Such flows are *settled*.
// The others compete for what the settled ones leave, in small groups that go to SimGrid's solver.
class LinkSharing {
 public:
  LinkSharing(const Flows& flows, std::span<const double> capacities);

  struct Rate {
    int flow;
    double rate;
  };
  void remove(std::span<const int> ended);
  // Returns the flows whose rate has changed since the last call.
  std::span<const Rate> add(std::span<const int> started);

 private:
  using Stamp = std::uint32_t;  // Enough for two changes by each operation that a case may have.

  // A flow on a link, and which of all flows' hops that is.
  struct Entry {
    int flow, hop;
  };
  struct Link {
    std::vector<Entry> entries;
    double capacity;
    Stamp changed = 0, near_change = 0, grouped = 0;
    int index = 0;  // In the group being solved, or -1 if it joins nothing there.
    bool even = false;
  };
  // What a flow's neighbours need of a link, kept apart so that more of it stays in cache.
  struct Share {
    double split = 0;
    int unsettled = 0;
  };
  struct alignas(16) State {
    double floor, rate;
    // No other link than `floor_link` has a split below this, nor an unsettled flow unless this is 0.
    double clearance = 0;
    int floor_link = -1;
    Stamp floored = 0, judged = 0, grouped = 0;
    bool settled;
  };

  template <class Visit>
  void for_each_flow(const Link& link, Visit visit) const {
    for (const Entry& entry : link.entries) visit(entry.flow);
  }
  template <class Visit>
  void visit_fetching_links(std::span<const int> flows, Visit visit);
  bool settle_wave(std::span<const int> started);
  void list_wave();
  void list(int flow);
  void unlist(int flow);
  void note_change(int link);
  void note_near_change(int link);
  void find_floors();
  void find_floor(int flow);
  void settle();
  void judge(int flow, bool on_even_link);
  void count_unsettled(int flow, int change);
  void solve_group(int seed);
  void join_group(int id);
  void set_rate(int flow, double rate);

  const Flows& flows_;
  LargeVector<Link> links_;
  LargeVector<State> states_;
  LargeVector<Share> shares_;
  LargeVector<int> places_;  // By hop: among its link's entries.
  Stamp stamp_ = 1;
  std::vector<int> changed_, near_change_, unsettled_, just_settled_;
  std::vector<Rate> rates_;
  std::size_t active_ = 0;

  // Ranks in step start their flows together on an idle network, and those often settle at once and end
  // together. Such a wave is put in the links' lists only if something happens before it ends.
  std::vector<int> wave_, wave_flows_;             // Its flows, and their number on each link.
  std::vector<double> wave_splits_, wave_floors_;  // By link; the latter is the lowest among its flows.

  std::vector<int> group_, group_first_link_, group_links_;
  std::vector<double> group_capacities_, group_max_rates_;
  std::vector<double> spare_;  // By link: what the settled flows leave.
};

}  // namespace tutti::sim
