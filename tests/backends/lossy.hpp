// What every backend must do with lossy calls.
#pragma once

#include "tutti/backends/kernels/codec.hpp"
#include "tutti/core/base/hash.hpp"
#include "tutti/tests/backends/ranks.hpp"
#include "tutti/tools/rank/lossy_case.hpp"

namespace tutti::testing {

// Checks the bound, that ranks agree, and that the call reports the error that its outputs have.
inline Route exercise_lossy(Communicator& communicator, const Exercise& what, Accuracy accuracy) {
  const Workload workload(communicator, what.collective, what.payload, what.op, what.buffers);
  accuracy.measured = true;
  const Call call = workload.call().by(Method(what.algorithm)).within(accuracy);
  Route route = check_lossy(communicator, call, what.collective);
  const double found = route.loss.error.value();
  expect(found > 0 || !accuracy.wire.is_lossy() || route.loss.wire_bytes.value == 0,
         "a named format is used");
  return route;
}

// Any bits are a value, so these include NaN, subnormals and both ends of the range. Then come ordinary
// values with uneven counts.
inline void exercise_device_codecs(Communicator& communicator) {
  for (const DataType type : {DataType::float64, DataType::float32, DataType::float16, DataType::bfloat16})
    for (const char* name : {"fixed7", "fixed31", "fixed45", "float16", "float32", "bfloat16"}) {
      const Payload payload{Elements{1061}, type};
      const Bytes size = payload.block_size(), all = size * communicator.ranks();
      std::vector<std::uint64_t> input(size.value / 8 + 1);
      for (std::size_t i = 0; i < input.size(); ++i)
        input[i] = scramble(i + 7 * communicator.rank()) >> (i < 600 ? 0 : 14);
      std::vector<std::byte> on_host(all.value), on_device(all.value);
      const Memory from = communicator.allocate(size), to = communicator.allocate(all);
      communicator.copy(from.data(), input.data(), size);
      communicator.run(
          Call::allgather(input.data(), on_host.data(), payload).within({.wire = parse_wire(name)}));
      communicator.run(Call::allgather(from.data(), to.data(), payload).within({.wire = parse_wire(name)}));
      communicator.copy(on_device.data(), to.data(), all);
      Tally difference;
      difference.add(on_host.data(), on_device.data(), payload.count * communicator.ranks(), type);
      expect(difference.error == 0,
             fmt::format("the device codes {} as {} like the host", name_of(type), name));
    }
  for (const CollectiveKind kind : {CollectiveKind::alltoallv, CollectiveKind::broadcast})
    exercise_lossy(
        communicator,
        {with_uneven_counts({kind, communicator.ranks(), 0, true}, 3), {Elements{20'001}, DataType::float64}},
        {.wire = Wire::fixed(19)});
}

}  // namespace tutti::testing
