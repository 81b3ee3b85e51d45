// Tokens cross the boundary as bytes, and merges as rows of (left, right, joined) ids.

#include <numeric>
#include <ranges>

#include "bindings/module.h"
#include "bindings/points.h"
#include "bindings/strings.h"
#include "learn/bpe/encoder.h"
#include "learn/bpe/trainer.h"

namespace py = pybind11;
using namespace py::literals;

namespace emery::bpe {
namespace {

using IdArray = PointArray<int32_t>;

std::span<const int32_t> as_ids(const IdArray& array, int64_t tokens) {
  const std::span<const int32_t> ids(array.data(), array.size());
  for (const int32_t id : ids)
    EMERY_CHECK_AS(Value, 0 <= id && id < tokens, "BPETokenizer: ", tokens,
                   " tokens cannot have the id ", id);
  return ids;
}

ByteIds as_byte_ids(const IdArray& array, int64_t tokens) {
  ByteIds ids;
  EMERY_CHECK_AS(Value, array.size() == std::ssize(ids),
                 "BPETokenizer: the 256 bytes need as many ids, but have ", array.size());
  std::ranges::copy(as_ids(array, tokens), ids.begin());
  return ids;
}

std::string_view token_at(const py::list& tokens, size_t id) {
  const std::string_view bytes = py::bytes(tokens[id]);
  EMERY_CHECK_AS(Value, !bytes.empty(), "BPETokenizer: token ", id, " is empty");
  return bytes;
}

// The views last as long as the tuple, which unlike a list keeps its strings while other threads
// run. One that is converted for the call lasts to the end of the caller's statement.
std::vector<terms::Document> as_documents(const py::tuple& texts) {
  std::vector<terms::Document> documents;
  documents.reserve(texts.size());
  for (const py::handle text : texts) documents.push_back(view_of("BPETokenizer", text));
  return documents;
}

// New lists would set off one collection after another, none of which could free anything.
struct CollectorPause {
  const bool was_enabled = PyGC_Disable();
  ~CollectorPause() {
    if (was_enabled) PyGC_Enable();
  }
};

class BoundEncoder {
 public:
  BoundEncoder(const py::list& tokens, const IdArray& byte_ids, const IdArray& merges,
               const IdArray& special_ids)
      : encoder_(read_rules(tokens, byte_ids, merges), read_specials(tokens, special_ids)),
        integers_(tokens.size()) {
    for (size_t id = 0; id < tokens.size(); ++id) integers_[id] = id;
  }

  py::tuple encode_flat(const py::object& texts, bool match_specials) const {
    const Encoded encoded = encoder_.encode(as_documents(texts), match_specials);
    PointArray<int64_t> ids(encoded.ends.empty() ? 0 : encoded.ends.back());
    PointArray<int64_t> lengths(std::ssize(encoded.ends));
    encoded.copy_ids(ids.mutable_data());
    std::adjacent_difference(encoded.ends.begin(), encoded.ends.end(), lengths.mutable_data());
    return py::make_tuple(ids, lengths);
  }

  py::list encode_lists(const py::object& texts, bool match_specials) const {
    const Encoded encoded = encoder_.encode(as_documents(texts), match_specials);
    const CollectorPause paused;
    PyObject* const* const integers = PySequence_Fast_ITEMS(integers_.ptr());
    auto all_ids = encoded.parts | std::views::join;
    auto id = all_ids.begin();
    py::list rows(encoded.ends.size());
    for (int64_t i = 0, begin = 0; i < std::ssize(encoded.ends); begin = encoded.ends[i++]) {
      py::list row(encoded.ends[i] - begin);
      for (PyObject*& item : std::span(PySequence_Fast_ITEMS(row.ptr()), encoded.ends[i] - begin)) {
        item = Py_NewRef(integers[*id]);
        ++id;
      }
      PyList_SET_ITEM(rows.ptr(), i, row.release().ptr());
    }
    return rows;
  }

 private:
  static MergeRules read_rules(const py::list& tokens, const IdArray& byte_ids,
                               const IdArray& merges) {
    MergeRules rules(as_byte_ids(byte_ids, tokens.size()));
    for (auto row = as_ids(merges, tokens.size()); row.size() >= 3; row = row.subspan(3))
      rules.add(pair_of(row[0], row[1]), row[2], token_at(tokens, row[0]).back(),
                token_at(tokens, row[1]).front());
    return rules;
  }

  static SpecialTokens read_specials(const py::list& tokens, const IdArray& ids) {
    SpecialTokens specials;
    for (const int32_t id : as_ids(ids, tokens.size())) specials.add(token_at(tokens, id), id);
    return specials;
  }

  Encoder encoder_;
  py::tuple integers_;  // One object for each id, which all results share.
};

IdArray learn_byte_pairs(const py::object& batches, const py::list& special_tokens,
                         const IdArray& byte_ids, int32_t most_merges, int64_t min_count) {
  SpecialTokens specials;
  for (size_t i = 0; i < special_tokens.size(); ++i)
    specials.add(token_at(special_tokens, i), kNone);
  WordCounts words;
  for (const py::handle batch : batches) {
    const py::tuple kept(py::reinterpret_borrow<py::object>(batch));
    count_words(as_documents(kept), specials, words);
  }
  const std::vector<Pair> merges =
      learn_merges(words, as_byte_ids(byte_ids, 256), most_merges, min_count);
  IdArray pairs({std::ssize(merges), py::ssize_t{2}});
  int32_t* id = pairs.mutable_data();
  for (const Pair pair : merges) *id++ = left_of(pair), *id++ = right_of(pair);
  return pairs;
}

// An item's value if it is an int below `limit`, or else a negative number.
long id_below(PyObject* item, size_t limit) {
  int overflow;
  const long id = PyLong_CheckExact(item) ? PyLong_AsLongAndOverflow(item, &overflow) : -1;
  return static_cast<size_t>(id) < limit ? id : -1;
}

std::span<PyObject*> items_of(const py::list& list) {
  return {PySequence_Fast_ITEMS(list.ptr()), list.size()};
}

bool are_ids(const py::list& ids, size_t limit) {
  return std::ranges::all_of(items_of(ids), [&](PyObject* id) { return id_below(id, limit) >= 0; });
}

// The tokens' bytes end to end, or None unless all the items are their ids.
py::object join_tokens(const py::list& tokens, const py::list& ids) {
  std::string text;
  for (PyObject* const item : items_of(ids)) {
    const long id = id_below(item, tokens.size());
    if (id < 0) return py::none();
    char* bytes;
    py::ssize_t size;
    if (PyBytes_AsStringAndSize(items_of(tokens)[id], &bytes, &size)) throw py::error_already_set();
    text.append(bytes, size);
  }
  return py::bytes(text);
}

const Bindings bpe_bindings([](py::module_& module) {
  py::class_<BoundEncoder>(module, "BytePairEncoder")
      .def(py::init<const py::list&, const IdArray&, const IdArray&, const IdArray&>(), "tokens"_a,
           "byte_ids"_a, "merges"_a, "special_ids"_a)
      .def("encode_flat", &BoundEncoder::encode_flat, "texts"_a, "match_specials"_a)
      .def("encode_lists", &BoundEncoder::encode_lists, "texts"_a, "match_specials"_a);
  module.def("are_ids", are_ids, "ids"_a, "limit"_a);
  module.def("join_tokens", join_tokens, "tokens"_a, "ids"_a);
  module.def("learn_byte_pairs", learn_byte_pairs, "batches"_a, "special_tokens"_a, "byte_ids"_a,
             "most_merges"_a, "min_count"_a);
});

}  // namespace
}  // namespace emery::bpe
