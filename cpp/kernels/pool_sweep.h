#pragma once

// Max pooling of planes that have one row. Finding a maximum at every position and then picking
// among them costs less than giving each plane a lane, which takes two transposes.

#include "core/integer.h"
#include "core/parallel.h"
#include "core/scratch.h"
#include "kernels/copy.h"
#include "kernels/math.h"
#include "kernels/pool.h"

namespace emery::EMERY_ISA {

// The largest of the vectors that `each` visits, or NaN if one is.
template <class T, class Each>
EMERY_INLINE Vec<T> largest(const Each& each) {
  Vec<T> best = broadcast(-math::kInfinity<T>);
  using Bits = Vec<math::Bits<T>>;
  Bits nan{};
  each([&](Vec<T> value) {
    best = max(best, value);
    nan |= reinterpret_cast<Bits>(value != value);
  });
  return reinterpret_cast<Vec<T>>(reinterpret_cast<Bits>(best) | nan);
}

// Whether the windows are narrow and close together, and few of them touch the padding.
template <class T>
bool suits_sweep(const PoolShape& shape) {
  const PoolAxis& columns = shape.columns;
  const auto [begin, end, stride] = columns.regular;
  return shape.rows.input == 1 && shape.rows.output == 1 &&
         (end - begin - 1) * stride >= kLanes<T> && columns.widest >= 2 && columns.widest <= 5 &&
         stride <= 3 && 8 * (columns.output - end + begin) <= columns.input;
}

// Of `count` windows that start at neighbouring elements. Takes at least a vector of them.
template <int Taps, class T>
void maxima_everywhere(const T* input, int64_t count, int64_t gap, T* maxima) {
  const auto fill = [=](int64_t at) {
    store(maxima + at, largest<T>([=](const auto& visit) {
#pragma GCC unroll 8
            for (int tap = 0; tap < Taps; ++tap) visit(in_register(load(input + at + tap * gap)));
          }));
  };
  for (int64_t at = 0; at < count - kLanes<T>; at += kLanes<T>) fill(at);
  fill(count - kLanes<T>);
}

template <class T>
void sweep_maxima(const PoolShape& shape, const T* input, T* output) {
  constexpr int64_t kSize = sizeof(T), kBlock = 8192 / kSize;
  const PoolAxis& columns = shape.columns;
  const PoolRun run = columns.regular;
  const int64_t width = columns.input, gap = columns.dilation, taps = columns.widest;
  const int64_t block = max<int64_t>(kBlock / width, 1);
  const auto sweep = taps == 2   ? maxima_everywhere<2, T>
                     : taps == 3 ? maxima_everywhere<3, T>
                     : taps == 4 ? maxima_everywhere<4, T>
                                 : maxima_everywhere<5, T>;
  const MoveBlock move = table<CopyKernels>().mover(kSize);
  const double cycles = block * width * (0.5 + 1.0 * taps / kLanes<T>);
  parallel_for(divide_up(shape.planes, block), cycles, [=, &columns](int64_t begin, int64_t end) {
    const Scratch<T> dense(block * width);
    for (int64_t first = begin * block; first < end * block; first += block) {
      const int64_t rows = min(block, shape.planes - first);
      const T* const from = input + first * width;
      T* const to = output + first * columns.output;
      // The sweep runs on from one row into the next. Nothing picks the windows that straddle two.
      const T* const start = from + columns.spans[run.begin].first;
      const int64_t count = (rows - 1) * width + (run.end - run.begin - 1) * run.stride + 1;
      sweep(start, count, gap, dense.data());
      move({reinterpret_cast<char*>(to + run.begin), columns.output * kSize, kSize},
           {reinterpret_cast<char*>(dense.data()), width * kSize, run.stride * kSize}, rows,
           run.end - run.begin);
      for (const PoolRun border : {PoolRun{0, run.begin}, PoolRun{run.end, columns.output}}) {
        for (int64_t x = border.begin; x < border.end; ++x) {
          const PoolSpan span = columns.spans[x];
          for (int64_t row = 0; row < rows; ++row) {
            to[row * columns.output + x] = largest<T>([&](const auto& visit) {
              for (int64_t tap = 0; tap < span.count; ++tap)
                visit(broadcast(from[row * width + span.first + tap * gap]));
            })[0];
          }
        }
      }
    }
  });
}

}  // namespace emery::EMERY_ISA
