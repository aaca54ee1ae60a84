// In CUDA, threads that have returned count as having reached __syncthreads(). In OpenCL all must get there.
// So from the first such return on, a thread that returns only turns inactive: it skips everything but the
// barriers, and the active ones vote on the branches and loops that hold those.
#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "tutti/backends/device/compute/translate/from_cuda/reader.hpp"

namespace tutti::compute::from_cuda {
namespace {

constexpr std::string_view vote_helper = R"(
static int tutti_vote(volatile __local int* flag, int mine) {
  barrier(CLK_LOCAL_MEM_FENCE);
  *flag = 0;
  barrier(CLK_LOCAL_MEM_FENCE);
  if (mine) *flag = 1;
  barrier(CLK_LOCAL_MEM_FENCE);
  return *flag;
}
)";

[[noreturn]] void refuse_after_exit(const Token& at, const std::string& what) {
  outside_subset(at, what + " after some threads have returned",
                 "let every thread reach each __syncthreads()");
}

}  // namespace

// Whether these tokens, or the functions that they name, have that word.
bool Reader::mentions(std::size_t begin, std::size_t end, std::string_view word) const {
  std::set<std::string> seen;
  for (std::vector<std::pair<std::size_t, std::size_t>> spans{{begin, end}}; !spans.empty();) {
    const auto [first, last] = spans.back();
    spans.pop_back();
    for (const Token& token : std::span(in_).subspan(first, last - first)) {
      if (token.is(word)) return true;
      if (!token.is_name() || !seen.insert(token.text).second) continue;
      for (auto [each, stop] = functions_.equal_range(token.text); each != stop; ++each)
        spans.emplace_back(each->second.body_at, closing(in_, each->second.body_at));
    }
  }
  return false;
}

// The start of the body's first statement in which some threads may return while a barrier is still to come.
std::optional<std::size_t> Reader::early_exit(std::size_t body) const {
  const std::size_t end = closing(in_, body);
  std::set<std::string> varying;
  const auto varies = [&](std::size_t first, std::size_t last) {
    for (std::size_t at = first; at < last; ++at)
      if (varying.contains(in_[at].text)) return true;
    return mentions(first, last, "threadIdx");
  };
  std::size_t start = body + 1, varying_until = 0;
  for (std::size_t at = start, depth = 0; at < end; ++at) {
    const Token& token = in_[at];
    if (token.is_name() && in_[at + 1].is_one_of(assignments) &&
        (at < varying_until || varies(at + 2, next_of(at, ", ; )"))))
      varying.insert(token.text);
    if (token.is_one_of("if while for") && in_[at + 1].is("(") && varies(at, closing(in_, at + 1))) {
      std::size_t last = at;
      do {
        last = next_of(last + 1, "; {");
        if (in_[last].is("{")) last = closing(in_, last);
      } while (last < end && in_[last + 1].is("else"));
      varying_until = std::max(varying_until, last);
    }
    if (token.is("return") && at < varying_until)
      return mentions(start, end, "__syncthreads") ? std::optional(start) : std::nullopt;
    depth += token.is_one_of("( {") ? 1 : token.is_one_of(") }") ? -1 : 0;
    if (depth == 0 && token.is_one_of("; }") && !in_[at + 1].is("else")) start = at + 1;
  }
  return {};
}

std::string Reader::vote(const std::string& condition) {
  if (helpers_.insert("vote").second) out_ += vote_helper;
  current_->shared["tutti_flag"] = "__local int tutti_flag[1]";
  return fmt::format("(tutti_vote(tutti_flag, tutti_active && ({})))", condition);
}

std::string Reader::masked_statement() {
  while (peek().kind == Token::Kind::pragma) take();
  const std::size_t start = at_;
  const Token& first = peek();
  const auto shared = current_->shared;
  const bool declares = first.is("using") || at_type();
  const std::string label = current_->exit_label = unique("skip");
  current_->is_masked = declares;
  const std::size_t from = std::exchange(current_->masks_from, in_.size());
  std::string text = statement();
  current_->masks_from = from;
  current_->is_masked = false;

  if (!mentions(start, at_, "__syncthreads")) {
    const auto has = [&](std::string_view words) {
      return std::any_of(&in_[start], &in_[at_], [&](const Token& token) { return token.is_one_of(words); });
    };
    if (has("goto") || (has("break continue") && !has("for while switch")))
      refuse_after_exit(first, "a jump past a barrier");
    return declares ? text : fmt::format("if (tutti_active) {{{}}} {}:;", text, label);
  }
  if (first.is("__syncthreads")) return text;
  at_ = start;
  current_->shared = shared;
  if (first.is("{")) return block();
  if (first.is_one_of("if while")) {
    text = take().text;
    text += vote(primary().text);
    text += "{" + statement() + "}";
    return first.is("if") && accept("else") ? text + " else {" + statement() + "}" : text;
  }
  if (!accept("for")) refuse_after_exit(first, "a barrier in a called function, a do or a switch");
  expect("(");
  scopes_.emplace_back();
  text = "{" + statement();
  text += "while " + vote(peek().is(";") ? "1" : expression().text);
  expect(";");
  const std::string step = peek().is(")") ? "" : expression().text;
  expect(")");
  text += fmt::format("{{{{{}}} if (tutti_active) {}; }}}}", statement(), step);
  scopes_.pop_back();
  return text;
}

}  // namespace tutti::compute::from_cuda
