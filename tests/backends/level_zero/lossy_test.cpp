#include "tutti/tests/backends/lossy.hpp"

#include <doctest/doctest.h>

#include "tutti/tests/backends/level_zero/stacks.hpp"

namespace tutti::testing {
namespace {

TEST_CASE("the stacks encode and decode as the host does, over IPC and staged") {
  for (const Transport transport : {Transport::ipc, Transport::staged}) {
    Setup setup{.ranks = 2};
    setup.options.transport = transport;
    CHECK(failures_of(outcomes_on(setup, exercise_device_codecs)) == "");
  }
}

}  // namespace
}  // namespace tutti::testing
