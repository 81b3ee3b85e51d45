#include "kernels/word_vectors.h"
#include "bindings/module.h"

#include "bindings/points.h"
#include "core/parallel.h"
#include "learn/skipgram.h"
#include "learn/vector_lines.h"

namespace py = pybind11;
using namespace py::literals;

namespace emery {
namespace {

// `settings` is the Word2Vec. `chances` holds SkipGram's keep_chances and noise.
void run_skipgram(const py::object& settings, const PointArray<int32_t>& corpus,
                  const PointArray<double>& chances, PointArray<float> weights,
                  const py::function& report) {
  const int64_t words = chances.size() / 2;
  const std::span<const int32_t> items(corpus.data(), corpus.size());
  EMERY_CHECK_AS(Value,
                 weights.ndim() == 3 && weights.size() && weights.shape(0) == 2 &&
                     weights.shape(1) == words && !items.empty() && std::ranges::max(items) < words,
                 "Word2Vec: needs a corpus, and two vectors and two chances for each of its words");
  const auto whole = [&](const char* name) { return settings.attr(name).cast<int64_t>(); };
  const SkipGram problem{.corpus = items,
                         .words = words,
                         .size = weights.shape(2),
                         .weights = weights.mutable_data(),
                         .keep_chances = chances.data(),
                         .noise = chances.data() + words,
                         .window = whole("window"),
                         .negatives = whole("negative"),
                         .epochs = whole("epochs"),
                         .shrinks_windows = settings.attr("shrink_windows").cast<bool>(),
                         .first_rate = settings.attr("alpha").cast<double>(),
                         .last_rate = settings.attr("min_alpha").cast<double>(),
                         .seed = static_cast<uint64_t>(whole("seed"))};
  EMERY_CHECK_AS(Value, problem.window > 0 && problem.negatives > 0,
                 "Word2Vec: window and negative must be positive");
  train_skipgram(problem, [&](int64_t done) { report(done); });
}

py::array cosines_with(const PointArray<float>& vectors, const PointArray<float>& unit) {
  const Points<float> rows = as_points(vectors), direction = as_targets(unit, rows);
  PointArray<float> result(rows.count);
  kernels<WordVectorKernels>().cosines(rows.data, rows.count, rows.features, direction.data,
                                       result.mutable_data());
  return result;
}

// Returns the words and vectors of the lines before the first that is not a word and its vector.
py::tuple parse_vector_lines(const py::list& lines, int64_t size) {
  EMERY_CHECK_AS(Value, size > 0, "WordVectors: the size must be positive, but is ", size);
  const py::tuple held(lines);  // Other threads may run during the parsing.
  std::vector<std::string_view> texts;
  for (const py::handle line : held) {
    const auto text = line.cast<std::string_view>();
    if (std::ssize(text) / 2 < size) break;  // A size that no line bears out allocates nothing.
    texts.push_back(text);
  }
  PointArray<float> vectors({std::ssize(texts), texts.empty() ? 0 : size});
  float* const values = vectors.mutable_data();
  parallel_for(texts.size(), 60.0 * size, [&](int64_t i, int64_t end) {
    for (; i < end; ++i) texts[i] = parse_vector_line(texts[i], size, values + i * size);
  });
  py::list words;
  for (size_t i = 0; i < texts.size() && !texts[i].empty(); ++i) words.append(py::str(texts[i]));
  return py::make_tuple(words, vectors[py::slice(0, words.size(), 1)]);
}

py::list format_vectors(const PointArray<float>& vectors) {
  const Points<float> rows = as_points(vectors);
  std::vector<std::string> texts(rows.count);
  parallel_for(rows.count, 150.0 * rows.features, [&](int64_t i, int64_t end) {
    for (; i < end; ++i) {
      texts[i] = format_vector({rows.data + i * rows.features, static_cast<size_t>(rows.features)});
    }
  });
  py::list lines;
  for (const std::string& text : texts) lines.append(py::str(text));
  return lines;
}

}  // namespace

static const Bindings word_vector_bindings([](py::module_& module) {
  module.def("train_skipgram", run_skipgram, "settings"_a, "corpus"_a, "chances"_a,
             "weights"_a.noconvert(), "report"_a);
  module.def("cosines_with", cosines_with, "vectors"_a, "unit"_a);
  module.def("parse_vector_lines", parse_vector_lines, "lines"_a, "size"_a);
  module.def("format_vectors", format_vectors, "vectors"_a);
});

}  // namespace emery
