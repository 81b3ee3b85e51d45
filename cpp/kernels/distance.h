#pragma once

// Distances between two sets of points, Euclidean unless stated. Each call stays on its thread, and
// what it gives for a point does not depend on the other points in the call. Searches take fewer
// than 2^30 points at a time.

#include <cstdint>
#include <limits>

#include "kernels/dispatch.h"

namespace emery {

// A row-major matrix with one point in each row.
template <class T>
struct Points {
  const T* data;
  int64_t count, features;

  [[gnu::always_inline]] const T* operator[](int64_t row) const { return data + row * features; }
  [[gnu::always_inline]] Points slice(int64_t begin, int64_t end) const {
    return {data + begin * features, end - begin, features};
  }
};

// Some rows of a Points: those listed, or the first `count` if there is no list.
struct RowSelection {
  const int32_t* rows;
  int64_t count;

  [[gnu::always_inline]] int64_t operator[](int64_t i) const { return rows ? rows[i] : i; }
};

// Points to search among, with the terms of |x - y|^2 = |x|^2 + |y|^2 - 2 x.y that depend only on
// them. The terms are taken about an origin in their midst, which keeps them small.
template <class T>
struct Targets {
  Points<T> points;
  const T* origin;
  const T* scaled;  // -2 (y - origin), laid out like the points.
  const T* norms;   // |y - origin|^2.
};

[[gnu::always_inline]] inline float root(float square) { return __builtin_sqrtf(square); }
[[gnu::always_inline]] inline double root(double square) { return __builtin_sqrt(square); }

enum class DistanceMethod { differences, expansion };

// Turns a computed squared distance into bounds on the true distance. They are wide enough that a
// lower bound above an upper bound also orders the two distances as `pairwise` computes them.
template <class T>
class DistanceBounds {
 public:
  static constexpr T kEpsilon = std::numeric_limits<T>::epsilon();
  static constexpr T kInfinity = std::numeric_limits<T>::infinity();

  // With e = (features + 4) epsilon, a sum of squared differences errs by at most e / 2 of itself,
  // and `pairwise` may err as much again. The expansion errs by at most e (|x|^2 + |y|^2), which
  // is at most 3 e |x|^2 + 2 e |x - y|^2. What is left of each margin covers the rounding here.
  [[gnu::always_inline]] explicit DistanceBounds(
      int64_t features, DistanceMethod method = DistanceMethod::differences)
      : error_((features + 4) * kEpsilon), underflow_(features * kSmallest) {
    const T margin = (method == DistanceMethod::expansion ? 3 : T{1.5}) * error_;
    shrink_ = margin < 1 ? 1 - margin : 0;
    grow_ = 1 / shrink_;
  }

  // `norm` is |x|^2 for the expansion.
  [[gnu::always_inline]] T upper(T square, T norm = 0) const {
    return root((square + slack(norm)) * grow_);
  }
  [[gnu::always_inline]] T lower(T square, T norm = 0) const {
    const T least = square - slack(norm);
    return root((least > 0 ? least : 0) * shrink_);
  }

 private:
  static constexpr T kSmallest = std::numeric_limits<T>::min();

  [[gnu::always_inline]] T slack(T norm) const { return 3 * error_ * norm + underflow_; }

  T error_, underflow_, shrink_, grow_;
};

// What is known of each point's nearest target, indexed by the point's row.
template <class T>
struct Nearest {
  int32_t* labels;
  T* upper = nullptr;  // Bounds the distance to that target. Null if no bounds are wanted.
  T* lower = nullptr;  // Bounds the distance to the others: `width` values for each point.
  // 1 for one bound on them all. Otherwise each target has its own, and the nearest target and any
  // padding have infinity.
  int64_t width = 1;

  [[gnu::always_inline]] Nearest from(int64_t row) const {
    return upper ? Nearest{labels + row, upper + row, lower + row * width, width}
                 : Nearest{labels + row};
  }
};

// A point and a target that may be close, with |y|^2 - 2 x.y for them.
struct ClosePair {
  int32_t point, target;
  float score;
};

struct ScreeningKernels {
  // Lists and counts the pairs whose score is not above the point's limit. NaN is not above any.
  int64_t (*screen)(Points<float> points, const float* limits, const Targets<float>& targets,
                    ClosePair* pairs);
};

template <class T>
struct DistanceKernels {
  // Labels each selected point with the target that `pairwise` puts nearest, the first if several
  // tie. Runs at the speed of a matrix product unless rounding leaves many points in doubt.
  void (*nearest)(Points<T> points, RowSelection selection, const Targets<T>& targets,
                  const Nearest<T>& result);

  // squares[i * point_stride + j * target_stride] = |points[i] - targets[j]|^2, summed from
  // differences, so accurate anywhere. One of the strides is 1.
  void (*pairwise)(Points<T> points, Points<T> targets, T* squares, int64_t point_stride,
                   int64_t target_stride);

  // The same for the sum of the differences' magnitudes, and for the largest of them.
  decltype(pairwise) manhattan, chebyshev;

  // squares[i] = |points[i] - targets[labels[i]]|^2, likewise.
  void (*paired)(Points<T> points, Points<T> targets, const int32_t* labels, T* squares);

  void (*take_roots)(T* squares, int64_t count);
};

}  // namespace emery
