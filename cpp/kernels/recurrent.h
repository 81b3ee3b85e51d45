#pragma once

// One recurrent layer, in one direction or both. Sequences are stored step after step, a row for
// each sequence that is long enough to reach the step; the longest sequence comes first.

#include <cstdint>

#include "core/integer.h"
#include "kernels/dispatch.h"

namespace emery {

enum class Cell { tanh, relu, gru, lstm };

struct RecurrentShape {
  Cell cell;
  int64_t inputs, hidden, directions;
  int64_t steps, batch, rows;
  // Each step's first row, then `rows`. Null if every step has the whole batch.
  const int64_t* first_rows;

  [[gnu::always_inline]] int64_t gates() const {
    return cell == Cell::lstm ? 4 : cell == Cell::gru ? 3 : 1;
  }
  [[gnu::always_inline]] int64_t first_row(int64_t step) const {
    return first_rows ? first_rows[step] : step * batch;
  }

  // The hidden size in whole vectors, on any instruction set.
  [[gnu::always_inline]] int64_t padded_hidden() const { return round_up(hidden, 16); }

  // For each direction and row, the forward pass saves this many values. They start with the
  // hidden state that the row's step received.
  [[gnu::always_inline]] int64_t saved_width() const {
    return padded_hidden() * (gates() == 1 ? 2 : gates() + 2);
  }

  // For each direction and row, the backward pass gives the gradient of the input's weighted sums
  // and, this far on, that of the hidden state's. The two differ only in a GRU.
  [[gnu::always_inline]] int64_t hidden_sums_offset() const {
    return cell == Cell::gru ? gates() * hidden : 0;
  }
  // An odd number of cache lines, so that consecutive rows fall into different cache sets.
  [[gnu::always_inline]] int64_t sums_width() const {
    return round_up(hidden_sums_offset() + gates() * hidden, 16) | 16;
  }
};

// One direction's parameters, laid out as in PyTorch. The biases may be null.
template <class T>
struct RecurrentWeights {
  const T *input, *hidden, *input_bias, *hidden_bias;
};

// Each is directions x batch x hidden. A null one counts as zeros when read, and is not written.
template <class T>
struct RecurrentStates {
  T *hidden, *memory;
};

template <class T>
struct RecurrentForward {
  RecurrentWeights<T> weights[2];
  const T* input;  // rows x inputs.
  RecurrentStates<const T> initial;
  RecurrentStates<T> final;
  T* output;  // rows x directions x hidden, or null.
  T* saved;   // directions x rows x saved_width(), or null.
};

template <class T>
struct RecurrentBackward {
  const T* hidden_weights[2];
  const T* saved;
  const T* grad_output;  // May be null.
  RecurrentStates<const T> grad_final;
  RecurrentStates<T> grad_initial;
  T* grad_sums;  // directions x rows x sums_width().
};

// `hidden`, `steps` and `batch` must be positive.
template <class T>
struct RecurrentKernels {
  void (*forward)(const RecurrentShape& shape, const RecurrentForward<T>& pass);
  void (*backward)(const RecurrentShape& shape, const RecurrentBackward<T>& pass);
};

}  // namespace emery
