#pragma once

#include "learn/bpe/words.h"
#include "learn/terms/terms.h"

namespace emery::bpe {

using Documents = std::span<const terms::Document>;

// Shares of the work of about equal size: runs of short documents, and parts of long ones. No word
// or special token crosses from one into the next.
class Shards {
 public:
  Shards(Documents documents, const SpecialTokens& specials);

  int64_t size() const { return std::ssize(starts_) - 1; }
  double cycles_each() const { return 10 * characters_ / size(); }

  // Those from `first_document(shard)` up to `first_document(shard + 1)` end in this shard.
  int64_t first_document(int64_t shard) const { return starts_[shard].document; }

  // Replaces `texts` with the UTF-8 of each document's part in the shard.
  void read(int64_t shard, terms::Pieces& texts) const;

 private:
  struct Place {
    int64_t document, offset;
  };
  Documents documents_;
  std::vector<Place> starts_;
  double characters_ = 0;
};

}  // namespace emery::bpe
