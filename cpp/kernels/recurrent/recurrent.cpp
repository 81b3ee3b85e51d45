// The time loops. A part of a step multiplies its rows by one slab of weights, and applies the cell
// to the sums while they are in the cache.

#include "kernels/recurrent.h"

#include "core/scratch.h"
#include "kernels/gemm/methods.h"
#include "kernels/recurrent/cells.h"
#include "kernels/recurrent/projection.h"
#include "kernels/recurrent/schedule.h"

namespace emery::EMERY_ISA::recurrent {
namespace {

// Packing costs about as much as a few steps gain from it, and more once the weights outgrow the
// level 2 caches. A single step gains only if it has many rows.
template <class T>
bool repays_packing(const RecurrentShape& shape) {
  const int64_t bytes = shape.gates() * shape.hidden * shape.hidden * sizeof(T);
  const int64_t least_rows = bytes <= 2 * matmul::kLevel2Bytes ? 8 : 32;
  return shape.batch >= kMostRows || (shape.steps >= 4 && shape.rows >= least_rows);
}

// Whether each step projects its own inputs, which saves writing all their sums to memory and
// reading them back, but fetches the input weights at every step.
template <class T>
bool projects_in_steps(const RecurrentShape& shape) {
  const int64_t bytes = shape.gates() * shape.hidden * (shape.inputs + shape.hidden) * sizeof(T);
  const int64_t least_rows = bytes <= kLevel3Bytes ? kTileRows : 2 * kMostRows;
  return repays_packing<T>(shape) && shape.rows >= least_rows * shape.steps;
}

// The rows of one step. Before the first turn and after the last there are none.
struct Step {
  int64_t first_row = 0, rows = 0;

  Step(const RecurrentShape& shape, bool reversed, int64_t turn) {
    if (turn < 0 || turn >= shape.steps) return;
    const int64_t step = reversed ? shape.steps - 1 - turn : turn;
    first_row = shape.first_row(step);
    rows = shape.first_row(step + 1) - first_row;
  }
};

// A slab's units: `count` of them from `first` on, in a run of `padded`.
template <class T>
struct Units {
  int64_t first, count, padded;

  Units(const RecurrentShape& shape, int64_t slab_width, int64_t slab)
      : first(slab * slab_width),
        count(min(slab_width, shape.hidden - first)),
        padded(round_up(count, kLanes<T>)) {}
};

// A null source stands for zeros.
template <class T>
inline void copy_run(const T* source, int64_t count, T* target) {
  if (count < kLanes<T>) {
    const int lanes = static_cast<int>(count);
    return store_first(target, source ? load_first(source, lanes) : Vec<T>{}, lanes);
  }
  for (int64_t next = 0; next < count; next += kLanes<T>) {
    const int64_t u = min(next, count - kLanes<T>);  // The last vector overlaps the one before.
    store(target + u, source ? load(source + u) : Vec<T>{});
  }
}

template <class T>
T* offset_or_null(T* data, int64_t offset) {
  return data ? data + offset : nullptr;
}

// A state for each sequence in each direction, in rows that have room for whole runs.
template <class T>
class States {
 public:
  explicit States(const RecurrentShape& shape)
      : shape_(shape),
        stride_(padded_stride<T>(shape.hidden)),
        values_(shape.directions * shape.batch * stride_) {}

  int64_t stride() const { return stride_; }
  T* row(int64_t direction, int64_t sequence) const {
    return &values_[(direction * shape_.batch + sequence) * stride_];
  }

  // These two copy a slab of one state from and to a RecurrentStates array.
  void read(const T* source, int64_t direction, int64_t sequence, const Units<T>& units) const {
    copy_run(offset_or_null(source, place(direction, sequence) + units.first), units.count,
             row(direction, sequence) + units.first);
  }
  void write(T* target, int64_t direction, int64_t sequence, const Units<T>& units) const {
    if (!target) return;
    copy_run(row(direction, sequence) + units.first, units.count,
             target + place(direction, sequence) + units.first);
  }

 private:
  int64_t place(int64_t direction, int64_t sequence) const {
    return (direction * shape_.batch + sequence) * shape_.hidden;
  }

  const RecurrentShape& shape_;
  int64_t stride_;
  Scratch<T> values_;
};

// A turn reads the hidden states that the turn before wrote, and writes the other set. One turn
// comes before the first step, and only fetches the initial states for it.
template <class T>
class ForwardLoop {
 public:
  ForwardLoop(const RecurrentShape& shape, const RecurrentForward<T>& pass)
      : shape_(shape), pass_(pass), hidden_{States<T>(shape), States<T>(shape)}, memory_(shape) {}

