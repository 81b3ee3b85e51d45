#include "learn/bpe/trainer.h"

#include <mutex>
#include <optional>
#include <queue>

#include "core/host.h"
#include "core/parallel.h"

namespace emery::bpe {
namespace {

// Keeps the places of every pair, so that a merge costs only as much as it changes, however long
// the words are. A pair can arise only while the later of its tokens is being made. After that its
// count only falls, and its places are in order, so a run like "aaa" merges from the left.
class MergeLearner {
 public:
  MergeLearner(const WordCounts& counted, const ByteIds& byte_ids) {
    for (size_t word = 0; word < counted.counts.size(); ++word) {
      chains_.append_word(counted.words.terms()[word], byte_ids);
      weights_.resize(chains_.size(), counted.counts[word]);
    }
    for (int32_t at = 0; at < chains_.size(); ++at) {
      add_pair(at);
      count_step();
    }
  }

  // Nothing if no pair occurs `min_count` times.
  std::optional<Pair> merge_commonest(int32_t token, int64_t min_count) {
    for (; queued_ < pairs_.size(); ++queued_) enqueue(queued_, min_count);
    while (!queue_.empty()) {
      const Candidate best = queue_.top();
      queue_.pop();
      count_step();
      const int32_t number = numbers_.find(best.pair);
      if (best.count == pairs_[number].count) {
        merge(best.pair, std::move(pairs_[number].places), token);
        return best.pair;
      }
      enqueue(number, min_count);
    }
    return std::nullopt;
  }

 private:
  struct Occurrences {
    Pair pair;
    int64_t count;
    std::vector<int32_t> places;  // Including those where it no longer is.
  };

  struct Candidate {
    int64_t count;  // When it was queued, so at least the present one.
    Pair pair;
    bool operator<(const Candidate& other) const {
      return count != other.count ? count < other.count : pair > other.pair;
    }
  };

  void enqueue(size_t number, int64_t min_count) {
    Occurrences& found = pairs_[number];
    if (found.count >= min_count) {
      queue_.push({found.count, found.pair});
    } else {
      found.places = std::vector<int32_t>();
    }
  }

  void merge(Pair pair, std::vector<int32_t> places, int32_t token) {
    for (const int32_t at : places) {
      count_step();
      if (!chains_.holds(at, pair)) continue;
      remove_pair(chains_[at].previous);
      remove_pair(chains_[at].next);
      chains_.merge(at, token);
      add_pair(chains_[at].previous);
      add_pair(at);
    }
  }

  void add_pair(int32_t at) {
    if (!chains_.starts_pair(at)) return;
    const Pair pair = chains_.pair_at(at);
    const size_t number = numbers_.insert(pair, static_cast<int32_t>(pairs_.size()));
    if (number == pairs_.size()) pairs_.push_back({pair, 0, {}});
    pairs_[number].count += weights_[at];
    pairs_[number].places.push_back(at);
  }

  void remove_pair(int32_t at) {
    if (chains_.starts_pair(at)) pairs_[numbers_.find(chains_.pair_at(at))].count -= weights_[at];
  }

  void count_step() {
    if (++steps_ % kStepsPerCheck == 0) check_interrupt();
  }

  TokenChains chains_;
  std::vector<int64_t> weights_;  // For each position, how often its word occurs.
  PairTable numbers_;
  std::vector<Occurrences> pairs_;
  std::priority_queue<Candidate> queue_;
  size_t queued_ = 0, steps_ = 0;
};

}  // namespace

void count_words(Documents documents, const SpecialTokens& specials, WordCounts& total) {
  const Shards shards(documents, specials);
  std::mutex total_mutex;
  parallel_for(shards.size(), shards.cycles_each(), [&](int64_t begin, int64_t end) {
    WordCounts own;
    terms::Pieces texts;
    for (int64_t shard = begin; shard < end; ++shard) {
      shards.read(shard, texts);
      for (int64_t i = 0; i < texts.size(); ++i)
        split(texts[i], specials, [&](std::string_view word) { own.add(word, 1); }, [](int32_t) {});
    }
    const std::lock_guard lock(total_mutex);
    for (size_t i = 0; i < own.counts.size(); ++i) total.add(own.words.terms()[i], own.counts[i]);
  });
}

std::vector<Pair> learn_merges(const WordCounts& words, const ByteIds& byte_ids,
                               int64_t most_merges, int64_t min_count) {
  const LongCall unlocked;
  MergeLearner learner(words, byte_ids);
  std::vector<Pair> merges;
  while (std::ssize(merges) < most_merges) {
    const auto token = static_cast<int32_t>(byte_ids.size() + merges.size());
    const std::optional<Pair> pair = learner.merge_commonest(token, min_count);
    if (!pair) break;
    merges.push_back(*pair);
  }
  return merges;
}

}  // namespace emery::bpe
