#include "ops/strided/traversal.h"

#include <algorithm>

#include "core/integer.h"

namespace emery {
namespace {

int64_t broadcast_stride(const Tensor& operand, int ndim, int axis) {
  const int own = axis - (ndim - operand.ndim());
  return own < 0 || operand.shape()[own] == 1 ? 0 : operand.strides()[own];
}

// Negative if axis a is finer than b, positive if coarser, zero if no operand tells.
int compare_axes(int ndim, Tensors operands, int a, int b) {
  for (const Tensor& operand : operands) {
    const int64_t first = std::abs(broadcast_stride(operand, ndim, a));
    const int64_t second = std::abs(broadcast_stride(operand, ndim, b));
    if (first != 0 && second != 0 && first != second) return first < second ? -1 : 1;
  }
  return 0;
}

Block contiguous_block(char* data, DType dtype, int64_t columns) {
  return {data, columns * item_size(dtype), item_size(dtype)};
}

void convert(char* target, DType to, const void* source, DType from, int64_t count) {
  kernels<CopyKernels>().converter(from, to)(target, &source, count);
}

// Whether converting row by row beats a pass through the spare buffer.
bool has_long_rows(const Block& block, DType dtype, int64_t rows, int64_t columns) {
  return (block.column_stride == item_size(dtype) || columns == 1) && (rows == 1 || columns >= 32);
}

// The axis along which the rows of a tile should run.
int choose_row_axis(const Traversal& t, Tensors operands) {
  // Starting a tile costs about as much as moving kTileCost elements, and a row kRowCost.
  constexpr int64_t kTileCost = 256, kRowCost = 12, kShortestTransposed = 8;
  for (int i = 0; i < t.operand_count && t.size[0] >= kShortestTransposed; ++i) {
    const int64_t size = operands[i].item_size();
    for (int d = 2; d < t.ndim && t.stride[0][i] > size; ++d) {
      if (t.stride[d][i] == size && t.size[d] >= kShortestTransposed) return d;
    }
  }
  int best = 1;
  if (t.size[1] * (t.size[0] + kRowCost) >= kTileCost) return best;
  // Rows that lie further apart than this would use too little of the cache.
  constexpr int64_t kFurthestRows = 256;
  for (int64_t d = 2, apart = t.size[0] * t.size[1]; d < t.ndim && apart <= kFurthestRows;
       apart *= t.size[d++]) {
    if (t.size[d] > 2 * t.size[best]) best = d;
  }
  return best;
}

}  // namespace

Dims axes_from_finest(const Dims& shape, Tensors operands) {
  const int ndim = shape.size();
  Dims order = shape;
  for (int i = 0; i < ndim; ++i) order[i] = ndim - 1 - i;
  // An insertion sort that looks past undecided pairs, since the order is only partial.
  for (int next = 1; next < ndim; ++next) {
    for (int moving = next, before = next - 1; before >= 0; --before) {
      const int verdict = compare_axes(ndim, operands, order[before], order[moving]);
      if (verdict < 0) break;
      if (verdict > 0) {
        std::swap(order[before], order[moving]);
        moving = before;
      }
    }
  }
  return order;
}

Traversal::Traversal(const Dims& shape, Tensors operands, AxisSet axes)
    : operand_count(static_cast<int>(operands.size())) {
  for (int64_t axis : axes_from_finest(shape, operands)) {
    if (!contains(axes, axis) || shape[axis] == 1) continue;
    bool continues = ndim > 0;
    for (int i = 0; i < operand_count; ++i) {
      stride[ndim][i] = broadcast_stride(operands[i], shape.size(), axis) * operands[i].item_size();
      continues = continues && stride[ndim][i] == stride[ndim - 1][i] * size[ndim - 1];
    }
    if (continues) {
      size[ndim - 1] *= shape[axis];
    } else {
      size[ndim++] = shape[axis];
    }
  }
  for (; ndim < 2; ++ndim) {
    size[ndim] = 1;
    for (int i = 0; i < operand_count; ++i) stride[ndim][i] = ndim ? 0 : operands[i].item_size();
  }
}

int64_t Traversal::count_from(int first) const {
  int64_t count = 1;
  for (int d = first; d < ndim; ++d) count *= size[d];
  return count;
}

void Traversal::locate(int64_t position, int first, int64_t* offsets) const {
  for (int i = 0; i < operand_count; ++i) offsets[i] = 0;
  for (int d = first; position != 0; ++d) {
    const int64_t outer = position < size[d] ? 0 : position / size[d];
    for (int i = 0; i < operand_count; ++i)
      offsets[i] += (position - outer * size[d]) * stride[d][i];
    position = outer;
  }
}

void Traversal::promote(int axis, int place) {
  for (int d = axis; d > place; --d) {
    std::swap(size[d], size[d - 1]);
    std::swap(stride[d], stride[d - 1]);
  }
}

Tiling::Tiling(const Dims& shape, Tensors operands, Order order, int64_t elements)
    : traversal(shape, operands) {
  const Traversal& t = traversal;
  const int row_axis = order == Order::kAny && t.ndim > 2 ? choose_row_axis(t, operands) : 1;
  traversal.promote(row_axis, 1);
  bool transposes = false;
  for (int i = 0; i < t.operand_count; ++i) {
    data_[i] = operands[i].data();
    transposes |= t.stride[1][i] > 0 && t.stride[1][i] < t.stride[0][i];
  }
  // A squarish tile uses whole cache lines of operands that run either way.
  const int64_t least_rows = transposes ? std::min<int64_t>(t.size[1], 32) : 1;
  columns = std::min(t.size[0], least_rows == 1 ? elements : elements / least_rows);
  rows = t.size[1] == 1 ? 1 : std::min(t.size[1], elements / columns);
  if (row_axis > 1 && !transposes) {
    // The tiles that interleave should find their shared lines still in the L1 cache.
    const int64_t apart = t.count_from(0) / t.count_from(row_axis + 1) / t.size[1];
    rows = std::clamp<int64_t>(2 * elements / apart, 1, rows);
  }
  count = 1;
  for (int place = 0; place < t.ndim; ++place) {
    // The axes advance in their first order, so that memory is still passed over once.
    const int axis = place == 0 || place > row_axis ? place : place == row_axis ? 1 : place + 1;
    if (t.size[axis] == step(axis)) continue;
    cut_axes_[cut_count_++] = axis;
    count *= divide_up(t.size[axis], step(axis));
  }
}

inline void Tiling::shift(Cursor& cursor, int axis, int64_t distance) const {
  const int64_t left = traversal.size[axis] - (cursor.position[axis] += distance);
  for (int i = 0; i < traversal.operand_count; ++i)
    cursor.tile.blocks[i].data += distance * traversal.stride[axis][i];
  if (axis == 0) cursor.tile.columns = std::min(columns, left);
  if (axis == 1) cursor.tile.rows = std::min(rows, left);
}

void Tiling::seek(Cursor& cursor, int64_t index) const {
  const Traversal& t = traversal;
  cursor.tile.rows = rows;
  cursor.tile.columns = columns;
  for (int i = 0; i < t.operand_count; ++i)
    cursor.tile.blocks[i] = {data_[i], t.stride[1][i], t.stride[0][i]};
  for (int k = 0; k < cut_count_; ++k) {
    const int axis = cut_axes_[k];
    cursor.position[axis] = 0;
    if (index == 0) continue;
    const int64_t tiles = divide_up(t.size[axis], step(axis));
    shift(cursor, axis, index % tiles * step(axis));
    index /= tiles;
  }
}

void Tiling::advance(Cursor& cursor) const {
  for (const int* axis = cut_axes_;; ++axis) {
    const int64_t position = cursor.position[*axis];
    if (position + step(*axis) < traversal.size[*axis]) return shift(cursor, *axis, step(*axis));
    shift(cursor, *axis, -position);
  }
}

void gather_block(char* rows_out, DType to, const Block& source, DType from, int64_t rows,
                  int64_t columns, char* spare) {
  const CopyKernels& copy = kernels<CopyKernels>();
  const Block target = contiguous_block(rows_out, to, columns);
  if (from == to) return copy.mover(item_size(to))(target, source, rows, columns);
  if (source.column_stride == 0 && source.row_stride == 0) {
    convert(spare, to, source.data, from, 1);
    copy.mover(item_size(to))(target, {spare, 0, 0}, 1, rows * columns);
  } else if (has_long_rows(source, from, rows, columns)) {
    for (int64_t r = 0; r < rows; ++r) {
      convert(rows_out + r * target.row_stride, to, source.data + r * source.row_stride, from,
              columns);
    }
  } else {
    copy.mover(item_size(from))(contiguous_block(spare, from, columns), source, rows, columns);
    convert(rows_out, to, spare, from, rows * columns);
  }
}

void scatter_block(const Block& target, DType to, char* rows_in, DType from, int64_t rows,
                   int64_t columns, char* spare) {
  if (from != to) {
    if (rows == 1 && target.column_stride == item_size(to)) {
      return convert(target.data, to, rows_in, from, columns);
    }
    convert(spare, to, rows_in, from, rows * columns);
    rows_in = spare;
  }
  kernels<CopyKernels>().mover(item_size(to))(target, contiguous_block(rows_in, to, columns), rows,
                                              columns);
}

}  // namespace emery
