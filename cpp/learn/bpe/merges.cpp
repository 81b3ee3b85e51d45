#include "learn/bpe/merges.h"

#include <algorithm>
#include <queue>

#include "core/host.h"

namespace emery::bpe {
namespace {

// Up to this many bytes, looking through all pairs for each merge is faster than a queue.
constexpr size_t kLongestScanned = 64;

size_t gap_between(uint8_t left, uint8_t right) { return left << 8 | right; }

}  // namespace

void MergeRules::add(Pair pair, int32_t token, uint8_t left_byte, uint8_t right_byte) {
  ranks_.insert(pair, static_cast<int32_t>(rules_.size()));
  rules_.push_back({pair, token});
  can_join_[gap_between(left_byte, right_byte)] = true;
}

int32_t* MergeRules::apply(std::string_view word, int32_t* ids) const {
  for (size_t begin = 0, end = 1; end <= word.size(); ++end) {
    if (end < word.size() && can_join_[gap_between(word[end - 1], word[end])]) continue;
    const std::string_view part = word.substr(begin, end - begin);
    ids = part.size() <= kLongestScanned ? apply_by_scanning(part, ids) : apply_by_queue(part, ids);
    begin = end;
  }
  return ids;
}

int32_t* MergeRules::apply_by_scanning(std::string_view word, int32_t* ids) const {
  uint32_t ranks[kLongestScanned];  // Of ids[i] with ids[i + 1].
  int gaps = static_cast<int>(word.size()) - 1;
  for (int i = 0; i <= gaps; ++i) ids[i] = byte_ids_[static_cast<uint8_t>(word[i])];
  for (int i = 0; i < gaps; ++i) ranks[i] = rank_of(ids[i], ids[i + 1]);
  while (gaps > 0) {
    uint64_t first = UINT64_MAX;
    for (int i = 0; i < gaps; ++i) first = std::min(first, uint64_t{ranks[i]} << 32 | i);
    const int32_t rank = first >> 32, at = static_cast<int32_t>(first);
    if (rank == kNone) break;
    ids[at] = rules_[rank].token;
    --gaps;
    for (int i = at + 1; i <= gaps; ++i) ids[i] = ids[i + 1], ranks[i - 1] = ranks[i];
    if (at > 0) ranks[at - 1] = rank_of(ids[at - 1], ids[at]);
    if (at < gaps) ranks[at] = rank_of(ids[at], ids[at + 1]);
  }
  return ids + gaps + 1;
}

int32_t* MergeRules::apply_by_queue(std::string_view word, int32_t* ids) const {
  TokenChains chain;
  chain.append_word(word, byte_ids_);
  // A rank above a position. An entry whose pair has since changed is dropped when it comes up.
  std::priority_queue<uint64_t, std::vector<uint64_t>, std::greater<>> queue;
  const auto offer = [&](int32_t at) {
    if (!chain.starts_pair(at)) return;
    const int32_t rank = ranks_.find(chain.pair_at(at));
    if (rank != kNone) queue.push(uint64_t(rank) << 32 | at);
  };
  for (int32_t at = 0; at < chain.size(); ++at) offer(at);
  for (int64_t step = 1; !queue.empty(); ++step) {
    if (step % kStepsPerCheck == 0) check_interrupt();
    const Rule& rule = rules_[queue.top() >> 32];
    const auto at = static_cast<int32_t>(queue.top());
    queue.pop();
    if (!chain.holds(at, rule.pair)) continue;
    chain.merge(at, rule.token);
    offer(chain[at].previous);
    offer(at);
  }
  for (int32_t at = 0; at != kNone; at = chain[at].next) *ids++ = chain[at].token;
  return ids;
}

}  // namespace emery::bpe
