#pragma once

// What learning merges and applying them have in common.

#include <array>
#include <cstdint>
#include <string_view>
#include <vector>

#include "core/error.h"

namespace emery::bpe {

inline constexpr int32_t kNone = -1;
inline constexpr uint64_t kGoldenRatio = 0x9e3779b97f4a7c15;  // Spreads a key over the top bits.
// Long loops look for Ctrl-C once in this many steps.
inline constexpr int kStepsPerCheck = 1 << 14;

using ByteIds = std::array<int32_t, 256>;  // The token of each byte.

// Two neighbouring tokens. Pairs order by the left id, then the right.
using Pair = uint64_t;
inline Pair pair_of(int32_t left, int32_t right) { return Pair(left) << 32 | uint32_t(right); }
inline int32_t left_of(Pair pair) { return static_cast<int32_t>(pair >> 32); }
inline int32_t right_of(Pair pair) { return static_cast<int32_t>(pair); }

// A number for each pair, by open addressing.
class PairTable {
 public:
  int32_t find(Pair pair) const { return slots_[locate(pair)].number; }

  // The pair's number, which is `number` if it had none.
  int32_t insert(Pair pair, int32_t number) {
    Slot& slot = slots_[locate(pair)];
    if (slot.number != kNone) return slot.number;
    slot = {pair, number};
    if (++size_ * 2 > slots_.size()) grow();
    return number;
  }

 private:
  struct Slot {
    Pair pair = 0;
    int32_t number = kNone;
  };

  size_t locate(Pair pair) const {
    size_t at = pair * kGoldenRatio >> shift_;
    while (slots_[at].number != kNone && slots_[at].pair != pair)
      at = (at + 1) & (slots_.size() - 1);
    return at;
  }

  void grow() {
    std::vector<Slot> old(2 * slots_.size());
    old.swap(slots_);
    --shift_;
    for (const Slot& slot : old)
      if (slot.number != kNone) slots_[locate(slot.pair)] = slot;
  }

  std::vector<Slot> slots_ = std::vector<Slot>(256);
  int shift_ = 64 - 8;
  size_t size_ = 0;
};

// Words as linked lists of tokens. A token stays at the position of its first byte, so a merge
// moves nothing.
class TokenChains {
 public:
  struct Link {
    int32_t token, previous, next;  // A link that was merged into its left has the token kNone.
  };

  // Refuses more bytes in all than positions can number.
  void append_word(std::string_view word, const ByteIds& byte_ids) {
    EMERY_CHECK_AS(Value, links_.size() + word.size() < INT32_MAX,
                   "BPETokenizer: a word, and in training all distinct words together, must be ",
                   "shorter than 2 GiB, but there are ", links_.size() + word.size(), " bytes");
    const int32_t first = size();
    for (const uint8_t byte : word) links_.push_back({byte_ids[byte], size() - 1, size() + 1});
    links_[first].previous = links_.back().next = kNone;
  }

  int32_t size() const { return static_cast<int32_t>(links_.size()); }
  const Link& operator[](int32_t at) const { return links_[at]; }

  bool starts_pair(int32_t at) const {
    return at != kNone && links_[at].token != kNone && links_[at].next != kNone;
  }
  Pair pair_at(int32_t at) const {
    return pair_of(links_[at].token, links_[links_[at].next].token);
  }
  bool holds(int32_t at, Pair pair) const { return starts_pair(at) && pair_at(at) == pair; }

  // Replaces the pair that starts here.
  void merge(int32_t at, int32_t token) {
    Link &left = links_[at], &right = links_[left.next];
    left.token = token, left.next = right.next, right.token = kNone;
    if (left.next != kNone) links_[left.next].previous = at;
  }

 private:
  std::vector<Link> links_;
};

}  // namespace emery::bpe
