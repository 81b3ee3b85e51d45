#include "kernels/conv/product.h"

#include "kernels/conv/blocks.h"

namespace emery::EMERY_ISA::conv {
namespace {

// Brings the next product's A into L2 as fast as this one's is used. The processor would not
// foresee it, since a tile reads A in short pieces. The address may run past the end.
template <class T>
class Prefetch {
 public:
  explicit Prefetch(const Product<T>& p)
      : address_(reinterpret_cast<uintptr_t>(p.upcoming ? p.upcoming : p.a)),
        step_(p.upcoming ? kTileRows * sizeof(T) : 0) {}

  void advance() {
    __builtin_prefetch(reinterpret_cast<const void*>(address_), 0, 2);
    address_ += step_;
  }

 private:
  uintptr_t address_, step_;
};

template <class T, int Rows, int Vectors, bool Lanewise>
[[gnu::always_inline]] inline void multiply_tile(const Product<T>& p, const int64_t* a_rows,
                                                 const int64_t* c_rows, Prefetch<T>& prefetch) {
  const T* a[Rows];
#pragma GCC unroll 16
  for (int i = 0; i < Rows; ++i) a[i] = p.a + a_rows[i];

  Vec<T> sums[Rows][Vectors] = {};
  const T* b = p.b;
  const int64_t b_stride = p.b_stride;
#pragma GCC unroll 2
  for (const int64_t *step = p.a_steps, *end = step + p.depth; step != end; ++step) {
    Vec<T> factors[Vectors];
#pragma GCC unroll 4
    for (int v = 0; v < Vectors; ++v) factors[v] = load(b + v * b_stride);
    b += kLanes<T>;
    // Narrower tiles have no load to spare.
    if constexpr (Vectors > 1 && !Lanewise) prefetch.advance();
#pragma GCC unroll 16
    for (int i = 0; i < Rows; ++i) {
      const Vec<T> value = Lanewise ? load(a[i] + *step) : broadcast(a[i][*step]);
#pragma GCC unroll 4
      for (int v = 0; v < Vectors; ++v) sums[i][v] += value * factors[v];
    }
  }

  T* c[Rows];
  const int64_t c_stride = p.c_stride;
#pragma GCC unroll 16
  for (int i = 0; i < Rows; ++i) c[i] = p.c + c_rows[i];
  // All loads come before the stores, since a row may appear twice.
  if (p.accumulate) {
#pragma GCC unroll 16
    for (int i = 0; i < Rows; ++i) {
#pragma GCC unroll 4
      for (int v = 0; v < Vectors; ++v) sums[i][v] += load(c[i] + v * c_stride);
    }
  }
#pragma GCC unroll 16
  for (int i = 0; i < Rows; ++i) {
#pragma GCC unroll 4
    for (int v = 0; v < Vectors; ++v) store(c[i] + v * c_stride, sums[i][v]);
  }
}

// Tiles are three, two or one thirds high. The lowest has too few sums to hide the latency of
// multiplication, so four thirds are split evenly.
template <class T, int Vectors, bool Lanewise>
[[gnu::noinline]] void multiply_rows(const Product<T>& p) {
  constexpr int kThird = 10 * Vectors < kRegisters ? 3 : 2;
  const int64_t *a_rows = p.a_rows, *c_rows = p.c_rows;
  Prefetch<T> prefetch(p);
  int64_t left = p.rows;
  for (; left == 3 * kThird || left > 4 * kThird; left -= 3 * kThird) {
    multiply_tile<T, 3 * kThird, Vectors, Lanewise>(p, a_rows, c_rows, prefetch);
    a_rows += 3 * kThird;
    c_rows += 3 * kThird;
  }
  if (left == 0) return;

  // The last row is repeated to fill the last tile.
  int64_t a_rest[4 * kThird], c_rest[4 * kThird];
#pragma GCC unroll 16
  for (int64_t i = 0; i < 4 * kThird; ++i) {
    a_rest[i] = a_rows[min(i, left - 1)];
    c_rest[i] = c_rows[min(i, left - 1)];
  }
  const int64_t thirds = divide_up(left, kThird);
  if (thirds == 1) return multiply_tile<T, kThird, Vectors, Lanewise>(p, a_rest, c_rest, prefetch);
  if (thirds == 3)
    return multiply_tile<T, 3 * kThird, Vectors, Lanewise>(p, a_rest, c_rest, prefetch);
#pragma GCC unroll 1
  for (int64_t i = 0; i < left; i += 2 * kThird) {
    multiply_tile<T, 2 * kThird, Vectors, Lanewise>(p, a_rest + i, c_rest + i, prefetch);
  }
}

template <class T, int Vectors = kTileVectors>
void multiply_vectors(const Product<T>& p) {
  if constexpr (Vectors > 1) {
    if (p.vectors < Vectors) return multiply_vectors<T, Vectors - 1>(p);
  }
  p.lanewise ? multiply_rows<T, Vectors, true>(p) : multiply_rows<T, Vectors, false>(p);
}

}  // namespace

template <class T>
void multiply(const Product<T>& product) {
  if (product.depth <= kProductDepth) return multiply_vectors(product);
  const Split steps(product.depth, kProductDepth);
  Product<T> part = product;
  for (int64_t i = 0; i < steps.count; ++i) {
    part.depth = steps[i].count;
    multiply_vectors(part);
    part.a_steps += part.depth;
    part.b += part.depth * kLanes<T>;
    part.accumulate = true;
    if (part.upcoming) part.upcoming += part.rows * part.depth;
  }
}

template void multiply(const Product<float>&);
template void multiply(const Product<double>&);

}  // namespace emery::EMERY_ISA::conv
