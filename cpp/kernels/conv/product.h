#pragma once

#include "kernels/tile.h"

namespace emery::EMERY_ISA::conv {

// The steps that are summed at a time: their rows of B should fill half of a 32 KB L1 cache.
inline constexpr int64_t kProductDepth = kVectorBytes * kTileVectors > 64 ? 128 : 256;

// A matrix product whose A is read through two tables of offsets, and so is never laid out:
//   C(i, v) = sum over k of a[a_rows[i] + a_steps[k]] * B(k, v)
// where B(k, v) is the vector at b + k * kLanes + v * b_stride, and C(i, v) the one at
// c + c_rows[i] + v * c_stride. Every convolution is this product; pixels are its rows in a pass
// and its steps in a weight gradient. A result's bits do not depend on `rows` or `vectors`.
template <class T>
struct Product {
  int64_t rows, depth;
  int64_t vectors;  // At most kTileVectors.
  const T* a;
  const int64_t *a_rows, *a_steps;
  const T* b;
  int64_t b_stride;
  T* c;
  const int64_t* c_rows;
  int64_t c_stride;
  bool accumulate = false;
  bool lanewise = false;  // A's elements are vectors too, and each lane is a product of its own.
  const T* upcoming = nullptr;  // The next product's A, if it is contiguous: fetched meanwhile.
};

template <class T>
void multiply(const Product<T>& product);

// Rough cycles for one multiply-add of vectors. Loads limit a tile that shares fewer of them.
constexpr double product_cycles(int64_t vectors, bool lanewise = false) {
  return vectors == 1 || lanewise ? 0.68 : 0.55;
}

// The offset of a channel in an A whose vectors each hold kLanes channels, or one if `apart`.
template <class T>
int64_t channel_offset(int64_t channel, int64_t vector_stride, bool apart) {
  if (apart) return channel * vector_stride;
  return channel / kLanes<T> * vector_stride + channel % kLanes<T>;
}

// Writes the offsets of `count` channels, plus `first`.
template <class T>
void list_channels(int64_t count, int64_t vector_stride, int64_t first, bool apart,
                   int64_t* offsets) {
  for (int64_t i = 0; i < count; ++i)
    offsets[i] = first + channel_offset<T>(i, vector_stride, apart);
}

// Writes the offsets of `count` adjacent vectors.
template <class T>
void list_vectors(int64_t count, int64_t* offsets) {
  for (int64_t i = 0; i < count; ++i) offsets[i] = i * kLanes<T>;
}

}  // namespace emery::EMERY_ISA::conv
