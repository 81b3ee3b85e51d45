#include "kernels/conv/interleaver.h"

namespace emery::EMERY_ISA::conv {
namespace {

// With Whole, every lane has a plane and every position of the run has a slot.
template <bool Whole, class T, class Run>
[[gnu::always_inline]] inline void gather_run(const Run& run, Bundle<const T> planes, T* buffer) {
  Vec<T> block[kLanes<T>];
  const T* source = planes.data + run.first;
  const int length = run.length;
#pragma GCC unroll 16
  for (int lane = 0; lane < kLanes<T>; ++lane) {
    if (!Whole && lane >= planes.lanes) {
      block[lane] = Vec<T>{};
    } else if (Whole || length == kLanes<T>) {
      block[lane] = load(source + lane * planes.stride);
    } else {
      block[lane] = load_first(source + lane * planes.stride, length);
    }
  }
  transpose<T>(block);
#pragma GCC unroll 16
  for (int i = 0; i < kLanes<T>; ++i) {
    if (Whole || (i < length && run.slots[i] >= 0)) store(buffer + run.slots[i], block[i]);
  }
}

template <bool Whole, class T, class Run>
[[gnu::always_inline]] inline void scatter_run(const Run& run, const T* buffer, Bundle<T> planes,
                                               Vec<T> bias) {
  Vec<T> block[kLanes<T>];
  const int length = run.length;
#pragma GCC unroll 16
  for (int i = 0; i < kLanes<T>; ++i) {
    block[i] = Whole || i < length ? load(buffer + run.slots[i]) + bias : Vec<T>{};
  }
  transpose<T>(block);
  T* target = planes.data + run.first;
#pragma GCC unroll 16
  for (int lane = 0; lane < kLanes<T>; ++lane) {
    if (Whole || lane < planes.lanes) {
      store_first(target + lane * planes.stride, block[lane], Whole ? kLanes<T> : length);
    }
  }
}

}  // namespace

template <class T>
void Interleaver<T>::gather(Bundle<const T> planes, T* buffer) const {
  for (const Run *run = runs_.data(), *end = run + count_; run != end; ++run) {
    if (run->used == kLanes<T> && planes.lanes == kLanes<T>) {
      gather_run<true>(*run, planes, buffer);
    } else if (run->used > 1) {
      gather_run<false>(*run, planes, buffer);
    } else {
      store(buffer + run->slots[0],
            gather_one<T>({planes.data + run->first, planes.stride, planes.lanes}));
    }
  }
}

template <class T>
void Interleaver<T>::scatter(const T* buffer, Bundle<T> planes, Vec<T> bias) const {
  for (const Run *run = runs_.data(), *end = run + count_; run != end; ++run) {
    if (run->used == 1 || planes.stride == 0) {
      for (int i = 0; i < run->length; ++i) {
        scatter_one<T>(load(buffer + run->slots[i]) + bias,
                       {planes.data + run->first + i, planes.stride, planes.lanes});
      }
    } else if (run->used == kLanes<T> && planes.lanes == kLanes<T>) {
      scatter_run<true>(*run, buffer, planes, bias);
    } else {
      scatter_run<false>(*run, buffer, planes, bias);
    }
  }
}

template class Interleaver<float>;
template class Interleaver<double>;

}  // namespace emery::EMERY_ISA::conv
