#include <algorithm>

#include "core/host.h"
#include "learn/tables/tables.h"

namespace emery::tables {
namespace {

constexpr int64_t kRowsBetweenInterrupts = 1 << 12;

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

std::string_view without_outer_spaces(std::string_view cell) {
  while (const size_t bytes = space_at_edge(cell, true)) cell.remove_prefix(bytes);
  while (const size_t bytes = space_at_edge(cell, false)) cell.remove_suffix(bytes);
  return cell;
}

class CellReader {
 public:
  explicit CellReader(const Delimited& table)
      : table_(table), at_(table.text.data()), end_(at_ + table.text.size()) {}

  // Calls on_cell(column, cell) and on_row(width). Returns false at a malformed row.
  template <class OnCell, class OnRow>
  bool read_all(const OnCell& on_cell, const OnRow& on_row) {
    for (int64_t row = 1; at_ < end_; ++row) {
      int32_t width = 0;
      for (bool goes_on = *at_ != '\n'; goes_on; at_ += goes_on) {
        const std::optional<std::string_view> cell = next_cell();
        if (!cell || is_too_long(*cell)) return false;
        on_cell(width++, *cell);
        goes_on = at_ < end_ && *at_ != '\n';
      }
      at_ += at_ < end_;
      on_row(width);
      if (row % kRowsBetweenInterrupts == 0) check_interrupt();
    }
    return true;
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
    const char *const start = at_, *end = at_;
    while (!ends_cell(end)) ++end;
    return std::string_view(start, at_ = end);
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

}  // namespace

Widths count_cells(const Delimited& table) {
  Widths widths;
  widths.is_complete = CellReader(table).read_all(
      [](int32_t, std::string_view) {}, [&](int32_t width) { widths.counts.push_back(width); });
  return widths;
}

std::vector<Column> split_cells(const Delimited& table, int64_t rows) {
  std::vector<Column> columns;
  int64_t rows_read = 0;
  const auto add_cell = [&](int32_t index, std::string_view cell) {
    if (index == std::ssize(columns)) {
      columns.emplace_back().starts.reserve(rows + 1);
      columns.back().starts.resize(rows_read + 1);
    }
    cell = without_outer_spaces(cell);
    const auto* const bytes = reinterpret_cast<const uint8_t*>(cell.data());
    columns[index].text.insert(columns[index].text.end(), bytes, bytes + cell.size());
  };
  CellReader(table).read_all(add_cell, [&](int32_t) {
    for (Column& column : columns) column.starts.push_back(std::ssize(column.text));
    ++rows_read;
  });
  return columns;
}

}  // namespace emery::tables
