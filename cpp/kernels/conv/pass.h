#pragma once

// The forward pass and the input gradient are the same computation, a pass: source planes are
// correlated with filters into target planes. The weight gradient uses the forward pass's geometry.

#include "core/integer.h"
#include "kernels/simd.h"

namespace emery::EMERY_ISA::conv {

struct Range {
  int64_t first, count;

  int64_t end() const { return first + count; }
  bool operator==(const Range&) const = default;
};

// One spatial axis. The target is made of cells of `spread` positions, which are the cell's phases.
// Each tap feeds one phase, from source position cell * stride + offset(tap). Only the input
// gradient of a strided convolution has more than one phase; that is how it multiplies no zeros.
struct Axis {
  int64_t source, target, taps, stride, spread, padding, dilation;

  int64_t cells() const { return divide_up(target, spread); }
  int64_t phases() const { return min(spread, target); }
  int64_t offset(int64_t tap) const {
    const int64_t position = tap * dilation - padding;
    if (spread == 1) return position;
    return position > 0 ? divide_up(position, spread) : position / spread;
  }
  int64_t phase(int64_t tap) const { return offset(tap) * spread - (tap * dilation - padding); }
  // The source positions from a cell's first tap to its last.
  int64_t reach() const { return offset(taps - 1) - offset(0) + 1; }
  // Those of `cells` whose tap reads the source rather than padding, counted from their first.
  Range unpadded(Range cells, int64_t tap) const {
    const int64_t start = cells.first * stride + offset(tap);
    const int64_t first = divide_up(max<int64_t>(-start, 0), stride);
    const int64_t end = min(divide_up(max<int64_t>(source - start, 0), stride), cells.count);
    return {first, max<int64_t>(end - first, 0)};
  }
};

// An axis on which cell i covers `width` adjacent positions from i * stride - padding.
inline Axis tiled_axis(int64_t size, int64_t width, int64_t stride, int64_t padding = 0) {
  return {.source = size,
          .taps = width,
          .stride = stride,
          .spread = 1,
          .padding = padding,
          .dilation = 1};
}

// Names a plane; `channel` counts within the group.
struct Index {
  int64_t image, group, channel;
};

// The index that runs along the lanes of a vector. It is the channel, unless a group has too few.
using LaneIndex = int64_t Index::*;

// How many images, groups and channels one vector holds.
template <class T>
Index vector_extent(LaneIndex lane_index) {
  Index extent{1, 1, 1};
  extent.*lane_index = kLanes<T>;
  return extent;
}

// Up to kLanes planes, one for each lane.
template <class T>
struct Bundle {
  T* data;
  int64_t stride;
  int lanes;
};

template <class T>
struct Planes {
  T* data;
  Index size, stride;
  LaneIndex lane_index;

  Bundle<T> bundle(Index first) const {
    return {data + first.image * stride.image + first.group * stride.group +
                first.channel * stride.channel,
            stride.*lane_index,
            static_cast<int>(min<int64_t>(kLanes<T>, size.*lane_index - first.*lane_index))};
  }
};

struct Pass {
  int64_t images, groups;
  int64_t sources, targets;  // Channels in each group.
  Axis rows, columns;
  bool backward;  // The weight is (source, target, tap) with reversed taps, not (target, source,
                  // tap).
  LaneIndex lane_index = &Index::channel;

  int64_t taps() const { return rows.taps * columns.taps; }
  int64_t cells() const { return rows.cells() * columns.cells(); }
  int64_t phases() const { return rows.phases() * columns.phases(); }
  bool lanewise() const { return lane_index != &Index::channel; }
  int64_t filter_source_stride() const { return backward ? targets * taps() : taps(); }

  template <class T>
  Index per_vector() const {
    return vector_extent<T>(lane_index);
  }

  // Sources too few to fill a vector stay in their planes: a product reads them one by one anyway.
  template <class T>
  bool planar() const {
    return !lanewise() && sources < kLanes<T>;
  }

  template <class T>
  Planes<T> source_planes(T* data) const {
    return contiguous(data, sources, rows.source * columns.source);
  }
  template <class T>
  Planes<T> target_planes(T* data) const {
    return contiguous(data, targets, rows.target * columns.target);
  }
  // A "plane" of the weight is everything that feeds one target channel.
  template <class T>
  Planes<T> filter_planes(T* data) const {
    const Index stride{0, sources * targets * taps(), backward ? taps() : sources * taps()};
    return {data, {images, groups, targets}, stride, lane_index};
  }
  template <class T>
  Planes<T> bias_planes(T* data) const {
    return {data, {images, groups, targets}, {0, targets, 1}, lane_index};
  }

 private:
  template <class T>
  Planes<T> contiguous(T* data, int64_t channels, int64_t area) const {
    const Index stride{groups * channels * area, channels * area, area};
    return {data, {images, groups, channels}, stride, lane_index};
  }
};

// The arrays of a pass. `bias` may be null.
template <class T>
struct PassArrays {
  const T *source, *weight, *bias;
  T* target;
};

// The arrays of a weight gradient. `grad_bias` may be null.
template <class T>
struct GradientArrays {
  const T *source, *grad_target;
  T *grad_weight, *grad_bias;
};

}  // namespace emery::EMERY_ISA::conv
