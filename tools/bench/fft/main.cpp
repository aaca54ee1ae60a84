// The FFT beside heFFTe and FFTW's MPI transform, and the wire formats' error and speed
// (docs/performance-fft.md). Arguments: the folder where heFFTe is installed, rank counts, and which parts to
// run.
#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstring>
#include <map>
#include <set>
#include <thread>

#include "tutti/backends/kernels/codec.hpp"
#include "tutti/core/base/errors.hpp"
#include "tutti/core/fft/box.hpp"
#include "tutti/tools/bench/process.hpp"

namespace tutti::bench {
namespace {

using Words = std::vector<std::string>;
constexpr int rounds = 3;
constexpr const char* runs = "5";

Words operator+(Words first, const Words& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

Cost tutti(const Words& arguments) {
  return measure(Words{sibling_program("tutti")} + arguments + Words{"--format", "json"});
}
double figure(const Cost& run, std::string_view key) { return run.number_after(fmt::format("\"{}\":", key)); }

double middle(std::vector<double> values) {
  std::ranges::sort(values);
  return values[values.size() / 2];
}

// The program, or "" if it does not build.
std::string build_peer(const Workspace& folder, std::string_view name, const Words& flags) {
  const std::string program = folder.write(name, "");
  try {
    measure(Words{"mpicxx.openmpi", "-std=c++20", "-O3", "-o", program,
                  sibling_program(fmt::format("../share/bench-fft/{}_peer.cpp", name))} +
            flags + Words{"-lfftw3", "-lfftw3f"});
    return program;
  } catch (const CheckFailed& error) {
    fmt::print("The {} peer does not build, so it is left out: {}\n", name, error.what());
    return "";
  }
}

void race(const std::string& heffte, const std::string& fftw, int ranks, fft::Triple grid,
          const std::string& boxes) {
  const auto peer = [&](const std::string& program, const Words& rest) {
    return measure(Words{"mpirun.openmpi", "--allow-run-as-root", "--use-hwthread-cpus", "--bind-to",
                         "hwthread", "--map-by", "core", "-n", std::to_string(ranks), program,
                         std::to_string(grid[0]), std::to_string(grid[1]), std::to_string(grid[2]), boxes} +
                   rest);
  };
  const Cost search =
      heffte.empty() ? Cost{} : peer(heffte, {fft::Box{{}, grid}.points() / ranks > 1 << 22 ? "1" : "3"});
  std::map<std::string, std::vector<double>> times;
  for (int round = 0; round < rounds; ++round) {
    if (!heffte.empty())
      times["heffte"].push_back(
          peer(heffte, {runs, fmt::format("{}", search.number_after("choice"))}).number_after("time"));
    if (!fftw.empty() && boxes != "bricks") times["fftw"].push_back(peer(fftw, {runs}).number_after("time"));
    for (const std::string buffers : {"heap", "shared"})
      times[buffers].push_back(
          figure(tutti({"fft", "--grid", fft::to_string(grid), "--ranks", std::to_string(ranks), "--boxes",
                        boxes, "--set", "buffers=" + buffers, "--set", fmt::format("iterations={}", runs)}),
                 "median_us"));
  }
  const auto time = [&](const char* side) {
    return times.contains(side) ? fmt::format("{:.2f}", middle(times[side]) / 1e3) : "-";
  };
  const auto gain = [&](const char* side) {
    return times.contains(side) ? fmt::format("{:.2f}x", middle(times[side]) / middle(times["heap"])) : "-";
  };
  fmt::print("{:>5} {:<12} {:<11}{:>8}{:>8}{:>8}{:>8}{:>11}{:>9} {}", ranks, fft::to_string(grid), boxes,
             time("heffte"), time("fftw"), time("heap"), time("shared"), gain("heffte"), gain("fftw"),
             heffte.empty() ? "\n" : search.output.substr(search.output.rfind(':') + 1));
  std::fflush(stdout);
}

void compare_speed(const std::string& installed, const std::vector<int>& rank_counts) {
  const Workspace folder;
  if (installed.empty()) fmt::print("No folder of an installed heFFTe was given, so it is left out.\n");
  const std::string heffte = installed.empty()
                                 ? ""
                                 : build_peer(folder, "heffte",
                                              {"-I" + installed + "/include", "-L" + installed + "/lib",
                                               "-Wl,-rpath," + installed + "/lib", "-lheffte",
                                               "-lfftw3_threads", "-lfftw3f_threads"});
  const std::string fftw = build_peer(folder, "fftw", {"-lfftw3_mpi"});
  fmt::print(
      "\nOne exact forward transform of complex doubles with FFTW_ESTIMATE, in ms. Gains are on ordinary "
      "buffers; the target is 2x heFFTe.\n"
      "ranks grid         boxes        heFFTe    FFTW   Tutti  shared  on heFFTe  on FFTW  heFFTe's best "
      "options\n");
  for (const int ranks : rank_counts)
    for (const fft::Triple grid : {fft::Triple{128, 128, 128}, {256, 256, 256}, {150, 189, 110}})
      for (const char* boxes : {"transposed", "bricks"}) race(heffte, fftw, ranks, grid, boxes);
}

void compare_errors() {
  fmt::print(
      "\nForward error of 128x128x128 in pencils on 4 ranks. The targets are 10x less than the cast, and 40x "
      "less than all float32.\n"
      "input     all float32  float32 wire   fixed31  bytes of the cast's  on the cast  on all float32\n");
  for (const char* input : {"centred", "positive"}) {
    const Words common{"fft",     "--grid",  "128", "--ranks", "4",           "--decomposition",
                       "pencils", "--input", input, "--set",   "iterations=1"};
    const Cost single = tutti(common + Words{"--dtype", "float32"}),
               cast = tutti(common + Words{"--wire", "float32"}),
               fixed = tutti(common + Words{"--wire", "fixed31"});
    const double error = figure(fixed, "error");
    fmt::print("{:<9}{:>12.1e}{:>14.1e}{:>10.1e}{:>20.1f}%{:>12.0f}x{:>15.0f}x\n", input,
               figure(single, "error"), figure(cast, "error"), error,
               100 * figure(fixed, "wire_bytes") / figure(cast, "wire_bytes"), figure(cast, "error") / error,
               figure(single, "error") / error);
  }
}

void time_codecs() {
  static constexpr Elements count{1 << 24};
  std::vector<double> values(count.value), words(count.value), results(count.value);
  for (std::size_t i = 0; i < values.size(); ++i)
    values[i] = static_cast<double>(i * 2654435761U % 1000003) - 5e5;
  const auto bytes = [](std::vector<double>& array) { return reinterpret_cast<std::byte*>(array.data()); };
  const auto rate = [&](auto work) {
    std::vector<double> times(5);
    for (double& time : times) {
      const auto start = std::chrono::steady_clock::now();
      work();
      time = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
    }
    return 8e-9 * count.value / middle(times);
  };
  fmt::print(
      "\nCodecs on one core with {}, in GB/s of 128 MiB of doubles.\nwire      encode  decode  memcpy\n",
      name_of(instruction_sets().back()));
  for (const char* name : {"float32", "bfloat16", "float16", "fixed16", "fixed31", "fixed43"}) {
    const Codec codec(parse_wire(name), DataType::float64);
    const double encoding = rate([&] { codec.encode(bytes(words), bytes(values), count); });
    const double decoding = rate([&] { codec.decode(bytes(results), bytes(words), count, true); });
    fmt::print("{:<9}{:>7.1f}{:>8.1f}{:>8.1f}\n", name, encoding, decoding,
               rate([&] { std::memcpy(bytes(results), bytes(values), 8 * count.value); }));
  }
}

// A GPU that stages through the host is behind a slow link.
void compare_on_slow_link(const std::string& backend) {
  const Words common{"run",
                     "--backend",
                     backend,
                     "--collective",
                     "alltoall",
                     "--ranks",
                     "2",
                     "--size",
                     "512MiB",
                     "--dtype",
                     "float64",
                     "--set",
                     "transport=staged",
                     "--set",
                     fmt::format("iterations={}", runs)};
  // A tolerance that no format meets gives the exact call, timed as the lossy ones are.
  const Cost whole = tutti(common + Words{"--tolerance", "1e-30"});
  fmt::print(
      "\nAn alltoall of 512 MiB of doubles between 2 {} ranks, staged through the host, takes {:.2f} ms. The "
      "target is 85%.\n"
      "wire          ms  ratio  speed-up  of the ratio\n",
      backend, figure(whole, "median_us") / 1e3);
  for (const char* wire : {"float32", "fixed31", "bfloat16", "fixed15"}) {
    const Cost run = tutti(common + Words{"--wire", wire});
    const double ratio = figure(whole, "wire_bytes") / figure(run, "wire_bytes"),
                 gain = figure(whole, "median_us") / figure(run, "median_us");
    fmt::print("{:<9}{:>7.2f}{:>7.2f}{:>10.2f}{:>13.0f}%\n", wire, figure(run, "median_us") / 1e3, ratio,
               gain, 100 * gain / ratio);
  }
}

void run(const Words& arguments) {
  std::string heffte, backend;
  std::vector<int> ranks;
  std::set<std::string> parts;
  for (const std::string& word : arguments)
    if (word == "speed" || word == "error" || word == "codecs")
      parts.insert(word);
    else if (word == "cuda" || word == "opencl" || word == "level_zero")
      parts.insert(backend = word);
    else if (!word.empty() && word.size() < 4 && word.find_first_not_of("0123456789") == std::string::npos)
      ranks.push_back(std::stoi(word));
    else if (std::filesystem::exists(word + "/include/heffte.h"))
      heffte = std::filesystem::absolute(word);
    else
      throw BadInput(
          fmt::format("got \"{}\", expected a folder with include/heffte.h, a rank count, speed, error, "
                      "codecs, or a GPU backend",
                      word));
  if (ranks.empty()) ranks = {2};
  if (parts.empty() || parts.contains("speed")) compare_speed(heffte, ranks);
  if (parts.empty() || parts.contains("error")) compare_errors();
  if (parts.empty() || parts.contains("codecs")) time_codecs();
  if (parts.empty()) fmt::print("\nName a GPU backend, such as cuda, to time the exchange on a slow link.\n");
  if (!backend.empty()) compare_on_slow_link(backend);
}

}  // namespace
}  // namespace tutti::bench

int main(int argc, char** argv) {
  try {
    tutti::bench::run({argv + 1, argv + argc});
    return 0;
  } catch (const std::exception& error) {
    fmt::print(stderr, "bench_fft: {}\n", error.what());
    return 1;
  }
}
