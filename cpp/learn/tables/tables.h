#pragma once

// The loops over every cell of a table in text. What the cells mean is decided in Python.

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace emery::tables {

// UTF-8 whose lines end in "\n". If `quoted`, a cell may stand in quotes, within which "" is one.
struct Delimited {
  std::string_view text;
  char separator;
  bool quoted;
  int64_t longest_cell;  // In characters.
};

// The rows before the first that has an unmatched quote or too long a cell.
struct Rows {
  std::vector<int32_t> widths;  // An empty line has no cells.
  std::vector<int64_t> starts;  // In the text.
  bool is_complete;
};
Rows find_rows(const Delimited& table);

// Columns are cut in two passes over the rows, so that each cell goes straight to its place on any
// thread. They get Arrow's layout: cell i is text[offsets[i]] up to text[offsets[i + 1]]. Cells
// lose the white space around them, and short rows are filled up with empty ones.
void measure_cells(const Delimited& table, std::span<const int64_t> row_starts,
                   std::span<int64_t* const> offsets);
void copy_cells(const Delimited& table, std::span<const int64_t> row_starts,
                std::span<int64_t* const> offsets, std::span<uint8_t* const> texts);

// What a cell is worth under each decimal mark, or NaN.
struct Number {
  double with_point, with_comma;
};

// Reads only digits with at most a sign, one mark and an exponent, and no zero that pads them.
std::optional<Number> read_plain_number(std::string_view cell);

// Appends a number as Python's repr spells it.
void append_number(double number, std::string& text);

}  // namespace emery::tables
