#pragma once

#include "tutti/backends/fft/view.hpp"

namespace tutti::fft {

// Host memory that starts on a cache line and is zero.
std::shared_ptr<std::byte> zeroed_memory(std::int64_t size);

// FFTW's plan for some lines of one length, out of place. It runs on any arrays that are aligned to 16 bytes.
class Lines {
 public:
  enum class Kind : std::uint8_t { forward, backward, from_real, to_real };  // The last overwrites its input.
  struct Spacing {
    std::int64_t points, lines;  // From one to the next, in points.
  };

  Lines(Kind kind, DataType type, std::int64_t length, std::int64_t lines, Spacing input, Spacing output,
        Planning planning);

  void run(std::byte* input, std::byte* output) const;

 private:
  Kind kind_;
  DataType type_;
  std::shared_ptr<void> plan_;
};

}  // namespace tutti::fft
