#pragma once

// The loops of the scalers, the imputer, the normaliser and the polynomial expansion. Arithmetic on
// single values is in double, whatever T is, and matrices are row-major.

#include <cstdint>
#include <span>
#include <vector>

#include "learn/distances.h"

namespace emery {

// Writes three rows: each column's sums of w, w (x - centre) and w (x - centre)^2. NaN is skipped,
// and null weights are ones.
template <class T>
void column_power_sums(Points<T> x, const double* weights, const double* centre, double* sums);

// The same for a CSR matrix with distinct indices, whose zeros count too.
template <class T>
void sparse_power_sums(const T* values, const int64_t* columns, std::span<const int64_t> starts,
                       const double* weights, std::span<const double> centre, double* sums);

// Writes two rows: each column's least value, and minus its greatest. NaN is skipped.
template <class T>
void column_extremes(Points<T> x, double* extremes);

// out = (x - shift) / divisor + offset, with a shift, divisor and offset for each column.
template <class T>
void rescale_columns(Points<T> x, const double* shift, const double* divisor, const double* offset,
                     T* out);

// Copies x, with each column's fill in place of NaN.
template <class T>
void fill_nan(Points<T> x, const T* fills, T* out);

// Divides row i, from starts[i] to starts[i + 1], by its 1-norm, its 2-norm or, for order 0, its
// largest magnitude. Rows of zeros stay so.
template <class T>
void normalize_rows(const T* values, std::span<const int64_t> starts, int order, T* out);

// The monomials of a row, ordered by degree and then by their factors. They come in runs, each of
// which is an earlier run of terms times one feature.
struct Monomials {
  struct Run {
    int64_t source, target, count, feature;
  };

  Monomials(int64_t features, int64_t degree, bool distinct_factors, bool constant);

  bool has_constant;
  int64_t count;
  std::vector<Run> runs;
};

template <class T>
void expand_monomials(Points<T> x, const Monomials& terms, T* out);

}  // namespace emery
