#pragma once

#include <cstdint>
#include <initializer_list>
#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "tutti/core/base/errors.hpp"
#include "tutti/core/base/units.hpp"

namespace tutti {

using Json = nlohmann::ordered_json;

// Reads JSON with comments. Throws BadInput naming the file and place, also for a repeated key and for a
// file past the limits on size and nesting.
Json read_json_file(const std::string& path);
// `text` as JSON if it is that, and otherwise as a string, as suits a command line.
Json json_or_string(const std::string& text);

// Sets the value at a path such as "network.tiers.0.up", adding any objects on the way.
void set_at_path(Json& document, std::string_view path, const Json& value);

// A value in a document, which knows where it is. Whatever is not as expected throws BadInput:
//   node.json: /network/latency: got "-5us", expected a duration of at least 0
// Keys and names ignore letter case, and numbers may be quoted.
class JsonInput {
 public:
  JsonInput(const Json& value, std::string file, std::string path = "")
      : value_(&value), file_(std::move(file)), path_(std::move(path)) {}

  const Json& json() const { return *value_; }
  const std::string& file() const { return file_; }
  const std::string& path() const { return path_; }
  bool is_object() const;
  bool is_list() const;

  // Expects an object with no other keys, and with a "source" note allowed beside them.
  void expect_keys(std::initializer_list<std::string_view> keys) const;
  std::optional<JsonInput> find(std::string_view key) const;
  JsonInput at(std::string_view key) const;
  std::vector<std::pair<std::string, JsonInput>> members() const;
  std::vector<JsonInput> items() const;
  // The items of a list that is not empty, or else this one value.
  std::vector<JsonInput> one_or_more() const;

  std::string text() const;
  std::string spelling() const;  // A string's text, or any other value as JSON.
  bool boolean() const;
  double number(double least, double most) const;
  std::int64_t integer(std::int64_t least, std::int64_t most) const;
  Bytes bytes() const;
  Seconds seconds() const;
  BytesPerSecond bandwidth() const;

  // These leave `field` alone if the key is absent.
  void read(std::string_view key, std::string& field) const;
  void read(std::string_view key, bool& field) const;
  void read(std::string_view key, int& field, int least, int most) const;
  void read(std::string_view key, Seconds& field) const;
  void read(std::string_view key, BytesPerSecond& field) const;
  // Refuses a document from a later release.
  void expect_version(int newest) const;

  [[noreturn]] void fail(std::string_view problem) const;
  [[noreturn]] void expected(std::string_view what) const;
  // Runs `action`, and adds this place to a BadInput that it throws.
  template <class Action>
  auto located(const Action& action) const {
    try {
      return action();
    } catch (const BadInput& error) {
      fail(error.what());
    }
  }

 private:
  const Json* value_;
  std::string file_, path_;
};

}  // namespace tutti
