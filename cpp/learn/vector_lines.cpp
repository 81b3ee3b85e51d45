#include "learn/vector_lines.h"

#include <algorithm>
#include <charconv>
#include <cmath>

namespace emery {
namespace {

bool separates_fields(char c) { return c == ' ' || c == '\t'; }

const char* next_field(const char* text, const char* end) {
  while (text < end && separates_fields(*text)) ++text;
  return text;
}

// Returns the end of the field, or null unless all of it is a number.
const char* parse_number_field(const char* text, const char* end, float& value) {
  if (end - text > 1 && text[0] == '+' && text[1] != '-') ++text;
  std::from_chars_result result = std::from_chars(text, end, value);
  if (result.ec == std::errc::result_out_of_range) {  // Too small is zero, and too large infinite.
    double wide = 0;
    result = std::from_chars(text, end, wide);
    value = std::abs(wide) < 1 ? 0 : INFINITY;
  }
  const bool is_whole = result.ptr == end || separates_fields(*result.ptr);
  return result.ec == std::errc{} && is_whole ? result.ptr : nullptr;
}

}  // namespace

std::string_view parse_vector_line(std::string_view line, int64_t size, float* values) {
  const char* const end = line.data() + line.size();
  const char* const word = next_field(line.data(), end);
  const char *word_end, *field = word;
  do {
    word_end = std::find_if(field, end, separates_fields);
    field = next_field(word_end, end);
  } while (field < end && !parse_number_field(field, end, values[0]));
  for (int64_t i = 0; i < size; ++i) {
    field = parse_number_field(field, end, values[i]);
    if (!field || !std::isfinite(values[i])) return {};
    field = next_field(field, end);
  }
  return field == end ? std::string_view(word, word_end) : std::string_view();
}

std::string format_vector(std::span<const float> values) {
  constexpr size_t kLongestField = sizeof " -1.23456789e-38";
  std::string text(values.size() * kLongestField, ' ');
  char* end = text.data();
  for (const float value : values) end = std::to_chars(end + 1, end + kLongestField, value).ptr;
  text.resize(end - text.data());
  return text;
}

}  // namespace emery
