#pragma once

#include "tutti/backends/device/compute/source.hpp"
#include "tutti/backends/device/compute/translate/tokens.hpp"

namespace tutti::compute {

// The source as one text, with its defines first and its headers in place. That text alone decides what is
// compiled, so it is a sound key for a cache.
std::string flatten(const Source& source);

// The C preprocessor, on a flattened text. An end token follows the last.
Tokens preprocess(std::string_view text, Language language);

// The value of an integer expression without names, as after #if.
std::int64_t evaluate(std::span<const Token> tokens, const Token& at);
// Of a binary operator, from 1 for ||. Otherwise 0.
int precedence_of(const Token& mark);
std::int64_t apply_operator(std::string_view mark, std::int64_t a, std::int64_t b);

}  // namespace tutti::compute
