#include "learn/bpe/words.h"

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

Character read_wide_character(const char* text) {
  const int size = std::countl_one(static_cast<uint8_t>(*text));
  uint32_t code = *text & (0x7f >> size);
  for (int i = 1; i < size; ++i) code = code << 6 | (text[i] & 0x3f);
  return {find_class(code), size};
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
