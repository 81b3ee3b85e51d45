#include "learn/sparse_distances.h"

namespace emery {
namespace {

// Transposing the targets pays once the points store this many values for each feature.
constexpr int64_t kUsesToTranspose = 4;
// A square below this share of |x|^2 + |y|^2 is the rounding of their sums.
constexpr double kSparseResolution = 8 * std::numeric_limits<double>::epsilon();

template <class T>
Blocks sparse_blocks(SparsePoints<T> points, int64_t targets) {
  // Overstated, so that a mini-batch of long points still makes a block for each thread.
  constexpr double kCyclesPerProduct = 3;
  return {points.count, kCyclesPerProduct * (point_length(points) + 1) * targets};
}

}  // namespace

template <class T>
TargetsOfSparse<T>::TargetsOfSparse(SparsePoints<T> points, Points<T> targets)
    : targets_(targets),
      norms_(targets.count),
      transposed_(points.stored() >= kUsesToTranspose * points.features),
      strips_(transposed_ ? round_up(targets.count, kStripTargets) * targets.features : 0) {
  const int64_t features = targets.features;
  parallel_for(targets.count, point_cycles(features), [&](int64_t begin, int64_t end) {
    for (int64_t j = begin; j < end; ++j) {
      norms_[j] = kernels<SparsePointKernels<T>>().wide_square(targets[j], features);
    }
  });
  if (!transposed_) return;
  parallel_for(features, 2.0 * targets.count, [&](int64_t begin, int64_t end) {
    for (int64_t first = 0; first < targets.count; first += kStripTargets) {
      for (int64_t f = begin; f < end; ++f) {
        T* line = &strips_[first * features + f * kStripTargets];
        for (int64_t j = 0; j < kStripTargets; ++j) {
          line[j] = targets[std::min(first + j, targets.count - 1)][f];
        }
      }
    }
  });
}

template <class T>
void TargetsOfSparse<T>::measure(SparsePoints<T> points, T* squares, int64_t point_stride,
                                 int64_t target_stride) const {
  const auto& table = kernels<SparsePointKernels<T>>();
  const Scratch<double> own_norms(points.count), dots(points.count * kStripTargets);
  for (int64_t i = 0; i < points.count; ++i) own_norms[i] = point_square(points, i);
  for (int64_t first = 0; first < targets_.count; first += kStripTargets) {
    const Points<T> strip = targets_.slice(first, std::min(first + kStripTargets, targets_.count));
    transposed_ ? table.dot_strip(points, &strips_[first * points.features], dots.data())
                : table.dot_rows(points, strip, dots.data());
    for (int64_t i = 0; i < points.count; ++i) {
      for (int64_t j = 0; j < strip.count; ++j) {
        const double norms = own_norms[i] + norms_[first + j];
        const double square = norms - 2 * dots[i * kStripTargets + j];
        // Norms that overflow give infinity, and never NaN.
        squares[i * point_stride + (first + j) * target_stride] =
            static_cast<T>(std::isinf(norms)                    ? norms
                           : square < kSparseResolution * norms ? 0
                                                                : square);
      }
    }
  }
}

template <class T>
void find_nearest(SparsePoints<T> points, Points<T> targets, int32_t* labels, T* squares) {
  const TargetsOfSparse<T> prepared(points, targets);
  sparse_blocks(points, targets.count).for_each([&](int64_t, int64_t begin, int64_t end) {
    const Scratch<T> block((end - begin) * targets.count);
    prepared.measure(points.slice(begin, end), block.data(), targets.count, 1);
    for (int64_t i = begin; i < end; ++i) {
      const T* row = &block[(i - begin) * targets.count];
      labels[i] = static_cast<int32_t>(std::min_element(row, row + targets.count) - row);
      squares[i] = row[labels[i]];
    }
  });
}

template <class T>
void pairwise_distances(SparsePoints<T> points, Points<T> targets, T* distances) {
  const TargetsOfSparse<T> prepared(points, targets);
  sparse_blocks(points, targets.count).for_each([&](int64_t, int64_t begin, int64_t end) {
    T* block = distances + begin * targets.count;
    prepared.measure(points.slice(begin, end), block, targets.count, 1);
    kernels<DistanceKernels<T>>().take_roots(block, (end - begin) * targets.count);
  });
}

#define EMERY_INSTANTIATE_SPARSE_DISTANCES(T)                           \
  template class TargetsOfSparse<T>;                                    \
  template void find_nearest(SparsePoints<T>, Points<T>, int32_t*, T*); \
  template void pairwise_distances(SparsePoints<T>, Points<T>, T*);
EMERY_INSTANTIATE_SPARSE_DISTANCES(float)
EMERY_INSTANTIATE_SPARSE_DISTANCES(double)

}  // namespace emery
