#include "tutti/backends/mpi/drop_in/recorder.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "tutti/backends/mpi/post.hpp"

namespace tutti::mpi {
namespace {

template <class Plain>
void put(std::string& text, const std::vector<Plain>& values) {
  text += Parcel::of(values.size()).bytes;
  text.append(reinterpret_cast<const char*>(values.data()), values.size() * sizeof(Plain));
}

template <class Plain>
std::vector<Plain> get(std::string_view& text) {
  std::vector<Plain> values(Parcel{std::string(text.substr(0, sizeof(std::size_t)))}.as<std::size_t>());
  text.remove_prefix(sizeof(std::size_t));
  text.remove_prefix(text.copy(reinterpret_cast<char*>(values.data()), values.size() * sizeof(Plain)));
  return values;
}

}  // namespace

int Recorder::group_of(const std::vector<Rank>& members) {
  const std::lock_guard lock(mutex_);
  const auto [entry, added] = known_.try_emplace(members, static_cast<int>(known_.size()));
  if (added) log_.groups.push_back(members);
  return entry->second;
}

void Recorder::add(Note note) {
  const std::lock_guard lock(mutex_);
  note.gap = since_return();
  if (log_.notes.size() < most_calls) log_.notes.push_back(note);
}

void Recorder::note_return() {
  const std::lock_guard lock(mutex_);
  returned_ = Clock::now();
}

std::string Recorder::gather(Post& post) {
  log_.last_gap = since_return();
  if (post.comm().rank() != 0) {
    std::string text;
    put(text, std::vector{log_.last_gap});
    put(text, log_.notes);
    for (const std::vector<Rank>& group : log_.groups) put(text, group);
    post.send(0, std::move(text));
    post.flush();
    return "";
  }
  std::vector<Log> logs(post.comm().ranks());
  logs[0] = std::move(log_);
  for (std::size_t received = 1; received < logs.size(); ++received) {
    const Post::Letter letter = post.await();
    std::string_view text = letter.text;
    Log& log = logs[letter.from];
    log.last_gap = get<Seconds>(text).at(0);
    log.notes = get<Note>(text);
    while (!text.empty()) log.groups.push_back(get<Rank>(text));
  }
  if (std::ranges::any_of(logs, [](const Log& log) { return log.notes.size() == most_calls; }))
    fmt::print(stderr, "tutti: the recording ends after a rank's first {} calls\n", most_calls);
  return scenario_of(logs);
}

}  // namespace tutti::mpi
