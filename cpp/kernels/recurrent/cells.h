#pragma once

// What each kind of cell does with its weighted sums, for a run of one row's units. A run is whole
// vectors, so that every unit meets the same instructions however the units are divided.

#include "kernels/math.h"
#include "kernels/recurrent.h"

namespace emery::EMERY_ISA::recurrent {

// A run of values for each gate, or for each thing that is saved.
template <class T>
struct Fields {
  T* data;
  int64_t stride;
  EMERY_INLINE T& operator()(int field, int64_t unit) const { return data[field * stride + unit]; }
};

// The gates come first in PyTorch's order: input, forget, candidate and output in an LSTM; reset,
// update and candidate in a GRU. Then comes the LSTM's old memory, or the GRU's sum before reset.
enum Saved { kOldHidden, kGate0, kGate1, kGate2, kGate3, kGate4 };

template <class T>
struct ForwardRun {
  int64_t units;
  Fields<const T> input_sums, hidden_sums;
  const T* old_hidden;
  T *hidden, *memory;
  Fields<T> saved;
};

// `hidden` and `memory` arrive as the gradients of the new states, and leave as those of the old
// ones, less what passes through the weights. `sums` receives the gradients of the input's sums
// and, in a GRU, then those of the hidden state's.
template <class T>
struct BackwardRun {
  int64_t units;
  Fields<const T> saved;
  T *hidden, *memory;
  Fields<T> sums;
};

template <class T>
EMERY_INLINE void for_each_unit(int64_t units, auto visit) {
  for (int64_t first = 0; first < units; first += kLanes<T>) {
#pragma omp simd
    for (int64_t lane = 0; lane < kLanes<T>; ++lane) visit(first + lane);
  }
}

// The sigmoid in half the instructions of math::sigmoid, since a gate need not fade below 1e-26.
template <class T>
EMERY_INLINE T gate(T x) {
  const T exponent = min(max(-x, T{-60}), T{60});
  const T n = math::nearest_whole(exponent * std::numbers::log2e_v<T>),
          scale = math::power_of_two(n);
  return 1 / (scale * math::reduced_expm1(exponent, n) + (scale + 1));
}

template <class T>
void forward_lstm(const ForwardRun<T> run) {
  for_each_unit<T>(run.units, [&](int64_t u) __attribute__((always_inline)) {
    const auto sum = [&](int i) { return run.input_sums(i, u) + run.hidden_sums(i, u); };
    const T input = gate(sum(0)), forget = gate(sum(1));
    const T candidate = math::tanh(sum(2)), output = gate(sum(3));
    const T old_memory = run.memory[u];
    run.saved(kOldHidden, u) = run.old_hidden[u];
    run.saved(kGate0, u) = input;
    run.saved(kGate1, u) = forget;
    run.saved(kGate2, u) = candidate;
    run.saved(kGate3, u) = output;
    run.saved(kGate4, u) = old_memory;
    run.memory[u] = forget * old_memory + input * candidate;
    run.hidden[u] = output;
  });
  // A loop of its own, since it would wait for all of the above.
  for_each_unit<T>(run.units, [&](int64_t u) __attribute__((always_inline)) {
    run.hidden[u] *= math::tanh(run.memory[u]);
  });
}

template <class T>
void backward_lstm(const BackwardRun<T> run) {
  for_each_unit<T>(run.units, [&](int64_t u) __attribute__((always_inline)) {
    const T input = run.saved(kGate0, u), forget = run.saved(kGate1, u);
    const T candidate = run.saved(kGate2, u), output = run.saved(kGate3, u);
    const T old_memory = run.saved(kGate4, u);
    const T squashed = math::tanh(forget * old_memory + input * candidate);
    const T grad_hidden = run.hidden[u];
    const T grad_memory = run.memory[u] + grad_hidden * output * (1 - squashed * squashed);
    run.sums(0, u) = grad_memory * candidate * input * (1 - input);
    run.sums(1, u) = grad_memory * old_memory * forget * (1 - forget);
    run.sums(2, u) = grad_memory * input * (1 - candidate * candidate);
    run.sums(3, u) = grad_hidden * squashed * output * (1 - output);
    run.memory[u] = grad_memory * forget;
    run.hidden[u] = 0;
  });
}

template <class T>
void forward_gru(const ForwardRun<T> run) {
  // The memory, which a GRU does not have, carries the update gate to the second loop.
  for_each_unit<T>(run.units, [&](int64_t u) __attribute__((always_inline)) {
    const T reset = gate(run.input_sums(0, u) + run.hidden_sums(0, u));
    const T update = gate(run.input_sums(1, u) + run.hidden_sums(1, u));
    const T recalled = run.hidden_sums(2, u);
    run.saved(kGate0, u) = reset;
    run.saved(kGate1, u) = run.memory[u] = update;
    run.saved(kGate3, u) = recalled;
    run.hidden[u] = run.input_sums(2, u) + reset * recalled;
  });
  for_each_unit<T>(run.units, [&](int64_t u) __attribute__((always_inline)) {
    const T candidate = math::tanh(run.hidden[u]), old_hidden = run.old_hidden[u];
    run.saved(kOldHidden, u) = old_hidden;
    run.saved(kGate2, u) = candidate;
    run.hidden[u] = candidate + run.memory[u] * (old_hidden - candidate);
  });
}

template <class T>
void backward_gru(const BackwardRun<T> run) {
  for_each_unit<T>(run.units, [&](int64_t u) __attribute__((always_inline)) {
    const T reset = run.saved(kGate0, u), update = run.saved(kGate1, u);
    const T candidate = run.saved(kGate2, u), recalled = run.saved(kGate3, u);
    const T grad_hidden = run.hidden[u];
    const T grad_sum = grad_hidden * (1 - update) * (1 - candidate * candidate);
    run.sums(0, u) = run.sums(3, u) = grad_sum * recalled * reset * (1 - reset);
    run.sums(1, u) = run.sums(4, u) =
        grad_hidden * (run.saved(kOldHidden, u) - candidate) * update * (1 - update);
    run.sums(2, u) = grad_sum;
    run.sums(5, u) = grad_sum * reset;
    run.hidden[u] = grad_hidden * update;
  });
}

template <class T, Cell Kind>
void forward_simple(const ForwardRun<T> run) {
  for_each_unit<T>(run.units, [&](int64_t u) __attribute__((always_inline)) {
    const T sum = run.input_sums(0, u) + run.hidden_sums(0, u);
    run.saved(kOldHidden, u) = run.old_hidden[u];
    run.saved(kGate0, u) = run.hidden[u] = Kind == Cell::tanh ? math::tanh(sum) : max(sum, T{0});
  });
}

template <class T, Cell Kind>
void backward_simple(const BackwardRun<T> run) {
  for_each_unit<T>(run.units, [&](int64_t u) __attribute__((always_inline)) {
    const T value = run.saved(kGate0, u), grad = run.hidden[u];
    run.sums(0, u) = Kind == Cell::tanh ? grad * (1 - value * value) : value <= 0 ? T{0} : grad;
    run.hidden[u] = 0;
  });
}

template <class T>
struct CellRules {
  void (*forward)(ForwardRun<T>);
  void (*backward)(BackwardRun<T>);
};

// In the order of Cell.
template <class T>
inline constexpr CellRules<T> kCellRules[] = {
    {forward_simple<T, Cell::tanh>, backward_simple<T, Cell::tanh>},
    {forward_simple<T, Cell::relu>, backward_simple<T, Cell::relu>},
    {forward_gru<T>, backward_gru<T>},
    {forward_lstm<T>, backward_lstm<T>}};

}  // namespace emery::EMERY_ISA::recurrent
