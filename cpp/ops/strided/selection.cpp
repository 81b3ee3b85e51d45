#include "ops/strided/selection.h"

#include <algorithm>
#include <atomic>
#include <limits>

#include "autograd/history.h"
#include "core/parallel.h"
#include "ops/creation.h"
#include "ops/strided/map.h"
#include "ops/strided/traversal.h"

namespace emery {
namespace {

// Turns an index on one axis into a byte offset.
struct Axis {
  int64_t size, stride;  // The size is 0 where no index is negative.
  // Only these positions are read or written.
  uint64_t first = 0, count = std::numeric_limits<int64_t>::max();

  int64_t position(int64_t index) const { return index < 0 ? index + size : index; }
  bool covers(int64_t position) const { return position - first < count; }
};

// The source as the selection walks it, plus one index that says how far to jump from there.
struct Lookup {
  Tensor window, index;
  Axis axis;
};

// An expanded index costs only its distinct elements.
Tensor packed_index(const Tensor& given) {
  Dims distinct = given.shape();
  for (int d = 0; d < given.ndim(); ++d) {
    if (given.stride(d) == 0) distinct[d] = std::min<int64_t>(distinct[d], 1);
  }
  return packed(distinct == given.shape() ? given : given.alias(distinct, given.strides()),
                DType::Int64);
}

void check_index(const Selection& selection, const Tensor& source, int axis, const Tensor& index) {
  check_bounds(selection.op, selection.out_of_range, index, axis, source.size(axis),
               selection.allows_negative);
}

// Inputs: the offset so far, an index, and that axis's size and stride.
void add_offsets(void* output, const void* const* inputs, int64_t count) {
  const auto* const* in = reinterpret_cast<const int64_t* const*>(inputs);
  const Axis axis{*in[2], *in[3]};
  for (int64_t i = 0; i < count; ++i)
    static_cast<int64_t*>(output)[i] = in[0][i] + axis.position(in[1][i]) * axis.stride;
}

// Several indices are checked here, as they are merged. A single one is left to the caller.
Lookup look_up(const Tensor& source, const Selection& selection, Tensors indices) {
  Dims strides = selection.shape;
  for (int d = 0; d < strides.size(); ++d)
    strides[d] = selection.walked[d] < 0 ? 0 : source.stride(selection.walked[d]);
  const Tensor window = source.alias(selection.shape, strides);
  const auto axis_at = [&](size_t i) {
    return Axis{selection.allows_negative ? source.size(selection.indexed[i]) : 0,
                source.stride(selection.indexed[i]) * source.item_size(), 0,
                static_cast<uint64_t>(source.size(selection.indexed[i]))};
  };
  if (indices.size() == 1) return {window, packed_index(indices[0]), axis_at(0)};

  Tensor offsets = Operand(0);
  for (size_t i = 0; i < indices.size(); ++i) {
    const Tensor index = packed_index(indices[i]);
    check_index(selection, source, selection.indexed[i], index);
    Tensor total =
        empty(broadcast_shapes(selection.op, offsets.shape(), index.shape()), DType::Int64);
    map({add_offsets, DType::Int64, DType::Int64, 1}, total,
        {offsets, index, Operand(axis_at(i).size), Operand(axis_at(i).stride)});
    offsets = std::move(total);
  }
  return {window, offsets, {0, 1}};
}

// The tile's blocks are those of the dense tensor, the window and the index. Returns whether the
// axis covered every index.
using TileLoop = bool (*)(const Tiling::Tile&, Axis);

template <class T, void (*transfer)(T& dense, T& indexed)>
bool transfer_tile(const Tiling::Tile& tile, Axis axis) {
  const Block dense = tile.blocks[0], window = tile.blocks[1], index = tile.blocks[2];
  const int64_t columns = tile.columns, dense_step = dense.column_stride / int64_t{sizeof(T)},
                window_step = window.column_stride / int64_t{sizeof(T)},
                index_step = index.column_stride / int64_t{sizeof(int64_t)};
  const bool within_a_row = axis.size == 0 && axis.first == 0 && axis.stride == sizeof(T) &&
                            window_step == 0 && dense_step == 1 && index_step == 1;
  bool covered = true;
  for (int64_t row = 0; row < tile.rows; ++row) {
    T* const plain = reinterpret_cast<T*>(dense.data + row * dense.row_stride);
    const auto* const indices =
        reinterpret_cast<const int64_t*>(index.data + row * index.row_stride);
    const auto line_at = [&, origin = window.data + row * window.row_stride](int64_t position) {
      return reinterpret_cast<T*>(origin + position * axis.stride);
    };
    if (index_step == 0) {
      const int64_t position = axis.position(*indices);
      if (!axis.covers(position)) {
        covered = false;
      } else if (T* const line = line_at(position); dense_step == 1 && window_step == 1) {
#pragma omp simd
        for (int64_t j = 0; j < columns; ++j) transfer(plain[j], line[j]);
      } else {
#pragma GCC unroll 4
        for (int64_t j = 0; j < columns; ++j)
          transfer(plain[j * dense_step], line[j * window_step]);
      }
      continue;
    }
    int64_t j = 0;
    if (within_a_row) {
      T* const line = line_at(0);
      // Loading several indices first keeps them from waiting for the stores in between.
      for (; j + 4 <= columns; j += 4) {
        const uint64_t a = indices[j], b = indices[j + 1], c = indices[j + 2], d = indices[j + 3];
        if (a >= axis.count || b >= axis.count || c >= axis.count || d >= axis.count) [[unlikely]]
          break;
        transfer(plain[j], line[a]), transfer(plain[j + 1], line[b]);
        transfer(plain[j + 2], line[c]), transfer(plain[j + 3], line[d]);
      }
    }
    for (; j < columns; ++j) {
      if (const int64_t position = axis.position(indices[j * index_step]); axis.covers(position)) {
        transfer(plain[j * dense_step], line_at(position)[j * window_step]);
      } else {
        covered = false;
      }
    }
  }
  return covered;
}

// Reads where each index names a whole contiguous row, as in an embedding.
bool read_rows(const Tiling::Tile& tile, Axis axis) {
  const Block dense = tile.blocks[0], window = tile.blocks[1], index = tile.blocks[2];
  const char* sources[Tiling::kTileElements];
  for (int64_t row = 0; row < tile.rows; ++row) {
    const int64_t position =
        axis.position(*reinterpret_cast<const int64_t*>(index.data + row * index.row_stride));
    if (!axis.covers(position)) return false;
    sources[row] = window.data + row * window.row_stride + position * axis.stride;
  }
  kernels<CopyKernels>().collect_rows(dense, sources, tile.rows,
                                      tile.columns * dense.column_stride);
  return true;
}

template <class T>
void read(T& dense, T& indexed) {
  dense = indexed;
}
template <class T>
void assign(T& dense, T& indexed) {
  indexed = dense;
}
template <class T>
void accumulate(T& dense, T& indexed) {
  indexed += dense;
}

template <class T, bool Largest>
void keep_extreme(T& dense, T& indexed) {
  indexed = (Largest ? dense > indexed : dense < indexed) | (dense != dense) ? dense : indexed;
}

TileLoop read_loop(const Tiling& tiling, int64_t size) {
  const int64_t* const steps = tiling.traversal.stride[0];
  if (steps[0] == size && steps[1] == size && steps[2] == 0) return read_rows;
  return with_item_size(size, []<class T>(T) { return transfer_tile<T, read<T>>; });
}

TileLoop write_loop(Write write, DType dtype) {
  if (write == Write::kAssign)
    return with_item_size(item_size(dtype), []<class T>(T) { return transfer_tile<T, assign<T>>; });
  if (write == Write::kAdd) {
    const auto adding = []<class T>(T) { return transfer_tile<T, accumulate<T>>; };
    return is_floating(dtype) ? with_real(dtype, adding) : with_item_size(item_size(dtype), adding);
  }
  const auto choosing = [write]<class T>(T) {
    return write == Write::kMaximum ? transfer_tile<T, keep_extreme<T, true>>
                                    : transfer_tile<T, keep_extreme<T, false>>;
  };
  return is_floating(dtype) ? with_real(dtype, choosing) : choosing(int64_t{});
}

bool run_tiles(const Tiling& tiling, TileLoop loop, Axis axis, int64_t begin, int64_t end) {
  bool covered = true;
  tiling.each(begin, end, [&](const Tiling::Tile& tile) { covered &= loop(tile, axis); });
  return covered;
}

double cycles_per_element(const Tiling& tiling) {
  return tiling.traversal.stride[0][2] == 0 ? 0.5 : 2;
}

// Repeated indices may meet in one element, so threads take different positions of a walked axis,
// or else, to keep rows whole, of the indexed one.
void write_elements(const Lookup& lookup, const Selection& selection, const Tensor& values,
                    TileLoop loop) {
  const Dims& shape = selection.shape;
  const Tiling whole(shape, {values, lookup.window, lookup.index}, Tiling::Order::kFinestFirst);
  const double cycles = cycles_per_element(whole) * shape.product();
  int axis = 0;
  while (axis < shape.size() && (selection.walked[axis] < 0 || shape[axis] < 2)) ++axis;
  // Splitting the last axis finely would make threads fight over cache lines.
  const int64_t grain = axis == shape.size() - 1 ? 64 : 1;
  const int threads = threads_for(cycles);
  int64_t parts = axis == shape.size() ? 1 : std::clamp<int64_t>(shape[axis] / grain, 1, threads);
  const bool owns_rows = axis == shape.size() - 1 && selection.indexed.size() == 1 &&
                         whole.traversal.stride[0][2] == 0 && whole.columns >= 16 &&
                         lookup.axis.count >= 16u * threads;
  if (owns_rows) parts = threads;
  if (owns_rows || parts == 1) {
    return parallel_for(parts, cycles / parts, [&](int64_t begin, int64_t end) {
      Axis own = lookup.axis;
      own.first = lookup.axis.count / parts * begin;
      own.count = (end == parts ? lookup.axis.count : lookup.axis.count / parts * end) - own.first;
      run_tiles(whole, loop, own, 0, whole.count);
    });
  }
  PoolVector<Tiling> tilings;
  for (int64_t part = 0; part < parts; ++part) {
    const int64_t first = shape[axis] * part / parts,
                  length = shape[axis] * (part + 1) / parts - first;
    const auto cut = [&](const Tensor& tensor) {
      const int own = axis - (shape.size() - tensor.ndim());
      if (own < 0 || tensor.size(own) == 1) return tensor;
      Dims narrowed = tensor.shape();
      narrowed[own] = length;
      return tensor.alias(narrowed, tensor.strides(), first * tensor.stride(own));
    };
    const Tensor window = cut(lookup.window);
    tilings.emplace_back(window.shape(), Tensors{cut(values), window, cut(lookup.index)},
                         Tiling::Order::kFinestFirst);
  }
  parallel_for(parts, cycles / parts, [&](int64_t begin, int64_t end) {
    for (int64_t part = begin; part < end; ++part)
      run_tiles(tilings[part], loop, lookup.axis, 0, tilings[part].count);
  });
}

TensorVector saved_indices(const Backward& pass) {
  TensorVector indices;
  for (size_t i = 0; i < pass.node().saved.size(); ++i)
    indices.push_back(pass.saved(static_cast<int>(i)));
  return indices;
}

}  // namespace

void check_bounds(const char* op, ErrorKind kind, const Tensor& index, int axis, int64_t size,
                  bool allows_negative) {
  const int64_t lowest = allows_negative ? -size : 0;
  const int64_t* values = index.data<int64_t>();
  parallel_for(index.numel(), 0.7, [&](int64_t begin, int64_t end) {
    // Either difference has its sign bit set for a bad index, which even SSE2 can test quickly.
    uint64_t signs = 0;
    const uint64_t low = lowest, high = size - 1,
                   *words = reinterpret_cast<const uint64_t*>(values);
#pragma omp simd reduction(| : signs)
    for (int64_t i = begin; i < end; ++i) signs |= (words[i] - low) | (high - words[i]);
    for (int64_t i = begin; i < end && signs >> 63; ++i) {
      if (values[i] >= lowest && values[i] < size) [[likely]]
        continue;
      fail(kind, {op, ": index ", values[i], " is out of bounds for dimension ", axis,
                  " with size ", size});
    }
  });
}

Tensor take(const Tensor& source, const Selection& selection, Tensors indices) {
  const Lookup lookup = look_up(source, selection, indices);
  Tensor result = empty(selection.shape, source.dtype());
  // Indices are checked as they are used, and looked at again only to say which one is wrong.
  std::atomic<bool> is_suspect{result.numel() == 0 && indices.size() == 1};
  if (result.numel() > 0) {
    const Tiling tiling(selection.shape, {result, lookup.window, lookup.index});
    const TileLoop loop = read_loop(tiling, source.item_size());
    parallel_for(tiling.count, 40 + cycles_per_element(tiling) * tiling.rows * tiling.columns,
                 [&](int64_t begin, int64_t end) {
                   if (!run_tiles(tiling, loop, lookup.axis, begin, end)) is_suspect = true;
                 });
  }
  if (is_suspect) check_index(selection, source, selection.indexed[0], lookup.index);
  if (tracks(source)) {
    record(selection.op, {result}, {source}, indices, [selection](Backward& pass) {
      const Tensor total = zeros(pass.input_shape(0), pass.grad().dtype());
      pass.set(0, put_(total, selection, saved_indices(pass), pass.grad(), Write::kAdd));
    });
  }
  return result;
}

Tensor put_(const Tensor& target, const Selection& selection, Tensors given_indices,
            const Tensor& given_values, Write write) {
  const DType dtype = target.dtype();
  const bool adds_as_stored = write == Write::kAdd && dtype != DType::Bool && !is_floating(dtype);
  if (write != Write::kAssign && !adds_as_stored && dtype != compute_type(dtype)) {
    const DType wide = compute_type(dtype);
    return copy_(target, put_(cast(target, wide), selection, given_indices,
                              cast(given_values, wide), write));
  }
  const auto apart = [&](const Tensor& tensor) {
    return may_share_memory(tensor, target) ? clone(tensor) : tensor;
  };
  TensorVector indices(given_indices.size());
  std::transform(given_indices.begin(), given_indices.end(), indices.begin(), apart);
  const Tensor values = apart(given_values);
  const Lookup lookup = look_up(target, selection, indices);
  if (indices.size() == 1) check_index(selection, target, selection.indexed[0], lookup.index);

  begin_write(selection.op, target);
  if (selection.shape.product() > 0) {
    // A contiguous order of the values is the order in which repeated indices are applied.
    write_elements(lookup, selection, packed(values), write_loop(write, dtype));
  }
  if (tracks(target, values) && (write == Write::kAssign || write == Write::kAdd)) {
    record(selection.op, {target}, {target, values}, indices, [selection, write](Backward& pass) {
      const TensorVector indices = saved_indices(pass);
      const Tensor& grad = pass.grad();
      if (pass.needs(1)) pass.set(1, take(grad, selection, indices));
      if (!pass.needs(0)) return;
      pass.set(0, write == Write::kAdd
                      ? grad
                      : put_(clone(grad), selection, indices, zeros({}, grad.dtype()), write));
    });
  }
  return target;
}

}  // namespace emery
