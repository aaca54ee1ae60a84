#include "tutti/sim/network/link_sharing.hpp"

#include <algorithm>
#include <utility>

#include "tutti/sim/network/rate_cache.hpp"

namespace tutti::sim {

LinkSharing::LinkSharing(const Flows& flows, std::span<const double> capacities)
    : flows_(flows),
      shares_(capacities.size()),
      wave_flows_(capacities.size()),
      wave_splits_(capacities.size()),
      wave_floors_(capacities.size()),
      spare_(capacities.size()) {
  links_.reserve(capacities.size());
  for (const double capacity : capacities) links_.push_back({{}, capacity});
}

inline void LinkSharing::note_change(int link) {
  if (links_[link].changed == stamp_) return;
  links_[link].changed = stamp_;
  changed_.push_back(link);
}

inline void LinkSharing::note_near_change(int link) {
  if (links_[link].changed == stamp_ || links_[link].near_change == stamp_) return;
  links_[link].near_change = stamp_;
  near_change_.push_back(link);
}

inline void LinkSharing::list(int flow) {
  if (flow >= std::ssize(states_)) {
    states_.resize(flows_.size());
    places_.resize(states_.size() * flows_.stride());
  }
  states_[flow] = {.floor = 0, .rate = 0, .settled = true};
  int hop = flow * flows_.stride();
  for (const int id : flows_.links(flow)) {
    std::vector<Entry>& entries = links_[id].entries;
    places_[hop] = static_cast<int>(entries.size());
    entries.push_back({flow, hop++});
    note_change(id);
  }
}

inline void LinkSharing::count_unsettled(int flow, int change) {
  for (const int link : flows_.links(flow)) shares_[link].unsettled += change;
}

inline void LinkSharing::unlist(int flow) {
  if (!states_[flow].settled) count_unsettled(flow, -1);
  int hop = flow * flows_.stride();
  for (const int id : flows_.links(flow)) {
    std::vector<Entry>& entries = links_[id].entries;
    const int place = places_[hop++];
    entries[place] = entries.back();
    places_[entries[place].hop] = place;
    entries.pop_back();
    if (!entries.empty()) note_change(id);
  }
}

// On a large machine a flow's links and their lists are not in any cache, so each is fetched a little ahead.
template <class Visit>
void LinkSharing::visit_fetching_links(std::span<const int> flows, Visit visit) {
  constexpr std::size_t cached_links = 20'000, batch = 8;
  for (std::size_t begin = 0; begin < flows.size(); begin += batch) {
    const std::span<const int> some = flows.subspan(begin, std::min(batch, flows.size() - begin));
    if (links_.size() > cached_links) {
      for (const int flow : some)
        for (const int link : flows_.links(flow))
          __builtin_prefetch(&links_[link]), __builtin_prefetch(&shares_[link]);
      for (const int flow : some)
        for (const int link : flows_.links(flow))
          __builtin_prefetch(links_[link].entries.data() + links_[link].entries.size());
    }
    for (const int flow : some) visit(flow);
  }
}

void LinkSharing::list_wave() {
  for (const int flow : wave_) list(flow);
  wave_.clear();
}

void LinkSharing::remove(std::span<const int> ended) {
  active_ -= ended.size();
  if (!wave_.empty() && active_ == 0) return wave_.clear();
  if (ended.empty()) return;
  list_wave();
  visit_fetching_links(ended, [&](int flow) { unlist(flow); });
}

bool LinkSharing::settle_wave(std::span<const int> started) {
  std::ranges::fill(wave_flows_, 0);
  for (const int flow : started)
    for (const int link : flows_.links(flow)) ++wave_flows_[link];
  for (std::size_t link = 0; link < links_.size(); ++link)
    wave_floors_[link] = wave_splits_[link] = links_[link].capacity / wave_flows_[link];
  rates_.resize(started.size());
  for (Rate* rate = rates_.data(); const int flow : started) {
    double floor = flows_[flow].max_rate;
    for (const int link : flows_.links(flow)) floor = std::min(floor, wave_splits_[link]);
    for (const int link : flows_.links(flow)) wave_floors_[link] = std::min(wave_floors_[link], floor);
    *rate++ = {flow, floor};
  }
  return std::ranges::all_of(rates_, [&](const Rate& rate) {
    return rate.rate == flows_[rate.flow].max_rate ||
           std::ranges::any_of(flows_.links(rate.flow),
                               [&](int link) { return wave_floors_[link] == wave_splits_[link]; });
  });
}

std::span<const LinkSharing::Rate> LinkSharing::add(std::span<const int> started) {
  const bool idle = std::exchange(active_, active_ + started.size()) == 0;
  if (idle && started.size() * 8 > links_.size() && settle_wave(started)) {
    wave_.assign(started.begin(), started.end());
    return rates_;
  }
  if (!started.empty()) list_wave();
  visit_fetching_links(started, [&](int flow) { list(flow); });
  rates_.clear();
  if (changed_.empty()) return rates_;
  find_floors();
  settle();
  for (const int flow : unsettled_)
    if (states_[flow].grouped != stamp_) solve_group(flow);
  changed_.clear();
  near_change_.clear();
  unsettled_.clear();
  ++stamp_;
  return rates_;
}

void LinkSharing::find_floors() {
  for (const int id : changed_)
    shares_[id].split =
        links_[id].capacity / static_cast<double>(std::max<std::size_t>(links_[id].entries.size(), 1));
  // A flow's other links are often so far from limiting it that there is no need to look at them.
  for (const int id : changed_)
    for_each_flow(links_[id], [&](int flow) {
      if (State& state = states_[flow]; state.floor_link != id)
        state.clearance = std::min(state.clearance, shares_[id].split);
    });
  for (const int id : changed_) {
    bool even = true;
    const double split = shares_[id].split;
    for_each_flow(links_[id], [&](int flow) {
      State& state = states_[flow];
      if (state.floored != stamp_) {
        state.floored = stamp_;
        if (state.floor_link == id && std::max(split, state.floor) < state.clearance)
          state.floor = split;
        else
          find_floor(flow);
      }
      even = even && state.floor == split;
    });
    links_[id].even = even;
  }
}

inline void LinkSharing::find_floor(int flow) {
  State& state = states_[flow];
  double floor = flows_[flow].max_rate, second = floor;
  int unsettled = 0;
  state.floor_link = -1;
  for (const int link : flows_.links(flow)) {
    const Share& share = shares_[link];
    second = std::min(second, std::max(floor, share.split));
    state.floor_link = share.split < floor ? link : state.floor_link;
    floor = std::min(floor, share.split);
    unsettled |= share.unsettled;
  }
  state.clearance = unsettled ? 0 : second;
  // A link with room to spare both before and after matters only to unsettled flows.
  if (state.floor != floor && state.floor != 0)
    for (const int link : flows_.links(flow))
      if (const Share& share = shares_[link];
          share.split <= std::max(floor, state.floor) || share.unsettled > 0)
        note_near_change(link);
  state.floor = floor;
}

void LinkSharing::settle() {
  for (const int id : near_change_)
    links_[id].even = std::ranges::all_of(links_[id].entries, [&](const Entry& entry) {
      return states_[entry.flow].floor == shares_[id].split;
    });
  for (const std::vector<int>* ids : {&changed_, &near_change_})
    for (const int id : *ids)
      for_each_flow(links_[id], [&, even = links_[id].even](int flow) { judge(flow, even); });
  // Their neighbours now compete for something else.
  for (const int settled : just_settled_)
    for (const int link : flows_.links(settled))
      if (shares_[link].unsettled > 0)
        for_each_flow(links_[link], [&](int flow) {
          if (!states_[flow].settled) unsettled_.push_back(flow);
        });
  just_settled_.clear();
}

inline void LinkSharing::judge(int flow, bool on_even_link) {
  State& state = states_[flow];
  if (state.judged == stamp_) return;
  state.judged = stamp_;
  const bool settled = on_even_link || state.floor == flows_[flow].max_rate ||
                       std::ranges::any_of(flows_.links(flow), [&](int link) {
                         return shares_[link].split == state.floor && links_[link].even;
                       });
  if (settled && !state.settled && state.rate != state.floor) just_settled_.push_back(flow);
  if (settled != state.settled) count_unsettled(flow, settled ? -1 : 1);
  state.settled = settled;
  if (settled)
    set_rate(flow, state.floor);
  else
    unsettled_.push_back(flow);
}

inline void LinkSharing::set_rate(int flow, double rate) {
  if (states_[flow].rate == rate) return;
  states_[flow].rate = rate;
  rates_.push_back({flow, rate});
}

// A link with one unsettled flow only caps that flow. With more, it joins them into the group.
void LinkSharing::join_group(int id) {
  Link& link = links_[id];
  double& spare = spare_[id];
  link.grouped = stamp_;
  spare = link.capacity;
  int competing = 0;
  for_each_flow(link, [&](int flow) {
    State& state = states_[flow];
    state.clearance = 0;
    if (state.settled) {
      spare -= state.rate;
      return;
    }
    ++competing;
    if (state.grouped == stamp_) return;
    state.grouped = stamp_;
    group_.push_back(flow);
  });
  link.index = competing > 1 ? static_cast<int>(group_capacities_.size()) : -1;
  if (competing > 1) group_capacities_.push_back(spare);
}

void LinkSharing::solve_group(int seed) {
  states_[seed].grouped = stamp_;
  group_.assign(1, seed);
  group_first_link_.assign(1, 0);
  group_links_.clear();
  group_capacities_.clear();
  group_max_rates_.clear();
  for (std::size_t next = 0; next < group_.size(); ++next) {
    const int flow = group_[next];
    double max_rate = flows_[flow].max_rate;
    for (const int id : flows_.links(flow)) {
      Link& link = links_[id];
      if (link.grouped != stamp_) join_group(id);
      if (link.index >= 0)
        group_links_.push_back(link.index);
      else
        max_rate = std::min(max_rate, spare_[id]);
    }
    group_first_link_.push_back(static_cast<int>(group_links_.size()));
    group_max_rates_.push_back(max_rate);
  }
  const std::span<const double> rates =
      group_links_.empty()
          ? group_max_rates_
          : fair_rates({group_capacities_, group_max_rates_, group_first_link_, group_links_});
  for (std::size_t i = 0; i < group_.size(); ++i) set_rate(group_[i], rates[i]);
}

}  // namespace tutti::sim
