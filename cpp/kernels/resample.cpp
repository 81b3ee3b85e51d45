#include "kernels/resample.h"

#include "core/integer.h"
#include "core/parallel.h"
#include "core/scratch.h"
#include "kernels/lanes.h"

namespace emery::EMERY_ISA {
namespace {

template <class T>
void mix_some_rows(const Taps<T>& taps, const T* input, T* output, int64_t width, int64_t begin,
                   int64_t end) {
  for (int64_t row = begin; row < end; ++row) {
    const int64_t first = taps.starts[row], last = taps.starts[row + 1];
    T* const target = output + row * width;
    if (first == last) {
      int64_t rows = 1;
      for (; row + 1 < end && taps.starts[row + 2] == last; ++row) ++rows;
      __builtin_memset(target, 0, rows * width * sizeof(T));
      continue;
    }
    const auto mix = [&]<int Count>(int64_t at) {
      Vec<T> sums[Count];
      const T* source = input + taps.sources[first] * width + at;
#pragma GCC unroll 8
      for (int v = 0; v < Count; ++v) sums[v] = taps.weights[first] * load(source + v * kLanes<T>);
      for (int64_t k = first + 1; k < last; ++k) {
        source = input + taps.sources[k] * width + at;
#pragma GCC unroll 8
        for (int v = 0; v < Count; ++v) sums[v] += taps.weights[k] * load(source + v * kLanes<T>);
      }
#pragma GCC unroll 8
      for (int v = 0; v < Count; ++v) store(target + at + v * kLanes<T>, sums[v]);
    };
    int64_t at = 0;
    for (; at + 8 * kLanes<T> <= width; at += 8 * kLanes<T>) mix.template operator()<8>(at);
    for (; at + 2 * kLanes<T> <= width; at += 2 * kLanes<T>) mix.template operator()<2>(at);
    // The last vector overlaps the one before.
    for (; at < width && width >= kLanes<T>; at += kLanes<T>)
      mix.template operator()<1>(min(at, width - kLanes<T>));
    for (; at < width; ++at) {
      T sum = taps.weights[first] * input[taps.sources[first] * width + at];
      for (int64_t k = first + 1; k < last; ++k)
        sum += taps.weights[k] * input[taps.sources[k] * width + at];
      target[at] = sum;
    }
  }
}

// Rows go into lanes, where a tap is one multiplication and needs no gather.
template <class T>
void mix_within_rows(const Taps<T>& given, const T* input, T* output, int64_t rows) {
  const Taps<T> taps = given;
  const Scratch<Vec<T>> before(taps.inputs), after(taps.outputs);
  for (int64_t row = 0; row < rows; row += kLanes<T>) {
    const int count = static_cast<int>(min<int64_t>(kLanes<T>, rows - row));
    rows_to_lanes(input + row * taps.inputs, taps.inputs, count, taps.inputs, before.data());
    for (int64_t i = 0, k = 0; i < taps.outputs; ++i) {
      Vec<T> sum{};
      for (; k < taps.starts[i + 1]; ++k) sum += taps.weights[k] * before[taps.sources[k]];
      after[i] = sum;
    }
    lanes_to_rows(after.data(), count, taps.outputs, output + row * taps.outputs, taps.outputs);
  }
}

template <class T>
double cycles_per_output(const Taps<T>& taps, int64_t width) {
  return (1 + static_cast<double>(taps.starts[taps.outputs]) / taps.outputs) * (3 + 0.2 * width);
}

template <class T>
void mix_rows(const Taps<T>& taps, const T* input, T* output, int64_t width) {
  parallel_for(taps.outputs, cycles_per_output(taps, width), [&](int64_t begin, int64_t end) {
    mix_some_rows(taps, input, output, width, begin, end);
  });
}

template <class T>
void mix_planes(const Taps<T>& vertical, const Taps<T>& horizontal, const T* input, T* output,
                int64_t planes) {
  // The horizontal pass costs more, so it runs on whichever side has fewer rows.
  const bool widens_first = vertical.inputs <= vertical.outputs;
  const int64_t rows = min(vertical.inputs, vertical.outputs);
  const int64_t width = widens_first ? horizontal.outputs : horizontal.inputs;
  const int64_t before = vertical.inputs * horizontal.inputs,
                after = vertical.outputs * horizontal.outputs;
  const int64_t batch = divide_up(2 * kLanes<T>, rows);  // Enough planes to fill the lanes.
  const double cycles = vertical.outputs * cycles_per_output(vertical, width) +
                        horizontal.outputs * cycles_per_output(horizontal, 2 * rows);
  parallel_for(planes, cycles, [&](int64_t begin, int64_t end) {
    const Scratch<T> middle(batch * rows * width);
    for (int64_t first = begin; first < end; first += batch) {
      const int64_t count = min(batch, end - first);
      const T* source = input + first * before;
      T* target = output + first * after;
      if (widens_first) mix_within_rows(horizontal, source, middle.data(), count * rows);
      for (int64_t plane = 0; plane < count; ++plane) {
        T* between = middle.data() + plane * rows * width;
        mix_some_rows(vertical, widens_first ? between : source + plane * before,
                      widens_first ? target + plane * after : between, width, 0, vertical.outputs);
      }
      if (!widens_first) mix_within_rows(horizontal, middle.data(), target, count * rows);
    }
  });
}

template <class T>
constexpr ResampleKernels<T> kKernels = {mix_rows<T>, mix_planes<T>};

}  // namespace

EMERY_EXPORT_REAL(ResampleKernels, kKernels)

}  // namespace emery::EMERY_ISA
