#pragma once

// Terms are held in UTF-8, surrogates included, whose bytes sort as Python sorts strings.

#include <algorithm>
#include <bit>
#include <cstdint>
#include <cstring>
#include <string_view>
#include <vector>

#include "core/error.h"

namespace emery::terms {

// Pieces of text that lie end to end. kPadding bytes can be read from any place in any of them.
class Pieces {
 public:
  static constexpr int kPadding = 16;

  int64_t size() const { return std::ssize(bounds_) - 1; }
  std::string_view operator[](int64_t i) const { return run(i, 1); }
  std::string_view run(int64_t first, int64_t count) const {
    return {bytes_.data() + bounds_[first], bounds_[first + count] - bounds_[first]};
  }

  void clear() { bounds_.resize(1); }

  // Where to write a piece of up to `most` bytes, which `close` then adds.
  char* open(size_t most) {
    const size_t needed = bounds_.back() + most + kPadding;
    if (needed > bytes_.size()) bytes_.resize(std::max(needed, 2 * bytes_.size()));
    return bytes_.data() + bounds_.back();
  }
  void close(const char* end) { bounds_.push_back(end - bytes_.data()); }
  void add(std::string_view text) { close(std::ranges::copy(text, open(text.size())).out); }

 private:
  std::vector<char> bytes_;
  std::vector<size_t> bounds_{0};
};

inline constexpr size_t kLongestUtf8 = 4;

// Returns the end of what it wrote.
inline char* write_utf8(char32_t code, char* out) {
  if (code < 0x80) {
    *out = static_cast<char>(code);
    return out + 1;
  }
  int trailing = 1 + (code >= 0x800) + (code >= 0x10000);
  *out++ = static_cast<char>(0xFF80 >> trailing | code >> 6 * trailing);
  while (trailing-- > 0) *out++ = static_cast<char>(0x80 | (code >> 6 * trailing & 0x3F));
  return out;
}

// Eight bytes from `offset` on, the first lowest, with zeros past the end of the padded `text`.
inline uint64_t eight_bytes(std::string_view text, size_t offset) {
  static_assert(std::endian::native == std::endian::little);
  uint64_t bytes;
  std::memcpy(&bytes, text.data() + offset, sizeof bytes);
  const size_t half =
      4 * std::min(text.size() - offset, sizeof bytes);  // A shift by 64 is undefined.
  return bytes & ~(~uint64_t{0} << half << half);
}

// Numbers distinct terms in the order in which they arrive.
class Table {
 public:
  const Pieces& terms() const { return terms_; }

  // `term` must be padded as those of Pieces are.
  int32_t number(std::string_view term) {
    const uint64_t head = eight_bytes(term, 0), hash = hash_of(term);
    const uint32_t tag = static_cast<uint32_t>(hash >> 32 << 4 | std::min<size_t>(term.size(), 9));
    const size_t mask = slots_.size() - 1;
    size_t place = hash & mask;
    for (; slots_[place].id >= 0; place = (place + 1) & mask) {
      const Slot& slot = slots_[place];
      if (slot.head == head && slot.tag == tag && (term.size() <= 8 || terms_[slot.id] == term)) {
        return slot.id;
      }
    }
    return insert(term, {head, tag, static_cast<int32_t>(terms_.size())}, place);
  }

 private:
  // The head and the size, in the tag's low bits, identify most words without a second cache miss.
  struct Slot {
    uint64_t head = 0;
    uint32_t tag = 0;
    int32_t id = -1;
  };

  static uint64_t hash_of(std::string_view term) {
    constexpr uint64_t kGoldenRatio = 0x9E3779B97F4A7C15;
    uint64_t hash = term.size() * kGoldenRatio;
    for (size_t offset = 0; offset < term.size(); offset += 8) {
      const auto product =
          static_cast<__uint128_t>(hash ^ eight_bytes(term, offset)) * kGoldenRatio;
      hash = static_cast<uint64_t>(product) ^ static_cast<uint64_t>(product >> 64);
    }
    return hash;
  }

  [[gnu::noinline]] int32_t insert(std::string_view term, Slot slot, size_t place) {
    EMERY_CHECK_AS(Value, slot.id < INT32_MAX, "counting words: there must be fewer than ",
                   INT32_MAX, " distinct terms");
    slots_[place] = slot;
    terms_.add(term);
    if (2 * terms_.size() > std::ssize(slots_)) grow();
    return slot.id;
  }

  void grow() {
    std::vector<uint64_t> hashes(terms_.size());  // Read in order, the terms miss no cache.
    for (int64_t id = 0; id < terms_.size(); ++id) hashes[id] = hash_of(terms_[id]);
    std::vector<Slot> larger(2 * slots_.size());
    const size_t mask = larger.size() - 1;
    for (const Slot& slot : slots_) {
      if (slot.id < 0) continue;
      size_t place = hashes[slot.id] & mask;
      while (larger[place].id >= 0) place = (place + 1) & mask;
      larger[place] = slot;
    }
    slots_ = std::move(larger);
  }

  Pieces terms_;
  std::vector<Slot> slots_ = std::vector<Slot>(64);
};

}  // namespace emery::terms
