#include "learn/tables/tables.h"

#include <array>
#include <cmath>

#include "bindings/module.h"
#include "bindings/points.h"
#include "bindings/vectors.h"

namespace py = pybind11;
using namespace py::literals;

namespace emery::tables {
namespace {

py::tuple count_row_cells(const py::bytes& text, char separator, bool quoted, int64_t longest) {
  Widths widths = count_cells({text, separator, quoted, longest});
  return py::make_tuple(hand_over(widths.counts), widths.is_complete);
}

// A column comes as its bytes and where its cells start, or as strings with NaN for empty ones.
py::list split_columns(const py::bytes& text, char separator, bool quoted, int64_t rows,
                       bool as_strings) {
  const py::object missing = py::float_(NAN);
  py::list columns;
  for (Column& each : split_cells({text, separator, quoted, INT64_MAX}, rows)) {
    Column column = std::move(each);
    if (!as_strings) {
      columns.append(py::make_tuple(hand_over(column.text), hand_over(column.starts)));
      continue;
    }
    // Cells that repeat share one object, which saves most of a category's memory.
    std::array<std::pair<std::string_view, py::object>, 1024> recent;
    const auto* const bytes = reinterpret_cast<const char*>(column.text.data());
    py::list cells(column.starts.size() - 1);
    for (size_t row = 0; row + 1 < column.starts.size(); ++row) {
      const std::string_view cell(bytes + column.starts[row], bytes + column.starts[row + 1]);
      auto& [known, object] = recent[std::hash<std::string_view>{}(cell) % recent.size()];
      if (!cell.empty() && known != cell) known = cell, object = py::str(cell.data(), cell.size());
      cells[row] = cell.empty() ? missing : object;
    }
    columns.append(cells);
  }
  return columns;
}

// (values, 2): each under a decimal point and a decimal comma. Both are NaN unless it is plain.
PointArray<double> read_plain_numbers(const py::list& values) {
  PointArray<double> numbers({std::ssize(values), py::ssize_t{2}});
  double* out = numbers.mutable_data();
  for (const py::handle value : values) {
    PyObject* const text = value.ptr();
    std::optional<Number> number;
    if (PyUnicode_Check(text) && PyUnicode_IS_ASCII(text))
      number = read_plain_number({static_cast<const char*>(PyUnicode_DATA(text)),
                                  static_cast<size_t>(PyUnicode_GET_LENGTH(text))});
    *out++ = number ? number->with_point : NAN;
    *out++ = number ? number->with_comma : NAN;
  }
  return numbers;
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
  module.def("count_row_cells", count_row_cells, "text"_a, "separator"_a, "quoted"_a, "longest"_a);
  module.def("split_columns", split_columns, "text"_a, "separator"_a, "quoted"_a, "rows"_a,
             "as_strings"_a);
  module.def("read_plain_numbers", read_plain_numbers, "values"_a);
  module.def("join_cells", join_cells, "columns"_a, "separator"_a, "rows"_a);
});

}  // namespace
}  // namespace emery::tables
