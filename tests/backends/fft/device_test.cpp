// These run on the backend that TUTTI_TEST_BACKEND names. Each transform builds kernels, so there are few,
// unless TUTTI_TEST_TRANSFORMS asks for more.
#include <doctest/doctest.h>

#include "tutti/tests/backends/fft/transforms.hpp"
#include "tutti/tests/backends/lossy.hpp"
#include "tutti/tests/backends/under_test.hpp"

namespace tutti::testing {
namespace {

TEST_CASE("a device encodes and decodes as the host does" * doctest::skip(!on_devices())) {
  for (const Transport transport : {Transport::ipc, Transport::staged})
    CHECK(failures_on_ranks(2, exercise_device_codecs, {.timeout = Seconds{300}, .transport = transport}) ==
          "");
}

TEST_CASE("a device's transforms give the sums that define them" * doctest::skip(!on_devices())) {
  const int trials = std::stoi(std::string(setting("TUTTI_TEST_TRANSFORMS", "3")));
  CHECK(failures_on_ranks(2,
                          [&](Communicator& communicator) { check_random_transforms(communicator, trials); },
                          {.timeout = Seconds{300}}) == "");
}

}  // namespace
}  // namespace tutti::testing
