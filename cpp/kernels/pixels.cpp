#include "kernels/pixels.h"

#include "core/scratch.h"
#include "kernels/simd.h"

namespace emery::EMERY_ISA {
namespace {
namespace pixels {

using Source = Picture<const uint8_t>;
using Target = Picture<uint8_t>;
using Quad = VectorOf<int32_t, 16>::type;

constexpr int32_t kHalf = 1 << (kFilterBits - 1);

inline bool is_within(int64_t index, int64_t size) {
  return static_cast<uint64_t>(index) < static_cast<uint64_t>(size);
}

template <int C>
inline void copy_pixel(Source source, int64_t y, int64_t x, const uint8_t* fill, uint8_t* target) {
  const bool inside = is_within(y, source.height) & is_within(x, source.width);
  __builtin_memcpy(target, inside ? source.data + y * source.pitch + x * C : fill, C);
}

template <int C>
void remap(Source source, Target target, const int64_t* rows, const int64_t* columns,
           const uint8_t* fill) {
  // Crops and padding keep a run of columns in order, which is copied whole.
  int64_t begin = 0;
  while (begin < target.width && !is_within(columns[begin], source.width)) ++begin;
  int64_t end = begin;
  while (end < target.width && columns[end] < source.width &&
         columns[end] == columns[begin] + (end - begin)) {
    ++end;
  }
  for (int64_t y = 0; y < target.height; ++y) {
    uint8_t* line = target.data + y * target.pitch;
    const int64_t row = rows[y];
    int64_t x = 0;
    if (begin < end && is_within(row, source.height)) {
      for (; x < begin; ++x) __builtin_memcpy(line + x * C, fill, C);
      __builtin_memcpy(line + begin * C, source.data + row * source.pitch + columns[begin] * C,
                       (end - begin) * C);
      x = end;
    }
    for (; x < target.width; ++x) copy_pixel<C>(source, row, columns[x], fill, line + x * C);
  }
}

inline void round_to_bytes(const int32_t* __restrict sums, int64_t count,
                           uint8_t* __restrict bytes) {
  for (int64_t i = 0; i < count; ++i) bytes[i] = min(max(sums[i] >> kFilterBits, 0), 255);
}

// A colour pixel is one vector, whose spare lane reads and writes one element past either row.
template <int C>
[[gnu::always_inline]] inline void filter_row(const int32_t* row, PixelFilter filter, int64_t width,
                                              int32_t* sums) {
  for (int64_t x = 0; x < width; ++x) {
    const int32_t *first = row + filter.firsts[x] * C, *weights = filter.weights + x * filter.taps;
    Quad sum = Quad{} + kHalf;
    for (int64_t k = 0; k < filter.taps; ++k) {
      Quad pixel{first[k * C]};
      if constexpr (C > 1) __builtin_memcpy(&pixel, first + k * C, sizeof pixel);
      sum += pixel * weights[k];
    }
    __builtin_memcpy(sums + x * C, &sum, C > 1 ? sizeof sum : sizeof(int32_t));
  }
}

template <int C>
void resize_across(Source source, Target target, PixelFilter filter) {
  const Scratch<int32_t> widened(source.width * C + 1), sums(target.width * C + 1);
  int32_t* __restrict row = widened.data();
  row[source.width * C] = 0;
  for (int64_t y = 0; y < target.height; ++y) {
    for (int64_t i = 0; i < source.width * C; ++i) row[i] = source.data[y * source.pitch + i];
    // A constant number of taps unrolls the loop over them; few is the usual case.
    const auto filter_with = [&](int64_t taps) __attribute__((always_inline)) {
      filter_row<C>(row, {taps, filter.firsts, filter.weights}, target.width, sums.data());
    };
    filter.taps == 2   ? filter_with(2)
    : filter.taps == 3 ? filter_with(3)
                       : filter_with(filter.taps);
    round_to_bytes(sums.data(), target.width * C, target.data + y * target.pitch);
  }
}

template <int C>
void resize_down(Source source, Target target, PixelFilter filter) {
  const int64_t length = target.width * C;
  const Scratch<int32_t> accumulators(length);
  int32_t* __restrict sums = accumulators.data();
  for (int64_t y = 0; y < target.height; ++y) {
    for (int64_t i = 0; i < length; ++i) sums[i] = kHalf;
    for (int64_t k = 0; k < filter.taps; ++k) {
      const uint8_t* line = source.data + (filter.firsts[y] + k) * source.pitch;
      const int32_t weight = filter.weights[y * filter.taps + k];
      for (int64_t i = 0; i < length; ++i) sums[i] += weight * line[i];
    }
    round_to_bytes(sums, length, target.data + y * target.pitch);
  }
}

// The first pass is rounded to bytes, so the order shows in the result. This is Pillow 13's.
template <int C>
void resize(Source source, Target target, PixelFilter vertical, PixelFilter horizontal) {
  const bool down_first =
      source.height - target.height > max<int64_t>(2 * (source.width - target.width), 0);
  const int64_t height = down_first ? target.height : source.height;
  const int64_t width = down_first ? source.width : target.width;
  const Scratch<uint8_t> between(height * width * C);
  const Target written{between.data(), height, width, width * C};
  const Source read{between.data(), height, width, width * C};
  if (down_first) {
    resize_down<C>(source, written, vertical);
    resize_across<C>(read, target, horizontal);
  } else {
    resize_across<C>(source, written, horizontal);
    resize_down<C>(read, target, vertical);
  }
}

// Positions have 16 binary places, which decide the ties between two pixels.
template <int C>
void warp_nearest(Source source, Target target, const double* m, const uint8_t* fill) {
  const auto fixed = [](double v) { return static_cast<int64_t>(__builtin_floor(v * 65536 + .5)); };
  const int64_t x_step = fixed(m[0]), y_step = fixed(m[3]);
  for (int64_t y = 0; y < target.height; ++y) {
    int64_t from_x = fixed(m[2] + m[0] / 2 + m[1] / 2) + y * fixed(m[1]);
    int64_t from_y = fixed(m[5] + m[3] / 2 + m[4] / 2) + y * fixed(m[4]);
    uint8_t* line = target.data + y * target.pitch;
    for (int64_t x = 0; x < target.width; ++x, from_x += x_step, from_y += y_step) {
      copy_pixel<C>(source, from_y >> 16, from_x >> 16, fill, line + x * C);
    }
  }
}

template <int C>
void warp_bilinear(Source source, Target target, const double* m, const uint8_t* fill) {
  for (int64_t y = 0; y < target.height; ++y) {
    uint8_t* pixel = target.data + y * target.pitch;
    for (int64_t x = 0; x < target.width; ++x, pixel += C) {
      const double from_x = m[0] * (x + .5) + m[1] * (y + .5) + m[2];
      const double from_y = m[3] * (x + .5) + m[4] * (y + .5) + m[5];
      if (!(from_x >= 0 && from_x < source.width && from_y >= 0 && from_y < source.height)) {
        __builtin_memcpy(pixel, fill, C);
        continue;
      }
      const int64_t column = from_x + .5, row = from_y + .5;  // The first centre past the point.
      const float across = from_x + .5 - column, down = from_y + .5 - row;
      const int64_t left = max<int64_t>(column - 1, 0) * C,
                    right = min(column, source.width - 1) * C;
      const uint8_t* above = source.data + max<int64_t>(row - 1, 0) * source.pitch;
      const uint8_t* below = source.data + min(row, source.height - 1) * source.pitch;
      for (int c = 0; c < C; ++c) {
        const float upper = above[left + c] + (above[right + c] - above[left + c]) * across;
        const float lower = below[left + c] + (below[right + c] - below[left + c]) * across;
        pixel[c] = static_cast<uint8_t>(upper + (lower - upper) * down);
      }
    }
  }
}

template <int C>
void to_planes(const uint8_t* __restrict pixels, int64_t count, float* __restrict planes) {
#pragma omp simd
  for (int64_t i = 0; i < count; ++i) {
    for (int c = 0; c < C; ++c) planes[c * count + i] = pixels[i * C + c] / 255.0f;
  }
}

template <int C>
constexpr PixelKernels<C> kTable{remap<C>, resize<C>, warp_nearest<C>, warp_bilinear<C>,
                                 to_planes<C>};

}  // namespace pixels
}  // namespace

EMERY_EXPORT(PixelKernels<1>, pixels::kTable<1>)
EMERY_EXPORT(PixelKernels<3>, pixels::kTable<3>)

}  // namespace emery::EMERY_ISA
