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

Tiling::Tiling(const Dims& shape, Tensors operands, int64_t elements) : traversal(shape, operands) {
  const Traversal& t = traversal;
  bool transposes = false;
  for (int i = 0; i < t.operand_count; ++i) {
    data_[i] = operands[i].data();
    transposes |= t.stride[1][i] > 0 && t.stride[1][i] < t.stride[0][i];
  }
  // A squarish tile uses whole cache lines of operands that run either way.
  const int64_t least_rows = transposes ? std::min<int64_t>(t.size[1], 32) : 1;
  columns = std::min(t.size[0], least_rows == 1 ? elements : elements / least_rows);
  rows = t.size[1] == 1 ? 1 : std::min(t.size[1], elements / columns);
  column_tiles_ = columns == t.size[0] ? 1 : divide_up(t.size[0], columns);
  row_tiles_ = rows == t.size[1] ? 1 : divide_up(t.size[1], rows);
  count = column_tiles_ * row_tiles_ * t.count_from(2);
}

Tiling::Tile Tiling::tile(int64_t index) const {
  const Traversal& t = traversal;
  const auto split = [&](int64_t tiles) {
    const int64_t outer = index < tiles ? 0 : tiles == 1 ? index : index / tiles;
    return std::exchange(index, outer) - outer * tiles;
  };
  const int64_t column = split(column_tiles_) * columns, row = split(row_tiles_) * rows;
  int64_t offsets[kMaxOperands];
  t.locate(index, 2, offsets);
  Tile tile;
  tile.rows = std::min(rows, t.size[1] - row);
  tile.columns = std::min(columns, t.size[0] - column);
  for (int i = 0; i < t.operand_count; ++i) {
    char* first = data_[i] + offsets[i] + row * t.stride[1][i] + column * t.stride[0][i];
    tile.blocks[i] = {first, t.stride[1][i], t.stride[0][i]};
  }
  return tile;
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
