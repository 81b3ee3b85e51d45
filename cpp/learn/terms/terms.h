#pragma once

// The stages that turn documents into counts of terms. Between them a corpus is a list of its
// distinct terms and, for each document, a sequence of their numbers.

#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include "learn/terms/table.h"

namespace emery::terms {

struct Character {
  char32_t code;
  bool in_word, is_space;
};

// What each code point is read as. The interpreter is asked, so that its Unicode version holds.
class Alphabet {
 public:
  explicit Alphabet(Character (*read)(char32_t)) : read_(read) {
    for (char32_t code = 0; code < common_.size(); ++code) common_[code] = read(code);
  }
  Character operator[](char32_t code) const {
    return code < common_.size() ? common_[code] : read_(code);
  }

 private:
  Character (*read_)(char32_t);
  std::array<Character, 0x1000> common_;  // From Latin to the scripts of India and Thailand.
};

// A string as Python holds it: `size` code points of 1, 2 or 4 bytes each.
struct Document {
  const void* data;
  int64_t size;
  int width;
  const Alphabet* alphabet;

  // Calls `visit` with `data` as a pointer of its true type.
  template <class Visit>
  auto with_codes(const Visit& visit) const {
    if (width == 1) return visit(static_cast<const uint8_t*>(data));
    if (width == 2) return visit(static_cast<const uint16_t*>(data));
    return visit(static_cast<const uint32_t*>(data));
  }

  template <class Visit>
  void for_each_code(const Visit& visit) const {
    with_codes([&](const auto* codes) {
      for (const char32_t code : std::span(codes, size)) visit(code);
    });
  }
};

// Document i is ids[starts[i]] up to ids[starts[i + 1]]. A negative id is a word that was dropped.
struct Sequences {
  std::span<const int32_t> ids;
  std::span<const int64_t> starts;

  int64_t size() const { return std::ssize(starts) - 1; }
  std::span<const int32_t> operator[](int64_t i) const {
    return ids.subspan(starts[i], starts[i + 1] - starts[i]);
  }
};

// Terms are numbered by their first appearance, whatever the number of threads.
struct Corpus {
  Table table;
  std::vector<int32_t> ids;
  std::vector<int64_t> starts{0};
};

struct Lengths {
  int64_t least, most;
};

// What becomes of characters that are neither word characters nor spaces.
enum class Signs { kDropped, kAlone, kInWords };

// Runs of at least `shortest` word characters.
Corpus split_words(std::span<const Document> documents, int64_t shortest, Signs signs);

// N-grams of characters, where two or more spaces are one blank. Or, if `within_words`, those of
// each run without spaces, with a blank on either side; a run shorter than n counts once.
Corpus split_characters(std::span<const Document> documents, Lengths lengths, bool within_words);

// N-grams of words, with blanks between them.
Corpus join_words(const Pieces& words, Sequences documents, Lengths lengths);

// The terms' numbers in alphabetical order.
std::vector<int32_t> alphabetical_order(const Pieces& terms);

// A CSR matrix with sorted, distinct columns.
struct Counts {
  std::vector<int64_t> values, starts;
  std::vector<int32_t> columns;
};

// Counts term t in column columns[t], which is below `width`, unless that is negative.
Counts count(Sequences documents, std::span<const int32_t> columns, int64_t width);

// How many of a matrix's entries lie in each of its `width` columns.
std::vector<int64_t> entries_by_column(std::span<const int32_t> columns, int64_t width);

// Multiplies each entry by the weight of its column.
template <class T>
void weigh(T* values, std::span<const int32_t> columns, std::span<const double> weights);

}  // namespace emery::terms
