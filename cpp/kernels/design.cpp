#include "kernels/design.h"

#include "kernels/row_shards.h"

namespace emery::EMERY_ISA {
namespace {

constexpr int kWidth = kLanes<double>;

// The sum of term(read) over `count` positions, where read(array) gives the array's values there.
[[gnu::always_inline]] inline double sum_terms(int64_t count, auto term) {
  constexpr int kChains = 4;
  Vec<double> sums[kChains] = {};
  int64_t j = 0;
  const auto read_vector = [&](const auto* array) { return load_wide(array + j); };
  while (j + kChains * kWidth <= count) {
#pragma GCC unroll 4
    for (int chain = 0; chain < kChains; ++chain, j += kWidth) sums[chain] += term(read_vector);
  }
  for (; j + kWidth <= count; j += kWidth) sums[0] += term(read_vector);
  double rest = 0;
  for (; j < count; ++j) rest += term([&](const auto* array) -> double { return array[j]; });
  return sum_lanes((sums[0] + sums[1]) + (sums[2] + sums[3])) + rest;
}

double dot(const Design& x, int64_t row, const double* vector) {
  if (!x.starts) {
    return with_dense_row(x, row, [&](const auto* values) {
      return sum_terms(x.columns, [&](auto read) { return read(values) * read(vector); });
    });
  }
  const auto term = [&](int64_t at) { return x.doubles[at] * vector[x.indices[at]]; };
  double even = 0, odd = 0;
  int64_t at = x.starts[row];
  for (; at + 1 < x.starts[row + 1]; at += 2) even += term(at), odd += term(at + 1);
  return even + odd + (at < x.starts[row + 1] ? term(at) : 0);
}

double squared_norm(const Design& x, int64_t row) {
  const int64_t count = x.starts ? x.starts[row + 1] - x.starts[row] : x.columns;
  const auto sum = [&](const auto* values) {
    return sum_terms(count, [&](auto read) { return read(values) * read(values); });
  };
  return x.starts ? sum(x.doubles + x.starts[row]) : with_dense_row(x, row, sum);
}

void add(const Design& x, int64_t row, double factor, double* vector) {
  if (x.starts) {
    for (int64_t at = x.starts[row]; at < x.starts[row + 1]; ++at) {
      vector[x.indices[at]] += factor * x.doubles[at];
    }
    return;
  }
  with_dense_row(x, row, [&](const auto* values) {
#pragma omp simd
    for (int64_t j = 0; j < x.columns; ++j) vector[j] += factor * values[j];
  });
}

// The hardware's prefetcher takes over after the first lines of a long row.
template <class T>
[[gnu::always_inline]] inline void prefetch_values(const T* values, int64_t count) {
  constexpr int64_t kMostLines = 16;
  for (int64_t j = 0; j < min(count, kMostLines * kCacheLine<T>); j += kCacheLine<T>)
    __builtin_prefetch(values + j);
  __builtin_prefetch(values + count);
}

void prefetch(const Design& x, int64_t row) {
  if (x.singles) return prefetch_values(x.singles + row * x.columns, x.columns);
  if (!x.starts) return prefetch_values(x.doubles + row * x.columns, x.columns);
  const int64_t start = x.starts[row], count = x.starts[row + 1] - start;
  prefetch_values(x.doubles + start, count);
  prefetch_values(x.indices + start, count);
}

// Rows that are added together share the loads and stores of the sums.
template <int Rows, class T>
void add_to_column_sums(const T* values, int64_t columns, const double* weights,
                        const double* targets, const double* centre, int64_t size, double* sums) {
  Vec<double> weight[Rows], target[Rows];
  for (int i = 0; i < Rows; ++i)
    weight[i] = broadcast(weights[i]), target[i] = broadcast(targets ? targets[i] : 0);
  const auto add_columns = [&](int64_t j, auto read, auto lanes, auto add) {
    decltype(read(centre)) sum{}, square{}, product{};
#pragma GCC unroll 4
    for (int i = 0; i < Rows; ++i) {
      const auto value = read(values + i * columns + j) - read(centre + j),
                 weighted = lanes(weight[i]) * value;
      sum += weighted, square += weighted * value, product += weighted * lanes(target[i]);
    }
    add(sums + j, sum), add(sums + size + j, square);
    if (targets) add(sums + 2 * size + j, product);
  };
  int64_t j = 0;
  for (; j + kWidth <= columns; j += kWidth) {
    // The rows after these, in the order of their addresses.
    for (int at = 0; at < Rows * kWidth; at += kCacheLine<T>)
      __builtin_prefetch(values + Rows * (columns + j) + at);
    add_columns(
        j, [](const auto* source) { return load_wide(source); },
        [](Vec<double> all) { return all; },
        [](double* total, Vec<double> term) { store(total, load(total) + term); });
  }
  for (; j < columns; ++j) {
    add_columns(
        j, [](const auto* source) -> double { return *source; },
        [](Vec<double> all) { return all[0]; }, [](double* total, double term) { *total += term; });
  }
}

void sum_columns(const Design& x, const ColumnSums& task) {
  const int64_t size = task.groups * x.columns;
  const auto add_rows = [&](int64_t begin, int64_t end, double* totals) {
    for (int64_t row = begin, count; row < end; row += count) {
      constexpr int kTogether = 4;
      const int64_t offset = task.labels ? task.labels[row] * x.columns : 0;
      double* sums = totals + offset;
      count = x.starts || task.labels || row + kTogether > end ? 1 : kTogether;
      if (x.starts) {
        const double weight = task.weights[row];
        for (int64_t at = x.starts[row]; at < x.starts[row + 1]; ++at) {
          const double value = x.doubles[at];
          sums[x.indices[at]] += weight * value;
          sums[size + x.indices[at]] += weight * value * value;
        }
        continue;
      }
      with_dense_row(x, row, [&]<class T>(const T* values) {
        (count == 1 ? add_to_column_sums<1, T>
                    : add_to_column_sums<kTogether, T>)(values, x.columns, task.weights + row,
                                                        task.targets ? task.targets + row : nullptr,
                                                        task.centres + offset, size, sums);
      });
    }
  };
  sum_over_rows(x.rows, (task.targets ? 3 : 2) * size, x.stored() + 10.0 * x.rows, task.sums,
                add_rows);
}

void scaled_distances(const Design& x, int64_t groups, const double* centres, const double* scales,
                      double* result) {
  // A sparse row's distance is the origin's, corrected for each stored value.
  const Scratch<double> origins(groups);
  for (int64_t g = 0; x.starts && g < groups; ++g) {
    const double *centre = centres + g * x.columns, *scale = scales + g * x.columns;
    origins[g] =
        sum_terms(x.columns, [&](auto read) { return read(centre) * read(centre) * read(scale); });
  }
  const auto distance = [&](int64_t row, int64_t g) {
    const double *centre = centres + g * x.columns, *scale = scales + g * x.columns;
    if (!x.starts) {
      return with_dense_row(x, row, [&](const auto* values) {
        return sum_terms(x.columns, [&](auto read) {
          const auto gap = read(values) - read(centre);
          return gap * gap * read(scale);
        });
      });
    }
    double sum = origins[g];
    for (int64_t at = x.starts[row]; at < x.starts[row + 1]; ++at) {
      sum += x.doubles[at] * (x.doubles[at] - 2 * centre[x.indices[at]]) * scale[x.indices[at]];
    }
    return sum;
  };
  parallel_for(x.rows, groups * (10 + 0.5 * x.stored() / x.rows), [&](int64_t begin, int64_t end) {
    for (int64_t row = begin; row < end; ++row) {
      for (int64_t g = 0; g < groups; ++g) result[row * groups + g] = distance(row, g);
    }
  });
}

}  // namespace

EMERY_EXPORT(DesignKernels, {dot, squared_norm, add, prefetch, sum_columns, scaled_distances})

}  // namespace emery::EMERY_ISA
