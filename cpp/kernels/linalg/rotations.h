#pragma once

// Implicit QR iterations with Wilkinson's shift, as Golub and Van Loan describe them. They work in
// double precision on a diagonal d and the line e above it, whose size is about 1.

#include "core/parallel.h"
#include "core/scratch.h"
#include "kernels/linalg/blocks.h"

namespace emery::EMERY_ISA::linalg {

// The rotation that takes (x, y) to (length, 0).
struct Rotation {
  Rotation(double x, double y) : length(std::sqrt(x * x + y * y)) {
    constexpr double kNearUnderflow = 1e-145;
    cosine = length < kNearUnderflow ? 1 : x / length;
    sine = length < kNearUnderflow ? 0 : y / length;
  }
  double length, cosine, sine;
};

// Rotates pairs of rows of an n x n matrix, which starts as the identity and may be null.
// Rotations wait until there are many, which then pass over one strip of columns at a time.
template <class T>
class RotatedRows {
 public:
  RotatedRows(T* matrix, int64_t n)
      : rows_{matrix, n}, capacity_(matrix ? 64 * n : 0), waiting_(capacity_) {
    if (matrix) set_identity(matrix, n, n);
  }

  void rotate(int64_t first, int64_t second, const Rotation& by) {
    if (!rows_.data) return;
    waiting_[count_++] = {rows_[first], rows_[second], static_cast<T>(by.cosine),
                          static_cast<T>(by.sine)};
    if (count_ == capacity_) finish();
  }

  [[gnu::noinline]] void finish() {
    const int64_t n = rows_.stride;
    parallel_for((n + kStrip - 1) / kStrip, count_ * 16.0, [&](int64_t begin, int64_t end) {
      for (int64_t column = begin * kStrip; column < end * kStrip; column += kStrip) {
        if (column + kStrip <= n) {
          rotate_strip(column);
        } else {
          rotate_rest(column, n - column);
        }
      }
    });
    count_ = 0;
  }

 private:
  static constexpr int64_t kVectors = 8, kStrip = kVectors * kLanes<T>;

  struct Step {
    T *first, *second, cosine, sine;
  };

  // Within a sweep, one rotation's second row is the next one's first, and stays in registers.
  void rotate_strip(int64_t column) const {
    for (const Step *step = waiting_.data(), *end = step + count_; step != end;) {
      T* row = step->first;
      Vec<T> held[kVectors];
      for (int v = 0; v < kVectors; ++v) held[v] = load(row + column + v * kLanes<T>);
      for (; step != end && step->first == row; ++step) {
        const auto [first, second, c, s] = *step;
        for (int v = 0; v < kVectors; ++v) {
          const Vec<T> next = in_register(load(second + column + v * kLanes<T>));
          store(first + column + v * kLanes<T>, c * held[v] + s * next);
          held[v] = c * next - s * held[v];
        }
        row = second;
      }
      for (int v = 0; v < kVectors; ++v) store(row + column + v * kLanes<T>, held[v]);
    }
  }

  void rotate_rest(int64_t column, int64_t width) const {
    for (const Step *step = waiting_.data(), *end = step + count_; step != end; ++step) {
      T *const x = step->first + column, *const y = step->second + column;
      const T c = step->cosine, s = step->sine;
#pragma omp simd
      for (int64_t j = 0; j < width; ++j) {
        const T a = x[j], b = y[j];
        x[j] = c * a + s * b;
        y[j] = c * b - s * a;
      }
    }
  }

  const Rows<T> rows_;
  const int64_t capacity_;
  const Scratch<Step> waiting_;
  int64_t count_ = 0;
};

inline constexpr double kNegligible = 0x1p-54;

// The eigenvalue of [a b; b c] that is nearer to c.
inline double wilkinson_shift(double a, double b, double c) {
  const double gap = (a - c) / 2;
  return b == 0 ? c : c - b * b / (gap + std::copysign(std::sqrt(gap * gap + b * b), gap));
}

// Calls sweep(low, high) on the last block that e still ties together, until there is none.
template <class T, class Sweep>
bool iterate(double* d, double* e, int64_t n, const Sweep& sweep) {
  constexpr double kTolerance = std::numeric_limits<T>::epsilon() / 4;
  int64_t sweeps_left = 60 * n;  // About two for each value are usual.
  for (int64_t high = n - 1; high > 0;) {
    int64_t low = high;
    while (low > 0 && std::abs(e[low - 1]) >
                          kTolerance * (std::abs(d[low - 1]) + std::abs(d[low])) + kNegligible)
      --low;
    if (low > 0) e[low - 1] = 0;
    if (low == high) {
      --high;
    } else if (sweeps_left-- == 0) {
      return false;
    } else {
      sweep(low, high);
    }
  }
  return true;
}

template <class T>
bool diagonalise_symmetric(double* d, double* e, int64_t n, RotatedRows<T>& vectors) {
  return iterate<T>(d, e, n, [&](int64_t low, int64_t high) {
    double x = d[low] - wilkinson_shift(d[high - 1], e[high - 1], d[high]), bulge = e[low];
    for (int64_t k = low; k < high; ++k) {
      const Rotation by(x, bulge);
      if (k > low) e[k - 1] = by.length;
      const double t = by.sine * (d[k + 1] - d[k]) + 2 * by.cosine * e[k];
      d[k] += by.sine * t;
      d[k + 1] -= by.sine * t;
      x = e[k] = by.cosine * t - e[k];
      if (k + 1 < high) bulge = by.sine * e[k + 1], e[k + 1] *= by.cosine;
      vectors.rotate(k, k + 1, by);
    }
  });
}

template <class T>
bool diagonalise_bidiagonal(double* d, double* e, int64_t n, RotatedRows<T>& left,
                            RotatedRows<T>& right) {
  // A sweep cannot pass a zero on the diagonal, but the rest of its row can be rotated away.
  const auto clear_row = [&](int64_t row, int64_t high) {
    double stray = e[row];
    d[row] = e[row] = 0;
    for (int64_t k = row + 1; k <= high; ++k) {
      const Rotation by(d[k], stray);
      d[k] = by.length;
      if (k < high) stray = -by.sine * e[k], e[k] *= by.cosine;
      left.rotate(k, row, by);
    }
  };
  return iterate<T>(d, e, n, [&](int64_t low, int64_t high) {
    for (int64_t k = high - 1; k >= low; --k) {
      if (std::abs(d[k]) <= kNegligible) return clear_row(k, high);
    }
    const double above = high - 1 > low ? e[high - 2] : 0, before = d[high - 1], last = e[high - 1];
    const double shift = wilkinson_shift(before * before + above * above, before * last,
                                         d[high] * d[high] + last * last);
    double x = d[low] * d[low] - shift, bulge = d[low] * e[low];
    for (int64_t k = low; k < high; ++k) {
      const Rotation columns(x, bulge);
      if (k > low) e[k - 1] = columns.length;
      const Rotation rows(columns.cosine * d[k] + columns.sine * e[k], columns.sine * d[k + 1]);
      const double beside = columns.cosine * e[k] - columns.sine * d[k],
                   next = columns.cosine * d[k + 1];
      d[k] = rows.length;
      x = e[k] = rows.cosine * beside + rows.sine * next;
      d[k + 1] = rows.cosine * next - rows.sine * beside;
      if (k + 1 < high) bulge = rows.sine * e[k + 1], e[k + 1] *= rows.cosine;
      right.rotate(k, k + 1, columns);
      left.rotate(k, k + 1, rows);
    }
  });
}

}  // namespace emery::EMERY_ISA::linalg
