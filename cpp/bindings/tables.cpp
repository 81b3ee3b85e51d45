#include "learn/tables/tables.h"

#include <array>
#include <cmath>

#include "bindings/module.h"
#include "bindings/points.h"
#include "bindings/vectors.h"
#include "core/parallel.h"

namespace py = pybind11;
using namespace py::literals;

namespace emery::tables {
namespace {

constexpr double kCyclesPerNumber = 80;

py::tuple find_text_rows(const py::bytes& text, char separator, bool quoted, int64_t longest) {
  Rows rows = find_rows({text, separator, quoted, longest});
  return py::make_tuple(hand_over(rows.widths), hand_over(rows.starts), rows.is_complete);
}

// A column in Arrow's layout.
class TextColumn {
 public:
  TextColumn(const PointArray<uint8_t>& text, const PointArray<int64_t>& offsets)
      : text_(reinterpret_cast<const char*>(text.data())),
        offsets_(offsets.data(), offsets.size()) {
    EMERY_CHECK_AS(Value,
                   !offsets_.empty() && offsets_.front() >= 0 && offsets_.back() <= text.size() &&
                       std::ranges::is_sorted(offsets_),
                   "read_table: the offsets of cells must rise within their text");
  }

  int64_t size() const { return offsets_.size() - 1; }
  std::string_view operator[](int64_t row) const {
    return {text_ + offsets_[row], text_ + offsets_[row + 1]};
  }

 private:
  const char* text_;
  std::span<const int64_t> offsets_;
};

// NaN stands for an empty cell. Cells that repeat share one object, which saves most of a
// category's memory.
py::list as_python_strings(const TextColumn& column) {
  const py::object missing = py::float_(NAN);
  std::array<std::pair<std::string_view, py::object>, 1024> recent;
  py::list cells(column.size());
  for (int64_t row = 0; row < column.size(); ++row) {
    const std::string_view cell = column[row];
    auto& [known, object] = recent[std::hash<std::string_view>{}(cell) % recent.size()];
    if (!cell.empty() && known != cell) known = cell, object = py::str(cell.data(), cell.size());
    cells[row] = cell.empty() ? missing : object;
  }
  return cells;
}

// A column comes as its bytes and its cells' offsets, or as strings.
py::list split_columns(const py::bytes& text, char separator, bool quoted,
                       const PointArray<int64_t>& row_starts, size_t width, bool as_strings) {
  const Delimited table{text, separator, quoted, INT64_MAX};
  const std::span<const int64_t> starts(row_starts.data(), row_starts.size());
  const auto is_in_text = [&](size_t start) { return start < table.text.size(); };
  EMERY_CHECK_AS(Value, std::ranges::all_of(starts, is_in_text),
                 "read_table: each row must start within the text");
  std::vector<PointArray<int64_t>> offsets;
  std::vector<int64_t*> offset_data;
  for (size_t column = 0; column < width; ++column)
    offset_data.push_back(offsets.emplace_back(row_starts.size() + 1).mutable_data());
  measure_cells(table, starts, offset_data);

  std::vector<PointArray<uint8_t>> texts;
  std::vector<uint8_t*> text_data;
  for (const int64_t* column : offset_data)
    text_data.push_back(texts.emplace_back(column[starts.size()]).mutable_data());
  copy_cells(table, starts, offset_data, text_data);

  py::list columns;
  for (size_t column = 0; column < width; ++column) {
    const auto bytes = std::move(texts[column]);
    const auto places = std::move(offsets[column]);
    as_strings ? columns.append(as_python_strings({bytes, places}))
               : columns.append(py::make_tuple(bytes, places));
  }
  return columns;
}

// (2, cells): each under a decimal point and a decimal comma. Both are NaN unless it is plain.
struct PlainNumbers {
  explicit PlainNumbers(int64_t cells)
      : array({int64_t{2}, cells}), points(array.mutable_data()), commas(points + cells) {}

  void set(int64_t cell, std::optional<Number> number) {
    points[cell] = number ? number->with_point : NAN;
    commas[cell] = number ? number->with_comma : NAN;
  }

  PointArray<double> array;
  double *points, *commas;
};

// Python's own finite numbers are plain too.
std::optional<Number> read_plain_object(PyObject* value) {
  if (PyUnicode_Check(value) && PyUnicode_IS_ASCII(value)) {
    return read_plain_number({static_cast<const char*>(PyUnicode_DATA(value)),
                              static_cast<size_t>(PyUnicode_GET_LENGTH(value))});
  }
  int overflow = 0;
  const double number = PyFloat_Check(value)       ? PyFloat_AS_DOUBLE(value)
                        : PyLong_CheckExact(value) ? PyLong_AsLongLongAndOverflow(value, &overflow)
                                                   : double{NAN};
  if (overflow || !std::isfinite(number)) return std::nullopt;
  return Number{number, number};
}

PointArray<double> read_plain_objects(const py::list& values) {
  PlainNumbers numbers(values.size());
  for (int64_t i = 0; const py::handle value : values)
    numbers.set(i++, read_plain_object(value.ptr()));
  return numbers.array;
}

PointArray<double> read_plain_column(const PointArray<uint8_t>& text,
                                     const PointArray<int64_t>& offsets) {
  const TextColumn cells(text, offsets);
  PlainNumbers numbers(cells.size());
  parallel_for(cells.size(), kCyclesPerNumber, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) numbers.set(i, read_plain_number(cells[i]));
  });
  return numbers.array;
}

// A column is an array of float64, in which NaN is an empty cell, or a list of finished cells.
py::bytes join_cells(const py::list& columns, char separator, size_t rows) {
  std::vector<const double*> numbers;
  for (const py::handle column : columns) {
    const bool is_numeric = PointArray<double>::check_(column);
    EMERY_CHECK_AS(Value,
                   is_numeric ? py::cast<py::array>(column).size() == py::ssize_t(rows)
                              : PyList_Check(column.ptr()) && py::len(column) == rows,
                   "write_table: each column needs ", rows, " numbers or strings");
    numbers.push_back(is_numeric ? py::cast<PointArray<double>>(column).data() : nullptr);
  }
  std::string text;
  for (size_t row = 0; row < rows; ++row) {
    const size_t start = text.size();
    for (size_t index = 0; index < numbers.size(); ++index) {
      if (index > 0) text += separator;
      if (!numbers[index]) {
        py::ssize_t size;
        PyObject* const cell = PyList_GET_ITEM(PyList_GET_ITEM(columns.ptr(), index), row);
        const char* const bytes = PyUnicode_AsUTF8AndSize(cell, &size);
        if (!bytes) throw py::error_already_set();
        text.append(bytes, size);
      } else if (!std::isnan(numbers[index][row])) {
        append_number(numbers[index][row], text);
      }
    }
    text += text.size() == start ? "\"\"\n" : "\n";  // Readers pass over an empty line.
  }
  return text;
}

const Bindings table_bindings([](py::module_& module) {
  module.def("find_rows", find_text_rows, "text"_a, "separator"_a, "quoted"_a, "longest"_a);
  module.def("split_columns", split_columns, "text"_a, "separator"_a, "quoted"_a, "row_starts"_a,
             "width"_a, "as_strings"_a);
  module.def("read_plain_objects", read_plain_objects, "values"_a);
  module.def("read_plain_column", read_plain_column, "text"_a, "offsets"_a);
  module.def("join_cells", join_cells, "columns"_a, "separator"_a, "rows"_a);
});

}  // namespace
}  // namespace emery::tables
