#include <fmt/core.h>

#include <climits>
#include <cstring>

#include "tutti/core/base/errors.hpp"
#include "tutti/tools/rank/mpi_jobs.hpp"

namespace tutti {
namespace {

using enum CollectiveKind;

void add_counts(mpi::NativeCall& native, const Collective& collective, Rank self, std::int64_t block) {
  const auto append = [&](std::vector<int>& counts, std::vector<int>& places, std::int64_t blocks) {
    places.push_back(counts.empty() ? 0 : places.back() + counts.back());
    counts.push_back(static_cast<int>(blocks * block));
  };
  for (Rank peer = 0; peer < collective.ranks; ++peer) {
    append(native.send_counts, native.send_places, collective.blocks_between(self, peer));
    append(native.receive_counts, native.receive_places, collective.blocks_between(peer, self));
  }
  native.count = static_cast<int>(collective.blocks_between(self, self) * block);
}

void put_in_place(mpi::NativeCall& native, const Collective& collective, Rank self, const void* in_place) {
  const CollectiveKind kind = collective.traits().regular;
  if (kind == reduce_scatter)
    throw NotApplicable("in place, MPI leaves the result at the start of the buffer");
  if (kind == exscan) native.output = const_cast<void*>(native.input);
  if (collective.traits().rooted() && self != collective.root) return;
  if (kind == scatter)
    native.output = const_cast<void*>(in_place);
  else
    native.input = in_place;
}

}  // namespace

std::function<void()> native_collective(mpi::Comm& ranks, const Collective& collective, const Call& call) {
  const mpi::Constants& constants = mpi::loaded_library().constants();
  const CollectiveTraits& traits = collective.traits();
  const DataType type = call.payload.type;
  const auto native_type =
      constants.type_for(!traits.reduces && size_of(type).value == 2 ? DataType::uint16 : type);
  const auto native_op = constants.op_for(traits.reduces ? call.op : ReduceOp::sum);
  if (!native_type || !native_op)
    throw NotApplicable(fmt::format("MPI has no {}", native_type ? name_of(call.op) : name_of(type)));
  if (call.payload.count.value * (traits.takes_counts() ? collective.blocks() : 1) > INT_MAX)
    throw NotApplicable("MPI's counts end below 2^31");

  mpi::NativeCall native{
      collective.kind, call.input, call.output,    static_cast<int>(call.payload.count.value),
      *native_type,    *native_op, collective.root};
  if (traits.takes_counts()) add_counts(native, collective, ranks.rank(), call.payload.count.value);
  if (collective.in_place) put_in_place(native, collective, ranks.rank(), constants.in_place);
  if (collective.kind != broadcast || collective.in_place || ranks.rank() != collective.root)
    return [&ranks, native] { ranks.run(native); };
  // MPI's broadcast has one buffer, so the root makes its own copy.
  native.output = const_cast<void*>(call.input);
  return [&ranks, native, call] {
    ranks.run(native);
    std::memcpy(call.output, call.input, call.payload.block_size().value);
  };
}

}  // namespace tutti
