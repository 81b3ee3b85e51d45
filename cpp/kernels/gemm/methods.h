#pragma once

// The ways to compute a product on one thread. Within a method an element's bits depend only on its
// own row of a and column of b, so threads may divide c in any way.

#include "kernels/gemm/matrix.h"
#include "kernels/tile.h"

namespace emery::EMERY_ISA::matmul {

// What the blocking assumes of one core's data caches. Wider vectors come with a larger level 2.
inline constexpr int64_t kLevel1Bytes = 32 << 10;
inline constexpr int64_t kLevel2Bytes = kVectorBytes == 64 ? 1 << 20 : 512 << 10;

// Terms summed before c is updated. A strip of a then fills 12 KB or 24 KB.
inline constexpr int64_t kTileDepth = 512;

template <class T>
inline int64_t depth_block(const Gemm<T>& product) {
  return even_block(product.k, kTileDepth, kLanes<T>);
}

// Outer products of a's columns and b's rows, summed in register tiles. Takes any strides, and
// copies an operand only where reading it in place would be slower.
template <class T>
void multiply_by_tiles(const Gemm<T>& product);
template <class T>
double tile_cycles(const Gemm<T>& product);

// The same sums, bit for bit, for few rows: b passes through the registers once, along its rows,
// which must be contiguous. n is a multiple of kTileColumns.
template <class T>
void multiply_by_streaming(const Gemm<T>& product);

// The same sums again, without the terms in which a is zero, as half of it is after a ReLU.
// `density` is the share of a that is not.
template <class T>
void multiply_skipping_zeros(const Gemm<T>& product);
template <class T>
double skipping_cycles(const Gemm<T>& product, double density);
template <class T>
double estimate_density(const Gemm<T>& product);

// Dot products with the vectors along k. The narrow operand is copied if k is not its contiguous
// axis; the other must have k contiguous, and is read once, in place.
enum class Narrow { a, b };
template <class T>
void multiply_by_dots(const Gemm<T>& product, Narrow narrow);
template <class T>
double dot_cycles(const Gemm<T>& product, Narrow narrow);

// For m = n = 1, with both vectors contiguous.
template <class T>
void multiply_vectors(const Gemm<T>& product);

// A batch of tiny products, one to a lane, with no bias and nothing to add to. They go in groups,
// and the cycles are those of a group.
template <class T>
inline constexpr int64_t kGroupMembers = 4 * kLanes<T>;
template <class T>
void multiply_lanewise(const Gemm<T>& first, const GemmOffsets* offsets, int64_t count);
template <class T>
double lanewise_cycles(const Gemm<T>& product);

}  // namespace emery::EMERY_ISA::matmul
