#include "tutti/tools/calibrate/fit.hpp"

#include <cminpack.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "tutti/tools/calibrate/prediction.hpp"

namespace tutti::calibration {
namespace {

using Figures = std::map<std::string, std::pair<double*, Unit>, std::less<>>;

Figures figures_of(Model& model) {
  Figures figures;
  for_each_figure(model.profile, [&](const std::string& path, double& figure, Unit unit) {
    figures[path] = {&figure, unit};
  });
  for (int scope = 0; scope < scopes; ++scope) {
    figures.emplace(latency_paths[scope], std::pair(&model.links.latency[scope], Unit::factor));
    figures.emplace(bandwidth_paths[scope], std::pair(&model.links.bandwidth[scope], Unit::factor));
  }
  return figures;
}

bool is_hardware(const Prior& prior) {
  return prior.path.starts_with("node.") || prior.path.starts_with("network.");
}

// Minimises a sum of squares with MINPACK's Levenberg-Marquardt. Each row adds its Cauchy loss, and each
// figure how far it is from its prior.
class Fit {
 public:
  Fit(Samples& samples, std::span<const int> rows, const LibraryProfile& blank, const Priors& priors)
      : samples_(samples),
        rows_(rows),
        priors_(priors),
        model_(typical_model(blank, priors)),
        figures_(figures_of(model_)),
        state_{std::vector<double>(priors.figures.size()), std::vector<int>(priors.switches.size())},
        settled_(priors.switches.size()) {
    for (const Prior& prior : priors.figures) {
      targets_.push_back(figures_.at(prior.path).first);
      const bool is_detail = prior.path.ends_with("copies") || prior.path.ends_with(".slice");
      deviations_.push_back(prior.deviation);
      plain_deviations_.push_back(prior.deviation * (is_detail ? 0.1 : 1));
      const auto leader = std::ranges::find(priors.figures, prior.follows, &Prior::path);
      leaders_.push_back(leader == priors.figures.end() ? -1
                                                        : static_cast<int>(leader - priors.figures.begin()));
    }
    restore(state_);
  }

  Fitted run(bool simulates) {
    const auto renew = [&] {
      if (simulates) samples_.refresh(model_);
      restore(state_);
    };
    // The loss is wide at first, so that no row is given up early. What all algorithms share gets to explain
    // the rows before the details of single ones may.
    for (const double noise : {0.6, 0.2}) noise_ = noise, descend(thorough);
    plain_ = false;
    descend(thorough);
    renew();
    for (int sweep = 0; sweep < most_sweeps; ++sweep) {
      settle_noise();
      const bool switched = try_switches();
      if (!try_slices() && !switched) break;
    }
    try_stated_hardware();
    for (int round = 0; round < 2; ++round) renew(), settle_noise();
    return {model_, estimates()};
  }

 private:
  static constexpr int brief = 6, thorough = 40, most_sweeps = 3;
  // A switch leaves its usual value, and the hardware its stated one, only for so much less loss.
  static constexpr double evidence = 4, hardware_evidence = 20;

  struct State {
    std::vector<double> shifts;  // The logarithm of each figure over its typical value.
    std::vector<int> positions;  // Of the switches.
    double loss = no_limit;
  };

  void set(int figure, double shift) {
    const Prior& prior = priors_.figures[figure];
    state_.shifts[figure] = shift;
    *targets_[figure] = is_frozen(figure) ? 1 : prior.shifted(shift);
  }
  bool is_frozen(int figure) const { return std::ranges::count(frozen_, figure) > 0; }
  const std::vector<double>& deviations() const { return plain_ ? plain_deviations_ : deviations_; }
  double expected(int figure) const { return leaders_[figure] < 0 ? 0 : state_.shifts[leaders_[figure]]; }
  double surprise(int figure) const {
    return (state_.shifts[figure] - expected(figure)) / deviations()[figure];
  }
  double residual(double miss) const {
    return std::copysign(std::sqrt(2 * std::log1p(miss * miss / (noise_ * noise_))), miss);
  }

  void restore(const State& state) {
    state_ = state;
    for (int figure = 0; figure < std::ssize(targets_); ++figure) set(figure, state_.shifts[figure]);
    for (std::size_t i = 0; i < state_.positions.size(); ++i)
      *figures_.at(priors_.switches[i].path).first = priors_.switches[i].values[state_.positions[i]];
    bound_ = samples_.bind(model_, rows_);
  }

  std::vector<double> misses() const {
    std::vector<double> all(bound_.size());
    std::ranges::transform(bound_, all.begin(), [&](const Samples::Bound& row) { return row.miss(model_); });
    return all;
  }

