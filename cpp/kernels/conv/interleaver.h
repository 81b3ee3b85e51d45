#pragma once

#include "core/scratch.h"
#include "kernels/conv/pass.h"

namespace emery::EMERY_ISA::conv {

// Rough cycles to gather or scatter one vector.
inline constexpr double kMoveCycles = 3;

// Moves chosen positions of a bundle's planes to and from a buffer of vectors, one lane a plane.
// The plan is made once and serves every bundle: it groups positions into runs that one transpose
// moves, whatever rows they lie in, so narrow images cost no more than wide ones.
template <class T>
class Interleaver {
 public:
  // A plan with `gaps` may read between its positions, and so can only gather.
  Interleaver(int64_t most_positions, bool gaps) : runs_(most_positions), gaps_(gaps) {}

  void clear() { count_ = 0; }

  // Pairs `count` adjacent positions, later than all before them, with adjacent vectors from
  // element `slot` of the buffer on.
  void add(int64_t position, int64_t slot, int64_t count = 1) {
    for (const int64_t end = position + count; position < end;) {
      Run* run = runs_.data() + count_;
      if (count_ > 0 && position - run[-1].first < kLanes<T> &&
          (gaps_ || position == run[-1].first + run[-1].length)) {
        --run;
        while (run->first + run->length < position) run->slots[run->length++] = -1;
      } else {
        ++count_;
        run->first = position;
        run->length = run->used = 0;
      }
      const int taken = static_cast<int>(min<int64_t>(end - position, kLanes<T> - run->length));
      int64_t* slots = run->slots + run->length;
      for (int i = 0; i < kLanes<T> && i < taken; ++i) slots[i] = slot + i * kLanes<T>;
      run->length += taken;
      run->used += taken;
      position += taken;
      slot += taken * kLanes<T>;
    }
  }

  // Lanes that have no plane become zero.
  void gather(Bundle<const T> planes, T* buffer) const;
  // Adds `bias` on the way. If all lanes share one plane, it receives their sum.
  void scatter(const T* buffer, Bundle<T> planes, Vec<T> bias = Vec<T>{}) const;

 private:
  struct Run {
    int64_t first;
    int length, used;
    int64_t slots[kLanes<T>];  // Negative in a gap.
  };

  Scratch<Run> runs_;
  int64_t count_ = 0;
  bool gaps_;
};

// For rows too short to repay a call of memcpy.
template <class T>
[[gnu::always_inline]] inline void copy_elements(const T* source, T* target, int64_t count) {
  if (count < kLanes<T>) return store_first(target, load_first(source, count), count);
  const int64_t last = count - kLanes<T>;
  // Without `in_register`, the compiler would make the loop that call.
  for (int64_t i = 0; i < last; i += kLanes<T>) store(target + i, in_register(load(source + i)));
  store(target + last, load(source + last));
}

// The first element of each plane.
template <class T>
Vec<T> gather_one(Bundle<const T> planes) {
  if (planes.stride == 1) return load_first(planes.data, planes.lanes);
  Vec<T> vector{};
#pragma GCC unroll 16
  for (int lane = 0; lane < kLanes<T>; ++lane) {
    if (lane < planes.lanes) vector[lane] = planes.data[lane * planes.stride];
  }
  return vector;
}

template <class T>
void scatter_one(Vec<T> vector, Bundle<T> planes) {
  if (planes.stride == 0) {
    *planes.data = sum_lanes(vector);
  } else {
    for (int lane = 0; lane < planes.lanes; ++lane)
      planes.data[lane * planes.stride] = vector[lane];
  }
}

template <class T>
Vec<T> gather_bias(const Pass& pass, const T* bias, Index first) {
  return bias ? gather_one(pass.bias_planes(bias).bundle(first)) : Vec<T>{};
}

}  // namespace emery::EMERY_ISA::conv
