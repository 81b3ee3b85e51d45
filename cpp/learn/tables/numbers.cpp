#include <algorithm>
#include <charconv>
#include <cmath>

#include "learn/tables/tables.h"

namespace emery::tables {
namespace {

constexpr size_t kLongestNumber = 40;

bool is_decimal_digit(char c) { return '0' <= c && c <= '9'; }

// So many digits, and the power of ten that scales them, are exact as doubles. Their quotient is
// then rounded once, and so correctly.
constexpr int64_t kExactDigits = 15;
constexpr double kPowersOfTen[kExactDigits + 1] = {1e0, 1e1, 1e2,  1e3,  1e4,  1e5,  1e6,  1e7,
                                                   1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15};

// Appends a run of digits to `number`, and returns its end.
const char* take_digits(const char* at, const char* end, uint64_t& number) {
  for (; at < end && is_decimal_digit(*at); ++at) number = 10 * number + (*at - '0');
  return at;
}

std::optional<double> with_either_mark(std::string_view cell) {
  char text[kLongestNumber];
  const char* const end = std::ranges::replace_copy(cell, text, ',', '.').out;
  double value;
  const auto [stop, error] = std::from_chars(text, end, value);
  if (error != std::errc{} || stop != end) return std::nullopt;
  return value;
}

}  // namespace

std::optional<Number> read_plain_number(std::string_view cell) {
  if (cell.empty()) return std::nullopt;
  // Signs come at random, so nothing branches on them.
  const bool is_negative = cell[0] == '-';
  const double sign = 1 - 2 * is_negative;
  cell.remove_prefix(is_negative | (cell[0] == '+'));
  if (cell.size() > kLongestNumber) return std::nullopt;
  uint64_t figures = 0;
  const char *const text = cell.data(), *const end = text + cell.size();
  const char* const mark = take_digits(text, end, figures);
  const bool has_mark = mark < end && (*mark == '.' || *mark == ',');
  const char* const stop = take_digits(mark + has_mark, end, figures);
  const int64_t digits = mark - text, decimals = stop - mark - has_mark;
  if (digits + decimals == 0 || (text[0] == '0' && digits > 1)) return std::nullopt;
  const std::optional<double> size = stop == end && digits + decimals <= kExactDigits
                                         ? static_cast<int64_t>(figures) / kPowersOfTen[decimals]
                                         : with_either_mark(cell);
  if (!size) return std::nullopt;

  const double value = sign * *size;
  if (!has_mark) return Number{value, value};
  const bool may_mark_thousands =
      decimals == 3 && stop == end && 1 <= digits && digits <= 3 && text[0] != '0';
  const double grouped = may_mark_thousands ? sign * figures : NAN;
  return *mark == ',' ? Number{grouped, value} : Number{value, grouped};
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
