#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>

#include "tutti/core/synthesis/greedy.hpp"

namespace tutti::synthesis {
namespace {

constexpr int balancing_passes = 3, relays_tried = 4;

struct Parcel {
  Rank source, target, relay = no_rank;
  Chunk chunk;
};

// The links of every route, in one array.
class Routes {
 public:
  explicit Routes(const Wires& wires) : ranks_(wires.topology().ranks()) {
    for (Rank from = 0; from < ranks_; ++from)
      for (Rank to = 0; to < ranks_; ++to) {
        if (from != to) std::ranges::copy(wires.connection(from, to).uses, std::back_inserter(uses_));
        ends_.push_back(uses_.size());
      }
  }
  std::span<const Use> between(Rank from, Rank to) const {
    const std::size_t index = static_cast<std::size_t>(from) * ranks_ + to;
    return {uses_.data() + ends_[index], uses_.data() + ends_[index + 1]};
  }
  template <class Visit>
  void for_each_leg(const Parcel& parcel, Visit visit) const {
    if (parcel.relay == no_rank) return visit(parcel.source, parcel.target);
    visit(parcel.source, parcel.relay);
    visit(parcel.relay, parcel.target);
  }

 private:
  int ranks_;
  std::vector<Use> uses_;
  std::vector<std::size_t> ends_{0};
};

// Takes each parcel out and puts it back on the cheapest of a few ways. A link's price rises steeply with its
// load, so only the busiest matter.
void choose_relays(std::span<Parcel> parcels, const Routes& routes, const Topology& topology, Random& random,
                   const Effort& effort) {
  const std::span<const double> capacities = topology.capacities();
  std::vector<double> busy(capacities.size());
  const auto for_each_link = [&](const Parcel& parcel, auto visit) {
    routes.for_each_leg(parcel, [&](Rank from, Rank to) {
      for (const auto [link, share] : routes.between(from, to)) visit(busy[link], share / capacities[link]);
    });
  };
  for (const Parcel& parcel : parcels) for_each_link(parcel, [](double& load, double own) { load += own; });
  const std::int64_t passes = busy.empty() ? 0 : effort.times(balancing_passes - 1);
  for (std::int64_t pass = 0; pass < passes && !effort.out_of_time(); ++pass) {
    const double busiest = std::ranges::max(busy);
    const auto price = [&](const Parcel& parcel) {
      double sum = 0;
      for_each_link(parcel, [&](double load, double own) {
        double full = (load + own) / busiest;
        for (int i = 0; i < 3; ++i) full *= full;
        sum += own * full;
      });
      // A relay costs a message, so it has to earn its place.
      return parcel.relay == no_rank ? sum : 1.25 * sum;
    };
    for (Parcel& parcel : parcels) {
      for_each_link(parcel, [](double& load, double own) { load -= own; });
      double least = price(parcel);
      for (int attempt = 0; attempt <= relays_tried; ++attempt) {
        Parcel other = parcel;
        other.relay = attempt == 0 ? no_rank : static_cast<Rank>(random.below(topology.ranks()));
        if (other.relay == parcel.relay || other.relay == parcel.source || other.relay == parcel.target)
          continue;
        if (const double cost = price(other); cost < least) least = cost, parcel = other;
      }
      for_each_link(parcel, [](double& load, double own) { load += own; });
    }
  }
}

// Which rounds each link has room in.
class Timetable {
 public:
  Timetable(std::span<const double> capacities, double unit) : links_(capacities.size()) {
    // A route has no way round a slow link, so that takes one chunk a round too.
    for (std::size_t link = 0; link < links_.size(); ++link)
      links_[link].room =
          static_cast<float>(std::max<std::int64_t>(1, chunks_carried(capacities[link], unit)));
  }

  int book(std::span<const Use> uses, int earliest) {
    std::size_t word = earliest / 64;
    std::uint64_t full = 0;
    for (;; ++word) {
      full = word == earliest / 64U ? (std::uint64_t{1} << earliest % 64) - 1 : 0;
      for (const Use& use : uses)
        if (word < links_[use.link].full.size()) full |= links_[use.link].full[word];
      if (~full != 0) break;
    }
    const std::size_t round = 64 * word + std::countr_one(full);
    for (const auto [index, share] : uses) {
      Link& link = links_[index];
      if (link.full.size() <= word) link.full.resize(word + 1), link.load.resize(64 * (word + 1));
      if ((link.load[round] += static_cast<float>(share)) + share > link.room * 1.0001)
        link.full[word] |= std::uint64_t{1} << round % 64;
    }
    return static_cast<int>(round);
  }

 private:
  struct Link {
    float room;
    std::vector<float> load;  // By round.
    std::vector<std::uint64_t> full;
  };
  std::vector<Link> links_;
};

}  // namespace

std::optional<Draft> exchange(const Wires& wires, Chunk chunks, double unit, const Effort& effort) {
  const int ranks = wires.topology().ranks();
  check_stored_steps(2 * chunks * ranks * ranks);
  const Routes routes(wires);
  std::vector<Parcel> parcels;
  for (int ahead = 1; ahead < ranks; ++ahead)
    for (Rank source = 0; source < ranks; ++source)
      for (Chunk chunk = 0; chunk < chunks; ++chunk)
        parcels.push_back({source, (source + ahead) % ranks, no_rank, chunk});
  Random random(effort.seed());
  choose_relays(parcels, routes, wires.topology(), random, effort);
  if (effort.out_of_time()) return std::nullopt;
  // The long ways are the hardest to fit in.
  std::ranges::stable_sort(parcels, std::greater(), [&](const Parcel& parcel) {
    return std::pair(parcel.relay != no_rank, routes.between(parcel.source, parcel.target).size());
  });

  Draft draft{.chunks = chunks, .grid = flat_grid(ranks)};
  Timetable timetable(wires.topology().capacities(), unit);
  for (const Parcel& parcel : parcels) {
    int round = -1;
    routes.for_each_leg(parcel, [&](Rank from, Rank to) {
      round = timetable.book(routes.between(from, to), round + 1);
      draft.transfers.push_back(
          {round, from, to, (Chunk{parcel.source} * ranks + parcel.target) * chunks + parcel.chunk});
    });
  }
  return draft;
}

}  // namespace tutti::synthesis
