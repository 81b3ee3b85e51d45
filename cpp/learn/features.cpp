#include "learn/features.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <functional>
#include <limits>
#include <numeric>

#include "core/error.h"
#include "core/integer.h"
#include "core/parallel.h"

namespace emery {
namespace {

// Folds rows that hold `values` in all into `size` totals. The shards depend on these counts alone,
// and so do the bits.
template <class AddRow, class Merge>
void fold_rows(int64_t rows, int64_t values, int64_t size, double identity, double* totals,
               const AddRow& add_row, const Merge& merge) {
  constexpr int64_t kValuesPerTotal = 24, kMostShards = 16;
  constexpr int64_t kGap = 16;  // Keeps the shards' totals on separate cache lines.
  const int64_t shards = std::bit_floor<uint64_t>(
      std::clamp<int64_t>(values / (kValuesPerTotal * size), 1, kMostShards));
  std::vector<double> partial(shards * (size + kGap), identity);
  parallel_for(shards, 3.0 * values / shards, [&](int64_t begin, int64_t end) {
    for (int64_t shard = begin; shard < end; ++shard) {
      const int64_t last = rows * (shard + 1) / shards;
      double* own = &partial[shard * (size + kGap)];
      for (int64_t i = rows * shard / shards; i < last; ++i) add_row(i, own);
    }
  });
  std::fill_n(totals, size, identity);
  for (int64_t shard = 0; shard < shards; ++shard) {
    std::transform(totals, totals + size, &partial[shard * (size + kGap)], totals, merge);
  }
}

template <class T>
T largest_magnitude(const T* row, int64_t size) {
  T largest = 0;
  for (int64_t j = 0; j < size; ++j) largest = std::max(largest, std::abs(row[j]));
  return largest;
}

template <class T>
double sum_norm(const T* row, int64_t size, int order) {
  double sum = 0;
  if (order == 1) {
    for (int64_t j = 0; j < size; ++j) sum += std::abs(row[j]);
    return sum;
  }
  for (int64_t j = 0; j < size; ++j) sum += static_cast<double>(row[j]) * row[j];
  return std::sqrt(sum);
}

template <class T>
void divide_row(const T* row, int64_t size, double divisor, T* out) {
  if (divisor == 0) divisor = 1;
#pragma omp simd
  for (int64_t j = 0; j < size; ++j) out[j] = static_cast<T>(row[j] / divisor);
}

template <class T>
void normalize_row(const T* row, int64_t size, int order, T* out) {
  constexpr double kSafe = 1e140;  // Within this factor of 1, no square overflowed or lost digits.
  if (order != 0) {
    const double norm = sum_norm(row, size, order);
    if (norm > 1 / kSafe && norm < kSafe) return divide_row(row, size, norm, out);
  }
  divide_row(row, size, largest_magnitude(row, size), out);
  if (order != 0) divide_row(out, size, sum_norm(out, size, order), out);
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
  fold_rows(x.count, x.count * width, 3 * width, 0, sums, add_row, std::plus<>());
}

template <class T>
void sparse_power_sums(const T* values, const int64_t* columns, std::span<const int64_t> starts,
                       const double* weights, std::span<const double> centre, double* sums) {
  enum Total { kWeight, kSum, kSquares, kStoredWeight, kStored, kTotals };
  const int64_t rows = std::ssize(starts) - 1, width = std::ssize(centre);
  const auto add_row = [=](int64_t i, double* own) {
    const double weight = weights ? weights[i] : 1;
    for (int64_t at = starts[i]; at < starts[i + 1]; ++at) {
      const int64_t column = columns[at];
      EMERY_CHECK_AS(Value, column >= 0 && column < width, "preprocessing: a sparse matrix of ",
                     width, " columns has the index ", column);
      const double offset = values[at] - centre[column];
      double* total = own + column * kTotals;
      total[kStoredWeight] += weight;
      total[kStored] += 1;
      if (offset != offset) continue;
      total[kWeight] += weight;
      total[kSum] += weight * offset;
      total[kSquares] += weight * offset * offset;
    }
  };
  std::vector<double> totals(width * kTotals);
  fold_rows(rows, starts.back(), width * kTotals, 0, totals.data(), add_row, std::plus<>());
  const double all = weights ? std::accumulate(weights, weights + rows, 0.0) : rows;
  for (int64_t j = 0; j < width; ++j) {
    const double* total = &totals[j * kTotals];
    // The subtraction would leave a rounding error for a column that has no zeros.
    const double zeros = total[kStored] < rows ? all - total[kStoredWeight] : 0;
    sums[j] = total[kWeight] + zeros;
    sums[width + j] = total[kSum] - zeros * centre[j];
    sums[2 * width + j] = total[kSquares] + zeros * centre[j] * centre[j];
  }
}

template <class T>
void column_extremes(Points<T> x, double* extremes) {
  // Short rows are joined into lines that fill vectors, and a few lines share each update.
  constexpr int64_t kLeastLine = 32, kLines = 8;
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  const int64_t width = x.features, line = round_up(kLeastLine, width), size = x.count * width;
  const int64_t blocks = size / (kLines * line);
  const auto lesser = [](auto kept, auto value) { return value < kept ? value : kept; };
  const auto add_block = [=](int64_t i, double* own) {
    const T* block = x.data + i * kLines * line;
#pragma omp simd
    for (int64_t j = 0; j < line; ++j) {
      T least = kInfinity, most = -kInfinity;
#pragma GCC unroll 8
      for (int64_t at = 0; at < kLines; ++at) {
        const T value = block[at * line + j];
        least = lesser(least, value), most = value > most ? value : most;
      }
      own[j] = lesser(own[j], double{least});
      own[line + j] = lesser(own[line + j], double{-most});
    }
  };
  std::vector<double> lines(2 * line);
  fold_rows(blocks, size, 2 * line, kInfinity, lines.data(), add_block, lesser);
  std::fill_n(extremes, 2 * width, kInfinity);
  const auto add_row = [&](const auto* lows, const auto* highs, double sign) {
    for (int64_t j = 0; j < width; ++j) {
      extremes[j] = lesser(extremes[j], double{lows[j]});
      extremes[width + j] = lesser(extremes[width + j], sign * highs[j]);
    }
  };
  for (int64_t at = 0; at < line; at += width) add_row(&lines[at], &lines[line + at], 1);
  for (int64_t at = blocks * kLines * line; at < size; at += width)
    add_row(x.data + at, x.data + at, -1);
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
void fill_nan(Points<T> x, const T* fills, T* out) {
  const int64_t width = x.features;
  parallel_for(x.count, 2.0 * width, [=](int64_t begin, int64_t end) {
    for (int64_t at = begin * width; at < end * width; at += width) {
#pragma omp simd
      for (int64_t j = 0; j < width; ++j) {
        const T value = x.data[at + j], fill = fills[j];
        out[at + j] = value == value ? value : fill;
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
  template void sparse_power_sums(const T*, const int64_t*, std::span<const int64_t>,        \
                                  const double*, std::span<const double>, double*);          \
  template void fill_nan(Points<T>, const T*, T*);                                           \
  template void column_extremes(Points<T>, double*);                                         \
  template void rescale_columns(Points<T>, const double*, const double*, const double*, T*); \
  template void normalize_rows(const T*, std::span<const int64_t>, int, T*);                 \
  template void expand_monomials(Points<T>, const Monomials&, T*);
EMERY_INSTANTIATE_FEATURES(float)
EMERY_INSTANTIATE_FEATURES(double)

}  // namespace emery
