#include <doctest/doctest.h>

#include "tutti/core/verify/bound.hpp"
#include "tutti/tests/sim/machines.hpp"

using namespace tutti;
using namespace tutti::testing;
using enum CollectiveKind;

TEST_CASE("on random machines the fast network agrees with SimGrid's, and neither beats the bound") {
  std::mt19937 random(7);
  for (const CollectiveTraits& traits : collectives())
    for (const AlgorithmChoice& choice : every_choice(traits.kind, Switches::reducing))
      for (int trial = 0; trial < 3; ++trial) {
        if (trial > 0 && random() % 3 != 0) continue;
        Machine machine = random_machine(random);
        if (to_string(choice).find("in_switch") != std::string::npos) {
          machine.network.reduction.emplace();
          if (machine.node.devices > 1) machine.node.reduction = {"hub"};
        }
        const int ranks = trial == 0 ? 2 + int(random() % 15) : 8 * trial;
        const Collective collective = with_uneven_counts(
            {traits.kind, ranks, traits.rooted() ? int(random() % ranks) : 0, random() % 2 == 0}, trial);
        const Bytes size{trial == 2 ? 3 << 16 : std::int64_t(random() % 2'000'000)};
        INFO(describe(collective, choice), ", trial ", trial);
        const double fast = predict(collective, choice, machine, size).time.value;
        const double reference =
            predict(collective, choice, machine, size, NetworkModel::reference).time.value;
        CHECK(fast == doctest::Approx(reference).epsilon(1e-9).scale(1e-30));
        CHECK(fast >= LowerBound(collective, machine)(payload_for(collective, size, DataType::int8)).value);
      }
}

TEST_CASE("long schedules on a contended tree agree within 1e-9 when regular, and 0.5% when not") {
  for (const char* name : {"pairwise", "bruck"})
    for (const int ranks : {64, 61, 101}) {
      CAPTURE(ranks);
      const auto time = [&](NetworkModel model) {
        return predict({alltoall, ranks}, {name}, tree_machine(8, ranks == 64 ? 4 : 3), Bytes{70'001} * ranks,
                       model)
            .time.value;
      };
      CHECK(time(NetworkModel::fast) ==
            doctest::Approx(time(NetworkModel::reference)).epsilon(ranks == 64 ? 1e-9 : 5e-3).scale(0));
    }
}

TEST_CASE("ranks that fold despite uneven counts take as long as when each has its own steps") {
  std::mt19937 random(9);
  for (const auto& [kind, name] :
       {std::pair(alltoallv, "pairwise"), {alltoallv, "direct"}, {allgatherv, "ring"}})
    for (int trial = 0; trial < 10; ++trial) {
      Machine machine = random_machine(random);
      machine.software.pull = false;
      const Schedule schedule = build(with_uneven_counts({kind, 12}, 2 * trial + 1), {name}).schedule;
      const Program folded = lower(schedule, {}), flat = lower(unfold(schedule), {});
      INFO(name, ", trial ", trial);
      REQUIRE(folded.classes.size() == 1);
      const Payload payload{Elements{10'007}};
      CHECK(Simulator(folded, machine).predict(payload).time.value ==
            doctest::Approx(Simulator(flat, machine).predict(payload).time.value).epsilon(1e-9).scale(1e-30));
    }
}

TEST_CASE("a folded schedule takes as long as its unfolding") {
  std::mt19937 random(8);
  for (const CollectiveKind kind : {allreduce, allgather, reduce_scatter})
    for (const char* name : {"ring", "direct"})
      for (int trial = 0; trial < 10; ++trial) {
        Machine machine = random_machine(random);
        machine.software.pull = false;  // Unfolded, ranks could each choose their own protocol.
        const Collective collective{kind, 12};
        const Schedule schedule = build(collective, {name}).schedule;
        const Program folded = lower(schedule, machine.target()),
                      flat = lower(unfold(schedule), machine.target());
        const Payload payload{Elements{trial % 2 ? 120'000 : 100'003}};
        INFO(describe(collective, {name}), ", trial ", trial);
        CHECK(
            Simulator(folded, machine).predict(payload).time.value ==
            doctest::Approx(Simulator(flat, machine).predict(payload).time.value).epsilon(1e-9).scale(1e-30));
      }
}
