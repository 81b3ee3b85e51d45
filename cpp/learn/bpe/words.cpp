#include "learn/bpe/words.h"

#include <algorithm>
#include <cstring>

namespace emery::bpe {
namespace {

// Runs of characters of one class: the first code point, with the class as one more hex digit.
// The table is our own so that ids do not change with the interpreter's version of Unicode.
constexpr uint32_t kClassRuns[] = {
#include "learn/bpe/character_classes.inc"
};

CharacterClass search_class(uint32_t code) {
  return CharacterClass(*(std::ranges::upper_bound(kClassRuns, code << 4 | 0xf) - 1) & 0xf);
}

// A byte's traits lie 16 bits apart, so that shifting and adding 16 bytes' gives four masks.
constexpr int kTraitBits = 16;
static_assert(kTraitBits <= terms::Pieces::kPadding);
enum Trait { kLowClassBit, kHighClassBit, kBlankOrApostrophe, kStartsWideCharacter, kTraits };

constexpr auto kByteTraits = [] {
  using enum CharacterClass;
  std::array<uint64_t, 256> traits{};
  const auto give = [&](int byte, Trait trait) { traits[byte] |= 1ull << trait * kTraitBits; };
  const auto classify = [&](int first, int last, CharacterClass kind) {
    for (int byte = first; byte <= last; ++byte) {
      if (int(kind) & 1) give(byte, kLowClassBit);
      if (int(kind) & 2) give(byte, kHighClassBit);
    }
  };
  classify('a', 'z', kLetter), classify('A', 'Z', kLetter), classify('0', '9', kNumber);
  classify('\t', '\r', kSpace), classify(' ', ' ', kSpace);
  give(' ', kBlankOrApostrophe), give('\'', kBlankOrApostrophe);
  for (int byte = 0xc0; byte < 256; ++byte) give(byte, kStartsWideCharacter);
  return traits;
}();

std::array<uint64_t, kTraits> find_traits(const char* window, int size) {
  std::array<uint64_t, kTraits> masks{};
  for (int at = 0; at < size; at += kTraitBits) {
    uint64_t packed = 0;
    for (int i = kTraitBits; i-- > 0;) packed = 2 * packed + kByteTraits[uint8_t(window[at + i])];
    for (int t = 0; t < kTraits; ++t)
      masks[t] |= uint64_t{uint16_t(packed >> t * kTraitBits)} << at;
  }
  return masks;
}

// The size of the ending that follows an apostrophe, or 0.
int measure_contraction(std::string_view rest) {
  if (rest.empty()) return 0;
  if (rest[0] == 's' || rest[0] == 't' || rest[0] == 'm' || rest[0] == 'd') return 1;
  return rest.starts_with("re") || rest.starts_with("ve") || rest.starts_with("ll") ? 2 : 0;
}

}  // namespace

CharacterClass find_class(uint32_t code) {
  constexpr uint32_t kBasicPlane = 0x10000;
  static const auto common = [] {
    std::vector<CharacterClass> classes;
    for (const uint32_t* run = kClassRuns; classes.size() < kBasicPlane; ++run)
      classes.resize(run[1] >> 4, CharacterClass(run[0] & 0xf));
    return classes;
  }();
  return code < kBasicPlane ? common[code] : search_class(code);
}

uint64_t find_cuts(const char* window, const char* end, bool starts_word) {
  const int size = std::min<int64_t>(end - window, 64);
  const uint64_t inside = ~uint64_t{0} >> (64 - size);
  auto [low, high, marks, wide] = find_traits(window, size);
  uint64_t trailing = 0;  // The bytes of a character after its first.
  for (wide &= inside; wide; wide &= wide - 1) {
    const int at = std::countr_zero(wide), bytes = std::countl_one(uint8_t(window[at]));
    uint32_t code = window[at] & (0x7f >> bytes);
    for (int i = 1; i < bytes; ++i) code = code << 6 | (window[at + i] & 0x3f);
    const uint64_t kind = uint64_t(find_class(code)), all = ((1ull << bytes) - 1) << at;
    low |= all * (kind & 1), high |= all * (kind >> 1), trailing |= all & (all - 1);
  }

  // The last of several spaces is cut from the others, and a blank joins the word that follows.
  const uint64_t spaces = low & high, last_bytes = spaces & (~spaces & inside) >> 1;
  uint64_t last_spaces = last_bytes;
  for (int i = 0; i < 2; ++i)
    last_spaces = (last_spaces & ~trailing) | (last_spaces & trailing) >> 1;
  const uint64_t changes = (low ^ low << 1) | (high ^ high << 1);
  uint64_t cuts = ((changes & ~((last_bytes & marks) << 1)) | last_spaces) & inside & ~1ull;

  for (uint64_t rest = (cuts | starts_word) & marks & ~spaces; rest; rest &= rest - 1) {
    const int at = std::countr_zero(rest);
    if (const int ending = measure_contraction({window + at + 1, end}))
      cuts = (cuts & ~(2ull << at)) | 2ull << ending << at;
  }
  return (cuts | (inside + 1)) & ((2ull << kLastCut) - 1);
}

void SpecialTokens::add(std::string_view text, int32_t id) {
  share_first_byte_ &= tokens_.empty() || tokens_[0].text[0] == text[0];
  is_first_byte_[static_cast<uint8_t>(text[0])] = true;
  const auto is_longer = [&](const Token& token) { return token.text.size() >= text.size(); };
  tokens_.insert(std::ranges::partition_point(tokens_, is_longer), {std::string(text), id});
}

bool SpecialTokens::any_contains(char byte) const {
  return std::ranges::any_of(
      tokens_, [=](const Token& token) { return token.text.find(byte) != std::string::npos; });
}

SpecialTokens::Match SpecialTokens::find(const char* begin, const char* end) const {
  for (; !tokens_.empty() && begin < end; ++begin) {
    if (share_first_byte_) {
      begin = static_cast<const char*>(std::memchr(begin, tokens_[0].text[0], end - begin));
      if (!begin) break;
    }
    if (!is_first_byte_[static_cast<uint8_t>(*begin)]) continue;
    for (const auto& [text, id] : tokens_)
      if (std::string_view(begin, end).starts_with(text)) return {begin, begin + text.size(), id};
  }
  return {end, end, -1};
}

}  // namespace emery::bpe
