// Finding functions, choosing among overloads, and reading one for the arguments that it is called with.
#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "tutti/backends/device/compute/translate/from_cuda/reader.hpp"

namespace tutti::compute::from_cuda {
namespace {

constexpr std::string_view dynamic_shared = "__local uint4* tutti_shared";
constexpr std::size_t most_instances = 10'000;

// In the order of C++'s ranking, with templates behind plain functions. Nothing if it does not convert.
std::optional<int> conversion_cost(const Type& to, const Value& value) {
  const Type from = to.is_array() ? value.type : value.decayed();
  if (to.resembles(from)) return 0;
  if (to.is_number() && from.is_number())
    return (to.is("int") && size_of(from) < 4) || (to.is("double") && from.is("float")) ? 2 : 40;
  const bool converts = to.layers.empty() ? to.is("bool") && !from.layers.empty()
                                          : value.number == 0 || (to.base == "void" && !from.layers.empty());
  return converts ? std::optional(40) : std::nullopt;
}

// An lvalue is passed by its address, and any other value as a copy.
bool binds(const Declared& parameter, const Value& argument) {
  return parameter.is_reference && argument.home && argument.type.resembles(parameter.type);
}

}  // namespace

Translation Reader::translate(const std::string& kernel) {
  top_level();
  const Token end = peek();
  at_ = in_.size();
  for (const Token& token : tokenize(kernel, *end.file)) in_.push_back(token);
  in_.push_back(end);
  skip_namespaces();
  const std::string name = take().text;
  const std::vector<Symbol> given = template_arguments();
  std::optional<Match> found;
  for (auto [each, last] = functions_.equal_range(name); each != last; ++each)
    if (auto candidate = each->second.is_kernel ? match(each->second, given, nullptr) : std::nullopt) {
      if (found) outside_subset(in_[each->second.name_at], "an overloaded kernel");
      found = candidate;
    }
  if (!found)
    throw CompileError(fmt::format(
        "{} has no kernel \"{}\"{}", *end.file, kernel,
        functions_.contains(name) ? ": it needs __global__, and a template needs its arguments" : ""));
  const std::string entry = instantiate(*found, nullptr).name;
  return {"#ifdef cl_khr_fp64\n#pragma OPENCL EXTENSION cl_khr_fp64 : enable\n#endif\n" + with_spaces(out_),
          entry};
}

// If a function starts here, notes where its parts are and passes over it.
bool Reader::note_function(const std::string& owner, const std::string& owner_name) {
  Function function{.begin = at_, .owner = owner};
  if (peek().is("template")) {
    function.template_at = at_ + 2;
    function.begin = next_of(at_, ">") + 1;
    if (function.begin >= in_.size()) return false;
  }
  std::size_t open = function.begin;
  for (;; open = closing(in_, open) + 1) {
    open = next_of(open, "( = ; { operator");
    if (!in_[open].is("(") || open == 0 ||
        !in_[open - 1].is_one_of("__launch_bounds__ __attribute__ __align__ alignas decltype"))
      break;
  }
  if (!in_[open].is_one_of("( operator") || open == 0 || (in_[open].is("(") && in_[open + 1].is("*")) ||
      peek().is_one_of("static_assert typedef"))
    return false;
  function.name_at = in_[open].is("(") ? open - 1 : open;
  if (in_[open].is("operator"))
    open = next_of(open + (in_[open + 1].is("(") && in_[open + 2].is(")") ? 3 : 1), "(");
  if (in_[open].kind == Token::Kind::end) return false;
  std::string name;
  for (std::size_t at = function.name_at; at < open; ++at) name += in_[at].text;
  const Token& place = in_[function.name_at];
  if (place.is(">")) outside_subset(place, "a specialisation of a template");
  if (function.name_at > 0 && in_[function.name_at - 1].is_one_of("~ ::"))
    outside_subset(place, "a destructor, or a member defined outside its structure");
  if (name == "operator=" || (place.is("operator") && in_[function.name_at + 1].is_name()))
    outside_subset(place, "this operator");

  const auto has = [&](std::string_view word) {
    return next_of(function.begin, fmt::format("{} ; {{", word)) < function.name_at;
  };
  if (has("virtual")) outside_subset(place, "a virtual function");
  function.parameters_at = open;
  function.body_at = next_of(open, "; {");
  while (in_[function.body_at].is("{") &&
         in_[function.body_at - 2].is_one_of(", :"))  // A member's value in braces.
    function.body_at = next_of(closing(in_, function.body_at) + 1, "; {");
  function.is_kernel = has("__global__");
  function.is_static = has("static") || has("friend");
  function.is_constructor = !owner.empty() && name == owner_name;
  if (function.is_constructor && in_[next_of(open + 1, owner_name + " )")].is(owner_name))
    outside_subset(place, "a copy constructor");
  at_ = function.body_at;
  if (!peek().is("{")) {
    expect(";");
    return true;
  }
  skip_brackets();
  functions_.emplace(
      owner.empty() || has("friend") ? name : owner + "::" + (function.is_constructor ? "" : name), function);
  return true;
}

std::vector<Symbol> Reader::template_arguments() {
  std::vector<Symbol> given;
  if (!accept("<")) return given;
  const bool in_angles = std::exchange(in_angles_, true);
  for (; !accept(">"); accept(","))
    given.push_back(at_type() ? Symbol{{"", type_name()}, true} : Symbol{constant("a template's argument")});
  in_angles_ = in_angles;
  return given;
}

// Binds the template's parameters in the innermost scope. Until `finally`, types may be left to deduce.
bool Reader::bind_template(const Function& function, const std::vector<Symbol>& given, bool finally) {
  if (function.template_at == 0) return given.empty();
  at_ = function.template_at;
  std::size_t index = 0;
  for (; !peek().is(">"); accept(","), ++index) {
    const bool is_type = accept("typename") || accept("class");
    if (peek().is("...")) outside_subset(peek(), "a variadic template");
    const Declared parameter = is_type ? Declared{.name = take().text} : declarator(specifiers());
    const bool has_default = accept("=");
    const auto known = scopes_.back().find(parameter.name);
    Symbol symbol{{"", {"?" + parameter.name}}, true};
    in_angles_ = true;
    if (index < given.size())
      symbol = given[index];
    else if (known != scopes_.back().end() && known->second.value.type.base[0] != '?')
      symbol = known->second;
    else if (has_default && (finally || !is_type))
      symbol = is_type ? Symbol{{"", type_name()}, true} : Symbol{constant("a template's argument")};
    else if (finally)
      return false;
    in_angles_ = false;
    if (symbol.is_type != is_type) return false;
    if (!is_type) symbol.value = cast(parameter.type, symbol.value);
    scopes_.back()[parameter.name] = symbol;
    at_ = next_of(at_, ", >");
  }
  return given.size() <= index;
}

std::vector<Declared> Reader::parameters(const Function& function) {
  at_ = function.parameters_at + 1;
  if (peek().is("void") && peek(1).is(")")) take();
  std::vector<Declared> found;
  while (!accept(")")) {
    Declared& parameter = found.emplace_back(declarator(specifiers()));
    if (parameter.type.is_array() && !parameter.is_reference)
      parameter.type = parameter.type.element().pointer(open_space());
    if (accept("=")) parameter.default_at = std::exchange(at_, next_of(at_, ", )"));
    if (!peek().is(")")) expect(",");
  }
  return found;
}

// A kernel is matched without arguments.
std::optional<Match> Reader::match(const Function& function, const std::vector<Symbol>& given,
                                   const Values* arguments) {
  const Detour detour(*this, function.owner.empty() ? Scope() : structures_[function.owner].statics);
  if (!bind_template(function, given, false)) return {};
  Match result{&function, {}, parameters(function), arguments != nullptr ? *arguments : Values()};
  if (result.arguments.size() > result.parameters.size()) return {};
  for (std::size_t index = 0; index < result.arguments.size(); ++index) {
    const Declared& parameter = result.parameters[index];
    Type deduced =
        parameter.type.is_array() ? result.arguments[index].type : result.arguments[index].decayed();
    if (parameter.type.base[0] != '?') continue;
    if (deduced.layers.size() < parameter.type.layers.size() || parameter.type.base == "?auto") return {};
    deduced.layers.resize(deduced.layers.size() - parameter.type.layers.size());
    deduced.is_volatile = false;
    Type& bound = scopes_.back()[parameter.type.base.substr(1)].value.type;
    if (bound.base[0] != '?' && !bound.resembles(deduced)) return {};
    bound = deduced;
  }
  if (!bind_template(function, given, true)) return {};
  result.parameters = parameters(function);
  result.bindings = scopes_.back();
  result.cost = function.template_at != 0 ? 1 : 0;
  for (std::size_t index = 0; arguments != nullptr && index < result.parameters.size(); ++index) {
    const Declared& parameter = result.parameters[index];
    if (index >= arguments->size()) {
      if (at_ = parameter.default_at; at_ == 0) return {};
      result.arguments.push_back(assignment());
    }
    const std::optional<int> cost = conversion_cost(parameter.type, result.arguments[index]);
    if (!cost ||
        (parameter.is_reference && !parameter.is_const && !binds(parameter, result.arguments[index])))
      return {};
    result.cost += *cost;
  }
  return result;
}

std::optional<Match> Reader::choose(const std::string& name, const std::vector<Symbol>& given,
                                    const Values& arguments) {
  std::optional<Match> best;
  bool tied = false;
  for (auto [each, last] = functions_.equal_range(name); each != last; ++each) {
    std::optional<Match> next = match(each->second, given, &arguments);
    if (!next || (best && next->cost > best->cost)) continue;
    tied = best && next->cost == best->cost;
    best = std::move(next);
  }
  if (tied) outside_subset(in_[at_ - 1], fmt::format("a call of {} that two functions fit equally", name));
  return best;
}

std::optional<Value> Reader::call_operator(const std::string& mark, const Values& operands) {
  const auto is_structure = [&](const Value& value) {
    return value.type.layers.empty() && structures_.contains(value.type.base);
  };
  if (mark == "=" || std::ranges::none_of(operands, is_structure)) return {};
  if (is_structure(operands[0]))
    if (auto found =
            choose(operands[0].type.base + "::operator" + mark, {}, {operands.begin() + 1, operands.end()}))
      return call(*found, &operands[0]);
  if (auto found = choose("operator" + mark, {}, operands)) return call(*found);
  refuse(in_[at_ - 1], fmt::format("no operator{} takes these operands", mark));
}

// A constexpr function of one return statement gives a constant for constants.
std::optional<Value> Reader::fold(const Match& match) {
  const Function& function = *match.function;
  if (next_of(function.begin, "constexpr {") > function.name_at || !function.owner.empty() ||
      !in_[function.body_at + 1].is("return") || !std::ranges::all_of(match.arguments, &Value::is_constant))
    return {};
  Scope scope = match.bindings;
  for (std::size_t index = 0; index < match.parameters.size(); ++index)
    scope[match.parameters[index].name] = {cast(match.parameters[index].type, match.arguments[index])};
  const Detour detour(*this, std::move(scope));
  at_ = function.begin;
  const Type type = specifiers().type;
  if (!type.is_number() || at_ != function.name_at) return {};
  at_ = function.body_at + 2;
  return cast(type, expression());
}

Value Reader::call(Match match, const Value* object) {
  if (std::optional<Value> folded = fold(match)) return *folded;
  if (match.function->is_kernel) outside_subset(in_[at_ - 1], "a call of a kernel");
  std::vector<std::string> texts{"tutti_shared"};
  if (match.function->is_static) object = nullptr;
  if (object != nullptr) texts.push_back(object->home ? "&(" + object->text + ")" : object->text);
  for (std::size_t index = 0; index < match.parameters.size(); ++index) {
    Declared& parameter = match.parameters[index];
    const Value& argument = match.arguments[index];
    parameter.is_reference = binds(parameter, argument);
    if (parameter.is_reference)
      parameter.type = argument.type.pointer(argument.home.value_or(Space::in_private));
    if (!parameter.is_reference) unify(parameter.type, argument);
    texts.push_back(parameter.is_reference ? "&(" + argument.text + ")" : argument.text);
  }
  const Instance callee = instantiate(match, object);
  for (const auto& [name, declared] : callee.shared) {
    texts.push_back(name);
    if (current_ != nullptr) current_->shared[name] = declared;
  }
  const std::string text = fmt::format("{}({})", callee.name, fmt::join(texts, ", "));
  if (!callee.result.is_reference) return {text, callee.result.type};
  return {"(*" + text + ")", callee.result.type.element(), callee.result.type.layers.back().space};
}

Instance Reader::instantiate(const Match& match, const Value* object) {
  const Function& function = *match.function;
  const Token& place = in_[function.name_at];
  const Nesting nesting(*this);
  Scope scope = match.bindings;
  std::string key = std::to_string(function.begin);
  for (const auto& [name, symbol] : scope)
    key += "," + symbol.value.text + declaration(symbol.value.type, "");
  std::vector<std::string> heads;
  if (!function.is_kernel) heads.emplace_back(dynamic_shared);
  const bool is_copied = object != nullptr && !object->home;
  if (object != nullptr || function.is_constructor) {
    const Space home = object != nullptr ? object->home.value_or(Space::in_private) : Space::in_private;
    scope["this"] = {{"self", Type{function.owner}.pointer(home)}};
    if (object != nullptr)
      heads.push_back(is_copied ? function.owner + " copy" : declaration(scope["this"].value.type, "self"));
    for (const auto& [name, type] : structures_[function.owner].fields)
      scope[name] = {{"self->" + name + "_", type, home}};
  }
  for (Declared parameter : match.parameters) {
    Type& type = parameter.type;
    const std::string name =
        parameter.name.empty() ? fmt::format("unnamed{}", heads.size()) : parameter.name + "_";
    if (function.is_kernel && (type.layers.size() > 1 ? !type.element().is_array() : parameter.is_reference))
      outside_subset(place, "a kernel's argument that is a reference or points to pointers");
    if (function.is_kernel) unify(type, {"", Type{}.pointer(Space::in_global)});
    scope[parameter.name] = {parameter.is_reference
                                 ? Value{"(*" + name + ")", type.element(), type.layers.back().space}
                                 : Value{name, type, Space::in_private}};
    if (function.is_kernel && type.is("bool")) type.base = "uchar";
    heads.push_back(
        declaration(type, (parameter.is_restrict && !parameter.is_reference ? " restrict " : "") + name));
  }
  key = with_spaces(key + fmt::format("{}", fmt::join(heads, ",")));
  if (instances_.contains(key)) {
    if (instances_[key].name.empty()) outside_subset(in_[at_ - 1], "recursion");
    return instances_[key];
  }
  if (instances_.size() == most_instances) refuse(place, "a kernel may call 10,000 different functions");

  const Detour detour(*this, std::move(scope));
  Instance &instance = instances_[key], *const caller = std::exchange(current_, &instance);
  Declared& result = instance.result;
  std::string body = is_copied ? function.owner + "* self = &copy;" : "";
  if (function.is_constructor) {
    result = {.type = {function.owner}, .name = "made"};
    at_ = closing(in_, function.parameters_at) + 1;
    body = fmt::format("{} made, *self = &made;{}", function.owner, construction());
  } else {
    at_ = function.begin;
    result = specifiers();
    while (at_ < function.name_at) {
      if (peek().is("*")) result.type = result.type.pointer(open_space());
      result.is_reference |= peek().is("&") && !result.is_const;
      if (!specifier(result)) take();
    }
    if (result.is_reference) result.type = result.type.pointer(open_space());
    if (at_ = next_of(closing(in_, function.parameters_at) + 1, "-> {"); accept("->"))
      result.type = type_name();
  }
  if (const std::optional<std::size_t> exit = early_exit(function.body_at); exit && function.is_kernel) {
    instance.masks_from = *exit;
    body += "volatile int tutti_active = 1;";
  } else if (exit) {
    outside_subset(in_[*exit], "a return of some threads from a function that has a barrier");
  }
  at_ = function.body_at;
  body += block() + (function.is_constructor ? "return made;" : "");
  current_ = caller;

  if (result.type.base == "?auto") result.type.base = "void";
  std::string storage;
  for (const auto& [name, declared] : instance.shared) {
    if (function.is_kernel) storage += declared + " __attribute__((aligned(16)));";
    if (!function.is_kernel) heads.push_back(declared);
  }
  if (function.is_kernel) heads.emplace_back(dynamic_shared);
  instance.name = function.is_kernel ? place.text + "_" : unique(place.text);
  out_ += fmt::format("{}{} {} {{{}{}}}\n", line_directive(place.line, *place.file),
                      function.is_kernel ? "__kernel" : "static",
                      declaration(result.type, fmt::format("{}({})", instance.name, fmt::join(heads, ", "))),
                      storage, body);
  return instance;
}

// A constructor's list of its members' values.
std::string Reader::construction() {
  const Structure& members = structures_[current_->result.type.base];
  std::map<std::string, std::string> given;
  while (accept(":") || accept(",")) {
    const Token& name = take();
    if (!members.fields.contains(name.text)) outside_subset(name, "a constructor that calls another");
    const Value value = construct(members.fields.at(name.text));
    if (value.text.find("self->") != value.text.npos)
      outside_subset(name, "a member's value that uses another member");
    given[name.text] = value.text;
  }
  std::string text;
  for (const auto& [name, value] : given) text += fmt::format("self->{}_ = {};", name, value);
  return text;
}

}  // namespace tutti::compute::from_cuda
