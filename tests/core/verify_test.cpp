#include <doctest/doctest.h>

#include "tutti/core/base/errors.hpp"
#include "tutti/core/lower/lower.hpp"
#include "tutti/core/schedule/range_map.hpp"
#include "tutti/tests/catalogue_cases.hpp"
#include "tutti/tests/core/interpreter.hpp"

using namespace tutti;
using namespace tutti::testing;
using doctest::Contains;
using enum CollectiveKind;

namespace {

template <class Checked>
bool passes(const Checked& checked) {
  try {
    verify(checked);
    return true;
  } catch (const CheckFailed& failure) {
    CHECK(std::string(failure.what()).find("rank") != std::string::npos);
    return false;
  }
}

// Changes one thing in one step. Returns false if that kind of change does not apply to the step.
bool mutate(Schedule& schedule, std::mt19937& random) {
  RankSchedule& rank = schedule.classes[random() % schedule.classes.size()];
  if (rank.steps.empty()) return false;
  const auto step = rank.steps.begin() + std::ptrdiff_t(random() % rank.steps.size());
  Operand* operand = step->operand_count > 0
                         ? &rank.operands[step->first_operand + random() % step->operand_count]
                         : nullptr;
  Range& range = operand && !operand->is_message() && random() % 2 ? operand->range : step->range;
  Rank& peer = operand ? operand->peer : step->peer;
  const int ranks = schedule.layout.collective.ranks;
  switch (random() % 8) {
    case 0:
      rank.steps.erase(step);
      return true;
    case 1:
      rank.steps.insert(step, *step);
      return true;
    case 2:
      range.begin += random() % 2 ? range.size : -1;
      return !range.empty();
    case 3:
      range.size += random() % 2 ? 1 : -1;
      return true;
    case 4:
      range.buffer = Buffer((int(range.buffer) + 1 + random() % 2) % 3);
      return !range.empty();
    case 5:
      ++step->round;
      return true;
    case 6:
      return peer != no_rank && (peer = (peer + 1 + int(random() % (ranks - 1))) % ranks, true);
    default:
      if (step->kind != StepKind::reduce) return false;
      *operand = step->range;
      return true;
  }
}

Schedule flat(const Collective& collective, void (*author)(Script&, const Group&, const Task&)) {
  return generate(
      collective, [&](Script& me) { author(me, me.group(), me.task()); }, {}, Folding::none);
}

}  // namespace

TEST_CASE("a range map holds what an array would, as its runs grow to thousands and merge again") {
  std::mt19937 random(5);
  constexpr Chunk size = 3000;
  RangeMap<int> map;
  std::vector<int> truth(size);
  const auto any_range = [&](Chunk longest) {
    const Chunk begin = random() % size;
    return Range{Buffer::output, begin, std::min<Chunk>(1 + random() % longest, size - begin)};
  };
  for (int step = 0; step < 30'000; ++step) {
    const Range range = any_range(step % 997 == 0 ? size : step % 101 == 0 ? 200 : 2);
    const int value = random() % 4;
    if (step % 3 == 0)
      map.update(range, [&](int& old) { old = (old + value) % 4; });
    else
      map.assign(range, value, [](int left, int right, Chunk) { return left == right; });
    for (Chunk at = range.begin; at < range.end(); ++at)
      truth[at] = step % 3 == 0 ? (truth[at] + value) % 4 : value;

    const Range asked = any_range(step % 100 == 0 ? size : 8);
    std::vector<int> found;
    map.read(asked, [&](const Range& part, int held) { found.insert(found.end(), part.size, held); });
    REQUIRE(found == std::vector(truth.begin() + asked.begin, truth.begin() + asked.end()));
  }
}

TEST_CASE("the verifier catches every mutation, unless real numbers show that it changes nothing") {
  std::mt19937 random(11);
  int caught = 0, harmless = 0;
  for (const CollectiveTraits& traits : collectives())
    for (const Algorithm& algorithm : catalogue(traits.kind))
      for (const int ranks : {4, 7}) {
        const Collective collective{traits.kind, ranks, traits.rooted() ? 1 : 0, random() % 2 == 0};
        const AlgorithmChoice choice{std::string(algorithm.name)};
        INFO(describe(collective, choice));
        const Schedule sound = build(collective, choice, 2).schedule;
        for (int trial = 0; trial < 40; ++trial) {
          Schedule mutant = sound;
          if (!mutate(mutant, random)) continue;
          if (!passes(mutant)) {
            ++caught;
            continue;
          }
          ++harmless;
          CHECK(traits.kind != barrier);
          CHECK(computes_collective(lower(mutant, {}), Elements{2 * mutant.layout.chunks}, random));
        }
      }
  CHECK(caught > 3000);
  CHECK(harmless < caught / 10);
}

