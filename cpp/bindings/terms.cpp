#include "learn/terms/terms.h"
#include "bindings/module.h"

#include <pybind11/numpy.h>

#include <algorithm>

#include "bindings/points.h"
#include "bindings/strings.h"
#include "bindings/vectors.h"
#include "core/error.h"

namespace py = pybind11;
using namespace py::literals;

namespace emery::terms {
namespace {

Character as_written(char32_t code) {
  return {code, Py_UNICODE_ISALNUM(code) || code == '_', Py_UNICODE_ISSPACE(code) != 0};
}

Character in_lower_case(char32_t code) { return as_written(Py_UNICODE_TOLOWER(code)); }

// A sigma's lower case depends on its neighbours, and that of a dotted I is two code points.
bool lowers_letter_by_letter(const Document& document) {
  if (document.width == 1) return true;
  int special = 0;
  document.for_each_code([&](char32_t code) { special |= (code == 0x3A3) | (code == 0x130); });
  return !special;
}

Pieces as_pieces(const py::list& strings) {
  Pieces pieces;
  for (const py::handle string : strings) {
    const Document text = view_of("CountVectorizer", string);
    char* end = pieces.open(kLongestUtf8 * text.size);
    text.for_each_code([&](char32_t code) { end = write_utf8(code, end); });
    pieces.close(end);
  }
  return pieces;
}

py::tuple as_tuple(Corpus corpus) {
  const Pieces& pieces = corpus.table.terms();
  py::list terms(pieces.size());
  for (int64_t id = 0; id < pieces.size(); ++id) {
    PyObject* const term =
        PyUnicode_DecodeUTF8(pieces[id].data(), std::ssize(pieces[id]), "surrogatepass");
    if (!term) throw py::error_already_set();
    PyList_SET_ITEM(terms.ptr(), id, term);
  }
  return py::make_tuple(terms, hand_over(corpus.ids), hand_over(corpus.starts));
}

std::span<const int32_t> as_numbers_below(const PointArray<int32_t>& array, int64_t limit) {
  const std::span<const int32_t> numbers(array.data(), array.size());
  int32_t largest = -1;
  for (const int32_t number : numbers) largest = std::max(largest, number);
  EMERY_CHECK_AS(Value, largest < limit, "CountVectorizer: a vocabulary of ", limit,
                 " terms cannot have the index ", largest);
  return numbers;
}

Sequences as_sequences(const PointArray<int32_t>& ids, const PointArray<int64_t>& starts,
                       int64_t terms) {
  const std::span<const int64_t> bounds(starts.data(), starts.size());
  EMERY_CHECK_AS(Value,
                 !bounds.empty() && bounds.front() == 0 && bounds.back() == ids.size() &&
                     std::ranges::is_sorted(bounds),
                 "CountVectorizer: the documents' starts must rise from 0 to ", ids.size());
  return {as_numbers_below(ids, terms), bounds};
}

Lengths as_lengths(int64_t least, int64_t most) {
  EMERY_CHECK_AS(Value, 1 <= least && least <= most,
                 "CountVectorizer: ngram_range must rise from 1 or more, but is (", least, ", ",
                 most, ")");
  return {least, most};
}

// `unit` is "word", "word_or_sign" or "unspaced", for which `least` is the shortest, or "char" or
// "char_wb". Unlike a list, the tuple keeps its strings alive while other threads run.
py::tuple split_texts(const py::tuple& texts, const std::string& unit, bool lowercase,
                      int64_t least, int64_t most) {
  static const Alphabet written(as_written), lowered(in_lower_case);
  const Lengths lengths = as_lengths(least, most);
  py::list copies;
  std::vector<Document> documents;
  documents.reserve(texts.size());
  for (const py::handle text : texts) {
    documents.push_back(view_of("CountVectorizer", text, lowercase ? &lowered : &written));
    if (lowercase && !lowers_letter_by_letter(documents.back())) {
      const py::object copy = text.attr("lower")();
      copies.append(copy);
      documents.back() = view_of("CountVectorizer", copy, &written);
    }
  }
  if (unit == "word") return as_tuple(split_words(documents, least, Signs::kDropped));
  if (unit == "word_or_sign") return as_tuple(split_words(documents, least, Signs::kAlone));
  if (unit == "unspaced") return as_tuple(split_words(documents, least, Signs::kInWords));
  return as_tuple(split_characters(documents, lengths, unit == "char_wb"));
}

// Tokens may be anything hashable, and each document's are dropped before the next is asked for.
py::tuple number_tokens(const py::object& documents) {
  py::dict numbers;
  py::list terms;
  std::vector<int32_t> ids;
  std::vector<int64_t> starts{0};
  py::int_ next(0);
  for (const py::handle document : documents) {
    for (const py::handle token : document) {
      PyObject* const number = PyDict_SetDefault(numbers.ptr(), token.ptr(), next.ptr());
      if (!number) throw py::error_already_set();
      ids.push_back(static_cast<int32_t>(PyLong_AsLong(number)));
      if (number != next.ptr()) continue;
      terms.append(token);
      next = py::int_(terms.size());
    }
    starts.push_back(std::ssize(ids));
    if (PyErr_CheckSignals() != 0) throw py::error_already_set();
  }
  return py::make_tuple(terms, hand_over(ids), hand_over(starts));
}

py::tuple word_ngrams(const py::list& words, const PointArray<int32_t>& ids,
                      const PointArray<int64_t>& starts, int64_t least, int64_t most) {
  const Pieces pieces = as_pieces(words);
  return as_tuple(
      join_words(pieces, as_sequences(ids, starts, pieces.size()), as_lengths(least, most)));
}

py::array order_strings(const py::list& strings) {
  std::vector<int32_t> order = alphabetical_order(as_pieces(strings));
  return hand_over(order);
}

py::tuple count_terms(const PointArray<int32_t>& ids, const PointArray<int64_t>& starts,
                      const PointArray<int32_t>& columns, int32_t width) {
  Counts counts =
      count(as_sequences(ids, starts, columns.size()), as_numbers_below(columns, width), width);
  return py::make_tuple(hand_over(counts.values), hand_over(counts.columns),
                        hand_over(counts.starts));
}

py::array count_entries(const PointArray<int32_t>& columns, uint32_t width) {
  std::vector<int64_t> entries =
      entries_by_column(std::span(columns.data(), columns.size()), width);
  return hand_over(entries);
}

template <class T>
void weigh_entries(PointArray<T> values, const PointArray<int32_t>& columns,
                   const PointArray<double>& weights) {
  EMERY_CHECK_AS(Value, values.size() == columns.size(), "TfidfTransformer: ", values.size(),
                 " values need as many columns, but have ", columns.size());
  weigh(values.mutable_data(), std::span(columns.data(), columns.size()),
        std::span(weights.data(), weights.size()));
}

const Bindings bindings([](py::module_& module) {
  module.def("split_texts", split_texts, "texts"_a, "unit"_a, "lowercase"_a, "least"_a, "most"_a);
  module.def("number_tokens", number_tokens, "documents"_a);
  module.def("word_ngrams", word_ngrams, "words"_a, "ids"_a, "starts"_a, "least"_a, "most"_a);
  module.def("order_strings", order_strings, "strings"_a);
  module.def("count_terms", count_terms, "ids"_a, "starts"_a, "columns"_a, "width"_a);
  module.def("count_entries", count_entries, "columns"_a, "width"_a);
  module.def("weigh_entries", weigh_entries<double>, "values"_a.noconvert(), "columns"_a,
             "weights"_a);
  module.def("weigh_entries", weigh_entries<float>, "values"_a.noconvert(), "columns"_a,
             "weights"_a);
});

}  // namespace
}  // namespace emery::terms
