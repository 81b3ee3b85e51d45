#include "learn/features.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <limits>
#include <numeric>

#include "core/error.h"
#include "core/parallel.h"

namespace emery {
namespace {

// Folds the rows into `size` totals. The shards depend on the shape alone, and so do the bits.
template <class T, class AddRow, class Merge>
void fold_rows(Points<T> x, int64_t size, double identity, double* totals, const AddRow& add_row,
               const Merge& merge) {
  constexpr int64_t kLeastRows = 256, kMostShards = 64;
  constexpr int64_t kGap = 16;  // Keeps the shards' totals on separate cache lines.
  const int64_t shards = std::clamp<int64_t>(x.count / kLeastRows, 1, kMostShards);
  std::vector<double> partial(shards * (size + kGap), identity);
  parallel_for(shards, 1.0 * size * x.count / shards, [&](int64_t begin, int64_t end) {
    for (int64_t shard = begin; shard < end; ++shard) {
      const int64_t last = x.count * (shard + 1) / shards;
      double* own = &partial[shard * (size + kGap)];
      for (int64_t i = x.count * shard / shards; i < last; ++i) add_row(i, own);
    }
  });
  std::fill_n(totals, size, identity);
  for (int64_t shard = 0; shard < shards; ++shard) {
    std::transform(totals, totals + size, &partial[shard * (size + kGap)], totals, merge);
  }
}

template <class T>
void normalize_row(const T* row, int64_t size, int order, T* out) {
  T largest = std::numeric_limits<T>::min();
#pragma omp simd reduction(max : largest)
  for (int64_t j = 0; j < size; ++j) largest = std::max(largest, std::abs(row[j]));
  // Measured against the largest value, the squares neither overflow nor vanish.
  const double unit = 1.0 / largest;
  double sum = 0, squares = 0;
#pragma omp simd reduction(+ : sum, squares)
  for (int64_t j = 0; j < size; ++j) {
    const double value = row[j] * unit;
    sum += std::abs(value);
    squares += value * value;
  }
  const double norm = order == 0 || sum == 0 ? 1 : order == 1 ? sum : std::sqrt(squares);
  const double inverse = 1 / norm, divisor = largest;
#pragma omp simd
  for (int64_t j = 0; j < size; ++j) out[j] = static_cast<T>(row[j] / divisor * inverse);
}

}  // namespace

template <class T>
void column_power_sums(Points<T> x, const double* weights, const double* centre, double* sums) {
  const int64_t width = x.features;
  const auto add_row = [=](int64_t i, double* own) {
    const T* row = x.data + i * width;
    const double weight = weights ? weights[i] : 1;
#pragma omp simd
    for (int64_t j = 0; j < width; ++j) {
      const double difference = row[j] - centre[j];
      const bool present = difference == difference;
      const double offset = present ? difference : 0;
      own[j] += present ? weight : 0;
      own[width + j] += weight * offset;
      own[2 * width + j] += weight * offset * offset;
    }
  };
  fold_rows(x, 3 * width, 0, sums, add_row, std::plus<>());
}

template <class T>
void column_extremes(Points<T> x, double* extremes) {
  const int64_t width = x.features;
  const auto lesser = [](double kept, double value) { return value < kept ? value : kept; };
  const auto add_row = [=](int64_t i, double* own) {
    const T* row = x.data + i * width;
#pragma omp simd
    for (int64_t j = 0; j < width; ++j) {
      const double value = row[j];
      own[j] = lesser(own[j], value);
      own[width + j] = lesser(own[width + j], -value);
    }
  };
  fold_rows(x, 2 * width, std::numeric_limits<double>::infinity(), extremes, add_row, lesser);
}

template <class T>
void rescale_columns(Points<T> x, const double* shift, const double* divisor, const double* offset,
                     T* out) {
  const int64_t width = x.features;
  parallel_for(x.count, 3.0 * width, [=](int64_t begin, int64_t end) {
    for (int64_t at = begin * width; at < end * width; at += width) {
#pragma omp simd
      for (int64_t j = 0; j < width; ++j) {
        out[at + j] = static_cast<T>((x.data[at + j] - shift[j]) / divisor[j] + offset[j]);
      }
    }
  });
}

template <class T>
void normalize_rows(const T* values, std::span<const int64_t> starts, int order, T* out) {
  const int64_t rows = std::ssize(starts) - 1;
  parallel_for(rows, 40 + 5.0 * starts.back() / rows, [=](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      normalize_row(values + starts[i], starts[i + 1] - starts[i], order, out + starts[i]);
    }
  });
}

Monomials::Monomials(int64_t features, int64_t degree, bool distinct_factors, bool constant)
    : has_constant(constant), count(constant + features) {
  // Where, in the previous degree, the terms whose first factor is each feature begin.
  std::vector<int64_t> starts(features + 1);
  std::iota(starts.begin(), starts.end(), int64_t{constant});
  for (int64_t power = 2; power <= degree && starts.front() < starts.back(); ++power) {
    for (int64_t feature = 0; feature < features; ++feature) {
      const int64_t source = starts[feature + distinct_factors], size = starts.back() - source;
      if (size > 0) runs.push_back({source, count, size, feature});
      starts[feature] = count;
      count += size;
      EMERY_CHECK_AS(Value, count <= INT32_MAX, "PolynomialFeatures: a dense row may have ",
                     INT32_MAX, " terms, but degree ", degree, " of ", features,
                     " features has more");
    }
    starts.back() = count;
  }
}

template <class T>
void expand_monomials(Points<T> x, const Monomials& terms, T* out) {
  parallel_for(x.count, 2.0 * terms.count, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      const T* row = x.data + i * x.features;
      T* expanded = out + i * terms.count;
      if (terms.has_constant) expanded[0] = 1;
      std::copy_n(row, x.features, expanded + terms.has_constant);
      for (const Monomials::Run& run : terms.runs) {
        const T factor = row[run.feature], *from = expanded + run.source;
        T* to = expanded + run.target;
        const int64_t size = run.count;
#pragma omp simd
        for (int64_t j = 0; j < size; ++j) to[j] = from[j] * factor;
      }
    }
  });
}

#define EMERY_INSTANTIATE_FEATURES(T)                                                        \
  template void column_power_sums(Points<T>, const double*, const double*, double*);         \
  template void column_extremes(Points<T>, double*);                                         \
  template void rescale_columns(Points<T>, const double*, const double*, const double*, T*); \
  template void normalize_rows(const T*, std::span<const int64_t>, int, T*);                 \
  template void expand_monomials(Points<T>, const Monomials&, T*);
EMERY_INSTANTIATE_FEATURES(float)
EMERY_INSTANTIATE_FEATURES(double)

}  // namespace emery
