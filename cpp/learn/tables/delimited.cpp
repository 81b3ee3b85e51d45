#include <algorithm>
#include <bit>
#include <cstring>
#include <numeric>

#include "core/host.h"
#include "core/parallel.h"
#include "learn/tables/tables.h"

namespace emery::tables {
namespace {

constexpr int64_t kRowsBetweenInterrupts = 1 << 12;
constexpr double kCyclesPerByte = 5;

// What Python's str.strip removes, beyond ASCII.
constexpr std::string_view kWideSpaces[] = {"\xc2\x85", "\u00a0", "\u1680", "\u2000", "\u2001",
                                            "\u2002",   "\u2003", "\u2004", "\u2005", "\u2006",
                                            "\u2007",   "\u2008", "\u2009", "\u200a", "\u2028",
                                            "\u2029",   "\u202f", "\u205f", "\u3000"};

// The bytes of the white space character at one end of a cell, or 0.
size_t space_at_edge(std::string_view cell, bool at_start) {
  if (cell.empty()) return 0;
  const uint8_t byte = at_start ? cell.front() : cell.back();
  if (byte < 0x80) return byte <= ' ' && (byte >= 0x1c || ('\t' <= byte && byte <= '\r'));
  for (const std::string_view space : kWideSpaces)
    if (at_start ? cell.starts_with(space) : cell.ends_with(space)) return space.size();
  return 0;
}

[[gnu::always_inline]] inline std::string_view without_outer_spaces(std::string_view cell) {
  const auto is_visible = [](uint8_t byte) { return ' ' < byte && byte < 0x80; };
  if (cell.empty() || (is_visible(cell.front()) && is_visible(cell.back()))) return cell;
  while (const size_t bytes = space_at_edge(cell, true)) cell.remove_prefix(bytes);
  while (const size_t bytes = space_at_edge(cell, false)) cell.remove_suffix(bytes);
  return cell;
}

// The lowest bit that is set lies in the first byte of `word` that equals `byte`, if any does.
uint64_t mark_first(uint8_t byte, uint64_t word) {
  static_assert(std::endian::native == std::endian::little);
  constexpr uint64_t kOnes = 0x0101010101010101;
  const uint64_t differences = word ^ kOnes * byte;
  return (differences - kOnes) & ~differences & kOnes << 7;
}

class CellReader {
 public:
  explicit CellReader(const Delimited& table)
      : table_(table), at_(table.text.data()), end_(at_ + table.text.size()) {}

  int64_t position() const { return at_ - table_.text.data(); }
  void seek(int64_t position) { at_ = table_.text.data() + position; }

  // Calls on_cell(column, cell) along a row, and returns its width unless it is malformed.
  template <class OnCell>
  std::optional<int32_t> read_row(const OnCell& on_cell) {
    int32_t width = 0;
    for (bool goes_on = *at_ != '\n'; goes_on; at_ += goes_on) {
      const std::optional<std::string_view> cell = next_cell();
      if (!cell || is_too_long(*cell)) return std::nullopt;
      on_cell(width++, *cell);
      goes_on = at_ < end_ && *at_ != '\n';
    }
    at_ += at_ < end_;
    return width;
  }

 private:
  bool ends_cell(const char* at) const {
    return at == end_ || *at == table_.separator || *at == '\n';
  }

  bool is_too_long(std::string_view cell) const {
    const auto starts_character = [](char byte) { return (byte & 0xC0) != 0x80; };
    return std::ssize(cell) > table_.longest_cell &&
           std::ranges::count_if(cell, starts_character) > table_.longest_cell;
  }

  std::optional<std::string_view> next_cell() {
    while (at_ < end_ && *at_ == ' ') ++at_;
    if (table_.quoted && at_ < end_ && *at_ == '"') return quoted_cell();
    const char* const start = at_;
    return std::string_view(start, at_ = end_of_cell(start));
  }

  // Takes eight bytes at a time, since a loop over single ones mispredicts the end of each cell.
  const char* end_of_cell(const char* at) const {
    for (uint64_t word; end_ - at >= 8; at += 8) {
      std::memcpy(&word, at, 8);
      if (const uint64_t ends = mark_first(table_.separator, word) | mark_first('\n', word))
        return at + std::countr_zero(ends) / 8;
    }
    while (!ends_cell(at)) ++at;
    return at;
  }

  std::optional<std::string_view> quoted_cell() {
    unquoted_.clear();
    while (true) {
      const char* const quote = std::find(++at_, end_, '"');
      if (quote == end_) return std::nullopt;
      unquoted_.append(at_, quote);
      at_ = quote + 1;
      if (at_ == end_ || *at_ != '"') break;
      unquoted_ += '"';
    }
    while (!ends_cell(at_) && *at_ == ' ') ++at_;
    if (!ends_cell(at_)) return std::nullopt;
    return unquoted_;
  }

  const Delimited table_;
  const char* at_;
  const char* const end_;
  std::string unquoted_;
};

// Calls visit(row, column, cell) for the cells of the first columns, on all threads.
template <class Visit>
void visit_cells(const Delimited& table, std::span<const int64_t> row_starts, int64_t columns,
                 const Visit& visit) {
  const double row_cycles = kCyclesPerByte * table.text.size() / (row_starts.size() + 1);
  parallel_for(row_starts.size(), row_cycles, [&](int64_t begin, int64_t end) {
    CellReader reader(table);
    for (int64_t row = begin; row < end; ++row) {
      reader.seek(row_starts[row]);
      reader.read_row([&](int32_t column, std::string_view cell) {
        if (column < columns) visit(row, column, without_outer_spaces(cell));
      });
    }
  });
}

}  // namespace

Rows find_rows(const Delimited& table) {
  Rows rows{};
  for (CellReader reader(table); reader.position() < std::ssize(table.text);) {
    const int64_t start = reader.position();
    const std::optional<int32_t> width = reader.read_row([](int32_t, std::string_view) {});
    if (!width) return rows;
    rows.widths.push_back(*width);
    rows.starts.push_back(start);
    if (rows.starts.size() % kRowsBetweenInterrupts == 0) check_interrupt();
  }
  rows.is_complete = true;
  return rows;
}

void measure_cells(const Delimited& table, std::span<const int64_t> row_starts,
                   std::span<int64_t* const> offsets) {
  const int64_t count = row_starts.size() + 1;
  const auto each_column = [&](const auto& change) {
    parallel_for(offsets.size(), count, [&](int64_t begin, int64_t end) {
      std::for_each(offsets.begin() + begin, offsets.begin() + end, change);
    });
  };
  each_column([&](int64_t* column) { std::fill_n(column, count, 0); });
  visit_cells(table, row_starts, offsets.size(),
              [&](int64_t row, int32_t column, std::string_view cell) {
                offsets[column][row + 1] = cell.size();
              });
  each_column([&](int64_t* column) { std::partial_sum(column, column + count, column); });
}

void copy_cells(const Delimited& table, std::span<const int64_t> row_starts,
                std::span<int64_t* const> offsets, std::span<uint8_t* const> texts) {
  visit_cells(table, row_starts, offsets.size(),
              [&](int64_t row, int32_t column, std::string_view cell) {
                std::memcpy(texts[column] + offsets[column][row], cell.data(), cell.size());
              });
}

}  // namespace emery::tables
