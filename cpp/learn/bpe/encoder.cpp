#include "learn/bpe/encoder.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "core/parallel.h"

namespace emery::bpe {

// The ids of the words that one thread has met. Most words are short and have few tokens, and are
// answered from a single cache line; the others take a table that is emptied when it is full.
class WordCache {
 public:
  static constexpr int kShortIds = 4;

  // Returns the end of the text's ids, and may write kShortIds more. Lookups wait in a queue while
  // their cache lines are fetched.
  int32_t* encode(std::string_view text, const MergeRules& rules, const SpecialTokens& specials,
                  int32_t* ids) {
    Lookup queue[kQueuedWords];
    size_t queued = 0;
    const auto flush = [&] { ids = answer({queue, std::exchange(queued, 0)}, rules, ids); };
    const auto on_word = [&](std::string_view word) {
      queue[queued++] = begin_lookup(word);
      if (queued == kQueuedWords) flush();
    };
    split(text, specials, on_word, [&](int32_t id) {
      flush();
      *ids++ = id;
    });
    flush();
    return ids;
  }

 private:
  static constexpr int kLineBits = 14;
  static constexpr size_t kQueuedWords = 64, kLongestShort = 15, kLongestCached = 256;
  static constexpr size_t kMostWords = (1 << 17) - 1, kMostBytes = 1 << 21;

  // A word's first 15 bytes and its size, or 16 for any longer word, which is never stored.
  struct Key {
    uint64_t head, tail;
    bool matches(Key other) const { return ((head ^ other.head) | (tail ^ other.tail)) == 0; }
  };

  struct ShortWord {
    Key key;
    int32_t ids[kShortIds];  // Filled up with kNone.
  };

  struct alignas(64) Line {
    ShortWord words[2];  // The newer first.
  };

  struct Lookup {
    Key key;
    Line* line;
    const char* text;
    size_t size;
  };

  struct LongWords {
    terms::Table table;
    std::vector<uint32_t> starts{0};  // In `ids`, by the word's number.
    std::vector<int32_t> ids;
    size_t bytes = 0;
  };

  static uint64_t load_eight(const char* text) { return terms::eight_bytes({text, 8}, 0); }

  [[gnu::always_inline]] Lookup begin_lookup(std::string_view word) {
    // Sliding over this gives the mask for any size, in fewer instructions than shifts would take.
    static constexpr uint64_t kMasks[] = {~uint64_t{0}, ~uint64_t{0}, 0, 0};
    const uint64_t size = std::min(word.size(), kLongestShort + 1);
    const char* const mask = reinterpret_cast<const char*>(kMasks + 2) - size;
    const Key key{load_eight(word.data()) & load_eight(mask),
                  (load_eight(word.data() + 8) & load_eight(mask + 8)) << 8 | size};
    Line* const line =
        &lines_[(key.head ^ std::rotl(key.tail, 37)) * kGoldenRatio >> (64 - kLineBits)];
    __builtin_prefetch(line);
    return {key, line, word.data(), word.size()};
  }

  int32_t* answer(std::span<const Lookup> lookups, const MergeRules& rules, int32_t* ids) {
    for (const auto& [key, line, text, size] : lookups) {
      const ShortWord& found = line->words[line->words[1].key.matches(key)];
      if (found.key.matches(key)) [[likely]] {
        const int count = 1 + (found.ids[1] >= 0) + (found.ids[2] >= 0) + (found.ids[3] >= 0);
        std::memcpy(ids, found.ids, sizeof found.ids);
        ids += count;
        continue;
      }
      int32_t* const end = write_long({text, size}, rules, ids);
      if (size <= kLongestShort && end - ids <= kShortIds) {
        line->words[1] = std::exchange(line->words[0], {key, {kNone, kNone, kNone, kNone}});
        std::copy(ids, end, line->words[0].ids);
      }
      ids = end;
    }
    return ids;
  }

  [[gnu::noinline]] int32_t* write_long(std::string_view word, const MergeRules& rules,
                                        int32_t* ids) {
    if (word.size() > kLongestCached) return rules.apply(word, ids);
    if (long_words_.starts.size() > kMostWords || long_words_.bytes > kMostBytes) long_words_ = {};
    auto& [table, starts, known, bytes] = long_words_;
    const size_t number = table.number(word);
    if (number + 1 < starts.size())
      return std::copy(known.data() + starts[number], known.data() + starts[number + 1], ids);
    int32_t* const end = rules.apply(word, ids);
    known.insert(known.end(), ids, end);
    starts.push_back(static_cast<uint32_t>(known.size()));
    bytes += word.size();
    return end;
  }

  std::vector<Line> lines_ = std::vector<Line>(1 << kLineBits);
  LongWords long_words_;
};

// In parallel, since most of the cost is in first touching the pages of `out`.
void Encoded::copy_ids(int64_t* out) const {
  std::vector<int64_t> starts{0};
  for (const auto& part : parts) starts.push_back(starts.back() + std::ssize(part));
  parallel_for(std::ssize(parts), 4.0 * starts.back() / parts.size(),
               [&](int64_t begin, int64_t end) {
                 for (int64_t i = begin; i < end; ++i) std::ranges::copy(parts[i], out + starts[i]);
               });
}

Encoder::Encoder(MergeRules rules, SpecialTokens specials)
    : rules_(std::move(rules)), specials_(std::move(specials)) {}

Encoder::~Encoder() {
  for (WordCache* cache : idle_caches_) delete cache;
}

std::unique_ptr<WordCache> Encoder::borrow_cache() const {
  for (auto& slot : idle_caches_)
    if (WordCache* cache = slot.exchange(nullptr)) return std::unique_ptr<WordCache>(cache);
  return std::make_unique<WordCache>();
}

void Encoder::return_cache(std::unique_ptr<WordCache> cache) const {
  for (auto slot = idle_caches_.begin(); cache && slot != idle_caches_.end(); ++slot)
    cache.reset(slot->exchange(cache.release()));
}

Encoded Encoder::encode(Documents documents, bool match_specials) const {
  static const SpecialTokens kNoSpecials;
  const SpecialTokens& specials = match_specials ? specials_ : kNoSpecials;
  const Shards shards(documents, specials);
  Encoded result{std::vector<std::vector<int32_t>>(shards.size()),
                 std::vector<int64_t>(documents.size())};
  parallel_for(shards.size(), shards.cycles_each(), [&](int64_t begin, int64_t end) {
    std::unique_ptr<WordCache> cache = borrow_cache();
    terms::Pieces texts;
    for (int64_t shard = begin; shard < end; ++shard) {
      shards.read(shard, texts);
      const auto ids = std::make_unique_for_overwrite<int32_t[]>(texts.run(0, texts.size()).size() +
                                                                 WordCache::kShortIds);
      int32_t* out = ids.get();
      for (int64_t i = 0, document = shards.first_document(shard); i < texts.size(); ++i) {
        out = cache->encode(texts[i], rules_, specials, out);
        if (document < shards.first_document(shard + 1)) result.ends[document++] = out - ids.get();
      }
      result.parts[shard].assign(ids.get(), out);
    }
    return_cache(std::move(cache));
  });
  for (int64_t shard = 0, before = 0; shard < shards.size(); ++shard) {
    for (int64_t i = shards.first_document(shard); i < shards.first_document(shard + 1); ++i)
      result.ends[i] += before;
    before += std::ssize(result.parts[shard]);
  }
  return result;
}

}  // namespace emery::bpe
