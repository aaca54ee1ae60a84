// CUDA's built-in variables, types and functions in OpenCL C.
#include <fmt/format.h>

#include <algorithm>

#include "tutti/backends/device/compute/translate/from_cuda/reader.hpp"

namespace tutti::compute::from_cuda {
namespace {

// T is the arguments' common floating-point type, or float for the name with an f after it. N is their common
// type, and * leaves an argument as it is. In the pattern, $1 is the first argument and $ the name.
struct Builtin {
  std::string_view names, result, parameters, pattern;
};

constexpr Builtin builtins[] = {
    {"acos acosh asin asinh atan atanh cbrt ceil cos cosh cospi erf erfc exp exp2 exp10 expm1 fabs floor "
     "lgamma log "
     "log2 log10 log1p logb rint round rsqrt sin sinh sinpi sqrt tan tanh tgamma trunc",
     "T", "T", "$($1)"},
    {"atan2 copysign fdim fmax fmin fmod hypot nextafter pow remainder", "T", "T T", "$($1, $2)"},
    {"fma", "T", "T T T", "fma($1, $2, $3)"},
    {"nearbyint", "T", "T", "rint($1)"},
    {"rcbrt", "T", "T", "(1 / cbrt($1))"},
    {"normcdf", "T", "T", "(erfc(-$1 / sqrt(($T)2)) / 2)"},
    {"ldexp scalbn", "T", "T int", "ldexp($1, $2)"},
    {"frexp modf", "T", "T *", "$($1, $2)"},
    {"sincos __sincos", "void", "T * *", "(*($2) = sincos($1, $3))"},
    {"ilogb", "int", "T", "ilogb($1)"},
    {"lround llround", "long", "T", "((long)round($1))"},
    {"lrint llrint", "long", "T", "((long)rint($1))"},
    {"isnan isinf isfinite signbit", "bool", "T", "$($1)"},
    {"min max", "N", "N N", "$($1, $2)"},
    {"abs labs llabs", "N", "N", "(($N)abs($1))"},
    {"umin", "uint", "uint uint", "min($1, $2)"},
    {"umax", "uint", "uint uint", "max($1, $2)"},
    {"__expf", "float", "float", "native_exp($1)"},
    {"__exp10f", "float", "float", "native_exp10($1)"},
    {"__logf", "float", "float", "native_log($1)"},
    {"__log2f", "float", "float", "native_log2($1)"},
    {"__log10f", "float", "float", "native_log10($1)"},
    {"__sinf", "float", "float", "native_sin($1)"},
    {"__cosf", "float", "float", "native_cos($1)"},
    {"__tanf", "float", "float", "native_tan($1)"},
    {"__powf", "float", "float float", "pow($1, $2)"},
    {"__fdividef fdividef __fdiv_rn", "float", "float float", "($1 / $2)"},
    {"__fadd_rn", "float", "float float",
     "fma(1.0f, $1, $2)"},  // As fma, these are never fused with a neighbour.
    {"__fsub_rn", "float", "float float", "fma(1.0f, $1, -$2)"},
    {"__fmul_rn", "float", "float float", "fma($1, $2, -0.0f)"},
    {"__fmaf_rn", "float", "float float float", "fma($1, $2, $3)"},
    {"__frcp_rn", "float", "float", "(1.0f / $1)"},
    {"__fsqrt_rn", "float", "float", "sqrt($1)"},
    {"__frsqrt_rn", "float", "float", "rsqrt($1)"},
    {"__saturatef", "float", "float", "fmin(fmax($1, 0.0f), 1.0f)"},

    {"__float_as_int", "int", "float", "as_int($1)"},
    {"__float_as_uint", "uint", "float", "as_uint($1)"},
    {"__int_as_float __uint_as_float", "float", "uint", "as_float($1)"},
    {"__double_as_longlong", "long", "double", "as_long($1)"},
    {"__longlong_as_double", "double", "long", "as_double($1)"},
    {"__float2int_rn", "int", "float", "convert_int_sat_rte($1)"},
    {"__float2int_rz", "int", "float", "convert_int_sat_rtz($1)"},
    {"__float2int_rd", "int", "float", "convert_int_sat_rtn($1)"},
    {"__float2int_ru", "int", "float", "convert_int_sat_rtp($1)"},
    {"__float2uint_rn", "uint", "float", "convert_uint_sat_rte($1)"},
    {"__float2uint_rz", "uint", "float", "convert_uint_sat_rtz($1)"},
    {"__double2int_rn", "int", "double", "convert_int_sat_rte($1)"},
    {"__int2float_rn", "float", "int", "((float)$1)"},
    {"__uint2float_rn", "float", "uint", "((float)$1)"},
    {"__double2float_rn", "float", "double", "((float)$1)"},
    {"__popc", "int", "uint", "((int)popcount($1))"},
    {"__popcll", "int", "ulong", "((int)popcount($1))"},
    {"__clz", "int", "uint", "((int)clz($1))"},
    {"__clzll", "int", "ulong", "((int)clz($1))"},
    {"__ffs", "int", "uint", "tutti_first_set($1)"},
    {"__ffsll", "int", "ulong", "tutti_first_set($1)"},
    {"__brev", "uint", "uint", "((uint)(tutti_reversed($1) >> 32))"},
    {"__brevll", "ulong", "ulong", "tutti_reversed($1)"},
    {"__mul24", "int", "int int", "mul24($1, $2)"},
    {"__umul24", "uint", "uint uint", "mul24($1, $2)"},
    {"__mulhi", "int", "int int", "mul_hi($1, $2)"},
    {"__umulhi", "uint", "uint uint", "mul_hi($1, $2)"},
    {"__mul64hi", "long", "long long", "mul_hi($1, $2)"},
    {"__umul64hi", "ulong", "ulong ulong", "mul_hi($1, $2)"},
    {"__sad", "uint", "int int uint", "(abs_diff($1, $2) + $3)"},
    {"__usad", "uint", "uint uint uint", "(abs_diff($1, $2) + $3)"},
    {"__syncthreads", "void", "", "barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE)"},
    {"__threadfence __threadfence_block", "void", "",
     "mem_fence(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE)"},
};

constexpr std::string_view bit_helpers = R"(
static int tutti_first_set(ulong bits) { return 64 - (int)clz(bits & -bits); }
static ulong tutti_reversed(ulong bits) {
  for (ulong width = 32, low = ~0ul; width > 0; width /= 2) {
    low ^= low << width;
    bits = (bits >> width & low) | (bits & low) << width;
  }
  return bits;
}
)";

// Takes the space, the type, the integer of its size, the prefix of the built-in functions, a name and the
// new value.
constexpr std::string_view exchange_loop = R"(
static {1} {4}(volatile {0} {1}* at, {1} value) {{
  for ({2} seen = as_{2}(*at);;) {{
    const {1} old = as_{1}(seen);
    const {2} found = {3}_cmpxchg((volatile {0} {2}*)at, seen, as_{2}(({1})({5})));
    if (found == seen) return old;
    seen = found;
  }}
}}
)";

