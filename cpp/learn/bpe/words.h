#pragma once

// GPT-2's rule for cutting text into the words that merges never cross:
//
//   's|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+
//
// Text is UTF-8, surrogates included, and is padded as in terms::Pieces.

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>
#include <vector>

#include "learn/terms/table.h"

namespace emery::bpe {

enum class CharacterClass : uint8_t { kOther, kLetter, kNumber, kSpace };

struct Character {
  CharacterClass kind;
  int size;
};

CharacterClass find_class(uint32_t code);
Character read_wide_character(const char* text);

inline constexpr auto kAsciiClasses = [] {
  using enum CharacterClass;
  std::array<CharacterClass, 128> classes{};
  for (int c = 'a'; c <= 'z'; ++c) classes[c] = classes[c - 'a' + 'A'] = kLetter;
  for (int c = '0'; c <= '9'; ++c) classes[c] = kNumber;
  for (int c : {' ', '\t', '\n', '\v', '\f', '\r'}) classes[c] = kSpace;
  return classes;
}();

inline Character read_character(const char* text) {
  const auto byte = static_cast<uint8_t>(*text);
  return byte < 128 ? Character{kAsciiClasses[byte], 1} : read_wide_character(text);
}

inline uint64_t load_eight(const char* text) { return terms::eight_bytes({text, 8}, 0); }

// Up to eight, without the branch for each letter whose last would be mispredicted.
inline int count_ascii_letters(const char* text) {
  constexpr uint64_t kOnes = 0x0101010101010101, kTops = 0x80 * kOnes;
  const uint64_t bytes = load_eight(text), lower = (bytes | 0x20 * kOnes) & ~kTops;
  const uint64_t from_a = lower + (0x80 - 'a') * kOnes, past_z = lower + (0x7f - 'z') * kOnes;
  return std::countr_zero((~from_a | past_z | bytes) & kTops) / 8;
}

inline const char* skip_class(CharacterClass kind, const char* text, const char* end) {
  for (Character next; text < end && (next = read_character(text)).kind == kind;) text += next.size;
  return text;
}

inline const char* skip_letters(const char* text, const char* end) {
  while (true) {
    const int count = count_ascii_letters(text);
    text += count;
    if (text >= end) return end;
    if (count == 8) continue;
    if (static_cast<uint8_t>(*text) < 128) return text;
    const char* const after = skip_class(CharacterClass::kLetter, text, end);
    if (after == text) return text;
    text = after;
  }
}

// The last of several spaces is left for the word that follows.
inline const char* skip_spaces(const char* begin, const char* end) {
  const char* const after = skip_class(CharacterClass::kSpace, begin, end);
  const char* last = after - 1;
  while ((*last & 0xc0) == 0x80) --last;
  return after < end && last > begin ? last : after;
}

// The size of the ending that follows an apostrophe, or 0.
inline int measure_contraction(std::string_view rest) {
  if (rest.empty()) return 0;
  if (rest[0] == 's' || rest[0] == 't' || rest[0] == 'm' || rest[0] == 'd') return 1;
  return rest.starts_with("re") || rest.starts_with("ve") || rest.starts_with("ll") ? 2 : 0;
}

[[gnu::always_inline]] inline const char* find_word_end(const char* begin, const char* end) {
  if (*begin == '\'') {
    if (const int size = measure_contraction({begin + 1, end})) return begin + 1 + size;
  }
  const char* const body = begin + ((*begin == ' ') & (begin + 1 < end));
  const Character first = read_character(body);
  if (first.kind == CharacterClass::kLetter) return skip_letters(body, end);
  if (first.kind == CharacterClass::kSpace) return skip_spaces(begin, end);
  return skip_class(first.kind, body + first.size, end);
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
    while (begin < special.begin) {
      const char* const after = find_word_end(begin, special.begin);
      on_word(std::string_view(begin, after));
      begin = after;
    }
    if (special.begin < end) on_special(special.id);
    begin = special.end;
  }
}

}  // namespace emery::bpe
