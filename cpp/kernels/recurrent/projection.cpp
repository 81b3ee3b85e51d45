#include "kernels/recurrent/projection.h"

#include "core/parallel.h"

namespace emery::EMERY_ISA::recurrent {
namespace {

using namespace matmul;

// Terms summed in registers at once. A panel of them stays in the level 1 cache, or nearly.
constexpr int64_t kDepthBlock = 256;

// One block of terms: `columns` columns in panels, each `depth` rows of kTileColumns.
template <class T>
struct Block {
  const T* panels;
  int64_t depth, columns;
  const T* a;
  int64_t a_stride;
  const T* start;  // What the sums are added to.
  int64_t start_stride;
  T* sums;
  int64_t sums_stride;
};

// `Rows` rows from i on, by `Panels` panels from column j on.
template <class T, int Rows, int Panels, int Vectors = kTileVectors>
[[gnu::noinline]] void multiply_tiles(const Block<T>& p, int64_t i, int64_t j) {
  constexpr int kWidth = kTileColumns<T>, kFewer = Vectors - 1;
  if constexpr (Panels == 1 && kFewer > 0) {
    if (p.columns - j <= kFewer * kLanes<T>) return multiply_tiles<T, Rows, 1, kFewer>(p, i, j);
  }
  const T *a = p.a + i * p.a_stride, *b = p.panels + j * p.depth;

  const int64_t panel_size = p.depth * kWidth;
  Tile<T, Rows, Vectors> tiles[Panels];
  if constexpr (Panels == 1) {
    tiles[0].accumulate(a, p.a_stride, 1, b, kWidth, p.depth);
  } else {
    for (int64_t k = 0; k < p.depth; ++k) {
#pragma GCC unroll 4
      for (int t = 0; t < Panels; ++t) {
        tiles[t].accumulate(a + k, p.a_stride, 1, b + t * panel_size + k * kWidth, kWidth, 1);
      }
    }
  }
  const T* start = p.start + i * p.start_stride + j;
  T* sums = p.sums + i * p.sums_stride + j;
  const int64_t start_stride = p.start_stride, sums_stride = p.sums_stride;
#pragma GCC unroll 8
  for (int r = 0; r < Rows; ++r, start += start_stride, sums += sums_stride) {
#pragma GCC unroll 8
    for (int v = 0; v < Panels * Vectors; ++v) {
      store(sums + v * kLanes<T>,
            tiles[v / Vectors].sums[r][v % Vectors] + load(start + v * kLanes<T>));
    }
  }
}

// All the rows by the panel at column j.
template <class T, int Rows = kTileRows>
inline void multiply_panel(const Block<T>& p, int64_t rows, int64_t j, int64_t i = 0) {
  for (; next_height(rows - i, kTileRows) == Rows; i += Rows) multiply_tiles<T, Rows, 1>(p, i, j);
  if constexpr (Rows > 1) {
    if (i < rows) multiply_panel<T, Rows - 1>(p, rows, j, i);
  }
}

// A row or two take several panels at once, since fewer than eight sums would wait on each other.
template <class T, int Rows>
void multiply_block(const Block<T>& p, int64_t rows, bool backwards) {
  constexpr int kPanels = max(1, 8 / (Rows * kTileVectors));
  constexpr int64_t kStep = kPanels * kTileColumns<T>;
  const int64_t steps = divide_up(p.columns, kStep);
  for (int64_t step = 0; step < steps; ++step) {
    int64_t j = (backwards ? steps - 1 - step : step) * kStep;
    if (kPanels > 1 && j + kStep <= p.columns) {
      multiply_tiles<T, Rows, kPanels>(p, 0, j);
    } else {
      for (const int64_t end = min(j + kStep, p.columns); j < end; j += kTileColumns<T>) {
        multiply_panel(p, rows, j);
      }
    }
  }
}

}  // namespace

template <class T>
int64_t Projection<T>::block_depth() const {
  return even_block(depth, kDepthBlock, kLanes<T>);
}

// Where a column starts in the block that begins with `first_term`.
template <class T>
T* Projection<T>::place(int64_t slab, int64_t first_term, int64_t column) const {
  const int64_t terms = min(block_depth(), depth - first_term), within = column % kTileColumns<T>;
  return packed + slab * slab_size() + (first_term + 1) * gates * slab_width +
         (column - within) * terms + within;
}

// A few rows at a time, so that reads run along the weights' rows and writes along the panels.
template <class T>
void Projection<T>::pack_rows(int64_t slab, int64_t first_term) const {
  constexpr int64_t kRowsAtOnce = 8, kWidth = kTileColumns<T>;
  const int64_t terms = min(block_depth(), depth - first_term);
  const int64_t columns = min(slab_width, units - slab * slab_width), stride = weights.row_stride;
  const T* const source = from(weights, first_term, slab * slab_width).data;
  T* const block = place(slab, first_term, 0);
  for (int64_t first = 0; first < terms; first += kRowsAtOnce) {
    for (int64_t j = 0; j < columns; j += kLanes<T>) {
      const int lanes = static_cast<int>(min<int64_t>(kLanes<T>, columns - j));
      T* const target = block + j / kWidth * kWidth * terms + j % kWidth;
      for (int64_t k = first; k < min(first + kRowsAtOnce, terms); ++k) {
        const T* row = source + k * stride + j;
        store(target + k * kWidth, lanes == kLanes<T> ? load(row) : load_first(row, lanes));
      }
    }
  }
}

template <class T>
void Projection<T>::pack_columns(int64_t slab, int64_t column) const {
  constexpr int kWidth = kTileColumns<T>;
  const int64_t stride = gate_stride(slab), unit = slab * slab_width + column % stride;
  if (column >= gates * stride) return;
  const int64_t count = min<int64_t>(kLanes<T>, units - unit), block = block_depth();
  for (int64_t first = 0; first < depth; first += block) {
    const int64_t terms = min(block, depth - first);
    T* const target = place(slab, first, column);
    for (int64_t k = 0; count < kLanes<T> && k < terms; ++k) store(target + k * kWidth, Vec<T>{});
    transpose_matrix(from(weights, first, column / stride * units + unit).data,
                     weights.column_stride, target, kWidth, count, terms);
  }
}

// Threads take the slabs in order, as they will in the steps.
template <class T>
void Projection<T>::pack(T* memory) {
  packed = memory;
  const bool by_rows = gates == 1 && weights.column_stride == 1;
  const int64_t pieces = by_rows ? divide_up(depth, block_depth()) : gates * slab_width / kLanes<T>;
  parallel_for(slabs() * pieces, 0.5 * slab_size() / pieces, [&](int64_t begin, int64_t end) {
    for (int64_t item = begin; item < end; ++item) {
      const int64_t slab = item / pieces, piece = item % pieces;
      if (piece == 0) write_bias(slab, packed + slab * slab_size());
      by_rows ? pack_rows(slab, piece * block_depth()) : pack_columns(slab, piece * kLanes<T>);
    }
  });
}

template <class T>
void Projection<T>::apply(int64_t slab, const Rows& rows) const {
  if (!packed) {
    return gemm<T>({rows.count,
                    gates * units,
                    depth,
                    {rows.a, rows.a_stride, 1},
                    weights,
                    rows.sums,
                    rows.sums_stride,
                    bias,
                    rows.accumulate});
  }
  const T* const base = packed + slab * slab_size();
  const int64_t block = block_depth();
  for (int64_t first = 0; first < depth; first += block) {
    const bool adds = rows.accumulate || first > 0;
    const Block<T> p{.panels = place(slab, first, 0),
                     .depth = min(block, depth - first),
                     .columns = gates * gate_stride(slab),
                     .a = rows.a + first,
                     .a_stride = rows.a_stride,
                     .start = adds ? rows.sums : base,
                     .start_stride = adds ? rows.sums_stride : 0,
                     .sums = rows.sums,
                     .sums_stride = rows.sums_stride};
    const auto multiply = rows.count == 1   ? multiply_block<T, 1>
                          : rows.count == 2 ? multiply_block<T, 2>
                                            : multiply_block<T, kTileRows>;
    multiply(p, rows.count, rows.backwards);
  }
}

template <class T>
void Projection<T>::write_bias(int64_t slab, T* sums) const {
  const int64_t stride = gate_stride(slab), first = slab * slab_width;
  for (int64_t gate = 0; gate < gates; ++gate) {
    for (int64_t u = 0; u < stride; u += kLanes<T>) {
      const int lanes = static_cast<int>(min<int64_t>(kLanes<T>, units - first - u));
      store(sums + gate * stride + u,
            bias ? load_first(bias + gate * units + first + u, lanes) : Vec<T>{});
    }
  }
}

template struct Projection<float>;
template struct Projection<double>;

}  // namespace emery::EMERY_ISA::recurrent