  // Most figures touch few rows, which makes the Jacobian sparse.
  void find_free_figures() {
    const std::vector<double> before = misses();
    touched_.assign(targets_.size(), {});
    std::vector<bool> free(targets_.size());
    for (int figure = 0; figure < std::ssize(targets_); ++figure) {
      const double shift = state_.shifts[figure];
      for (const double step : {3, -3}) {
        set(figure, shift + step);
        const std::vector<double> after = misses();
        for (int row = 0; row < std::ssize(after); ++row)
          if (after[row] != before[row]) touched_[figure].push_back(row);
      }
      set(figure, shift);
      std::ranges::sort(touched_[figure]);
      touched_[figure].erase(std::unique(touched_[figure].begin(), touched_[figure].end()),
                             touched_[figure].end());
      for (int above = figure; above >= 0 && !touched_[figure].empty(); above = leaders_[above])
        free[above] = true;
    }
    free_.clear();
    for (int figure = 0; figure < std::ssize(targets_); ++figure)
      if (free[figure]) free_.push_back(figure);
  }

  static int evaluate(void* self, int, int, const double* x, double* residuals, double* jacobian, int stride,
                      int wanted) {
    Fit& fit = *static_cast<Fit*>(self);
    for (std::size_t i = 0; i < fit.free_.size(); ++i) fit.set(fit.free_[i], x[i]);
    wanted == 1 ? fit.fill_residuals(residuals) : fit.fill_jacobian(jacobian, stride);
    return 0;
  }

  void fill_residuals(double* residuals) const {
    for (const Samples::Bound& row : bound_) *residuals++ = residual(row.miss(model_));
    for (const int figure : free_) *residuals++ = surprise(figure);
  }

  void fill_jacobian(double* column, int stride) {
    constexpr double step = 1e-4;
    const std::vector<double> before = misses();
    for (const int figure : free_) {
      std::fill_n(column, stride, 0);
      const double shift = state_.shifts[figure];
      set(figure, shift + step);
      for (const int row : touched_[figure])
        column[row] = (residual(bound_[row].miss(model_)) - residual(before[row])) / step;
      set(figure, shift);
      for (std::size_t i = 0; i < free_.size(); ++i)
        column[bound_.size() + i] = (free_[i] == figure             ? 1
                                     : leaders_[free_[i]] == figure ? -1
                                                                    : 0) /
                                    deviations()[free_[i]];
      column += stride;
    }
  }

  void descend(int evaluations) {
    find_free_figures();
    const int n = static_cast<int>(free_.size()), m = static_cast<int>(bound_.size()) + n;
    std::vector<double> x(n), residuals(m), scales(n, 1), work(4 * n + m);
    std::ranges::transform(free_, x.begin(), [&](int figure) { return state_.shifts[figure]; });
    jacobian_.resize(static_cast<std::size_t>(m) * n);
    pivots_.resize(n);
    int functions = 0, jacobians = 0;
    double* w = work.data();
    // The first step may be as long as this, in units of the start's length.
    const double reach = 2 / std::max(enorm(n, x.data()), 1e-9);
    lmder(evaluate, this, m, n, x.data(), residuals.data(), jacobian_.data(), m, 1e-4, 1e-5, 0, evaluations,
          scales.data(), 2, reach < 1e8 ? reach : 2, 0, &functions, &jacobians, pivots_.data(), w, w + n,
          w + 2 * n, w + 3 * n, w + 4 * n);
    evaluate(this, m, n, x.data(), residuals.data(), nullptr, m, 1);
    state_.loss = std::inner_product(residuals.begin(), residuals.end(), residuals.begin(), 0.0);
    for (const int position : state_.positions) state_.loss += position > 0 ? evidence : 0;
    // What no row uses takes the value that it is expected to have. Leaders may come later in the list.
    for (int pass = 0; pass < 3; ++pass)
      for (int figure = 0; figure < std::ssize(targets_); ++figure)
        if (!std::ranges::binary_search(free_, figure)) set(figure, expected(figure));
  }

  // The loss turns from square to logarithm at about twice the typical error. Few rows for each figure make
  // the errors look smaller than they are.
  void settle_noise() {
    std::vector<double> errors = misses();
    for (double& error : errors) error = std::abs(error);
    const double few_rows = 0.3 / std::sqrt(static_cast<double>(errors.size()));
    noise_ = std::clamp(2 * Spread(errors).median, std::min(few_rows, 0.2), 0.2);
    descend(thorough);
  }

