#include "tutti/core/synthesis/sat.hpp"

#include <algorithm>
#include <cadical.hpp>
#include <cmath>
#include <limits>

#include "tutti/core/synthesis/greedy.hpp"

namespace tutti::synthesis {
namespace {

using Literal = int;
constexpr Literal yes = 1, no = -1;
constexpr std::int64_t most_variables = 300'000, most_clauses = 5'000'000;

class Formula : CaDiCaL::Terminator {
 public:
  explicit Formula(const Effort& effort) : effort_(effort) {
    solver_.set("quiet", 1);
    solver_.set("phase", 0);
    solver_.set("seed", static_cast<int>(effort.seed() % 1'000'000'007));
    solver_.connect_terminator(this);
    solver_.add(yes), solver_.add(0);
  }

  Literal variable() { return ++variables_; }
  bool too_large() const { return clauses_ > most_clauses; }

  void require(std::span<const Literal> any) {
    if (std::ranges::count(any, yes) > 0 || ++clauses_ > most_clauses) return;
    for (const Literal literal : any)
      if (literal != no) solver_.add(literal);
    solver_.add(0);
  }
  void require(std::initializer_list<Literal> any) { require(std::span(any.begin(), any.size())); }

  // Literal i of the result holds if more than i of these do, for i below `most` (Bailleux and Boufkhad,
  // 2003).
  std::vector<Literal> count(std::span<const Literal> literals, std::size_t most) {
    if (literals.size() <= 1) return {literals.begin(), literals.end()};
    const std::vector<Literal> left = count(literals.first(literals.size() / 2), most),
                               right = count(literals.subspan(literals.size() / 2), most);
    std::vector<Literal> sum(std::min(left.size() + right.size(), most));
    std::ranges::generate(sum, [&] { return variable(); });
    for (std::size_t i = 0; i <= left.size() && !too_large(); ++i)
      for (std::size_t j = i == 0; j <= right.size() && i + j <= sum.size(); ++j)
        require({i > 0 ? -left[i - 1] : no, j > 0 ? -right[j - 1] : no, sum[i + j - 1]});
    return sum;
  }

  Answer solve(std::int64_t conflicts) {
    if (too_large()) return Answer::unknown;
    solver_.limit("conflicts",
                  static_cast<int>(std::min<std::int64_t>(conflicts, std::numeric_limits<int>::max())));
    const int outcome = solver_.solve();
    return outcome == 10 ? Answer::found : outcome == 20 ? Answer::impossible : Answer::unknown;
  }
  bool holds(Literal literal) { return literal != no && solver_.val(literal) > 0; }

 private:
  bool terminate() override { return effort_.out_of_time(); }

  const Effort& effort_;
  CaDiCaL::Solver solver_;
  Literal variables_ = yes;
  std::int64_t clauses_ = 0;
};

class Encoding {
 public:
  Encoding(const Network& network, const Demand& demand, int steps, const Effort& effort)
      : network_(network), demand_(demand), steps_(steps), incoming_(network.incoming()), formula_(effort) {
    const Network reversed = network.reversed();
    for (const Shipment& shipment : demand.shipments) {
      const std::vector<int> come = network.hops_from(shipment.source);
      const std::vector<int> to_go =
          shipment.target == everyone ? std::vector<int>(network.ranks) : reversed.hops_from(shipment.target);
      for (Chunk chunk = 0; chunk < demand.chunks; ++chunk) add_chunk(shipment, come, to_go);
    }
  }

  void limit_links(std::int64_t rounds, double unit) {
    const std::int64_t spare = rounds - steps_;
    std::vector<Literal> all_extra;
    for (int step = 0; step < steps_; ++step) {
      std::vector<Literal> extra;  // The i-th holds if the step has more than i + 1 rounds.
      for (std::int64_t i = 0; i < spare; ++i) {
        extra.push_back(all_extra.emplace_back(formula_.variable()));
        if (i > 0) formula_.require({-extra[i], extra[i - 1]});
      }
      extra.push_back(no);
      std::vector<std::vector<Literal>> on_link(network_.capacities.size());
      for (const Sends& sends : sends_)
        for (std::size_t index = 0; index < network_.connections.size(); ++index)
          for (const auto [link, share] : network_.connections[index].uses)
            if (sends[step][index] != no)
              on_link[link].insert(on_link[link].end(), static_cast<std::size_t>(share), sends[step][index]);
      for (std::size_t link = 0; link < on_link.size(); ++link) {
        const auto room = [&](std::int64_t length) {
          return chunks_carried(network_.capacities[link], unit, length);
        };
        if (std::ssize(on_link[link]) <= room(1)) continue;
        const std::vector<Literal> more_than = formula_.count(on_link[link], room(spare + 1) + 1);
        for (std::int64_t i = 0; i <= spare && room(i + 1) < std::ssize(more_than); ++i)
          formula_.require({-more_than[room(i + 1)], extra[i]});
      }
    }
    if (const std::vector<Literal> more_than = formula_.count(all_extra, spare + 1);
        spare < std::ssize(more_than))
      formula_.require({-more_than[spare]});
  }

  Answer solve(std::int64_t conflicts, Draft& draft) {
    const Answer answer = formula_.solve(conflicts);
    if (answer != Answer::found) return answer;
    draft = {.chunks = demand_.chunks, .grid = flat_grid(network_.ranks)};
    for (Chunk chunk = 0; chunk < std::ssize(sends_); ++chunk) read_chunk(chunk, draft);
    return answer;
  }

 private:
  using Sends = std::vector<std::vector<Literal>>;  // Of one chunk, by step and connection.

  void add_chunk(const Shipment& shipment, const std::vector<int>& come, const std::vector<int>& to_go) {
    Sends& sends = sends_.emplace_back(steps_, std::vector<Literal>(network_.connections.size(), no));
    std::vector<Literal> held(network_.ranks, no), any;
    held[shipment.source] = yes;
    for (int step = 0; step < steps_; ++step) {
      const std::vector<Literal> before = held;
      for (Rank rank = 0; rank < network_.ranks; ++rank) {
        if (rank == shipment.source || come[rank] > step + 1 || to_go[rank] >= steps_ - step) continue;
        held[rank] = step == steps_ - 1 ? yes : formula_.variable();
        formula_.require({-before[rank], held[rank]});
        any = {-held[rank], before[rank]};
        for (const int index : incoming_[rank]) {
          const Literal offered = before[network_.connections[index].from];
          if (offered == no) continue;
          const Literal sent = sends[step][index] = formula_.variable();
          // A chunk never needs to arrive twice, and saying so helps the solver.
          for (const Literal needed : {offered, -before[rank], held[rank]}) formula_.require({-sent, needed});
          for (const Literal other : std::span(any).subspan(2)) formula_.require({-sent, -other});
          any.push_back(sent);
        }
        formula_.require(any);
      }
    }
  }

  // From the last step back, which leaves out sends that lead nowhere.
  void read_chunk(Chunk chunk, Draft& draft) {
    const Shipment& shipment = demand_.shipments[chunk / demand_.chunks];
    std::vector<bool> needs(network_.ranks, shipment.target == everyone);
    if (shipment.target != everyone) needs[shipment.target] = true;
    for (int step = steps_ - 1; step >= 0; --step)
      for (std::size_t index = 0; index < network_.connections.size(); ++index) {
        const Connection& connection = network_.connections[index];
        if (!needs[connection.to] || !formula_.holds(sends_[chunk][step][index])) continue;
        needs[connection.from] = true;
        draft.transfers.push_back(
            {step, connection.from, connection.to, shipment.block * demand_.chunks + chunk % demand_.chunks});
      }
  }

  const Network& network_;
  const Demand& demand_;
  int steps_;
  std::vector<std::vector<int>> incoming_;
  Formula formula_;
  std::vector<Sends> sends_;
};

}  // namespace

Answer satisfy(const Network& network, const Demand& demand, int steps, std::int64_t rounds, double unit,
               std::int64_t conflicts, const Effort& effort, Draft& draft) {
  const double sends = static_cast<double>(std::ssize(demand.shipments) * demand.chunks) *
                       static_cast<double>(network.connections.size());
  if ((sends + static_cast<double>(rounds)) * steps > most_variables || effort.out_of_time())
    return Answer::unknown;
  for (const Connection& connection : network.connections)
    if (std::ranges::any_of(connection.uses,
                            [](const Use& use) { return use.share != std::floor(use.share); }))
      return Answer::unknown;
  for (const Shipment& shipment : demand.shipments) {
    const std::vector<int> hops = network.hops_from(shipment.source);
    if ((shipment.target == everyone ? std::ranges::max(hops) : hops[shipment.target]) > steps)
      return Answer::impossible;
  }
  Encoding encoding(network, demand, steps, effort);
  encoding.limit_links(rounds, unit);
  return encoding.solve(conflicts, draft);
}

}  // namespace tutti::synthesis
