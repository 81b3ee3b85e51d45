#include "learn/kernel_matrix.h"

#include "core/scratch.h"
#include "learn/distances.h"
#include "learn/dot_products.h"

namespace emery {

template <class T>
KernelColumns<T>::KernelColumns(Points<T> points, RowSelection selection, KernelFunction function,
                                int64_t rows)
    : function_(function),
      selection_(selection),
      columns_{points.data, selection.count, points.features} {
  if (function.kind == KernelKind::precomputed) return;
  constexpr int64_t kLeastFeatures = 24, kLeastRows = 32;
  const bool expands =
      function.kind == KernelKind::rbf && points.features >= kLeastFeatures && rows >= kLeastRows;
  if (!expands && !selection.rows) return;
  copy_ = std::make_unique_for_overwrite<T[]>(selection.count * points.features);
  columns_.data = copy_.get();
  if (expands) {
    origin_ = rough_centre(points, selection);
    norms_.resize(selection.count);
    gather(points, selection, copy_.get(), norms_.data());
    // The expansion errs by a few epsilon times the norms, and the kernel by gamma times that.
    constexpr double kLargestExponent = sizeof(T) == 4 ? 16 : 1e4;
    if (function.gamma * std::ranges::max(norms_) <= kLargestExponent) return;
    origin_.clear();
    norms_.clear();
  }
  gather(points, selection, copy_.get(), nullptr);
}

template <class T>
void KernelColumns<T>::gather(Points<T> points, RowSelection selection, T* copy, T* norms) const {
  const int64_t features = points.features;
  const T* origin = origin_.data();
  parallel_for(selection.count, point_cycles(features), [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      const T* point = points[selection[i]];
      T* target = copy + i * features;
      if (origin_.empty()) {
        std::copy_n(point, features, target);
        continue;
      }
#pragma omp simd
      for (int64_t f = 0; f < features; ++f) target[f] = point[f] - origin[f];
      constexpr int32_t kFirst = 0;
      kernels<DistanceKernels<T>>().paired({point, 1, features}, {origin, 1, features}, &kFirst,
                                           norms + i);
    }
  });
}

template <class T>
void KernelColumns<T>::evaluate(Points<T> points, RowSelection selection, T* values) const {
  const int64_t width = columns_.count;
  if (function_.kind == KernelKind::precomputed) {
    for (int64_t i = 0; i < selection.count; ++i) {
      for (int64_t j = 0; j < width; ++j) *values++ = points[selection[i]][selection_[j]];
    }
    return;
  }
  const Scratch<T> copy(selection.count * points.features), norms(selection.count);
  gather(points, selection, copy.data(), norms.data());
  const Points<T> rows{copy.data(), selection.count, points.features};
  if (function_.kind == KernelKind::rbf && origin_.empty()) {
    const Blocks blocks(width, point_cycles(rows.features, rows.count) + rows.count);
    blocks.for_each([&](int64_t, int64_t begin, int64_t end) {
      kernels<DistanceKernels<T>>().pairwise(columns_.slice(begin, end), rows, values + begin, 1,
                                             width);
    });
  } else {
    dot_products(rows, columns_, values);
  }
  if (function_.kind == KernelKind::linear) return;
  parallel_for(rows.count, 3.0 * width, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      T* row = values + i * width;
      if (!origin_.empty()) {
        const T own = norms[i], *others = norms_.data();
#pragma omp simd
        for (int64_t j = 0; j < width; ++j) row[j] = own + others[j] - 2 * row[j];
      }
      kernels<KernelFunctionKernels<T>>().apply(function_, row, width);
    }
  });
}

SparseKernelColumns::SparseKernelColumns(SparsePoints<double> points, RowSelection selection,
                                         KernelFunction function, int64_t)
    : function_(function),
      width_(selection.count),
      targets_(points, selection,
               function.kind == KernelKind::rbf ? PairMeasure::squared_euclidean
                                                : PairMeasure::product) {}

void SparseKernelColumns::evaluate(SparsePoints<double> points, RowSelection selection,
                                   double* values) const {
  targets_.measure(points, selection, values);
  parallel_for(selection.count, 3.0 * width_, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i)
      kernels<KernelFunctionKernels<double>>().apply(function_, values + i * width_, width_);
  });
}

namespace {

// Calls body(first row, rows) on blocks that are tall enough for a fast matrix product.
template <class T>
void for_kernel_blocks(Points<T> points, Points<T> targets,
                       FunctionRef<void(int64_t, Points<T>)> body) {
  const int64_t height = points.features < 64 ? 32 : 192;
  const double cycles = std::min(height, points.count) *
                        (point_cycles(points.features, targets.count) + 3 * targets.count);
  parallel_for(divide_up(points.count, height), cycles, [&](int64_t begin, int64_t end) {
    for (int64_t first = begin * height; first < end * height; first += height) {
      body(first, points.slice(first, std::min(first + height, points.count)));
    }
  });
}

}  // namespace

template <class T>
void kernel_matrix(Points<T> points, Points<T> targets, KernelFunction function, T* values) {
  if (function.kind == KernelKind::linear) return dot_products(points, targets, values);
  const KernelColumns<T> columns(targets, {nullptr, targets.count}, function, points.count);
  for_kernel_blocks<T>(points, targets, [&](int64_t first, Points<T> rows) {
    columns.evaluate(rows, {nullptr, rows.count}, values + first * targets.count);
  });
}

template <class T>
void kernel_sums(Points<T> points, Points<T> targets, KernelFunction function, Points<T> weights,
                 const std::vector<int64_t>& bounds, T* sums) {
  const KernelColumns<T> columns(targets, {nullptr, targets.count}, function, points.count);
  const int64_t runs = bounds.size() - 1, stride = runs * weights.count;
  for_kernel_blocks<T>(points, targets, [&](int64_t first, Points<T> rows) {
    const Scratch<T> values(rows.count * targets.count);
    columns.evaluate(rows, {nullptr, rows.count}, values.data());
    for (int64_t run = 0; run < runs; ++run) {
      kernels<GemmKernels<T>>().gemm({rows.count,
                                      weights.count,
                                      bounds[run + 1] - bounds[run],
                                      {values.data() + bounds[run], targets.count, 1},
                                      {weights.data + bounds[run], 1, weights.features},
                                      sums + first * stride + run * weights.count,
                                      stride});
    }
  });
}

#define EMERY_INSTANTIATE(T)                                                 \
  template class KernelColumns<T>;                                           \
  template void kernel_matrix(Points<T>, Points<T>, KernelFunction, T*);     \
  template void kernel_sums(Points<T>, Points<T>, KernelFunction, Points<T>, \
                            const std::vector<int64_t>&, T*);
EMERY_INSTANTIATE(float)
EMERY_INSTANTIATE(double)

}  // namespace emery
