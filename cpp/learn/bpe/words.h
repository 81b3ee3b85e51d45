#pragma once

// GPT-2's rule for cutting text into the words that merges never cross:
//
//   's|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+
//
// Text is UTF-8, surrogates included, and is padded as in terms::Pieces.

#include <array>
#include <bit>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "learn/terms/table.h"

namespace emery::bpe {

enum class CharacterClass : uint8_t { kOther, kLetter, kNumber, kSpace };

CharacterClass find_class(uint32_t code);

// Cuts are sought in a window of 64 bytes, with a bit for each, so that no branch depends on the
// length of a word. Its last three bytes only tell what follows a space.
inline constexpr int kLastCut = 60;

// Bit i, from 1 to kLastCut, is set if a word ends just before window[i]. The window opens at a
// character, which either starts a word or lies deep inside a long one.
uint64_t find_cuts(const char* window, const char* end, bool starts_word);

template <class OnWord>
[[gnu::always_inline]] inline void split_words(const char* word, const char* end, OnWord on_word) {
  for (const char* window = word; word < end;) {
    uint64_t cuts = find_cuts(window, end, window == word);
    if (!cuts) {
      for (window += kLastCut; (*window & 0xc0) == 0x80;) --window;
      continue;
    }
    for (; cuts; cuts &= cuts - 1) {
      const char* const after = window + std::countr_zero(cuts);
      on_word(std::string_view(word, after));
      word = after;
    }
    window = word;
  }
}

// Strings that are single tokens wherever they occur.
class SpecialTokens {
 public:
  struct Match {
    const char* begin;
    const char* end;
    int32_t id;
  };

  // `text` is not empty.
  void add(std::string_view text, int32_t id);
  bool any_contains(char byte) const;
  // The leftmost, and of those the longest. Without one, the match is empty and lies at `end`.
  Match find(const char* begin, const char* end) const;

 private:
  struct Token {
    std::string text;
    int32_t id;
  };
  std::vector<Token> tokens_;  // Longest first.
  std::array<bool, 256> is_first_byte_{};
  bool share_first_byte_ = true;
};

template <class OnWord, class OnSpecial>
[[gnu::always_inline]] inline void split(std::string_view text, const SpecialTokens& specials,
                                         OnWord on_word, OnSpecial on_special) {
  const char *begin = text.data(), *const end = begin + text.size();
  while (begin < end) {
    const SpecialTokens::Match special = specials.find(begin, end);
    split_words(begin, special.begin, on_word);
    if (special.begin < end) on_special(special.id);
    begin = special.end;
  }
}

}  // namespace emery::bpe
