#pragma once

// The few vector operations that register tiles and transposes need. For kernel sources only.

#include <cstdint>
#include <utility>

#ifdef __x86_64__
#include <immintrin.h>
#endif

namespace emery::EMERY_ISA {

#if defined(__AVX512F__)
inline constexpr int kVectorBytes = 64, kRegisters = 32;
#elif defined(__AVX2__)
inline constexpr int kVectorBytes = 32, kRegisters = 16;
#elif defined(__aarch64__)
inline constexpr int kVectorBytes = 16, kRegisters = 32;
#else
inline constexpr int kVectorBytes = 16, kRegisters = 16;
#endif

template <class T, int Bytes = kVectorBytes>
struct VectorOf {
  using type [[gnu::vector_size(Bytes)]] = T;
};

template <class T>
using Vec = typename VectorOf<T>::type;

template <class T>
inline constexpr int kLanes = kVectorBytes / sizeof(T);

// The elements in a line of the cache.
template <class T>
inline constexpr int kCacheLine = 64 / sizeof(T);

// Ours rather than the standard library's, whose instances would be shared between the sets.
template <class T>
constexpr T min(T a, T b) {
  return b < a ? b : a;
}

template <class T>
constexpr T max(T a, T b) {
  return a < b ? b : a;
}

template <class T>
inline Vec<T> broadcast(T value) {
  return value - Vec<T>{};
}

template <class T>
inline Vec<T> load(const T* source) {
  Vec<T> vector;
  __builtin_memcpy(&vector, source, sizeof vector);
  return vector;
}

template <class T>
inline void store(T* target, Vec<T> vector) {
  __builtin_memcpy(target, &vector, sizeof vector);
}

// Makes a loaded vector occupy a register, where the compiler would read it again for each use.
template <class V>
[[gnu::always_inline]] inline V in_register(V vector) {
#ifdef __x86_64__
  asm("" : "+v"(vector));
#endif
  return vector;
}

// Reads only the first `count` lanes, from 0 to kLanes; the others are zero. For 4- and 8-byte T.
template <class T>
inline Vec<T> load_first(const T* source, int count) {
#if defined(__AVX512F__)
  const int words = count * static_cast<int>(sizeof(T) / 4);
  return reinterpret_cast<Vec<T>>(_mm512_maskz_loadu_epi32((1u << words) - 1, source));
#elif defined(__AVX2__)
  const Vec<int> mask = Vec<int>{0, 1, 2, 3, 4, 5, 6, 7} < count * static_cast<int>(sizeof(T) / 4);
  return reinterpret_cast<Vec<T>>(
      _mm256_maskload_ps(reinterpret_cast<const float*>(source), reinterpret_cast<__m256i>(mask)));
#else
  Vec<T> vector{};
  for (int lane = 0; lane < kLanes<T>; ++lane) {
    if (lane < count) vector[lane] = source[lane];
  }
  return vector;
#endif
}

// Writes only the first `count` lanes, from 0 to kLanes. For 4- and 8-byte T.
template <class T>
inline void store_first(T* target, Vec<T> vector, int count) {
#if defined(__AVX512F__)
  const int words = count * static_cast<int>(sizeof(T) / 4);
  _mm512_mask_storeu_epi32(target, (1u << words) - 1, reinterpret_cast<__m512i>(vector));
#else
  // AVX2's masked store takes tens of cycles on AMD, so write one piece for each bit of the count.
  if (count == kLanes<T>) return store(target, vector);
  T lanes[kLanes<T>];
  store(lanes, vector);
  int done = 0;
#pragma GCC unroll 3
  for (int piece = kLanes<T> / 2; piece >= 1; piece /= 2) {
    if (count & piece) {
      __builtin_memcpy(target + done, lanes + done, piece * sizeof(T));
      done += piece;
    }
  }
#endif
}

// Lane i of the result is lane pick(i) of `a` followed by `b`.
template <auto pick, class V>
inline V shuffle(V a, V b) {
  return [&]<int... lane>(std::integer_sequence<int, lane...>) {
    return __builtin_shufflevector(a, b, pick(lane)...);
  }(std::make_integer_sequence<int, sizeof(V) / sizeof(a[0])>{});
}

// Combines all lanes pairwise, in a fixed order.
template <int Distance = 0, class V, class Combine>
inline auto fold_lanes(V vector, Combine combine) {
  constexpr int kStep = Distance ? Distance : sizeof(V) / sizeof(vector[0]) / 2;
  vector = combine(vector, shuffle<[](int lane) { return lane ^ kStep; }>(vector, vector));
  if constexpr (kStep == 1) {
    return vector[0] + 0;
  } else {
    return fold_lanes<kStep / 2>(vector, combine);
  }
}

template <class V>
inline auto sum_lanes(V vector) {
  return fold_lanes(vector, [](V a, V b) { return a + b; });
}

namespace transposition {

// Interleaves rows within each 16-byte group of lanes, where shuffles are cheapest.
template <class T>
inline void zip_groups(Vec<T>* rows) {
  constexpr int kAll = kLanes<T>, kGroup = 16 / sizeof(T);
  constexpr auto low = [](int i) { return i / kGroup * kGroup + i % kGroup / 2 + i % 2 * kAll; };
  constexpr auto high = [](int i) {
    return i / kGroup * kGroup + (kGroup + i % kGroup) / 2 + i % 2 * kAll;
  };
  Vec<T> zipped[kAll];
#pragma GCC unroll 8
  for (int row = 0; row < kAll; row += 2) {
    const int first = row / kGroup * kGroup + row % kGroup / 2;
    zipped[row] = shuffle<low>(rows[first], rows[first + kGroup / 2]);
    zipped[row + 1] = shuffle<high>(rows[first], rows[first + kGroup / 2]);
  }
#pragma GCC unroll 16
  for (int row = 0; row < kAll; ++row) rows[row] = zipped[row];
}

// Exchanges the off-diagonal Block x Block squares, then the larger ones.
template <class T, int Block>
inline void swap_blocks(Vec<T>* rows) {
  constexpr int kAll = kLanes<T>;
  if constexpr (Block < kAll) {
    constexpr auto low = [](int i) { return i & Block ? kAll + i - Block : i; };
    constexpr auto high = [](int i) { return i & Block ? kAll + i : i + Block; };
#pragma GCC unroll 16
    for (int row = 0; row < kAll; ++row) {
      if (row & Block) continue;
      const Vec<T> upper = rows[row], lower = rows[row + Block];
      rows[row] = shuffle<low>(upper, lower);
      rows[row + Block] = shuffle<high>(upper, lower);
    }
    swap_blocks<T, 2 * Block>(rows);
  }
}

}  // namespace transposition

// Transposes kLanes vectors in registers. For 4- and 8-byte T.
template <class T>
[[gnu::always_inline]] inline void transpose(Vec<T>* rows) {
  transposition::zip_groups<T>(rows);
  if constexpr (sizeof(T) == 4) transposition::zip_groups<T>(rows);
  transposition::swap_blocks<T, 16 / sizeof(T)>(rows);
}

}  // namespace emery::EMERY_ISA
