#include "learn/trees/sorting.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "core/integer.h"
#include "learn/trees/batches.h"

namespace emery::trees {
namespace {

constexpr int kMostCounted = 64;
constexpr int kMostDigitBits = 11;  // The counters of a digit then fit L1 with room to spare.

// A key's place is the number of smaller keys: quadratic, but all in vectors.
void sort_by_counting(const uint32_t* keys, int count, Keyed* sorted) {
  using Lanes [[gnu::vector_size(16)]] = int32_t;
  constexpr int kLanes = 4, kStep = 2 * kLanes;
  int32_t ordered[kMostCounted], smaller[kMostCounted];
  uint8_t ties[kMostCounted] = {};
  for (int i = 0; i < count; ++i) ordered[i] = keys[i] ^ 0x80000000u;
  for (int first = 0; first < count; first += kStep) {
    Lanes own[2], below[2] = {};
    __builtin_memcpy(own, ordered + first, sizeof own);
    for (int i = 0; i < count; ++i)
      below[0] -= own[0] > ordered[i], below[1] -= own[1] > ordered[i];
    __builtin_memcpy(smaller + first, below, sizeof below);
  }
  for_each_fetched(
      count, [&](int64_t i) { return smaller[i]; },
      [&](int64_t i, int32_t place) { smaller[i] = place + ties[place]++; });
  for_each_fetched(
      count, [&](int64_t i) { return smaller[i]; },
      [&](int64_t i, int32_t place) { sorted[place] = {keys[i], static_cast<uint32_t>(i)}; });
}

}  // namespace

const Keyed* KeySorter::sort(const uint32_t* keys, int64_t count, uint32_t low, uint32_t high) {
  if (std::ssize(sorted_) < count)
    sorted_.resize(count), spare_.resize(count), offsets_.resize(count);
  uint32_t* const offsets = offsets_.data();
  Keyed *source = sorted_.data(), *target = spare_.data();
  if (count <= kMostCounted) {
    sort_by_counting(keys, count, source);
    return source;
  }
  const int bits = std::bit_width((high - low) | 1);
  const int passes =
      divide_up(bits, std::min<int>(std::bit_width<uint64_t>(count), kMostDigitBits));
  const int digit_bits = divide_up(bits, passes);
  const uint32_t mask = (1u << digit_bits) - 1;
  for (uint32_t i = 0; i < count; ++i) source[i] = {keys[i], i};
  uint32_t starts[1 << kMostDigitBits];
  for (int shift = 0; shift < bits; shift += digit_bits) {
    const auto digit = [=](Keyed item) { return (item.key - low) >> shift & mask; };
    std::fill_n(starts, mask + 1, 0);
    for_each_fetched(
        count, [&](int64_t i) { return digit(source[i]); },
        [&](int64_t i, uint32_t value) { offsets[i] = starts[value]++; });
    for (uint32_t value = 0, total = 0; value <= mask; ++value) {
      total += std::exchange(starts[value], total);
    }
    for_each_fetched(
        count, [&](int64_t i) { return starts[digit(source[i])] + offsets[i]; },
        [&](int64_t i, uint32_t place) { target[place] = source[i]; });
    std::swap(source, target);
  }
  return source;
}

}  // namespace emery::trees
