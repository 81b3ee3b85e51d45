#include "ops/strided/reducer.h"

#include <algorithm>
#include <bit>

#include "core/integer.h"
#include "core/parallel.h"
#include "core/scratch.h"

namespace emery {
namespace {

// A "group" is a run of neighbouring outputs, and a "step" one block of the input that feeds it.
// When there are few groups, their steps are shared out in "parts", which are merged in order.
class Reducer {
 public:
  Reducer(const Tensor& input, const ReduceJob& job)
      : job_(job),
        extra_(job.centres   ? job.centres
               : job.indices ? job.indices
                             : job.values),
        kept_(input.shape(), {input, job.values, extra_}, ~job.axes),
        reduced_(input.shape(), {input}, job.axes),
        data_(input.data()),
        stored_(input.dtype()),
        computed_(compute_type(stored_)),
        wide_(is_floating(stored_) ? DType::Float64 : DType::Int64),
        loops_(computed_ == DType::Float32   ? job.kernel.float32
               : computed_ == DType::Float64 ? job.kernel.float64
                                             : job.kernel.int64) {
    const int64_t length = std::max<int64_t>(reduced_.size[0], 1);
    if (kept_.size[0] <= kFewOutputs && kept_.size[0] * length <= kSmallBlock &&
        kept_.size[1] >= 4 * kFewOutputs) {
      interleaved_ = kept_.size[0];
      kept_.promote(1, 0);
    }
    const int64_t outputs = kept_.size[0];
    const bool reduced_is_finer =
        outputs == 1 || (length > 1 && reduced_.stride[0][0] < kept_.stride[0][0]);
    const bool reads_across_in_place =
        !job.indices && stored_ == computed_ && kept_.stride[0][0] == item_size(stored_);
    const bool few_outputs = outputs <= (reads_across_in_place ? 1 : 3) && length >= kShortestRow;
    // float64 fills vectors with half the elements, though searching a row is no quicker for that.
    const int64_t shortest = kShortestRow / (computed_ == DType::Float64 && !job.indices ? 2 : 1);
    along_ = few_outputs || (reduced_is_finer && (length >= shortest || length > outputs));
    direct_ =
        stored_ == computed_ && (along_ ? reduced_ : kept_).stride[0][0] == item_size(stored_);
    if (along_) {
      step_length_ = std::min(length, kReduceColumns);
      group_size_ = std::min({outputs, kReduceColumns / step_length_, kReduceRows});
    } else {
      group_size_ = std::min(outputs, direct_ ? kWidestGroup : kReduceColumns / kFewestRows);
      step_length_ = std::clamp(kReduceColumns / group_size_, kFewestRows, kReduceRows);
    }
    groups_per_row_ = divide_up(outputs, group_size_);
    steps_per_row_ = divide_up(reduced_.size[0], step_length_);
  }

  void run() const {
    const int64_t groups = groups_per_row_ * kept_.count_from(1);
    const int64_t steps = steps_per_row_ * reduced_.count_from(1);
    const int64_t elements = group_size_ * reduced_.count_from(0);
    const double cycles = 100.0 + 40.0 * steps +
                          (job_.kernel.cycles + (direct_ ? 0 : 0.7)) * elements + 2.0 * group_size_;
    // Three parts would take two threads as long as four do.
    const int64_t most_parts = std::bit_ceil<uint64_t>(elements / kPartElements);
    const int64_t parts =
        std::max<int64_t>(std::min({steps, divide_up(kEnoughParts, groups), most_parts}), 1);

    if (parts == 1) {
      return parallel_for(groups, cycles, [&](int64_t begin, int64_t end) {
        const Scratch<Total> memory(kBufferTotals + 2 * group_size_);
        const Totals totals = totals_at(memory.data() + kBufferTotals, 0);
        for (int64_t index = begin; index < end; ++index) {
          const Group group = locate(index);
          accumulate(group, 0, steps, totals, memory.data());
          finish(group, totals, memory.data());
        }
      });
    }

    const Scratch<Total> partial(groups * parts * 2 * group_size_);
    parallel_for(groups * parts, cycles / parts, [&](int64_t begin, int64_t end) {
      const Scratch<Total> buffers(kBufferTotals + 2 * group_size_);
      // Summing on this thread's own memory keeps neighbouring parts from sharing a cache line.
      const Totals totals = totals_at(buffers.data() + kBufferTotals, 0);
      for (int64_t index = begin; index < end; ++index) {
        const int64_t part = index % parts;
        accumulate(locate(index / parts), steps * part / parts, steps * (part + 1) / parts, totals,
                   buffers.data());
        std::copy_n(totals.value, 2 * group_size_, totals_at(partial.data(), index).value);
      }
    });
    const Scratch<Total> buffers(kBufferTotals);
    for (int64_t index = 0; index < groups; ++index) {
      const Group group = locate(index);
      const Totals totals = totals_at(partial.data(), index * parts);
      for (int64_t part = 1; part < parts; ++part) {
        loops_.merge(totals, totals_at(partial.data(), index * parts + part), group.size);
      }
      finish(group, totals, buffers.data());
    }
  }