  void run() {
    const int64_t gates = shape_.gates(), columns = gates * shape_.hidden;
    const bool packs = repays_packing<T>(shape_), in_steps = projects_in_steps<T>(shape_);
    const int64_t depth = shape_.hidden + (in_steps ? shape_.inputs : 0);
    const Schedule schedule(shape_, {columns * depth, sizeof(T), kSlabUnit<T>, packs});
    slab_width_ = schedule.slab_width();
    const auto project = [&](const T* weights, const T* bias, int64_t terms) {
      return Projection<T>{{weights, 1, terms}, bias, terms, gates, shape_.hidden, slab_width_};
    };
    for (int64_t d = 0; d < shape_.directions; ++d) {
      const RecurrentWeights<T>& weights = pass_.weights[d];
      of_input_[d] = project(weights.input, weights.input_bias, shape_.inputs);
      of_hidden_[d] = project(weights.hidden, weights.hidden_bias, shape_.hidden);
    }

    // The last run of a row of sums may read up to a vector past it.
    sums_stride_ = padded_stride<T>(columns + kLanes<T>);
    const int64_t hidden_size = packs ? of_hidden_[0].packed_size() : 0;
    const int64_t input_size = in_steps ? of_input_[0].packed_size() : shape_.rows * sums_stride_;
    const Scratch<T> scratch(shape_.directions * (hidden_size + input_size));
    for (int64_t d = 0; d < shape_.directions; ++d) {
      T* const own = &scratch[d * (input_size + hidden_size)];
      if (in_steps) {
        of_input_[d].pack(own);
      } else {
        input_sums_[d] = own;
        of_input_[d].apply(0, {shape_.rows, pass_.input, shape_.inputs, own, sums_stride_});
      }
      if (packs) of_hidden_[d].pack(own + input_size);
    }
    schedule.run(shape_.steps + 1, [this](const Part& part) { take_turn(part); });
  }

 private:
  void take_turn(const Part& part) const {
    const int64_t d = part.direction;
    const Step step(shape_, d == 1, part.turn - 1), next(shape_, d == 1, part.turn);
    const Units<T> units(shape_, slab_width_, part.slab);
    const States<T>& written = hidden_[part.turn % 2];
    if (part.first < step.rows) advance(part, step, units);
    // Some sequences start at the next step, and some have just ended.
    for (int64_t i = max(part.first, step.rows); i < min(part.last, next.rows); ++i) {
      written.read(pass_.initial.hidden, d, i, units);
      if (shape_.cell == Cell::lstm) memory_.read(pass_.initial.memory, d, i, units);
    }
    for (int64_t i = max(part.first, next.rows); i < min(part.last, step.rows); ++i) {
      written.write(pass_.final.hidden, d, i, units);
      memory_.write(pass_.final.memory, d, i, units);
    }
  }

  void advance(const Part& part, const Step& step, const Units<T>& units) const {
    const int64_t d = part.direction, rows = min(part.last, step.rows) - part.first;
    const int64_t first_row = step.first_row + part.first;
    const States<T>& old = hidden_[1 - part.turn % 2];
    const States<T>& written = hidden_[part.turn % 2];
    const int64_t stride = padded_stride<T>(shape_.gates() * units.padded);
    const Scratch<T> scratch(2 * rows * stride + units.padded);
    T *const hidden_sums = scratch.data(), *const own_input_sums = &scratch[rows * stride];
    // Where nothing is saved, every field goes to this one run.
    const Fields<T> discarded{&scratch[2 * rows * stride], 0};

    const T* const projected =
        offset_or_null(input_sums_[d], first_row * sums_stride_ + units.first);
    if (!projected) {
      of_input_[d].apply(part.slab, {rows, pass_.input + first_row * shape_.inputs, shape_.inputs,
                                     own_input_sums, stride});
    }
    T* const saved = offset_or_null(
        pass_.saved, (d * shape_.rows + first_row) * shape_.saved_width() + units.first);
    const bool from_zeros = part.turn == 1 && !pass_.initial.hidden;
    if (from_zeros) {
      of_hidden_[d].write_bias(part.slab, hidden_sums);
    } else {
      of_hidden_[d].apply(part.slab, {rows, old.row(d, part.first), old.stride(), hidden_sums,
                                      stride, false, part.turn % 2 == 1});
    }

    const auto apply_cell = kCellRules<T>[static_cast<int>(shape_.cell)].forward;
    const int64_t gate_stride = of_hidden_[d].gate_stride(part.slab);
    for (int64_t i = 0; i < rows; ++i) {
      const int64_t sequence = part.first + i, row = first_row + i;
      T* const hidden = written.row(d, sequence) + units.first;
      apply_cell({units.padded,
                  projected ? Fields<const T>{projected + i * sums_stride_, shape_.hidden}
                            : Fields<const T>{own_input_sums + i * stride, gate_stride},
                  {hidden_sums + (from_zeros ? 0 : i * stride), gate_stride},
                  old.row(d, sequence) + units.first,
                  hidden,
                  memory_.row(d, sequence) + units.first,
                  saved ? Fields<T>{saved + i * shape_.saved_width(), shape_.padded_hidden()}
                        : discarded});
      if (!pass_.output) continue;
      copy_run(hidden, units.count,
               pass_.output + (row * shape_.directions + d) * shape_.hidden + units.first);
    }
  }