  // Keeps the change if it pays.
  bool attempt(const State& changed) {
    const State before = state_;
    const std::vector<double> earlier = misses();
    restore(changed);
    const bool matters = misses() != earlier;
    if (matters) descend(brief);
    const bool pays = matters && state_.loss < before.loss - 0.5;
    if (pays) descend(thorough);
    margin_ = matters ? std::abs(state_.loss - before.loss) : 0;
    if (!pays) restore(before);
    return pays;
  }

  bool try_switches() {
    bool moved = false;
    for (std::size_t i = 0; i < state_.positions.size(); ++i) {
      settled_[i] = false;
      for (int position = 0; position < std::ssize(priors_.switches[i].values); ++position) {
        if (position == state_.positions[i]) continue;
        State changed = state_;
        changed.positions[i] = position;
        moved = attempt(changed) || moved;
        settled_[i] = settled_[i] || margin_ > 2 * evidence;
      }
    }
    return moved;
  }

  // A slice that is beyond every message, or below, has no slope to follow.
  bool try_slices() {
    bool moved = false;
    for (const int figure : std::vector(free_)) {
      const std::string& path = priors_.figures[figure].path;
      for (const double step : {2, -2}) {
        if (!path.ends_with(".slice") && path != "cache.size") break;
        State changed = state_;
        changed.shifts[figure] += step;
        moved = attempt(changed) || moved;
      }
    }
    return moved;
  }

  void try_stated_hardware() {
    for (int figure = 0; figure < std::ssize(targets_); ++figure) {
      const Prior& prior = priors_.figures[figure];
      if (!is_hardware(prior)) continue;
      const State before = state_;
      const bool is_bounded = prior.bound != Prior::Bound::none;
      if (!is_bounded && !touched_[figure].empty()) continue;
      frozen_.push_back(figure);
      set(figure, 0);
      descend(thorough);
      if (state_.loss < before.loss + hardware_evidence) continue;
      frozen_.pop_back();
      restore(before);
    }
  }

  std::vector<Estimate> estimates() {
    const int n = static_cast<int>(free_.size()), m = static_cast<int>(bound_.size()) + n;
    std::vector<double> work(n);
    covar(n, jacobian_.data(), m, pivots_.data(), 1e-12, work.data());
    std::vector<Estimate> all;
    for (int figure = 0; figure < std::ssize(targets_); ++figure) {
      const Prior& prior = priors_.figures[figure];
      if (is_frozen(figure)) continue;
      Estimate estimate{prior.path, figures_.at(prior.path).second, *targets_[figure]};
      if (const auto at = std::ranges::find(free_, figure); at != free_.end()) {
        estimate.used = true;
        const double deviation = std::sqrt(jacobian_[(at - free_.begin()) * (m + 1)]),
                     shift = state_.shifts[figure];
        estimate.deviation =
            std::log(prior.shifted(shift + deviation) / prior.shifted(shift - deviation)) / 2;
        estimate.determined = deviation < 0.7 * prior.deviation && estimate.deviation < std::log(2.0);
      }
      all.push_back(estimate);
    }
    for (std::size_t i = 0; i < settled_.size(); ++i) {
      const auto& [figure, unit] = figures_.at(priors_.switches[i].path);
      all.push_back({priors_.switches[i].path, unit, *figure, no_limit, settled_[i], settled_[i]});
    }
    return all;
  }

  Samples& samples_;
  std::span<const int> rows_;
  const Priors& priors_;
  Model model_;
  Figures figures_;
  std::vector<double*> targets_;
  std::vector<int> leaders_, frozen_;

  std::vector<double> deviations_, plain_deviations_;
  bool plain_ = true;

  State state_;
  double noise_ = 1, margin_ = 0;
  std::vector<bool> settled_;  // By switch: whether another value was clearly better or worse.
  std::vector<Samples::Bound> bound_;
  std::vector<int> free_;
  std::vector<std::vector<int>> touched_;  // By figure: the rows that depend on it.
  std::vector<double> jacobian_;
  std::vector<int> pivots_;
};

}  // namespace

Model typical_model(LibraryProfile profile, const Priors& priors) {
  for (const std::string& factor : tuning::rule_factors(profile.family)) profile.rules[factor] = 1;
  Model model{std::move(profile)};
  const Figures figures = figures_of(model);
  for (const Prior& prior : priors.figures) *figures.at(prior.path).first = prior.typical;
  for (const Switch& one : priors.switches) *figures.at(one.path).first = one.values.front();
  return model;
}

Fitted fit(Samples& samples, std::span<const int> rows, const LibraryProfile& blank, const Priors& priors,
           bool simulates) {
  return Fit(samples, rows, blank, priors).run(simulates);
}

}  // namespace tutti::calibration
