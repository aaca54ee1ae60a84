#include <fmt/format.h>
#ifdef __GLIBC__
#include <malloc.h>
#include <sys/mman.h>
#endif

#include <boost/algorithm/string.hpp>
#include <boost/program_options.hpp>
#include <csignal>
#include <nlohmann/json.hpp>
#include <sstream>

#include "tutti/core/base/names.hpp"
#include "tutti/core/base/processes.hpp"
#include "tutti/tools/cli/commands.hpp"
#include "tutti/tools/cli/completion.hpp"
#include "tutti/tools/study/scenario.hpp"
#include "tutti/tools/study/shipped.hpp"
#include "tutti/tools/study/stage.hpp"
#include "tutti/tools/study/workers.hpp"

namespace tutti::cli {
namespace {

namespace po = boost::program_options;

struct Command {
  std::string_view name, subject, summary;
  void (*action)(const Arguments&);
  bool takes_scenario;
};

constexpr Command commands[] = {
    {"run", "[SCENARIO]", "Simulates or runs every case of a scenario", run, true},
    {"init", "[FILE]", "Starts a scenario file, from any options given", init, true},
    {"list", "algorithms|machines|devices|examples", "What there is, with parameters and limits", list,
     false},
    {"show", "FILE", "Describes a machine, scenario, schedule, tuning file or measurements", show, true},
    {"verify", "FILE", "Checks a schedule file, or a scenario's schedules", verify, true},
    {"counters", "[SCENARIO]", "What saving NIC counters costs in messages and time", counters, true},
    {"export", "FILE", "Writes it in another format", export_file, true},
    {"tune", "[SCENARIO]", "Finds the best algorithm for each size, and writes a tuning file", tune, true},
    {"calibrate", "MEASUREMENTS...", "Fits a machine and its libraries to measured times", calibrate, false},
    {"validate", "MEASUREMENTS...", "Sets predictions beside measured times", validate, false},
    {"loop", "[SCENARIO]", "Runs a scenario for real, fits part of it, and predicts the rest", loop, true},
    {"synthesize", "[SCENARIO]", "Searches for a schedule for this machine", synthesize, true},
    {"fft", "[SCENARIO]", "Runs or simulates a distributed 3-D FFT", fft, false},
};

// Options that replace the scenario key of the same name.
constexpr std::pair<const char*, const char*> key_options[] = {
    {"backend", "sim, or a real backend (see tutti list devices)"},
    {"machine", "a name (see tutti list machines), a file, or a JSON object"},
    {"collective", "allreduce, alltoall, broadcast, ..."},
    {"algorithm", "a name (see tutti list algorithms), auto, all, or a JSON object"},
    {"ranks", "the number of ranks"},
    {"size", "the larger of a rank's input and output, such as 64MiB"},
    {"dtype", "float32, float64, float16, bfloat16, int8 ... uint64"},
    {"tolerance", "the relative L2 error that a narrower wire format may make"},
    {"wire", "a lossy format: float32, float16, bfloat16, or fixed3 ... fixed52"},
};

// For commands that read measurements. A log's own word stands.
constexpr std::pair<const char*, const char*> measurement_options[] = {
    {"machine", "a name (see tutti list machines), a file, or a JSON object"},
    {"library", "the name of the profile for every row"},
    {"ranks", "for a log that does not state them"},
    {"nodes", "likewise; by default each is filled before the next"},
    {"collective", "likewise"},
    {"algorithm", "that was forced; by default the library chose"},
};

bool reads_measurements(const Command& command) {
  return command.action == calibrate || command.action == validate;
}

void add_calibration_options(const Command& command, po::options_description& options) {
  if (reads_measurements(command)) {
    for (const auto& [name, help] : measurement_options)
      options.add_options()(name, po::value<std::string>()->value_name("A"), help);
    options.add_options()("set", po::value<std::vector<std::string>>()->value_name("PATH=VALUE"),
                          "changes the machine, as in machine.network.latency=2us");
  } else if (command.action == run || command.action == tune) {
    options.add_options()("library", po::value<std::string>()->value_name("A[,B...]"),
                          "simulate this library on the machine (see tutti show MACHINE)");
  }
  if (reads_measurements(command) || command.action == loop)
    options.add_options()("jobs", po::value<int>()->value_name("N"),
                          "simulations at once; all cores by default");
  if (command.action == calibrate || command.action == loop)
    options.add_options()("output,o", po::value<std::string>()->value_name("FILE"),
                          "the machine file to write")("keep-hardware",
                                                       "leave the links as the machine states them");
  if (command.action == validate || command.action == loop)
    options.add_options()("max-error", po::value<std::string>()->value_name("E"),
                          "exit 1 if the median error is above this, such as 0.1 or 10%");
}

// The same for a transform.
constexpr std::pair<const char*, const char*> fft_options[] = {
    {"grid", "such as 128x128x64, with the fastest axis first"},
    {"decomposition", "auto, slabs or pencils"},
    {"boxes", "of the input and output: transposed, same or bricks"},
    {"direction", "forward or backward"},
    {"input", "centred or positive"},
    {"planning", "FFTW's effort: estimate or measure"},
};

po::options_description options_of(const Command& command) {
  po::options_description options("options", 100);
  if (command.action == fft) {
    for (const auto& [name, help] : fft_options)
      options.add_options()(name, po::value<std::string>()->value_name("A[,B...]"), help);
    options.add_options()("real", "of real input")("jobs", po::value<int>()->value_name("N"),
                                                   "simulations at once");
  }
  if (command.takes_scenario || command.action == fft) {
    for (const auto& [name, help] : key_options)
      if (command.takes_scenario || (!same_name(name, "collective") && !same_name(name, "size")))
        options.add_options()(name, po::value<std::string>()->value_name("A[,B...]"), help);
    options.add_options()("set", po::value<std::vector<std::string>>()->value_name("PATH=VALUE"),
                          "any other key, such as machine.network.latency=2us");
  }
  if (command.action == run || command.action == tune)
    options.add_options()("jobs", po::value<int>()->value_name("N"),
                          "simulations at once; all cores by default")(
        "measurements", po::value<std::string>()->value_name("FILE"),
        "also save measured times there, as CSV")(
        "resume", po::value<std::string>()->value_name("FILE"),
        "keep results there as they come, and skip the cases that it has");
  if (command.action == run)
    options.add_options()("explain", "the critical path, the load on links, and what would help most")(
        "trace", po::value<std::string>()->value_name("FILE"), "write a timeline that Perfetto opens");
  if (command.action == run || command.action == tune || command.action == validate ||
      command.action == loop || command.action == fft)
    options.add_options()("report", po::value<std::string>()->value_name("FILE"),
                          "write a page of charts that works offline");
  if (command.action == show)
    options.add_options()("program", "print the operations of a scenario's one case");
  if (command.action == export_file)
    options.add_options()("to", po::value<std::string>()->value_name("FORMAT"), export_formats().c_str())(
        "output,o", po::value<std::string>()->value_name("FILE"), "standard output by default");
  if (command.action == export_file)
    options.add_options()("dialect", po::value<std::string>()->value_name("rccl|msccl"),
                          "of MSCCL XML; rccl by default")("flat", "write out every rank of a schedule");
  if (command.action == verify || command.action == show)
    options.add_options()("buffering", po::value<int>()->value_name("N"),
                          "messages that an MSCCL connection holds");
  if (command.action == tune)
    options.add_options()("to", po::value<std::string>()->value_name("LIBRARY"),
                          "tutti|mpich|mpich4.1|openmpi|nccl|oneccl")(
        "output,o", po::value<std::string>()->value_name("FILE"), "the tuning file to write")(
        "thorough", "take no short cuts on many ranks or a real backend");
  add_calibration_options(command, options);
  if (command.action == synthesize)
    options.add_options()("output,o", po::value<std::string>()->value_name("FILE"),
                          "the schedule file to write");
  options.add_options()("format", po::value<std::string>()->value_name("table|json|csv"), "table by default")(
      "help,h", "print this");
  return options;
}

// Commas make a list, unless the text is JSON with commas of its own.
Setting setting(std::string path, const std::string& text) {
  std::vector<std::string> parts{text};
  if (text.find_first_of("{[\"") != 0) boost::split(parts, text, boost::is_any_of(","));
  // Within a machine or an algorithm, only "vary" can sweep.
  if (parts.size() > 1 && path.find('.') != std::string::npos && !path.starts_with("vary."))
    path = "vary." + path;
  Json values = Json::array();
  try {
    for (const std::string& part : parts) {
      if (&part != &parts.front() && part.size() > 1 && part[0] == '0' &&
          std::isdigit(static_cast<unsigned char>(part[1])))
        throw BadInput(
            fmt::format("got \"{}\", expected numbers without commas in them, as commas make a list", text));
      values.push_back(json_or_string(boost::trim_copy(part)));
    }
  } catch (const BadInput& error) {
    throw BadInput(fmt::format("command line: {}: {}", path, error.what()));
  }
  return {
      std::move(path),
      (values.size() == 1 ? values.front() : values).dump(-1, ' ', false, Json::error_handler_t::replace)};
}

Arguments arguments_from(const po::variables_map& given) {
  Arguments arguments{.jobs = available_cores(), .program = given.count("program") > 0};
  if (given.count("subject")) arguments.subject = given["subject"].as<std::string>();
  if (given.count("dialect")) arguments.dialect = given["dialect"].as<std::string>();
  if (given.count("buffering")) arguments.buffering = given["buffering"].as<int>();
  if (arguments.buffering.value_or(0) < 0) throw BadInput("--buffering: expected at least 0");
  arguments.flat = given.count("flat") > 0;
  arguments.thorough = given.count("thorough") > 0;
  if (given.count("trace")) arguments.trace = given["trace"].as<std::string>();
  if (given.count("report")) arguments.report = given["report"].as<std::string>();
  if (given.count("explain")) arguments.overrides.push_back({"explain", "true"});
  if (given.count("to")) arguments.to = given["to"].as<std::string>();
  if (given.count("output")) arguments.output = given["output"].as<std::string>();
  constexpr std::string_view formats[] = {"table", "json", "csv"};
  if (given.count("format"))
    arguments.format = static_cast<Format>(choose("format", given["format"].as<std::string>(), formats));
  if (given.count("measurements")) arguments.measurements = given["measurements"].as<std::string>();
  if (given.count("resume")) arguments.resume = given["resume"].as<std::string>();
  if (const std::optional<Launch> launch = find_launch(); launch && launch->ranks > 1) arguments.jobs = 1;
  if (given.count("jobs")) arguments.jobs = given["jobs"].as<int>();
  if (arguments.jobs < 1 || arguments.jobs > 1024)
    throw BadInput(fmt::format("--jobs: got {}, expected 1 to 1024", arguments.jobs));
  for (const auto& [name, help] : key_options)
    if (given.count(name)) arguments.overrides.push_back(setting(name, given[name].as<std::string>()));
  if (given.count("more")) arguments.more_subjects = given["more"].as<std::vector<std::string>>();
  if (given.count("max-error")) arguments.max_error = given["max-error"].as<std::string>();
  arguments.keep_hardware = given.count("keep-hardware") > 0;
  for (const auto& [name, path] : {std::pair("library", "machine.library"), {"nodes", "nodes"}})
    if (given.count(name)) arguments.overrides.push_back(setting(path, given[name].as<std::string>()));
  for (const auto& [name, help] : fft_options)
    if (given.count(name)) arguments.overrides.push_back(setting(name, given[name].as<std::string>()));
  if (given.count("real")) arguments.overrides.push_back({"real", "true"});
  if (!given.count("set")) return arguments;
  for (const std::string& assignment : given["set"].as<std::vector<std::string>>()) {
    const std::size_t equals = assignment.find('=');
    if (equals == std::string::npos)
      throw BadInput(fmt::format("--set: got \"{}\", expected PATH=VALUE", assignment));
    arguments.overrides.push_back(setting(assignment.substr(0, equals), assignment.substr(equals + 1)));
  }
  return arguments;
}

std::string usage() {
  Table table("ll");
  for (const Command& command : commands)
    table.add({fmt::format("  {} {}", command.name, command.subject), std::string(command.summary)});
  return fmt::format(
      "Tutti verifies, simulates and runs collective communication.\n\n"
      "usage: tutti COMMAND [OPTIONS]\n{}\n"
      "tutti COMMAND --help lists its options, and tutti --version prints the version.\n"
      "Exit status: 0 done, 1 a check failed, 2 bad input, 3 backend not available here.\n",
      table.text());
}

// What may stand for the last word, for a shell's completion.
std::vector<std::string> choices_after(std::span<const std::string> words) {
  std::vector<std::string> choices;
  if (words.size() < 2) {
    for (const Command& command : commands) choices.emplace_back(command.name);
    return choices;
  }
  const Command& command = choose_row("command", words[0], commands);
  const po::options_description options = options_of(command);
  for (const auto& option : options.options()) {
    choices.push_back("--" + option->long_name());
    if (choices.back() == words[words.size() - 2] && !option->format_parameter().empty())
      return values_for(option->long_name(), option->description().find('|') == std::string::npos
                                                 ? option->format_parameter()
                                                 : option->description());
  }
  return words.back().starts_with('-') ? choices : values_for("", command.subject);
}

Arguments with_example(const Command& command, Arguments arguments) {
  const std::string file = (command.takes_scenario || command.action == fft) && command.action != init
                               ? file_or_example(arguments.subject)
                               : arguments.subject;
  if (file != arguments.subject) fmt::print(stderr, "tutti: using the example {}\n", printable(file));
  arguments.subject = file;
  return arguments;
}

void perform(const Command& command, const Arguments& arguments) {
  if (command.action != run && command.action != tune) return command.action(arguments);
  std::string description =
      fmt::format("{} {} {} {}", TUTTI_VERSION, command.name, arguments.to, arguments.thorough);
  for (const auto& [path, value] : arguments.overrides) description += fmt::format("\n{}={}", path, value);
  run_as_sweep({arguments.resume, description, command.action == tune}, [&] { command.action(arguments); });
}

void dispatch(const std::vector<std::string>& words) {
  if (words.empty()) throw BadInput("expected a command\n\n" + usage());
  if (words[0] == "--help" || words[0] == "-h" || words[0] == "help") return write_out(usage());
  if (words[0] == "--version") return write_out("tutti " TUTTI_VERSION "\n");
  if (words[0] == "--complete")
    return write_out(
        completions(choices_after(std::span(words).subspan(1)), words.size() > 1 ? words.back() : ""));
  const Command& command = choose_row("command", words[0], commands);
  const po::options_description shown = options_of(command);
  po::options_description options;
  options.add(shown).add_options()("subject", po::value<std::string>());
  po::positional_options_description positions;
  positions.add("subject", 1);
  if (reads_measurements(command)) {
    options.add_options()("more", po::value<std::vector<std::string>>());
    positions.add("more", -1);
  }
  po::variables_map given;
  po::store(po::command_line_parser({words.begin() + 1, words.end()})
                .options(options)
                .positional(positions)
                .style(po::command_line_style::default_style & ~po::command_line_style::allow_guessing)
                .run(),
            given);
  try {
    if (!given.count("help")) return perform(command, with_example(command, arguments_from(given)));
  } catch (const IsTransform&) {
    if (command.action != run && command.action != show) throw;
    return (command.action == run ? fft : show_fft)(with_example(command, arguments_from(given)));
  }
  std::ostringstream help;
  help << fmt::format("usage: tutti {} {} [OPTIONS]\n{}.\n\n", command.name, command.subject, command.summary)
       << shown;
  write_out(help.str());
}

int report(const std::exception& error, int status) {
  fmt::print(stderr, "tutti: {}\n", printable(error.what()));
  return status;
}

}  // namespace
}  // namespace tutti::cli

