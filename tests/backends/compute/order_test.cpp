// Dependencies, on a device that runs a command only when it must, or at random. A missing dependency then
// gives wrong data, and a needless one shows as a command that has run.
#include <cstring>
#include <deque>
#include <functional>
#include <random>

#include "tutti/backends/device/compute/driver.hpp"
#include "tutti/tests/backends/compute/devices.hpp"

using namespace tutti::compute;

namespace {

struct LazyQueue final : Queue {
  struct Marker {
    LazyQueue* queue;
    std::size_t commands;
  };

  static void reach(const Marker& marker) {
    LazyQueue& queue = *marker.queue;
    while (queue.done < marker.commands) queue.commands[queue.done++]();
  }
  static std::byte* at(void* memory, std::size_t offset) { return static_cast<std::byte*>(memory) + offset; }

  void upload(void* memory, std::size_t offset, const std::byte* from, std::size_t size) override {
    commands.emplace_back([=] { std::memcpy(at(memory, offset), from, size); });
  }
  void download(void* memory, std::size_t offset, std::byte* to, std::size_t size) override {
    commands.emplace_back([=] { std::memcpy(to, at(memory, offset), size); });
  }
  void launch(Function&, const Launch&, std::span<const Operand> operands) override {
    commands.emplace_back([in = operands[0], out = operands[1], this] {
      ++*kernels;
      for (std::size_t index = 0; index < out.size; ++index)
        *at(out.data, out.offset + index) = std::byte(3 * int(*at(in.data, in.offset + index)) + 1);
    });
  }
  Handle mark() override {
    ++*markers;
    return std::make_shared<Marker>(Marker{this, commands.size()});
  }
  void follow(void* marker) override {
    commands.emplace_back([awaited = *static_cast<Marker*>(marker)] { reach(awaited); });
  }
  void finish() override { reach({this, commands.size()}); }

  std::deque<std::function<void()>> commands;
  std::size_t done = 0;
  int *kernels = nullptr, *markers = nullptr;
};

struct LazyDriver final : Driver {
  Handle allocate(std::size_t size) override {
    return {std::memset(std::malloc(size), 0xee, size), std::free};
  }
  Handle allocate_pinned(std::size_t size) override { return allocate(size); }
  std::unique_ptr<Function> load(const Translation&, const std::string&) override {
    auto function = std::make_unique<Function>();
    function->largest_group = 1;
    function->group_limit = 1;
    return function;
  }
  std::unique_ptr<Queue> make_queue(bool) override {
    auto queue = std::make_unique<LazyQueue>();
    queue->kernels = &kernels;
    queue->markers = &markers;
    queues.push_back(queue.get());
    return queue;
  }
  void wait(void* marker) override { LazyQueue::reach(*static_cast<LazyQueue::Marker*>(marker)); }

  std::vector<LazyQueue*> queues;
  int kernels = 0, markers = 0;
};

using Bytes = Buffer<unsigned char>;

struct Lazy {
  void run(const Bytes& in, const Bytes& out) const { kernel(device, {}, read(in), write(out)); }

  LazyDriver* driver = new LazyDriver;
  Device device{std::unique_ptr<Driver>(driver)};
  Kernel kernel{"kernel void k(global uchar* in, global uchar* out);", "k"};
};

}  // namespace

TEST_CASE("independent kernels and copies do not wait for each other") {
  const Lazy lazy;
  const Bytes in(64), slow(64), quick(64), other(64);
  lazy.run(in, slow);
  lazy.run(in, quick.part(0, 32));
  lazy.run(in, quick.part(32, 32));
  CHECK(quick.part(32, 32).read()[0] == 1);
  CHECK(lazy.driver->kernels == 1);
  other.prefetch(lazy.device);
  other.write()[0] = 1;  // That waits for the upload.
  CHECK(in.read()[0] == 0);
  CHECK(lazy.driver->kernels == 1);
  lazy.device.finish();
  CHECK(lazy.driver->kernels == 3);
}

TEST_CASE("a chain of kernels needs no marker") {
  const Lazy lazy;
  const Bytes a(64), b(64);
  for (int run = 0; run < 1000; ++run) {
    lazy.run(a, b);
    lazy.run(b, a);
  }
  lazy.device.finish();
  CHECK(lazy.driver->kernels == 2000);
  CHECK(lazy.driver->markers == 1);  // The upload's.
}

TEST_CASE("work that nobody waits for does not pile up without bound") {
  const Lazy lazy;
  const Bytes in(5000), out(5000);
  for (std::size_t at = 0; at < 5000; ++at) lazy.run(in.part(at, 1), out.part(at, 1));
  CHECK(lazy.driver->kernels > 2500);
}

TEST_CASE("any order that the dependencies allow gives the serial result") {
  constexpr std::size_t size = 24, buffers = 4;
  for (unsigned seed = 0; seed < 150; ++seed) {
    CAPTURE(seed);
    std::mt19937 random(seed);
    const Lazy devices[3];
    const std::vector<Bytes> actual{Bytes(size), Bytes(size), Bytes(size),
                                    Bytes::pinned(size, devices[0].device)};
    std::vector<std::vector<unsigned char>> expected(buffers, std::vector<unsigned char>(size));
    for (int step = 0; step < 200; ++step) {
      const Lazy& lazy = devices[random() % (1 + seed % 3)];
      const std::size_t from = random() % buffers, to = random() % buffers, count = 1 + random() % 8;
      const std::size_t source = random() % 16, target = from == to ? source : random() % 16;
      const Bytes in = actual[from].part(source, count), out = actual[to].part(target, count);
      const unsigned action = random() % 16;
      if (action == 0)
        REQUIRE(std::ranges::equal(in.read(), std::span(expected[from]).subspan(source, count)));
      if (action == 1) std::ranges::fill(out.write(), step), std::fill_n(&expected[to][target], count, step);
      if (action == 2) in.prefetch(lazy.device);
      if (action == 3) in.prefetch_to_host();
      if (action == 4 && !lazy.driver->queues.empty())
        lazy.driver->queues[random() % lazy.driver->queues.size()]->finish();
      if (action <= 4) continue;
      lazy.run(in, out);
      for (std::size_t at = 0; at < count; ++at)
        expected[to][target + at] = 3 * expected[from][source + at] + 1;
    }
    for (std::size_t at = 0; at < buffers; ++at) REQUIRE(std::ranges::equal(actual[at].read(), expected[at]));
  }
}
