// Transfers, parts and argument checks on real devices.
#include <random>
#include <thread>

#include "tutti/tests/backends/compute/devices.hpp"

using namespace tutti::compute;
using namespace tutti::compute::testing;

namespace {

// Kept, so that each is compiled once.
const Kernel& scaled() {
  devices();
  static const Kernel kernel(R"(
    __global__ void scaled(const unsigned* in, unsigned* out, unsigned factor, int count) {
      const int at = blockIdx.x * blockDim.x + threadIdx.x;
      if (at < count) out[at] = in[at] * factor + at;
    })",
                             "scaled");
  return kernel;
}

void scale(const Device& device, const Buffer<unsigned>& in, const Buffer<unsigned>& out, unsigned factor) {
  scaled()(device, over(out.size(), 64), read(in), write(out), factor, out.size());
}

Buffer<unsigned> ones(std::size_t count) { return Buffer(std::vector<unsigned>(count, 1)); }

// Each device with the next, so that data passes between all kinds.
std::vector<std::pair<Device, Device>> pairs() {
  std::vector<std::pair<Device, Device>> all;
  for (std::size_t at = 0; at < devices().size(); ++at)
    all.emplace_back(devices()[at], devices()[(at + 1) % devices().size()]);
  return all;
}

}  // namespace

TEST_CASE("a buffer moves only when it is needed where it is not valid") {
  for (const auto& [here, there] : pairs()) {
    INFO(here.id(), " and ", there.id());
    const Transfers before = here.transfers();
    const Buffer<unsigned> a = ones(1000), b(1000), c(1000);
    for (int run = 0; run < 3; ++run) scale(here, a, b, 2);
    CHECK(a.transfers() == Transfers{1, 0, 4000, 0});
    CHECK(b.transfers() == Transfers{});
    CHECK((a.is_valid_on(here) && a.is_valid_on_host() && !a.is_valid_on(there) && !b.is_valid_on_host()));

    scale(there, b, c, 3);
    CHECK(c.read()[10] == 3 * 12 + 10);
    CHECK(b.read()[10] == 12);
    CHECK(b.transfers() == Transfers{1, 1, 4000, 4000});
    CHECK(c.transfers() == Transfers{0, 1, 0, 4000});
    CHECK(here.transfers().uploads == before.uploads + 1);

    a.part(100, 10).write()[0] = 5;
    scaled()(here, over(1000, 64), a, b, 1, 1000);  // Unmarked, `a` is read and `b` is also written.
    CHECK(a.transfers() == Transfers{2, 0, 4040, 0});
    CHECK((a.is_valid_on_host() && !b.is_valid_on(there)));
    CHECK(b.part(100, 1).read()[0] == 105);
    std::ranges::fill(b.write(), 0);
    CHECK(b.transfers() == Transfers{1, 2, 4000, 4004});
  }
}

TEST_CASE("two devices each take their part of a pinned buffer, at any offset") {
  for (const auto& [here, there] : pairs())
    for (const std::size_t cut : {1024, 333}) {
      const auto in = Buffer<unsigned>::pinned(3000, here), out = Buffer<unsigned>::pinned(3000, there);
      std::ranges::fill(in.write(), 1);
      in.part(0, cut).prefetch(here);
      scale(here, in.part(0, cut), out.part(0, cut), 2);
      scale(there, in.part(cut, 3000 - cut), out.part(cut, 3000 - cut), 3);
      out.prefetch_to_host();
      for (std::size_t at = 0; at < 3000; ++at) REQUIRE(out.read()[at] == (at < cut ? 2 + at : 3 + at - cut));
      CHECK(in.transfers() == Transfers{2, 0, 12000, 0});
      CHECK(out.transfers() == Transfers{0, 2, 0, 12000});
    }
}

TEST_CASE("parts of one buffer reach an OpenCL kernel however it declares them") {
  const Kernel kernel(R"(
    typedef global int* Ints;
    #define SUM(name) kernel void name(constant int* a, global const int b[], local int* c, Ints const d, global int* none)
    SUM(sum);
    SUM(sum) { *c = *a + b[1]; *d = none ? 0 : *c; })",
                      "sum");
  for (const Device& device : kinds_of_device()) {
    const Buffer<int> all(std::vector{1, 2, 4, 8, 16, 32});
    kernel(device, over(1), all.part(1, 1), all.part(2, 2), local<int>(1), write(all.part(5, 1)), nullptr);
    CHECK(std::ranges::equal(all.read(), std::vector{1, 2, 4, 8, 16, 10}));
  }
}

