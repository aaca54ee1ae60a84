// Measures calls that allow loss. Their reference is the same call made exactly.
#pragma once

#include "tutti/core/lower/compress.hpp"
#include "tutti/tools/rank/measure.hpp"

namespace tutti {

// Collective. Makes the call on random input, which it leaves there, and returns its route with the error
// that the outputs of all ranks have. Throws CheckFailed on every rank if that is above the guarantee, or if
// ranks that must have the same bits do not.
Route check_lossy(Communicator& communicator, const Call& call, const Collective& collective);

// An exchange of words that is no call of a communicator.
struct WordExchange {
  std::byte *input, *output;
  std::function<void()> barrier, run;
};

// The same around such an exchange, for a compression of one slice. Fills `times`, and returns the error.
double run_lossy_on_words(Communicator& communicator, const Compression& compression,
                          const WordExchange& exchange, std::span<double> times);

}  // namespace tutti
