#pragma once

// Lines of text that hold a word and its vector, as word2vec and GloVe write them.

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

namespace emery {

// Reads a line's `size` finite numbers and returns its word, or nothing if the line is otherwise.
// Only plain spaces and tabs separate fields, and the word runs up to the next field that is a
// number.
std::string_view parse_vector_line(std::string_view line, int64_t size, float* values);

// Each value after a space, in the fewest digits that read back as the same bits.
std::string format_vector(std::span<const float> values);

}  // namespace emery
