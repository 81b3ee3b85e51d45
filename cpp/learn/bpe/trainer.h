#pragma once

#include "learn/bpe/pairs.h"
#include "learn/bpe/shards.h"

namespace emery::bpe {

// The order of the words depends on the threads' timing. The merges do not depend on it.
struct WordCounts {
  terms::Table words;
  std::vector<int64_t> counts;

  void add(std::string_view word, int64_t count) {
    const size_t number = words.number(word);
    if (number == counts.size()) counts.push_back(0);
    counts[number] += count;
  }
};

void count_words(Documents documents, const SpecialTokens& specials, WordCounts& total);

// Merge i makes token 256 + i from the commonest pair, and of equally common ones the lowest.
std::vector<Pair> learn_merges(const WordCounts& words, const ByteIds& byte_ids,
                               int64_t most_merges, int64_t min_count);

}  // namespace emery::bpe