std::vector<std::string> words_of(std::string_view text) {
  std::vector<std::string> words;
  for (const Token& token : tokenize(text, "")) words.push_back(token.text);
  return words;
}

void replace_all(std::string& text, std::string_view from, std::string_view to) {
  for (std::size_t at = text.find(from); at != text.npos; at = text.find(from, at + to.size()))
    text.replace(at, from.size(), to);
}

}  // namespace

// They are structures, as in CUDA: a float3 has 12 bytes, and a component has an address.
std::optional<Type> Reader::vector_type(const std::string& name) {
  if (name == "dim3") return vector_type("uint3");
  if (name.size() < 2 || name.back() < '1' || name.back() > '4') return {};
  const int count = name.back() - '0';
  Type lane{name.substr(0, name.size() - 1)};
  replace_all(lane.base, "longlong", "long");
  if (!lane.is_number() || lane.is("bool")) return {};
  Type type{fmt::format("struct tutti_{}{}", lane.base, count)};
  if (structures_.contains(type.base)) return type;
  std::string body;
  for (const char field : std::string_view("xyzw", count)) {
    structures_[type.base].fields[{field}] = lane;
    body += fmt::format("{} {}_; ", lane.base, field);
  }
  out_ += fmt::format("{} {{ {}}} __attribute__((aligned({})));\n", type.base, body,
                      std::min(16, size_of(lane) * (count == 3 ? 1 : count)));
  return type;
}

