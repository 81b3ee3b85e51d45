#pragma once

#include <bitset>

#include "learn/bpe/pairs.h"

namespace emery::bpe {

// Turns a word into tokens: while any neighbours have a merge, the earliest such merge is applied
// at its leftmost place.
class MergeRules {
 public:
  explicit MergeRules(const ByteIds& byte_ids) : byte_ids_(byte_ids) {}

  // The next merge. Its tokens meet with `left_byte` before `right_byte`.
  void add(Pair pair, int32_t token, uint8_t left_byte, uint8_t right_byte);

  // Writes at most one id for each byte, and returns their end.
  int32_t* apply(std::string_view word, int32_t* ids) const;

 private:
  // Unsigned, so that kNone comes after every rank.
  uint32_t rank_of(int32_t left, int32_t right) const { return ranks_.find(pair_of(left, right)); }
  int32_t* apply_by_scanning(std::string_view word, int32_t* ids) const;
  int32_t* apply_by_queue(std::string_view word, int32_t* ids) const;

  struct Rule {
    Pair pair;
    int32_t token;
  };
  ByteIds byte_ids_;
  std::vector<Rule> rules_;
  PairTable ranks_;
  std::bitset<256 * 256> can_join_;  // Whether any merge closes the gap between two bytes.
};

}  // namespace emery::bpe
