#include "learn/bpe/shards.h"

namespace emery::bpe {
namespace {

// A shard's text and ids stay in L2, beside the commonest words.
constexpr int64_t kShardCharacters = 1 << 14;

// A space that follows anything else starts a word, and the words before it do not depend on it.
int64_t find_cut(const terms::Document& document, int64_t from, const SpecialTokens& specials) {
  const bool at_blank = !specials.any_contains(' '), at_line_end = !specials.any_contains('\n');
  return document.with_codes([&](const auto* codes) {
    for (int64_t at = from; at < document.size; ++at) {
      const bool may_cut = (at_blank && codes[at] == ' ') || (at_line_end && codes[at] == '\n');
      if (may_cut && find_class(codes[at - 1]) != CharacterClass::kSpace) return at;
    }
    return document.size;
  });
}

// Eight characters at a time are copied as if they were ASCII, and kept up to the first that isn't.
template <class Code>
char* transcode(const Code* codes, const Code* end, char* out) {
  using Codes [[gnu::vector_size(8 * sizeof(Code))]] = Code;
  using Bytes [[gnu::vector_size(8)]] = char;
  while (end - codes >= 8) {
    Codes block;
    std::memcpy(&block, codes, sizeof block);
    const Bytes narrow = __builtin_convertvector(block, Bytes);
    std::memcpy(out, &narrow, sizeof narrow);
    const auto wide = std::bit_cast<uint64_t>(__builtin_convertvector(block > 127, Bytes));
    if (!wide) {
      codes += 8, out += 8;
      continue;
    }
    const int ascii = std::countr_zero(wide) / 8;
    codes += ascii, out += ascii;
    do out = terms::write_utf8(*codes++, out);
    while (codes < end && *codes > 127);
  }
  while (codes < end) out = terms::write_utf8(*codes++, out);
  return out;
}

}  // namespace

Shards::Shards(Documents documents, const SpecialTokens& specials) : documents_(documents) {
  starts_.reserve(2);
  starts_.push_back({0, 0});
  int64_t room = kShardCharacters;
  for (int64_t i = 0; i < std::ssize(documents); ++i) {
    const int64_t size = documents[i].size;
    int64_t offset = 0;
    while (size - offset > room) {
      offset = room > 0 ? find_cut(documents[i], offset + room, specials) : offset;
      starts_.push_back({i, offset});
      room = kShardCharacters;
    }
    room -= size - offset;
    characters_ += size;
  }
  starts_.push_back({std::ssize(documents), 0});
}

void Shards::read(int64_t shard, terms::Pieces& texts) const {
  const Place first = starts_[shard], last = starts_[shard + 1];
  texts.clear();
  for (int64_t i = first.document; i < last.document + (last.offset > 0); ++i) {
    const int64_t begin = i == first.document ? first.offset : 0;
    const int64_t end = i == last.document ? last.offset : documents_[i].size;
    char* const out = texts.open(terms::kLongestUtf8 * (end - begin));
    texts.close(documents_[i].with_codes(
        [=](const auto* codes) { return transcode(codes + begin, codes + end, out); }));
  }
}

}  // namespace emery::bpe