int main(int argc, char** argv) {
  using tutti::cli::report;
#ifdef __GLIBC__
  // Reusing freed memory saves page faults, which are much of a short command's time.
  mallopt(M_MMAP_THRESHOLD, 32 << 20);
  mallopt(M_TRIM_THRESHOLD, 64 << 20);
  // So do huge pages for the start of the heap, which stays mapped after this block is freed.
  constexpr std::size_t start_of_heap = 30 << 20;
  if (void* block = std::aligned_alloc(4096, start_of_heap)) {
    madvise(block, start_of_heap, MADV_HUGEPAGE);
    std::free(block);
  }
#endif
  // A closed pipe then fails the write, like a full disk. Unlike ignoring it, this does not pass on to the
  // ranks.
  std::signal(SIGPIPE, [](int) {});
  try {
    tutti::cli::dispatch({argv + 1, argv + argc});
    return 0;
  } catch (const tutti::BadInput& error) {
    return report(error, 2);
  } catch (const boost::program_options::error& error) {
    return report(error, 2);
  } catch (const tutti::Unavailable& error) {
    return report(error, 3);
  } catch (const std::bad_alloc&) {
    return report(tutti::CheckFailed("out of memory"), 1);
  } catch (const std::exception& error) {
    return report(error, 1);
  }
}
