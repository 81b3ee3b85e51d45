#pragma once

// Sorting and selection in one row of integer keys. Equal keys keep their order.

#include <algorithm>
#include <bit>
#include <limits>
#include <numeric>

#include "core/host.h"
#include "core/scratch.h"

namespace emery::sorting {

template <class T>
using Key = std::conditional_t<sizeof(T) == 4, int32_t, int64_t>;

// An integer that is ordered like the value, with both zeros equal and NaN last.
template <class T>
Key<T> key_of(T value) {
  if constexpr (std::is_integral_v<T>) {
    return value;
  } else {
    constexpr Key<T> kLargest = std::numeric_limits<Key<T>>::max();
    const Key<T> bits = __builtin_bit_cast(Key<T>, value), sign = bits >> (8 * sizeof(T) - 1);
    return value == value ? ((bits & kLargest) ^ sign) - sign : kLargest;
  }
}

template <class K, class Position>
struct Entry {
  K key;
  Position position;
  bool operator<(const Entry& other) const {
    return key < other.key || (key == other.key && position < other.position);
  }
};

template <class K>
std::pair<K, K> range_of(const K* keys, int64_t length) {
  K low = keys[0], high = keys[0];
#pragma omp simd reduction(min : low) reduction(max : high) if (sizeof(K) == 4)
  for (int64_t i = 0; i < length; ++i) {
    low = keys[i] < low ? keys[i] : low;
    high = keys[i] > high ? keys[i] : high;
  }
  return {low, high};
}

// Counts the keys that come before each. Quadratic, but free of branches.
template <class K>
void rank_by_counting(const K* keys, int length, int64_t* order) {
  for (int i = 0; i < length; ++i) {
    const K key = keys[i];
    int rank = 0;
    if (sizeof(K) == 4 && length >= 8) {
#pragma omp simd reduction(+ : rank)
      for (int j = 0; j < length; ++j) rank += (keys[j] < key) | ((keys[j] == key) & (j < i));
    } else {
      for (int j = 0; j < i; ++j) rank += keys[j] <= key;
      for (int j = i + 1; j < length; ++j) rank += keys[j] < key;
    }
    order[rank] = i;
  }
}

// A byte at a time from the least significant, skipping bytes in which all keys agree.
template <class Position>
void radix_sort(const int32_t* keys, int64_t length, int64_t* order) {
  constexpr int kDigits = 4;
  const auto digit = [](int32_t key, int place) {
    return (key >> 8 * place & 255) ^ (place == kDigits - 1 ? 128 : 0);
  };
  const Scratch<Entry<int32_t, Position>> memory(2 * length);
  Entry<int32_t, Position>*from = memory.data(), *to = from + length;
  Position starts[kDigits][256] = {};
  for (int64_t i = 0; i < length; ++i) {
    from[i] = {keys[i], static_cast<Position>(i)};
#pragma GCC unroll 4
    for (int place = 0; place < kDigits; ++place) ++starts[place][digit(keys[i], place)];
  }
  for (int place = 0; place < kDigits; ++place) {
    Position* next = starts[place];
    if (static_cast<int64_t>(next[digit(keys[0], place)]) == length) continue;
    std::exclusive_scan(next, next + 256, next, Position{0});
    for (int64_t i = 0; i < length; ++i) to[next[digit(from[i].key, place)]++] = from[i];
    std::swap(from, to);
    if (length > 1 << 16) check_interrupt();
  }
  for (int64_t i = 0; i < length; ++i) order[i] = from[i].position;
}

inline void sort_keys(const int32_t* keys, int64_t length, int64_t* order) {
  if (length <= 48) return rank_by_counting(keys, static_cast<int>(length), order);
  if (length > std::numeric_limits<uint32_t>::max())
    return radix_sort<uint64_t>(keys, length, order);
  radix_sort<uint32_t>(keys, length, order);
}

// Sorts by the leading 31 bits of the distance from the least key, and then the few that tie there.
inline void sort_keys(const int64_t* keys, int64_t length, int64_t* order) {
  if (length <= 20) return rank_by_counting(keys, static_cast<int>(length), order);
  const auto [low, high] = range_of(keys, length);
  const uint64_t origin = low;
  const int shift = std::max(static_cast<int>(std::bit_width(high - origin)) - 31, 0);
  const Scratch<int32_t> leading(length);
  for (int64_t i = 0; i < length; ++i)
    leading[i] = static_cast<int32_t>((keys[i] - origin) >> shift);
  sort_keys(leading.data(), length, order);
  for (int64_t first = 0, end = 1; shift > 0 && first < length; first = end++) {
    while (end < length && leading[order[end]] == leading[order[first]]) ++end;
    const int64_t count = end - first;
    if (count == 1) continue;
    const Scratch<int64_t> tied(count), ranking(count);
    for (int64_t i = 0; i < count; ++i) tied[i] = keys[order[first + i]];
    sort_keys(tied.data(), count, ranking.data());
    for (int64_t i = 0; i < count; ++i) ranking[i] = order[first + ranking[i]];
    std::copy_n(ranking.data(), count, order + first);
  }
}

template <class K>
struct Ranked {
  K key;
  int64_t equal_before;  // How many keys that equal it come before it.
};

// Narrows the candidates down to one of 256 equal parts of their range at a time.
template <class K>
Ranked<K> nth_key(const K* keys, int64_t length, int64_t rank) {
  using Bits = std::make_unsigned_t<K>;
  const Scratch<K> memory(length);
  K* const kept = memory.data();
  while (length > 16) {
    const auto [low, high] = range_of(keys, length);
    if (low == high) return {low, rank};
    const Bits origin = low;
    const int shift = std::max(static_cast<int>(std::bit_width<Bits>(high - origin)) - 8, 0);
    int64_t counts[256] = {}, count = 0;
    for (int64_t i = 0; i < length; ++i) ++counts[(keys[i] - origin) >> shift];
    Bits part = 0;
    while (rank >= counts[part]) rank -= counts[part++];
    for (int64_t i = 0; i < length; ++i) {
      const K key = kept[count] = keys[i];
      count += (key - origin) >> shift == part;
    }
    keys = kept, length = count;
  }
  int64_t order[16];
  rank_by_counting(keys, static_cast<int>(length), order);
  const K key = keys[order[rank]];
  return {key, std::count(keys, keys + order[rank], key)};
}

// Keeps the best `count` in a heap. Most blocks hold nothing that beats its worst.
template <class K>
void select_with_heap(const K* keys, int64_t length, int64_t count, int64_t* order) {
  constexpr int kBlock = 16;
  const Scratch<Entry<K, int64_t>> memory(count);
  Entry<K, int64_t>*const heap = memory.data(), *const end = heap + count;
  for (int64_t i = 0; i < count; ++i) heap[i] = {keys[i], i};
  std::make_heap(heap, end);
  for (int64_t first = count; first < length; first += kBlock) {
    K any_better = first + kBlock > length;
    if (const K worst = heap->key; !any_better) {
#pragma omp simd reduction(| : any_better)
      for (int j = 0; j < kBlock; ++j) any_better |= keys[first + j] < worst;
    }
    for (int64_t i = first; any_better && i < std::min(first + kBlock, length); ++i) {
      if (keys[i] >= heap->key) continue;
      std::pop_heap(heap, end);
      end[-1] = {keys[i], i};
      std::push_heap(heap, end);
    }
  }
  std::sort_heap(heap, end);
  for (int64_t i = 0; i < count; ++i) order[i] = heap[i].position;
}

// Inserts each key into a list of the best, without a branch that depends on it.
template <int Count, class K>
void select_few(const K* keys, int64_t length, int64_t* order) {
  K best[Count];
  int64_t places[Count];
  rank_by_counting(keys, Count, places);
  for (int j = 0; j < Count; ++j) best[j] = keys[places[j]];
  for (int64_t i = Count; i < length; ++i) {
    K key = keys[i];
    int64_t place = i, displaces = 0;
#pragma GCC unroll 4
    for (int j = 0; j < Count; ++j) {
      displaces |= -int64_t{key < best[j]};
      const K keys_differ = (key ^ best[j]) & displaces;
      const int64_t places_differ = (place ^ places[j]) & displaces;
      key ^= keys_differ, best[j] ^= keys_differ;
      place ^= places_differ, places[j] ^= places_differ;
    }
  }
  std::copy_n(places, Count, order);
}

// Finds the last key that is wanted, and sorts only those up to it.
template <class K>
void select_by_threshold(const K* keys, int64_t length, int64_t count, int64_t* order) {
  auto [last, spare_ties] = nth_key(keys, length, count - 1);
  const Scratch<int64_t> places(count);
  for (int64_t i = 0, found = 0; found < count; ++i) {
    places[found] = i;
    spare_ties -= keys[i] == last;
    found += (keys[i] < last) | ((keys[i] == last) & (spare_ties >= -1));
  }
  const Scratch<K> chosen(count);
  for (int64_t i = 0; i < count; ++i) chosen[i] = keys[places[i]];
  sort_keys(chosen.data(), count, order);
  for (int64_t i = 0; i < count; ++i) order[i] = places[order[i]];
}

// A heap pays when there are this many keys for each that is wanted.
inline constexpr int64_t kHeapRatio = 64;

// The positions of the first `count` keys once sorted.
template <class K>
void order_first(const K* keys, int64_t length, int64_t count, int64_t* order) {
  constexpr int64_t kShort = 48;
  if (count == length) return sort_keys(keys, length, order);
  if (count * kHeapRatio <= length) return select_with_heap(keys, length, count, order);
  if (count == 1) return select_few<1>(keys, length, order);
  if (count == 2) return select_few<2>(keys, length, order);
  if (count == 3) return select_few<3>(keys, length, order);
  if (length > kShort) return select_by_threshold(keys, length, count, order);
  int64_t whole[kShort];
  sort_keys(keys, length, whole);
  std::copy_n(whole, count, order);
}

}  // namespace emery::sorting
