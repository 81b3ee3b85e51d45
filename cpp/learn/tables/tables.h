#pragma once

// The loops over every cell of a table in text. What the cells mean is decided in Python.

#include <cstdint>
#include <optional>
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

// The number of cells in each row before the first that has an unmatched quote or too long a cell.
// An empty line has none.
struct Widths {
  std::vector<int32_t> counts;
  bool is_complete;
};
Widths count_cells(const Delimited& table);

// Arrow's layout: cell i is text[starts[i]] up to text[starts[i + 1]].
struct Column {
  std::vector<uint8_t> text;
  std::vector<int64_t> starts{0};
};

// The cells, less the white space around them. Short rows are filled up with empty ones.
std::vector<Column> split_cells(const Delimited& table, int64_t rows);

// What a cell is worth under each decimal mark, or NaN.
struct Number {
  double with_point, with_comma;
};

// Reads only digits with at most a sign, one mark and an exponent, and no zero that pads them.
std::optional<Number> read_plain_number(std::string_view cell);

// Appends a number as Python's repr spells it.
void append_number(double number, std::string& text);

}  // namespace emery::tables