std::optional<Value> Reader::builtin_variable(const Token& name) {
  if (name.is_one_of("true false"))
    return Value{name.is("true") ? "1" : "0", {"bool"}, {}, true, name.is("true")};
  if (name.is("nullptr")) return Value{"0", {}, {}, true, 0};
  if (name.is("warpSize")) return Value{"32", {}};
  const std::string_view function = name.is("threadIdx")  ? "get_local_id"
                                    : name.is("blockIdx") ? "get_group_id"
                                    : name.is("blockDim") ? "get_local_size"
                                    : name.is("gridDim")  ? "get_num_groups"
                                                          : "";
  if (function.empty()) return {};
  if (peek().is(".") && peek(1).is_one_of("x y z")) {
    take();
    return Value{fmt::format("((uint){}({}))", function, take().text[0] - 'x'), {"uint"}};
  }
  const Type type = vector_type("uint3").value_or(Type{});
  return Value{fmt::format("(({0}){{{1}(0), {1}(1), {1}(2)}})", type.base, function), type};
}

Value Reader::builtin(const Token& name, const Values& arguments) {
  std::vector<std::string> texts;
  for (const Value& argument : arguments) texts.push_back(argument.text);
  if (name.text.starts_with("atomic") && arguments.size() >= 2) return atomic(name, arguments);
  if (const auto type = name.text.starts_with("make_") ? vector_type(name.text.substr(5)) : std::nullopt)
    if (arguments.size() == structures_[type->base].fields.size())
      return {fmt::format("(({}){{{}}})", type->base, fmt::join(texts, ", ")), *type};
  if (name.is_one_of("__ldg __ldcg __ldcs") && arguments.size() == 1 && !arguments[0].type.layers.empty())
    return {"(*(" + texts[0] + "))", arguments[0].type.element()};
  if (name.is_one_of("memcpy memset") && arguments.size() == 3) return bytewise(name, arguments);
  if (name.is("printf") && !arguments.empty()) {
    for (const std::string_view wide : {"%ll", "%z"}) replace_all(texts[0], wide, "%l");
    return {fmt::format("printf({})", fmt::join(texts, ", ")), {}};
  }
  if (name.is("assert") && arguments.size() == 1)
    return {fmt::format("(!({}) && printf(\"line {}: an assertion failed\\n\"))", texts[0], name.line),
            {"void"}};

  for (const Builtin& each : builtins) {
    const std::vector<std::string> parameters = words_of(each.parameters);
    const std::string stem = name.text.substr(0, name.text.size() - 1);
    const bool single = !name.is_one_of(each.names) && each.parameters.starts_with('T') &&
                        name.text.ends_with('f') && is_one_of(stem, each.names);
    if ((!single && !name.is_one_of(each.names)) || parameters.size() != arguments.size()) continue;
    Type common, real{"float"};
    bool fits = true;
    for (std::size_t index = 0; index < parameters.size(); ++index) {
      const Type& type = arguments[index].type;
      fits &= type.is_number() == (parameters[index] != "*");
      common = common_type(common, type);
      if (parameters[index] == "T" && !single && !type.is("float") &&
          !(stem == "po" && index == 1 && type.is("int")))
        real = {"double"};
    }
    if (!fits) continue;
    const auto type_of = [&](std::string_view word) {
      return word == "T" ? real : word == "N" ? common : Type{std::string(word)};
    };
    std::string text(each.pattern);
    if (each.result == "N" && common.is_real()) text = parameters.size() == 1 ? "fabs($1)" : "f$($1, $2)";
    if (text.find("tutti_") != text.npos && helpers_.insert("bits").second) out_ += bit_helpers;
    replace_all(text, "$T", real.base);
    replace_all(text, "$N", common.base);
    replace_all(text, "$(", (single ? stem : name.text) + "(");
    for (std::size_t index = 0; index < parameters.size(); ++index)
      replace_all(
          text, fmt::format("${}", index + 1),
          parameters[index] == "*" ? texts[index] : cast(type_of(parameters[index]), arguments[index]).text);
    return {text, type_of(each.result)};
  }
  if (functions_.contains(name.text))
    refuse(name, fmt::format("no function {} takes these arguments", name.text));
  if (name.text.ends_with("_sync") || name.text.starts_with("__shfl") ||
      name.is_one_of("__syncwarp __activemask __ballot __any __all"))
    outside_subset(name, name.text, "other devices have no warps, so use shared memory and __syncthreads()");
  outside_subset(name, fmt::format("the function {} with these arguments", name.text));
}

