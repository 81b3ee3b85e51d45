#include "ops/strided/map.h"

#include <algorithm>

#include "core/integer.h"
#include "core/parallel.h"
#include "core/scratch.h"
#include "ops/strided/traversal.h"

namespace emery {
namespace {

constexpr int64_t kBufferBytes = Tiling::kTileElements * 8;
// From this length on, calling the kernel once a row beats packing the rows together.
constexpr int64_t kLongRow = 48;
// The same for a column loop, which takes many rows in one call.
constexpr int64_t kColumnLoopRow = 8;
// For a kernel without one, an input that is constant along long rows is repeated over only this
// much of each, and the kernel is called on pieces of that length: the calls cost less than the
// stores that they save.
constexpr int64_t kPieceBytes = 1024;
constexpr double kCopyCycles = 0.5;

// Each operand streams through the L2 cache at about 20 bytes a cycle.
double cycles_for(const TypedLoop& loop, size_t arity, int64_t elements) {
  const double bytes = static_cast<double>(arity * item_size(loop.input) + item_size(loop.output));
  return static_cast<double>(elements) *
         (loop.cycles * (item_size(loop.input) == 8 ? 2 : 1) + bytes / 20);
}

// Each input is contiguous and of the loop's type, or else a single element.
void map_flat(const TypedLoop& loop, const Tensor& output, Tensors inputs) {
  // A single element is repeated in a buffer, which must leave most of the L1 cache to the rest.
  constexpr int64_t kLongChunk = 4096, kRepeatedBytes = 4096;
  const int64_t count = output.numel(), in_size = item_size(loop.input),
                out_size = item_size(loop.output);
  const size_t arity = inputs.size();
  char* const to = output.data();
  char* from[kMaxOperands];
  DType stored[kMaxOperands];
  bool repeats[kMaxOperands];
  size_t streams = 0;
  for (size_t i = 0; i < arity; ++i) {
    from[i] = inputs[i].data();
    stored[i] = inputs[i].dtype();
    repeats[i] = inputs[i].numel() != count || stored[i] != loop.input;
    streams += !repeats[i];
  }
  const ColumnLoop with_number =
      loop.with_column && streams == 1 ? loop.with_column[repeats[1]] : nullptr;
  const int64_t chunk =
      std::min(count, streams == arity || with_number ? kLongChunk : kRepeatedBytes / in_size);
  parallel_for(divide_up(count, chunk), cycles_for(loop, streams, chunk),
               [&](int64_t begin, int64_t end) {
                 alignas(64) char repeated[kMaxOperands][kRepeatedBytes], spare[8];
                 for (size_t i = 0; i < arity; ++i) {
                   if (!repeats[i]) continue;
                   gather_block(repeated[i], loop.input, {from[i], 0, 0}, stored[i], 1,
                                with_number ? 1 : chunk, spare);
                 }
                 for (int64_t first = begin * chunk; first < end * chunk; first += chunk) {
                   const auto place = [&](size_t i) {
                     return repeats[i] ? repeated[i] : from[i] + first * in_size;
                   };
                   const int64_t length = std::min(chunk, count - first);
                   if (with_number) {
                     char* const operands[] = {to + first * out_size, place(0), place(1)};
                     constexpr int64_t kSteps[3] = {};
                     with_number(operands, kSteps, 1, length);
                   } else {
                     const void* at[kMaxOperands];
                     for (size_t i = 0; i < arity; ++i) at[i] = place(i);
                     loop.run(to + first * out_size, at, length);
                   }
                 }
               });
}

// Operand 0 is the output. An operand that the kernel cannot use where it lies goes through a
// buffer.
class TiledMap {
 public:
  TiledMap(const TypedLoop& loop, Tensors operands)
      : loop_(loop),
        // A tile of each operand should fit in the L1 cache together.
        tiling_(operands[0].shape(), operands, Tiling::Order::kAny,
                Tiling::kTileElements / (item_size(loop.input) * operands.size() > 16 ? 2 : 1)),
        count_(static_cast<int>(operands.size())) {
    const Traversal& t = tiling_.traversal;
    const bool whole_rows = tiling_.columns == t.size[0];
    bool in_one_run[kMaxOperands];
    for (int i = 0; i < count_; ++i) {
      stored_[i] = operands[i].dtype();
      const int64_t size = item_size(stored_[i]);
      direct_[i] = stored_[i] == computed(i) && t.stride[0][i] == size;
      in_one_run[i] = tiling_.rows == 1 || (whole_rows && t.stride[1][i] == t.size[0] * size);
      // A broadcast row that many tiles share is packed only once.
      const bool is_shared = whole_rows && t.stride[1][i] == 0 && t.size[1] >= 4 * tiling_.rows;
      by_row_ |= direct_[i] && !in_one_run[i] && !is_shared && tiling_.columns >= kLongRow;
      const bool is_column = i > 0 && t.stride[0][i] == 0;
      if (is_column && loop.with_column && !column_ && tiling_.columns >= kColumnLoopRow)
        by_row_ = true, column_ = i;
      in_pieces_[i] = is_column && !loop.with_column && t.stride[1][i] != 0 &&
                      tiling_.columns * item_size(loop.input) > kPieceBytes;
      if (in_pieces_[i]) by_row_ = true, piece_ = kPieceBytes / item_size(loop.input);
    }
    for (int i = 0; i < count_; ++i) direct_[i] &= by_row_ || in_one_run[i];
    if (column_) direct_[column_] = stored_[column_] == loop.input;
  }

