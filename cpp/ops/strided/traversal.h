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
  // Moves an axis to an earlier place, and those in between back by one.
  void promote(int axis, int place);

  int ndim = 0, operand_count;
  int64_t size[kMaxDims];
  int64_t stride[kMaxDims][kMaxOperands];  // In bytes.
};

// A traversal cut into tiles of a size that depends on the layout alone.
class Tiling {
 public:
  static constexpr int64_t kTileElements = 2048;

  // With kAny, the rows may run along any axis that makes better tiles than the second.
  enum class Order { kAny, kFinestFirst };

  struct Tile {
    int64_t rows, columns;
    Block blocks[kMaxOperands];
  };

  Tiling(const Dims& shape, Tensors operands, Order order = Order::kAny,
         int64_t elements = kTileElements);

  // Calls body(tile) for the tiles from `begin` up to `end`.
  template <class Body>
  void each(int64_t begin, int64_t end, const Body& body) const {
    Cursor cursor;
    seek(cursor, begin);
    for (int64_t index = begin; index < end; ++index) {
      if (index > begin) advance(cursor);
      body(cursor.tile);
    }
  }

  Traversal traversal;
  int64_t rows, columns, count;

 private:
  struct Cursor {
    Tile tile;
    int64_t position[kMaxDims];
  };

  int64_t step(int axis) const { return axis == 0 ? columns : axis == 1 ? rows : 1; }
  void seek(Cursor& cursor, int64_t index) const;
  void advance(Cursor& cursor) const;
  void shift(Cursor& cursor, int axis, int64_t distance) const;

  // The axes that hold more than one tile, in the order in which they advance.
  int cut_axes_[kMaxDims], cut_count_ = 0;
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