Value Reader::bytewise(const Token& name, const Values& arguments) {
  const bool copies = name.is("memcpy");
  const Type to = Type{"uchar"}.pointer(open_space()),
             from = copies ? Type{"uchar"}.pointer(open_space()) : Type{"uchar"};
  const std::string function = unique(name.text);
  out_ += fmt::format("static void {}({}, {}, ulong size) {{ while (size-- > 0) *to++ = {}; }}\n", function,
                      declaration(to, "to"), declaration(from, "from"), copies ? "*from++" : "from");
  return {fmt::format("{}({}, {}, {})", function, cast(to, arguments[0]).text, cast(from, arguments[1]).text,
                      arguments[2].text),
          {"void"}};
}

Value Reader::atomic(const Token& name, const Values& arguments) {
  const std::string operation = name.text.substr(6, name.text.find("_block") - 6);
  const Type pointer = arguments[0].decayed();
  const Type type{pointer.base};
  const bool is_plain = is_one_of(operation, "Add Sub Exch") ||
                        (type.is_integer() && is_one_of(operation, "Min Max And Or Xor CAS Inc Dec"));
  if (pointer.layers.size() != 1 || !type.is_number() || size_of(type) < 4 || !is_plain ||
      arguments.size() != (operation == "CAS" ? 3U : 2U))
    outside_subset(name, name.text + " with these arguments");
  const Space space = resolved(pointer.layers[0].space);
  if (space != Space::in_global && space != Space::in_local)
    refuse(name, name.text + " needs global or shared memory");

  const std::string_view prefix = size_of(type) == 8 ? "atom" : "atomic";
  if (size_of(type) == 8 && helpers_.insert("wide").second)
    out_ +=
        "\n#pragma OPENCL EXTENSION cl_khr_int64_base_atomics : enable\n#pragma OPENCL EXTENSION "
        "cl_khr_int64_extended_atomics : enable\n";
  std::string function = fmt::format("{}_{}", prefix,
                                     operation == "CAS"    ? "cmpxchg"
                                     : operation == "Exch" ? "xchg"
                                                           : operation);
  std::ranges::transform(function, function.begin(),
                         [](char c) { return static_cast<char>(std::tolower(c)); });
  if (type.is_real() || is_one_of(operation, "Inc Dec")) {
    const std::map<std::string, std::string_view> values{
        {"Add", "old + value"},
        {"Sub", "old - value"},
        {"Exch", "value"},
        {"Inc", "old >= value ? 0 : old + 1"},
        {"Dec", "old == 0 || old > value ? value : old - 1"}};
    function = fmt::format("tutti_{}_{}{}", function, type.base, name_of(space));
    if (helpers_.insert(function).second)
      out_ += fmt::format(fmt::runtime(exchange_loop), name_of(space), type.base,
                          size_of(type) == 8 ? "ulong" : "uint", prefix, function, values.at(operation));
  }
  std::string text = function + "(" + arguments[0].text;
  for (const Value& argument : std::span(arguments).subspan(1)) text += ", " + cast(type, argument).text;
  return {text + ")", type};
}

}  // namespace tutti::compute::from_cuda