  void run() const {
    const double cycles = 60 + cycles_for(loop_, count_ - 1, tiling_.rows * tiling_.columns);
    parallel_for(tiling_.count, cycles, [&](int64_t begin, int64_t end) {
      const Scratch<char> buffers((count_ + 1) * kBufferBytes);
      Buffered held[kMaxOperands];
      tiling_.each(begin, end,
                   [&](const Tiling::Tile& tile) { run_tile(tile, held, buffers.data()); });
    });
  }

 private:
  // The block that an input's buffer holds.
  struct Buffered {
    const char* data = nullptr;
    int64_t rows = 0, columns = 0;
    bool operator==(const Buffered&) const = default;
  };

  DType computed(int operand) const { return operand == 0 ? loop_.output : loop_.input; }

  void run_tile(const Tiling::Tile& tile, Buffered* held, char* buffers) const {
    char* const spare = buffers + count_ * kBufferBytes;
    char* at[kMaxOperands];
    int64_t step[kMaxOperands];
    for (int i = 0; i < count_; ++i) {
      const Block& block = tile.blocks[i];
      at[i] = direct_[i] ? block.data : buffers + i * kBufferBytes;
      const int64_t width = in_pieces_[i] ? piece_ : i > 0 && i == column_ ? 1 : tile.columns;
      const int64_t size = item_size(computed(i));
      step[i] = direct_[i] ? block.row_stride : width * size;
      // A broadcast input is often still in its buffer from the last tile.
      const Buffered wanted{block.data, tile.rows, width};
      if (i == 0 || direct_[i] || held[i] == wanted) continue;
      held[i] = wanted;
      gather_block(at[i], loop_.input, block, stored_[i], tile.rows, width, spare);
    }
    if (column_) {
      loop_.with_column[column_ - 1](at, step, tile.rows, tile.columns);
    } else {
      run_rows(at, step, by_row_ ? tile.rows : 1,
               by_row_ ? tile.columns : tile.rows * tile.columns);
    }
    if (!direct_[0]) {
      scatter_block(tile.blocks[0], stored_[0], at[0], loop_.output, tile.rows, tile.columns,
                    spare);
    }
  }

  void run_rows(char* const* at, const int64_t* step, int64_t rows, int64_t length) const {
    const int64_t in_size = item_size(loop_.input), out_size = item_size(loop_.output);
    for (int64_t row = 0; row < rows; ++row) {
      for (int64_t first = 0; first < length; first += piece_) {
        const void* inputs[kMaxOperands];
        for (int i = 1; i < count_; ++i)
          inputs[i - 1] = at[i] + row * step[i] + (in_pieces_[i] ? 0 : first * in_size);
        loop_.run(at[0] + row * step[0] + first * out_size, inputs,
                  std::min(piece_, length - first));
      }
    }
  }

