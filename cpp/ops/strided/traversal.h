#pragma once

// The strided-iteration engine under all elementwise ops, reductions and indexing. It turns any
// operands into small tiles, so that kernels only ever see contiguous arrays of one type.

#include "core/tensor.h"
#include "kernels/copy.h"

namespace emery {

inline constexpr int kMaxOperands = 5;

// A set of axes, one bit each.
using AxisSet = uint32_t;
inline constexpr AxisSet kAllAxes = ~AxisSet{0};
inline bool contains(AxisSet axes, int axis) { return axes >> axis & 1; }

// The axes of `shape` from the one that the operands step along most finely to the coarsest.
// Earlier operands decide first. Operands are broadcast to `shape`.
Dims axes_from_finest(const Dims& shape, Tensors operands);

// Some axes of a shape, finest first, with neighbours merged where every operand allows it.
// There are always at least two: columns (axis 0) and rows (axis 1).
struct Traversal {
  Traversal(const Dims& shape, Tensors operands, AxisSet axes = kAllAxes);

  // The number of positions on the axes from `first` on.
  int64_t count_from(int first) const;
  // Each operand's byte offset at one of those positions.
  void locate(int64_t position, int first, int64_t* offsets) const;

  int ndim = 0, operand_count;
  int64_t size[kMaxDims];
  int64_t stride[kMaxDims][kMaxOperands];  // In bytes.
};

// A traversal cut into tiles of a size that depends on the layout alone.
class Tiling {
 public:
  static constexpr int64_t kTileElements = 2048;

  struct Tile {
    int64_t rows, columns;
    Block blocks[kMaxOperands];
  };

  Tiling(const Dims& shape, Tensors operands, int64_t elements = kTileElements);
  Tile tile(int64_t index) const;

  const Traversal traversal;
  int64_t rows, columns, count;

 private:
  int64_t row_tiles_, column_tiles_;
  char* data_[kMaxOperands];
};

// Calls body with an unsigned integer of `size` bytes, for loops that only move elements.
template <class Body>
decltype(auto) with_item_size(int64_t size, const Body& body) {
  return size == 1   ? body(uint8_t{})
         : size == 2 ? body(uint16_t{})
         : size == 4 ? body(uint32_t{})
                     : body(uint64_t{});
}

// Copies a block into contiguous rows of another type, and back. `spare` has room for the block at
// 8 bytes an element.
void gather_block(char* rows_out, DType to, const Block& source, DType from, int64_t rows,
                  int64_t columns, char* spare);
void scatter_block(const Block& target, DType to, char* rows_in, DType from, int64_t rows,
                   int64_t columns, char* spare);

}  // namespace emery