 private:
  // Shorter rows are transposed, so that vectors run across the outputs instead.
  static constexpr int64_t kShortestRow = 24;
  // A small block with this few outputs costs more to start than to gather, so groups run
  // along the next kept axis instead.
  static constexpr int64_t kFewOutputs = 6, kSmallBlock = 128;
  static constexpr int64_t kWidestGroup = 1024, kFewestRows = 16;
  static constexpr int64_t kEnoughParts = 32, kPartElements = 32768;
  static constexpr int64_t kBufferTotals = 2 * kReduceColumns;

  struct Group {
    int64_t size;
    int64_t offsets[kMaxOperands];  // Of the input, the values and the extras.
  };

  Totals totals_at(Total* memory, int64_t index) const {
    return {memory + 2 * index * group_size_, memory + (2 * index + 1) * group_size_};
  }

  Group locate(int64_t index) const {
    // Groups that share cache lines follow each other.
    const int64_t turn = interleaved_ == 1 ? 0 : index % interleaved_;
    if (interleaved_ > 1) index /= interleaved_;
    const int64_t row = index < groups_per_row_ ? 0 : index / groups_per_row_;
    const int64_t first = (index - row * groups_per_row_) * group_size_;
    Group group;
    group.size = std::min(group_size_, kept_.size[0] - first);
    kept_.locate(row * interleaved_ + turn, 1, group.offsets);
    for (int i = 0; i < 3; ++i) group.offsets[i] += first * kept_.stride[0][i];
    return group;
  }

  Block block_of(const Tensor& tensor, const Group& group, int operand) const {
    return {tensor.data() + group.offsets[operand], 0, kept_.stride[0][operand]};
  }

  static char* bytes(Total* totals) { return reinterpret_cast<char*>(totals); }

  void accumulate(const Group& group, int64_t begin, int64_t end, Totals totals,
                  Total* buffers) const {
    char *const packed = bytes(buffers), *const spare = bytes(buffers + kReduceColumns);
    loops_.start(totals, group.size);
    if (job_.centres) {
      gather_block(bytes(totals.extra), wide_, block_of(extra_, group, 2), extra_.dtype(), 1,
                   group.size, spare);
    } else if (job_.indices) {
      std::fill_n(totals.extra, group.size, Total{.whole = 0});
    }
    const int64_t kept_stride = kept_.stride[0][0], reduced_stride = reduced_.stride[0][0];
    for (int64_t step = begin; step < end; ++step) {
      const int64_t row = steps_per_row_ == 1 ? step : step / steps_per_row_;
      const int64_t first = (step - row * steps_per_row_) * step_length_;
      const int64_t length = std::min(step_length_, reduced_.size[0] - first);
      int64_t offset;
      reduced_.locate(row, 1, &offset);
      char* data = data_ + group.offsets[0] + offset + first * reduced_stride;
      const Block source = along_ ? Block{data, kept_stride, reduced_stride}
                                  : Block{data, reduced_stride, kept_stride};
      ReduceBlock block{data, along_ ? group.size : length, along_ ? length : group.size,
                        source.row_stride / item_size(stored_), first};
      if (!direct_) {
        gather_block(packed, computed_, source, stored_, block.rows, block.columns, spare);
        block.data = packed;
        block.row_stride = block.columns;
      }
      (along_ ? loops_.along : loops_.across)(totals, block);
    }
  }

  void finish(const Group& group, Totals totals, Total* spare) const {
    if (job_.divisor != 1) {
      const double divisor = job_.divisor;
#pragma omp simd
      for (int64_t i = 0; i < group.size; ++i) totals.value[i].real /= divisor;
    }
    scatter_block(block_of(job_.values, group, 1), job_.values.dtype(), bytes(totals.value), wide_,
                  1, group.size, bytes(spare));
    if (job_.indices) {
      scatter_block(block_of(extra_, group, 2), DType::Int64, bytes(totals.extra), DType::Int64, 1,
                    group.size, bytes(spare));
    }
  }

  const ReduceJob& job_;
  const Tensor& extra_;
  Traversal kept_;
  const Traversal reduced_;
  char* const data_;
  const DType stored_, computed_, wide_;
  const ReduceLoops& loops_;
  bool along_, direct_;
  int64_t interleaved_ = 1;  // The size of the finest kept axis, if the groups skip it.
  int64_t group_size_, step_length_, groups_per_row_, steps_per_row_;
};

}  // namespace

void reduce_elements(const Tensor& input, const ReduceJob& job) {
  if (job.values.numel() > 0) Reducer(input, job).run();
}

}  // namespace emery