  const TypedLoop& loop_;
  const Tiling tiling_;
  const int count_;
  bool by_row_ = false;
  int column_ = 0;  // The operand that a column loop reads once a row, or 0 for no such loop.
  int64_t piece_ = Tiling::kTileElements;  // The most elements in one call.
  DType stored_[kMaxOperands];
  bool direct_[kMaxOperands], in_pieces_[kMaxOperands];
};

void copy_bytes(char* target, char* source, int64_t bytes) {
  constexpr int64_t kChunk = 16384;
  const MoveBlock move = kernels<CopyKernels>().mover(1);
  parallel_for(divide_up(bytes, kChunk), kCopyCycles / 4 * std::min(bytes, kChunk),
               [&](int64_t begin, int64_t end) {
                 const int64_t first = begin * kChunk;
                 move({target + first, 0, 1}, {source + first, 0, 1}, 1,
                      std::min(end * kChunk, bytes) - first);
               });
}

}  // namespace

void map(const TypedLoop& loop, const Tensor& output, Tensors inputs) {
  if (output.numel() == 0) return;
  bool flat = output.is_contiguous() && output.dtype() == loop.output;
  for (const Tensor& input : inputs) {
    flat &= input.numel() == 1 || (input.is_contiguous() && input.dtype() == loop.input &&
                                   input.numel() == output.numel());
  }
  if (flat) return map_flat(loop, output, inputs);
  Tensor operands[kMaxOperands] = {output};
  std::copy(inputs.begin(), inputs.end(), operands + 1);
  TiledMap(loop, {operands, inputs.size() + 1}).run();
}

void copy_elements(const Tensor& target, const Tensor& source) {
  if (target.numel() == 0) return;
  const CopyKernels& copy = kernels<CopyKernels>();
  if (source.dtype() != target.dtype()) {
    if (source.numel() == 1 && target.numel() > 1) {
      const Tensor converted = empty(source.shape(), target.dtype());
      copy_elements(converted, source);
      return copy_elements(target, converted);
    }
    return map(
        {copy.converter(source.dtype(), target.dtype()), source.dtype(), target.dtype(), 0.4f},
        target, {source});
  }
  if (target.is_contiguous() && source.is_contiguous() && source.numel() == target.numel()) {
    return copy_bytes(target.data(), source.data(), target.numel() * target.item_size());
  }
  const Tiling tiling(target.shape(), {target, source});
  const MoveBlock move = copy.mover(target.item_size());
  const bool streams = tiling.traversal.stride[0][0] == target.item_size() &&
                       tiling.traversal.stride[0][1] <= target.item_size();
  const double cycles = 40 + (streams ? kCopyCycles : 1) * tiling.rows * tiling.columns;
  parallel_for(tiling.count, cycles, [&](int64_t begin, int64_t end) {
    tiling.each(begin, end, [move](const Tiling::Tile& tile) {
      move(tile.blocks[0], tile.blocks[1], tile.rows, tile.columns);
    });
  });
}

Tensor packed_as(const Dims& shape, const Tensor& tensor, DType dtype) {
  if (tensor.shape() == shape && tensor.is_contiguous() && tensor.dtype() == dtype) return tensor;
  Tensor result = empty(shape, dtype);
  copy_elements(result, tensor);
  return result;
}

Tensor empty_ordered_like(const Dims& shape, DType dtype, Tensors operands) {
  Tensor result = empty(shape, dtype);
  if (std::all_of(operands.begin(), operands.end(),
                  [](const Tensor& t) { return t.is_contiguous(); })) {
    return result;
  }
  Dims strides = shape;
  int64_t stride = 1;
  for (int64_t axis : axes_from_finest(shape, operands)) {
    strides[axis] = stride;
    stride *= std::max<int64_t>(shape[axis], 1);
  }
  return result.alias(shape, strides);
}

bool is_clobbered_by(const Tensor& source, const Tensor& target) {
  if (source.is(target) || !may_share_memory(source, target)) return false;
  return source.data() != target.data() || source.dtype() != target.dtype() ||
         source.shape() != target.shape() || source.strides() != target.strides();
}

}  // namespace emery
