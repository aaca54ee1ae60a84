#pragma once

#include "tutti/core/fft/stages.hpp"
#include "tutti/core/lower/device_protocols.hpp"

namespace tutti::fft {

// Of the values that `tutti fft` transforms.
enum class Input : std::uint8_t {
  centred,  // Both parts uniform in (-1, 1).
  positive  // Real and uniform in (0, 1), as in heFFTe's benchmark. It is the harder one for a shared scale.
};
inline constexpr std::string_view input_names[] = {"centred", "positive"};

// One transform of `tutti fft`. It is plain data, so that it reaches the ranks as it is.
struct Job {
  Shape shape;
  Boxes boxes = Boxes::transposed;
  Accuracy accuracy;
  Input input = Input::centred;
  Transport transport = Transport::hybrid;
  bool backward = false;
  bool measures_plans = false;  // FFTW_MEASURE instead of FFTW_ESTIMATE.
  bool heap = false;            // Ordinary host memory, rather than the communicator's.
  int iterations = 0;           // As many as suit the case, unless set.
  Seconds timeout{600};
  BytesPerSecond link{0};
};

}  // namespace tutti::fft
