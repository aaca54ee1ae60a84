#include "tutti/core/formats/counts_json.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <limits>
#include <nlohmann/json.hpp>
#include <numeric>

#include "tutti/core/base/files.hpp"
#include "tutti/core/base/hash.hpp"

namespace tutti {
namespace {

constexpr std::int64_t max_count = std::numeric_limits<int>::max();

void check_row(const CountsSpec& spec, std::size_t length) {
  if (spec.values.size() != spec.rows * length)
    throw BadInput(fmt::format("got {} counts in this row, expected {} as in the first", length,
                               (spec.values.size() - length) / (spec.rows - 1)));
}

CountsSpec read_list(const JsonInput& input) {
  CountsSpec spec;
  const std::vector<JsonInput> items = input.one_or_more();
  for (const JsonInput& row : items.front().is_list() ? items : std::vector{input}) {
    const std::vector<JsonInput> counts = row.items();
    for (const JsonInput& count : counts) spec.values.push_back(count.integer(0, max_count));
    ++spec.rows;
    row.located([&] { check_row(spec, counts.size()); });
  }
  if (spec.values.empty()) input.expected("at least one count");
  return spec;
}

// Accepts whole numbers as spreadsheets and NumPy write them too: 12.0, or 1.2e+01.
std::int64_t read_count(std::string_view word) {
  double value = -1;
  const char* end = std::from_chars(word.data(), word.data() + word.size(), value).ptr;
  if (end != word.data() + word.size() || !(value >= 0 && value <= max_count) || value != std::floor(value))
    throw BadInput(fmt::format("got \"{}\", expected a whole number from 0 to {}; start a heading with #",
                               word.substr(0, 40), max_count));
  // Where a point groups thousands, 5.000 is not 5.
  if (value > 0 && word.size() > 4 && word.size() < 8 &&
      word.find_first_not_of("0123456789") == word.size() - 4 && word.ends_with(".000"))
    throw BadInput(
        fmt::format("got \"{0}\", which could be {1} or {1}000; write it without the point", word, value));
  return static_cast<std::int64_t>(value);
}

// One row a line, with anything from # on ignored.
CountsSpec read_table(std::string_view text, const std::string& path) {
  constexpr std::string_view separators = " \t,;\"";
  CountsSpec spec;
  for (int number = 1; !text.empty(); ++number) try {
      std::string_view line = text.substr(0, text.find_first_of("\r\n"));
      text.remove_prefix(line.size());
      text.remove_prefix(text.starts_with("\r\n") ? 2 : !text.empty());
      line = line.substr(0, line.find('#'));
      const std::size_t before = spec.values.size();
      for (std::size_t at = line.find_first_not_of(separators), end = 0; at < line.size();
           at = line.find_first_not_of(separators, end)) {
        const std::string_view gap = line.substr(end, at - end);
        if (std::ranges::count(gap, ',') + std::ranges::count(gap, ';') > (end > 0))
          throw BadInput("got an empty cell, expected a count");
        end = line.find_first_of(separators, at);
        spec.values.push_back(read_count(line.substr(at, end - at)));
      }
      if (spec.values.size() == before) continue;
      ++spec.rows;
      check_row(spec, spec.values.size() - before);
    } catch (const BadInput& error) {
      throw BadInput(fmt::format("{}: line {}: {}", path, number, error.what()));
    }
  if (spec.values.empty()) throw BadInput(fmt::format("{}: expected at least one count", path));
  if (std::ssize(spec.values) == spec.rows) spec.rows = 1;  // A column is a list.
  return spec;
}

CountsSpec read_counts_file(const JsonInput& name, const std::string& folder) {
  const std::string path = name.text().starts_with('/') ? name.text() : folder + name.text();
  return name.located([&] {
    const std::string content = read_file(path, 64 << 20);
    const std::string_view text =
        std::string_view(content).substr(content.starts_with("\xef\xbb\xbf") ? 3 : 0);
    if (text.find('\0') != std::string_view::npos)
      throw BadInput(fmt::format("{}: got UTF-16 or binary data, expected UTF-8 text", path));
    const std::size_t first = text.find_first_not_of(" \t\r\n");
    return first < text.size() && text[first] == '[' ? read_list({read_json_file(path), path})
                                                     : read_table(text, path);
  });
}

std::vector<double> zipf_weights(int ranks, double skew, std::int64_t seed) {
  std::vector<double> weights(ranks);
  for (int k = 0; k < ranks; ++k) {
    weights[k] = std::pow(k + 1, -skew);
    std::swap(weights[k], weights[Hasher().add(seed, k).value() % (k + 1)]);
  }
  return weights;
}

}  // namespace

void CountsSpec::apply(Collective& collective, Payload& payload, std::optional<Bytes> size) const {
  const int ranks = collective.ranks;
  const bool by_pairs = collective.kind == CollectiveKind::alltoallv;
  if (by_pairs && ranks > Counts::max_matrix_ranks)
    throw BadInput(fmt::format("got {} ranks, expected at most {} for an alltoallv with counts", ranks,
                               Counts::max_matrix_ranks));
  if (!values.empty() &&
      (std::ssize(values) != std::int64_t{rows} * ranks || (rows > 1 && (!by_pairs || rows != ranks))))
    throw BadInput(fmt::format("got {}{} counts, expected {}{} for {} on {} ranks",
                               rows > 1 ? fmt::format("{} rows of ", rows) : "", values.size() / rows,
                               by_pairs ? fmt::format("1 or {} rows of ", ranks) : "a list of ", ranks,
                               collective.traits().name, ranks));
  const std::vector<double> weights =
      values.empty() ? zipf_weights(ranks, skew, seed) : std::vector<double>(values.begin(), values.end());
  const double mean = std::accumulate(weights.begin(), weights.end(), 0.0) / std::max(rows, 1);
  const std::int64_t elements = size ? size->value / size_of(payload.type).value : 0;
  // Counts are in blocks, which stay single elements for as long as the largest buffer allows.
  payload.count = Elements{1};
  while (elements / payload.count.value > max_count / (by_pairs ? ranks : 1))
    payload.count = payload.count * 2;
  const std::int64_t blocks = elements / payload.count.value;
  const double scale = !size ? 1 : mean > 0 ? static_cast<double>(blocks) / mean * (1 + 1e-14) : 0;

  std::vector<std::int64_t> counts(std::size_t(ranks) * (by_pairs ? ranks : 1));
  for (std::size_t i = 0; i < counts.size(); ++i)
    counts[i] = static_cast<std::int64_t>(weights[i % weights.size()] * scale);
  collective.counts = by_pairs ? Counts::of_pairs(ranks, counts) : Counts::of_ranks(counts);
}

std::vector<CountsSpec> read_counts(const JsonInput& input, const std::string& folder) {
  if (input.is_list()) return {read_list(input)};
  if (input.json().is_string()) return {read_counts_file(input, folder)};
  if (!input.is_object())
    input.expected(R"(a list of counts, a list of rows, a file's name, or an object with "skew")");
  if (const auto file = input.find("file")) {
    input.expect_keys({"file"});
    return {read_counts_file(*file, folder)};
  }
  input.expect_keys({"skew", "seed", "file"});
  const Json zero = 0;
  const std::vector<JsonInput> skews = input.at("skew").one_or_more(),
                               seeds =
                                   input.find("seed").value_or(JsonInput(zero, input.file())).one_or_more();
  if (skews.size() * seeds.size() > 10'000) input.expected("at most 10000 pairs of a skew and a seed");
  std::vector<CountsSpec> specs;
  for (const JsonInput& skew : skews)
    for (const JsonInput& seed : seeds)
      specs.push_back({.skew = skew.number(0, 16), .seed = seed.integer(0, max_size.value)});
  return specs;
}

}  // namespace tutti
