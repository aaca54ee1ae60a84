#include "tutti/backends/device/program_exchange.hpp"

namespace tutti {
namespace {

struct Writer {
  template <class Plain>
  void field(Plain& value) {
    bytes.append(reinterpret_cast<const char*>(&value), sizeof value);
  }
  std::string bytes;
};

struct Reader {
  template <class Plain>
  void field(Plain& value) {
    value = Parcel{std::string(bytes.substr(0, sizeof value))}.as<Plain>();
    bytes.remove_prefix(sizeof value);
  }
  std::string_view bytes;
};

// One walk serves both directions.
template <class Archive>
void visit(Archive& archive, BoundProgram& program) {
  const auto list = [&](auto& items, const auto& each) {
    auto size = static_cast<std::uint32_t>(items.size());
    archive.field(size);
    items.resize(size);
    for (auto& item : items) each(item);
  };
  const auto event = [&](Event& value) { archive.field(value); };
  const auto address = [&](Address& value) {
    archive.field(value.rank), archive.field(value.region), archive.field(value.offset);
  };
  list(program.exit, event);
  list(program.commands, [&](Command& command) {
    archive.field(command.kind), archive.field(command.event);
    list(command.after, event);
    list(command.pieces, [&](Piece& piece) {
      address(piece.target), archive.field(piece.count);
      list(piece.sources, address);
    });
  });
}

}  // namespace

std::vector<BoundProgram> exchange_programs(Peers& peers, const BoundProgram& own, bool wants) {
  BoundProgram blank = own;
  Writer writer;
  visit(writer, blank);
  blank.commands.clear();

  std::vector<std::string> texts(peers.ranks());
  bool more = true;
  for (std::string_view left = writer.bytes; std::exchange(more, false);) {
    const std::string part(left.substr(0, Parcel::max_bytes));
    left.remove_prefix(part.size());
    const std::vector<Parcel> parcels = peers.exchange({part});
    for (Rank rank = 0; rank < peers.ranks(); ++rank) {
      if (wants) texts[rank] += parcels[rank].bytes;
      more |= parcels[rank].bytes.size() == Parcel::max_bytes;
    }
  }

  std::vector<BoundProgram> programs(wants ? peers.ranks() : 0, blank);
  for (Rank rank = 0; rank < std::ssize(programs); ++rank) {
    Reader reader{texts[rank]};
    visit(reader, programs[rank]);
    programs[rank].rank = rank;
  }
  return programs;
}

}  // namespace tutti