  const RecurrentShape& shape_;
  const RecurrentForward<T>& pass_;
  const States<T> hidden_[2], memory_;
  Projection<T> of_input_[2], of_hidden_[2];
  const T* input_sums_[2] = {};
  int64_t slab_width_, sums_stride_;
};

// A turn first sends the sums' gradients from the turn before through the weights, and then goes
// back through one step's cells. So one more turn follows the last step.
template <class T>
class BackwardLoop {
 public:
  BackwardLoop(const RecurrentShape& shape, const RecurrentBackward<T>& pass)
      : shape_(shape), pass_(pass), hidden_(shape), memory_(shape) {}

  void run() {
    const int64_t depth = shape_.gates() * shape_.hidden;
    const bool packs = repays_packing<T>(shape_);
    const Schedule schedule(shape_, {depth * shape_.hidden, sizeof(T), kSlabUnit<T>, packs});
    slab_width_ = schedule.slab_width();
    for (int64_t d = 0; d < shape_.directions; ++d) {
      const MatrixRef<const T> weights{pass_.hidden_weights[d], shape_.hidden, 1};
      through_[d] = {weights, nullptr, depth, 1, shape_.hidden, slab_width_};
    }
    const int64_t size = packs ? through_[0].packed_size() : 0;
    const Scratch<T> scratch(shape_.directions * size);
    for (int64_t d = 0; packs && d < shape_.directions; ++d) through_[d].pack(&scratch[d * size]);
    schedule.run(shape_.steps + 1, [this](const Part& part) { take_turn(part); });
  }

 private:
  const T* saved(int64_t direction, int64_t row) const {
    return pass_.saved + (direction * shape_.rows + row) * shape_.saved_width();
  }
  T* grad_sums(int64_t direction, int64_t row) const {
    return pass_.grad_sums + (direction * shape_.rows + row) * shape_.sums_width();
  }

  void take_turn(const Part& part) const {
    const int64_t d = part.direction;
    const Step before(shape_, d == 0, part.turn - 1), step(shape_, d == 0, part.turn);
    const Units<T> units(shape_, slab_width_, part.slab);
    // Sequences that have reached their start need the product only for the initial state.
    const int64_t last =
        min(part.last, pass_.grad_initial.hidden ? before.rows : min(before.rows, step.rows));
    if (part.first < last) {
      through_[d].apply(part.slab,
                        {last - part.first,
                         grad_sums(d, before.first_row + part.first) + shape_.hidden_sums_offset(),
                         shape_.sums_width(), hidden_.row(d, part.first) + units.first,
                         hidden_.stride(), true, part.turn % 2 == 1});
    }
    for (int64_t i = max(part.first, step.rows); i < min(part.last, before.rows); ++i) {
      hidden_.write(pass_.grad_initial.hidden, d, i, units);
      memory_.write(pass_.grad_initial.memory, d, i, units);
    }
    for (int64_t i = max(part.first, before.rows); i < min(part.last, step.rows); ++i) {
      hidden_.read(pass_.grad_final.hidden, d, i, units);
      if (shape_.cell == Cell::lstm) memory_.read(pass_.grad_final.memory, d, i, units);
    }
    if (part.first < step.rows) retreat(part, step, units);
  }

  void retreat(const Part& part, const Step& step, const Units<T>& units) const {
    const int64_t d = part.direction, fields = shape_.gates() * (shape_.cell == Cell::gru ? 2 : 1);
    const auto apply_cell = kCellRules<T>[static_cast<int>(shape_.cell)].backward;
    // Written in place, a run longer than its units would spill into the next field.
    const bool ragged = units.padded > units.count;
    const Scratch<T> scratch(fields * units.padded);
    const Fields<T> whole_runs{scratch.data(), units.padded};
    for (int64_t sequence = part.first; sequence < min(part.last, step.rows); ++sequence) {
      const int64_t row = step.first_row + sequence;
      T* const hidden = hidden_.row(d, sequence) + units.first;
      if (pass_.grad_output) {
        const T* grad =
            pass_.grad_output + (row * shape_.directions + d) * shape_.hidden + units.first;
#pragma omp simd
        for (int64_t u = 0; u < units.count; ++u) hidden[u] += grad[u];
      }
      const Fields<T> target{grad_sums(d, row) + units.first, shape_.hidden};
      apply_cell({units.padded,
                  {saved(d, row) + units.first, shape_.padded_hidden()},
                  hidden,
                  memory_.row(d, sequence) + units.first,
                  ragged ? whole_runs : target});
      for (int field = 0; ragged && field < fields; ++field) {
        copy_run(&whole_runs(field, 0), units.count, &target(field, 0));
      }
    }
  }

  const RecurrentShape& shape_;
  const RecurrentBackward<T>& pass_;
  const States<T> hidden_, memory_;  // Their gradients.
  Projection<T> through_[2];
  int64_t slab_width_;
};

template <class T>
constexpr RecurrentKernels<T> kTable{
    [](const RecurrentShape& shape, const RecurrentForward<T>& pass) {
      ForwardLoop<T>(shape, pass).run();
    },
    [](const RecurrentShape& shape, const RecurrentBackward<T>& pass) {
      BackwardLoop<T>(shape, pass).run();
    }};

}  // namespace
}  // namespace emery::EMERY_ISA::recurrent

namespace emery::EMERY_ISA {
EMERY_EXPORT_REAL(RecurrentKernels, recurrent::kTable)
}
