#pragma once

#include <atomic>
#include <memory>

#include "learn/bpe/merges.h"
#include "learn/bpe/shards.h"

namespace emery::bpe {

struct Encoded {
  std::vector<std::vector<int32_t>> parts;  // All the ids in order, divided at arbitrary places.
  std::vector<int64_t> ends;                // How many there are up to the end of each document.

  void copy_ids(int64_t* out) const;
};

class WordCache;

// Any number of threads may encode at once.
class Encoder {
 public:
  Encoder(MergeRules rules, SpecialTokens specials);
  ~Encoder();

  Encoded encode(Documents documents, bool match_specials) const;

 private:
  std::unique_ptr<WordCache> borrow_cache() const;
  void return_cache(std::unique_ptr<WordCache> cache) const;

  MergeRules rules_;
  SpecialTokens specials_;
  // The caches that no thread is using. A lock could be left held in a forked child.
  mutable std::array<std::atomic<WordCache*>, 64> idle_caches_{};
};

}  // namespace emery::bpe
