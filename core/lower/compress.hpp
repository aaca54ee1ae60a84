// Lowers a lossy call to encoding, an exact collective on the encoded words, and decoding.
//
// Any algorithm and backend can run that collective. Ranks that forward words do not touch them, so each
// value is rounded once, and all who receive it get the same bits. The data is cut into slices, so that
// one can travel while the next is encoded.
#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "tutti/core/lower/wire.hpp"
#include "tutti/core/program/program.hpp"

namespace tutti {

// Values of a rank's input or output, and where their encoding lies among the words of a slice.
struct Segment {
  Elements first, count;
  Bytes encoded;
};

// What a rank sends to itself. It is copied exactly, unless other ranks must end with the same bits.
struct KeptPart {
  Elements input, output, count;
};

class Compression {
 public:
  // One slice's exact collective, which is never in place.
  struct Exchange {
    Collective collective;
    Payload payload;
  };

  // Slices hide coding, so their number follows from the codecs' rate of reading and writing. Without one
  // there is a single slice. Throws NotApplicable for a reduction or barrier.
  Compression(const Collective& collective, Payload payload, Wire wire,
              BytesPerSecond coding = unlimited_bandwidth);

  const Collective& collective() const { return collective_; }
  Payload payload() const { return payload_; }
  Wire wire() const { return wire_; }
  int slices() const { return slices_; }

  // All slices but the last have the same one.
  const Exchange& exchange(int slice) const { return exchanges_[slice + 1 == slices_]; }
  std::vector<Segment> encoded_by(Rank rank, int slice) const { return segments(rank, slice, true); }
  std::vector<Segment> decoded_by(Rank rank, int slice) const { return segments(rank, slice, false); }
  KeptPart kept_by(Rank rank) const;

  // The bytes that the busiest rank reads and writes in encoding and decoding.
  Bytes codec_traffic() const;
  // From that of the last slice's program. Like that one, it is the same for every count.
  std::string digest(std::string_view program) const;

 private:
  Segment cut(std::int64_t blocks, int slice) const;
  Exchange make_exchange(int slice) const;
  std::vector<Segment> segments(Rank rank, int slice, bool input) const;

  Collective collective_;
  Payload payload_;
  Wire wire_;
  int slices_;
  Exchange exchanges_[2];
};

// As for a data type alone, but a collective may have its own reason to stay exact. Throws NotApplicable if
// a format is named for a reduction.
WireChoice choose_wire(const Accuracy& accuracy, const Collective& collective, Payload payload);

// What a tolerance says where a model finds no gain.
inline constexpr std::string_view slower_note = "compression would be slower";

// Proves that each output value is decoded from the words that the exchange brings from its input value, or
// is kept, and that nothing is left out or written twice. Throws CheckFailed naming rank and slice.
void verify(const Compression& compression);

// One line an operation of rank 0, for people.
std::string to_string(const Compression& compression);

// From the totals over all slices. Only one slice's share of the shorter stays unhidden.
inline Seconds pipeline_time(Seconds sending, Seconds coding, int slices) {
  return std::max(sending, coding) + std::min(sending, coding) * (1.0 / slices);
}

// What all ranks send in one run, forwarded data included.
Bytes bytes_sent(const Program& program, Payload payload);
// The least that they can: what each rank needs from the others.
Bytes bytes_needed(const Collective& collective, Payload payload);

}  // namespace tutti
