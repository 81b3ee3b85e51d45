#include <algorithm>
#include <charconv>
#include <cmath>

#include "learn/tables/tables.h"

namespace emery::tables {
namespace {

constexpr size_t kLongestNumber = 40;

bool is_decimal_digit(char c) { return '0' <= c && c <= '9'; }

std::optional<double> whole_text_as_double(const char* text, const char* end) {
  double value;
  const auto [stop, error] = std::from_chars(text, end, value);
  if (error != std::errc{} || stop != end) return std::nullopt;
  return value;
}

}  // namespace

std::optional<Number> read_plain_number(std::string_view cell) {
  const double sign = cell.starts_with('-') ? -1 : 1;
  cell.remove_prefix(sign < 0 || cell.starts_with('+'));
  if (cell.empty() || cell.size() > kLongestNumber) return std::nullopt;
  char text[kLongestNumber];
  char* const end = std::ranges::copy(cell, text).out;
  char* const mark = std::find_if_not(text, end, is_decimal_digit);
  const bool has_mark = mark < end && (*mark == '.' || *mark == ',');
  const bool has_comma = has_mark && *mark == ',';
  const int64_t digits = mark - text;
  if ((digits == 0 && !has_mark) || (digits > 1 && text[0] == '0')) return std::nullopt;
  if (has_comma) *mark = '.';
  const std::optional<double> size = whole_text_as_double(text, end);
  if (!size) return std::nullopt;

  const double value = sign * *size;
  if (!has_mark) return Number{value, value};
  const bool may_mark_thousands = 1 <= digits && digits <= 3 && text[0] != '0' && end - mark == 4 &&
                                  std::all_of(mark + 1, end, is_decimal_digit);
  const double grouped = may_mark_thousands ? std::round(value * 1000) : NAN;
  return has_comma ? Number{grouped, value} : Number{value, grouped};
}

void append_number(double number, std::string& text) {
  char spelling[kLongestNumber];
  const double size = std::abs(number);
  const bool is_fixed = size == 0 || (1e-4 <= size && size < 1e16);
  const auto format = is_fixed ? std::chars_format::fixed : std::chars_format::scientific;
  text.append(spelling, std::to_chars(spelling, std::end(spelling), number, format).ptr);
  if (is_fixed && number == std::trunc(number)) text += ".0";
}

}  // namespace emery::tables