TEST_CASE("random work on parts, over all devices, gives the serial result") {
  constexpr std::size_t size = 2048;
  std::mt19937 random(9);
  std::vector<Buffer<unsigned>> buffers{ones(size), Buffer<unsigned>(size),
                                        Buffer<unsigned>::pinned(size, devices()[0])};
  std::vector<std::vector<unsigned>> expected;
  for (const auto& buffer : buffers) expected.emplace_back(buffer.read().begin(), buffer.read().end());
  for (int step = 0; step < 400; ++step) {
    const std::size_t count = 1 + random() % 1000, from = random() % 3, to = random() % 3,
                      unit = random() % 2 != 0 ? 1 : 256;
    const std::size_t source = random() % 1000 / unit * unit,
                      target = from == to ? source : random() % 1000 / unit * unit;
    const unsigned factor = random();
    scale(devices()[random() % devices().size()], buffers[from].part(source, count),
          buffers[to].part(target, count), factor);
    for (std::size_t at = 0; at < count; ++at)
      expected[to][target + at] = expected[from][source + at] * factor + at;
    if (step % 16 == 0) REQUIRE(buffers[to].part(source, 1).read_write()[0]++ == expected[to][source]++);
  }
  for (std::size_t at = 0; at < 3; ++at) CHECK(std::ranges::equal(buffers[at].read(), expected[at]));
}

TEST_CASE("threads share devices, a kernel and the parts of a buffer") {
  const Buffer<unsigned> whole(4 * 256);
  {
    std::vector<std::jthread> threads;
    for (std::size_t thread = 0; thread < 4; ++thread)
      threads.emplace_back(
          [part = whole.part(256 * thread, 256), thread, all = devices(), kernel = scaled()] {
            for (std::size_t run = 0; run < 30; ++run)
              kernel(all[(thread + run / 4) % all.size()], {4, 64}, part, part, 1, 256);
          });
  }
  for (std::size_t at = 0; at < whole.size(); ++at) REQUIRE(whole.read()[at] == 30 * (at % 256));
}

TEST_CASE("a call that does not fit the kernel is refused and changes nothing") {
  const Kernel& kernel = scaled();
  const Buffer<unsigned> a = ones(64), b = ones(64);
  for (const Device& device : kinds_of_device()) {
    CHECK_SAYS(kernel(device, {1, 64}, a, write(b), 1), "got 3 arguments, expected 4");
    CHECK_SAYS(kernel(device, {1, 64}, a, 1, 1, 64), "argument out: got a value, expected a buffer");
    CHECK_SAYS(kernel(device, {1, 64}, Buffer<float>(64), write(b), 1, 64),
               "got a buffer of float32, expected one of uint32");
    CHECK_SAYS(kernel(device, {1, 64}, a, write(b), 1.5, 64), "argument factor: got a float64");
    CHECK_SAYS(kernel(device, {1, 64}, a, write(b), 1, 1L << 31), "got 2147483648, which does not fit int32");
    CHECK_SAYS(kernel(device, {1, 64}, write(a), write(b), 1, 64), "pointer is const");
    CHECK_SAYS(kernel(device, {1, 1 << 20}, a, write(b), 1, 64), "got groups of 1048576x1x1");
    CHECK_SAYS(kernel(device, {-1, 64}, a, write(b), 1, 64), "groups, expected at most");
    CHECK_SAYS(kernel(device, {1, 64, 1 << 30}, a, write(b), 1, 64),
               "bytes of shared memory, expected at most");
    scale(device, Buffer<unsigned>(0), b.part(64, 0), 1);
  }
  CHECK((a.transfers() == Transfers{} && b.is_valid_on_host() && b.read()[63] == 1));
  CHECK_SAYS(a.part(60, 5), "the buffer has 64");
  CHECK_SAYS(Buffer<int>(SIZE_MAX / 2), "at most 4 TiB");
  CHECK_SAYS(Device("gpu"), "expected cuda, level_zero, opencl or cpu");
  CHECK_THROWS_AS(Device("opencl:99"), tutti::Unavailable);
  CHECK(Device(devices()[1].id()) == devices()[1]);
  CHECK(Device() == devices()[0]);
}
