#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>
#include <utility>

#include "tutti/backends/device/compute/translate/from_cuda/reader.hpp"
#include "tutti/backends/device/compute/translate/preprocess.hpp"

namespace tutti::compute::from_cuda {
namespace {

std::int64_t wrapped(std::int64_t number, const Type& type) {
  if (type.is("bool")) return number != 0 ? 1 : 0;
  const int spare = 64 - 8 * size_of(type);
  const std::uint64_t high = static_cast<std::uint64_t>(number) << spare;
  return type.base[0] == 'u' ? static_cast<std::int64_t>(high >> spare)
                             : static_cast<std::int64_t>(high) >> spare;
}

Value literal(std::string text) {
  std::erase(text, '\'');
  const bool hexadecimal = text.starts_with("0x") || text.starts_with("0X");
  if (text.find_first_of(hexadecimal ? "pP" : ".eE") != text.npos)
    return {text, {text.ends_with('f') || text.ends_with('F') ? "float" : "double"}, {}, true};
  const bool in_binary = text.starts_with("0b");
  const std::uint64_t number = std::strtoull(text.c_str() + (in_binary ? 2 : 0), nullptr, in_binary ? 2 : 0);
  const bool marked = text.find_first_of("uU") != text.npos, may_be_unsigned = marked || text[0] == '0';
  const bool wide = text.find_first_of("lL") != text.npos || number >> (may_be_unsigned ? 32 : 31) != 0;
  const bool is_unsigned = marked || number >> (wide ? 63 : 31) != 0;
  return {fmt::format("{}{}{}", number, is_unsigned ? "u" : "", wide ? "L" : ""),
          {fmt::format("{}{}", is_unsigned ? "u" : "", wide ? "long" : "int")},
          {},
          true,
          static_cast<std::int64_t>(number)};
}

Value pointed_to(const Token& at, const Value& pointer, std::string text) {
  const Type type = pointer.decayed();
  if (type.layers.empty()) refuse(at, fmt::format("{} needs a pointer or an array", at.text));
  return {std::move(text), type.element(), type.layers.back().space};
}

}  // namespace

Value Reader::expression() {
  const bool in_angles = std::exchange(in_angles_, false);
  Value value = assignment();
  while (accept(",")) {
    const Value next = assignment();
    value = {value.text + ", " + next.text, next.decayed()};
  }
  in_angles_ = in_angles;
  return value;
}

Value Reader::assignment() {
  const Nesting nesting(*this);
  Value left = binary(1);
  if (accept("?")) {
    const Value yes = expression();
    expect(":");
    const Value no = assignment();
    Value result{fmt::format("{} ? {} : {}", left.type.is_real() ? "(" + left.text + ") != 0" : left.text,
                             yes.text, no.text),
                 yes.type.is_number() ? no.decayed() : yes.decayed(),
                 {},
                 left.is_constant && yes.is_constant && no.is_constant};
    if (yes.type.is_number() && no.type.is_number() && !yes.type.resembles(no.type))
      result.type = common_type(yes.type, no.type);
    if (left.number && result.is_constant && result.type.is_integer())
      result.number = *left.number != 0 ? yes.number : no.number;
    unify(result.type, no);
    return result;
  }
  if (!peek().is_one_of(assignments)) return left;
  const Token& mark = take();
  const Value right = peek().is("{") ? construct(left.type) : assignment();
  if (auto overloaded = call_operator(mark.text, {left, right})) return *overloaded;
  if (mark.is("=")) unify(left.type, right);
  return {fmt::format("{} {} {}", left.text, mark.text, right.text), left.type};
}

Value Reader::constant(const std::string& what) {
  const Token& start = peek();
  Value value = assignment();
  if (!value.is_constant) outside_subset(start, what + " that is not made of literals and constants");
  if (value.number)
    value.text = *value.number < 0 ? fmt::format("({})", *value.number) : std::to_string(*value.number);
  return value;
}

Value Reader::binary(int weakest) {
  Value left = unary();
  while (precedence_of(peek()) >= weakest && !(in_angles_ && peek().is(">"))) {
    const Token& mark = take();
    left = combine(mark, left, binary(precedence_of(mark) + 1));
  }
  return left;
}

Value Reader::combine(const Token& mark, const Value& a, const Value& b) {
  if (auto overloaded = call_operator(mark.text, {a, b})) return *overloaded;
  Value result{fmt::format("{} {} {}", a.text, mark.text, b.text),
               common_type(a.type, mark.is_one_of("<< >>") ? a.type : b.type),
               {},
               a.is_constant && b.is_constant};
  // The evaluator's numbers are signed, so the largest unsigned ones are left to the compiler.
  const Type operands = result.type;
  if (mark.is_one_of("== != < > <= >= && ||"))
    result.type = {"bool"};
  else if (!a.type.layers.empty() || !b.type.layers.empty())
    result.type = a.type.layers.empty() ? b.decayed() : b.type.layers.empty() ? a.decayed() : Type{"long"};
  if (a.number && b.number && !(operands.is("ulong") && std::min(*a.number, *b.number) < 0))
    result.number = wrapped(
        apply_operator(mark.text, wrapped(*a.number, operands), wrapped(*b.number, operands)), result.type);
  return result;
}

Value Reader::unary() {
  const Nesting nesting(*this);
  if (peek().is("sizeof")) return size();
  if (const std::size_t start = at_; accept("(")) {
    if (at_type()) {
      const Type type = type_name();
      if (accept(")")) return peek().is("{") ? postfix(construct(type)) : cast(type, unary());
    }
    at_ = start;
  }
  if (!peek().is_one_of("+ - ! ~ * & ++ --")) return postfix(primary());
  const Token& mark = take();
  const Value operand = unary();
  const std::string text = mark.text + (operand.text[0] == mark.text[0] ? " " : "") + operand.text;
  if (mark.is("&")) return {text, operand.type.pointer(operand.home.value_or(Space::in_private))};
  if (auto overloaded = call_operator(mark.text, {operand})) return *overloaded;
  if (mark.is("*")) return pointed_to(mark, operand, text);
  if (mark.is_one_of("++ --")) return {text, operand.type};
  Value result{text, mark.is("!") ? Type{"bool"} : common_type(operand.type, {}), {}, operand.is_constant};
  if (operand.number)
    result.number = wrapped(apply_operator(mark.is("!")   ? "=="
                                           : mark.is("~") ? "^"
                                                          : mark.text,
                                           mark.is("~") ? -1 : 0, *operand.number),
                            result.type);
  return result;
}

Value Reader::size() {
  const std::size_t start = ++at_;
  Type type;
  if (accept("(") && at_type()) {
    type = type_name();
    expect(")");
  } else {
    at_ = start;
    const Value operand = unary();
    type = operand.type;
    // Only the compiler counts the elements of an array without a size.
    if (type.is_array() && type.layers.back().extent == "")
      return {"((ulong)sizeof(" + operand.text + "))", {"ulong"}, {}, true};
  }
  if (type.is_number()) return literal(fmt::format("{}ul", size_of(type)));
  return {fmt::format("((ulong)sizeof({}))", declaration(type, "")), {"ulong"}, {}, true};
}

Value Reader::postfix(Value value) {
  while (peek().is_one_of("[ . -> ++ -- (")) {
    if (peek().is("(")) {
      const std::optional<Match> found = choose(value.type.base + "::operator()", {}, arguments());
      if (!found) refuse(peek(), fmt::format("{} cannot be called so", value.text));
      value = call(*found, &value);
      continue;
    }
    const Token& mark = take();
    if (mark.is("[")) {
      const Value index = expression();
      expect("]");
      const std::optional<Value> overloaded =
          value.type.layers.empty() ? call_operator("[]", {value, index}) : std::nullopt;
      value =
          overloaded ? *overloaded : pointed_to(mark, value, fmt::format("{}[{}]", value.text, index.text));
    } else if (mark.is_one_of("++ --")) {
      value = {value.text + mark.text, value.type};
    } else {
      value = member(mark.is(".") ? value : pointed_to(mark, value, "(*" + value.text + ")"));
    }
  }
  return value;
}

Value Reader::member(const Value& object) {
  const Token& name = take();
  if (const auto found = structures_.find(object.type.base); found != structures_.end()) {
    const Structure& members = found->second;
    if (members.statics.contains(name.text)) return members.statics.at(name.text).value;
    if (members.fields.contains(name.text)) {
      Value field{fmt::format("{}.{}_", object.text, name.text), members.fields.at(name.text), object.home};
      field.type.is_volatile |= object.type.is_volatile;
      return field;
    }
    const std::vector<Symbol> given = template_arguments();
    if (peek().is("("))
      if (const auto method = choose(object.type.base + "::" + name.text, given, arguments()))
        return call(*method, &object);
  }
  refuse(name, fmt::format("there is no member {} that fits here", name.text));
}

Value Reader::primary() {
  const Token& token = peek();
  if (token.kind == Token::Kind::number) return literal(take().text);
  if (token.kind == Token::Kind::quoted && token.text[0] == '\'') return {take().text, {"char"}, {}, true};
  if (token.kind == Token::Kind::quoted) {
    Value text{"", Type{"char"}.pointer(Space::in_constant)};
    while (peek().kind == Token::Kind::quoted) text.text += take().text;
    return text;
  }
  if (accept("(")) {
    Value inner = expression();
    expect(")");
    inner.text = "(" + inner.text + ")";
    return inner;
  }
  if (token.is_one_of("static_cast reinterpret_cast const_cast")) {
    take();
    expect("<");
    const Declared target = declarator(specifiers());
    expect(">");
    const Value value = primary();
    if (!target.is_reference) return cast(target.type, value);
    const Type pointer = target.type.pointer(value.home.value_or(Space::in_private));
    return {fmt::format("(*({})&{})", declaration(pointer, ""), value.text), target.type, value.home};
  }
  if (at_type()) return construct(specifiers().type);
  if (token.is("[")) outside_subset(token, "a lambda");
  if (token.is_one_of("asm __asm__ __asm")) outside_subset(token, "inline assembly");
  if (token.is_one_of("new delete throw try")) outside_subset(token, token.text);
  if (!token.is_name() && !token.is("::"))
    refuse(token, fmt::format("found {}, expected an expression", token.text));
  return named();
}

Value Reader::named() {
  skip_namespaces();
  const Token& token = take();
  std::string name = token.text;
  if (accept("::")) {
    const std::string base = type_named(name).value_or(Type{name}).base, member = take().text;
    if (structures_.contains(base) && structures_[base].statics.contains(member))
      return structures_[base].statics[member].value;
    name = (structures_.contains(base) ? base : name) + "::" + member;
  }
  if (const Symbol* symbol = find(name)) {
    if (symbol->value.text.empty())
      outside_subset(token, "the device variable " + name, "pass a buffer as an argument");
    if (current_ != nullptr) current_->shared.insert(symbol->shared.begin(), symbol->shared.end());
    return symbol->value;
  }
  std::optional<Value> object;
  if (const Symbol* self = find("this");
      self != nullptr && functions_.contains(self->value.type.base + "::" + name)) {
    object = pointed_to(token, self->value, "(*self)");
    name = object->type.base + "::" + name;
  }
  const bool is_own = functions_.contains(name);
  const std::vector<Symbol> given = is_own && peek().is("<") ? template_arguments() : std::vector<Symbol>();
  if (!peek().is("(")) {
    if (auto variable = builtin_variable(token)) return *variable;
    if (peek().is("<<") && peek(1).is("<")) outside_subset(token, "a launch from a kernel");
    refuse(token, fmt::format("{} is not declared, or is outside the subset that Tutti translates", name));
  }
  const Values values = arguments();
  const std::optional<Match> found = choose(name, given, values);
  // A user's min(float3, float3) stands beside the built-in min, and so does a template, which loses a tie.
  const bool may_be_builtin = !is_own || !found || found->cost > 0;
  const bool all_numbers =
      std::ranges::all_of(values, [](const Value& value) { return value.type.is_number(); });
  if (found && !(may_be_builtin && all_numbers && is_one_of(name, "min max abs sqrt pow exp log floor fabs")))
    return call(*found, object ? &*object : nullptr);
  return builtin(token.with(name), values);
}

Value Reader::cast(const Type& type, const Value& value) {
  if (type.layers.empty() && structures_.contains(type.base)) {
    if (type.resembles(value.type)) return value;
    if (const auto constructor = choose(type.base + "::", {}, {value})) return call(*constructor);
  }
  unify(type, value);
  Value result{fmt::format("(({})({}))", declaration(type, ""), value.text), type, {}, value.is_constant};
  if (value.number && type.is_integer()) {
    result.number = wrapped(*value.number, type);
    if (*result.number >= 0)
      result.text = type.is("int") ? std::to_string(*result.number)
                                   : fmt::format("(({}){}u)", type.base, *result.number);
  }
  return result;
}

// T(...) and T{...}.
Value Reader::construct(const Type& type) {
  const bool is_structure = type.layers.empty() && structures_.contains(type.base);
  const bool has_constructor = is_structure && functions_.contains(type.base + "::");
  if (peek().is("{") && (is_structure || type.is_array()) && !has_constructor)
    return {fmt::format("(({}){})", declaration(type, ""), braces(type)), type};
  const Token& start = peek();
  const Values values = arguments();
  if (values.size() == 1) return cast(type, values[0]);
  if (const auto constructor = choose(type.base + "::", {}, values); constructor && is_structure)
    return call(*constructor);
  if (!values.empty()) refuse(start, "no constructor takes these arguments");
  return is_structure ? Value{fmt::format("(({}){{0}})", type.base), type} : cast(type, literal("0"));
}

Values Reader::arguments() {
  const std::string_view close = accept("{") ? "}" : ")";
  if (close == ")") expect("(");
  const bool in_angles = std::exchange(in_angles_, false);
  Values values;
  while (!accept(close)) {
    values.push_back(assignment());
    if (!peek().is(close)) expect(",");
  }
  in_angles_ = in_angles;
  return values;
}

std::string Reader::braces(const Type& type) {
  const Nesting nesting(*this);
  if (type.layers.size() <= 1 && functions_.contains(type.base + "::") &&
      (!type.is_array() || peek(1).is("}") || peek(1).is("{")))
    outside_subset(peek(), "a list in braces for an array of objects with constructors");
  expect("{");
  std::string text;
  while (!accept("}")) {
    if (accept(".")) {
      text += "." + take().text + "_ = ";
      expect("=");
    }
    if (peek().is("{")) {
      text += braces(type.is_array() ? type.element() : Type{});
    } else {
      const Value value = assignment();
      if (type.is_array()) unify(type.element(), value);
      text += value.text;
    }
    if (!peek().is("}")) expect(",");
    text += ", ";
  }
  return "{" + (text.empty() ? "0" : text) + "}";
}

}  // namespace tutti::compute::from_cuda