TEST_CASE("a program with a trigger removed is refused, unless it still works in any order") {
  std::mt19937 random(12);
  int caught = 0;
  for (const CollectiveKind kind : {allreduce, alltoall, gather})
    for (const Algorithm& algorithm : catalogue(kind))
      for (const bool pull : {false, true}) {
        const Collective collective{kind, 4, 0, true};
        INFO(describe(collective, {std::string(algorithm.name)}));
        const Program sound =
            lower(build(collective, {std::string(algorithm.name)}, 2).schedule, {4, pull, false});
        for (int trial = 0; trial < 12; ++trial) {
          Program mutant = sound;
          RankProgram& rank = mutant.classes[random() % mutant.classes.size()];
          Operation& operation = rank.operations[random() % rank.operations.size()];
          if (operation.trigger_count == 0) continue;
          std::swap(rank.triggers[operation.first_trigger + random() % operation.trigger_count],
                    rank.triggers[operation.first_trigger]);
          ++operation.first_trigger, --operation.trigger_count;
          if (!passes(mutant))
            ++caught;
          else
            for (int order = 0; order < 10; ++order) CHECK(computes_collective(mutant, Elements{8}, random));
        }
      }
  CHECK(caught > 150);
}

TEST_CASE("a program that can deadlock, or outlive a peer's call, is refused") {
  Program program = lower(build({broadcast, 2, 0, true}, {"binomial"}).schedule, {});
  SUBCASE("the receiver leaves before the data has come") {
    program.classes[1].exit.clear();
    CHECK_THROWS_WITH(verify(program), Contains("race: rank 1 can leave"));
  }
  SUBCASE("the receiver waits for the data before it asks for it") {
    program.classes[1].triggers = program.classes[1].exit;
    program.classes[1].operations[0].trigger_count = 1;
    CHECK_THROWS_WITH(verify(program), Contains("deadlock"));
  }
}

TEST_CASE("a failure names the rank, the step and the range") {
  const auto failure = [](CollectiveKind kind, void (*author)(Script&, const Group&, const Task&)) {
    try {
      verify(flat({kind, 3}, author));
    } catch (const CheckFailed& error) {
      return std::string(error.what());
    }
    return std::string();
  };
  CHECK(failure(allreduce, [](Script& me, const Group& ring, const Task& task) {
          me.send(task.input, ring.next());
          me.reduce(task.output, {task.input, from(ring.prev())});
        }) == "rank 0, step 1: output[0,1) lacks rank 1");
  CHECK(failure(allreduce, [](Script& me, const Group& ring, const Task& task) {
          me.send(task.input, ring.next());
          me.send(task.input, ring.prev());
          me.reduce(task.output, {task.input, from(ring.prev()), from(ring.next()), task.input});
        }) == "rank 0, step 2: output[0,1) counts rank 0 too often");
  CHECK(failure(sendrecv, [](Script& me, const Group& ring, const Task& task) {
          me.send(task.output, ring.next());
          me.copy(task.output, from(ring.prev()));
        }) == "rank 0, step 0: reads output[0,1), which is uninitialised");
  CHECK(failure(sendrecv, [](Script& me, const Group& ring, const Task& task) {
          me.copy(task.output, from(ring.prev()));
          me.next_round();
          me.send(task.input, ring.next());
        }) == "rank 1, step 0: deadlock: expects output[0,1) from rank 0 in round 0, which does not send it");
  CHECK(failure(allgather, [](Script& me, const Group&, const Task& task) {
          me.copy(task.output.slice(3, 1), task.input);
        }) == "rank 0, step 0: writes output[3,4), which is out of range");
  CHECK(failure(alltoall, [](Script& me, const Group&, const Task& task) {
          me.copy(task.output, task.input);
        }) == "rank 0, step 0: output[1,2) holds input[1,2), expected input[0,1)");
  CHECK(failure(alltoall, [](Script& me, const Group&, const Task& task) {
          me.copy(task.output.slice(0, 2), task.output.slice(1, 2));
        }) == "rank 0, step 0: race: writes output[0,2) while it reads output[1,3)");
  CHECK(failure(barrier, [](Script& me, const Group& ring, const Task&) {
          me.signal(ring.next()), me.wait(ring.prev());
        }) == "rank 0, after its last step: can leave the barrier before rank 1 enters it");
}

TEST_CASE(
    "an allreduce in which each rank starts from its own data is right, but its ranks differ in their bits") {
  const auto own_first = [](Script& me) {
    const Group group = me.group();
    const Task task = me.task();
    for (int k = 1; k < group.size(); ++k) me.send(task.input, group.peer(k));
    std::vector<Operand> operands{task.input};
    for (int k = 1; k < group.size(); ++k) operands.push_back(from(group.peer(k)));
    me.reduce(task.output, operands);
  };
  CHECK_FALSE(generate_verified({allreduce, 4}, own_first).verdict.identical_bits);
  CHECK(generate_verified({allreduce, 2}, own_first).verdict.identical_bits);  // a + b and b + a are equal.
  CHECK_THROWS_AS(generate_verified({allreduce, 2, 0, false, false}, own_first), NotApplicable);
}
