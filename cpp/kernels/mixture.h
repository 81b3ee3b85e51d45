#pragma once

// The passes of a Gaussian mixture over rows. All matrices are row-major.

#include "kernels/distance.h"

namespace emery {

enum class Covariance { full, tied, diagonal };

// Component k gives x the score offsets[k] - |F (x - means[k])|^2 / 2. `factors` holds a lower
// triangular F with its zeros for each component, a single one if tied, or just the diagonals.
template <class T>
struct Mixture {
  Covariance covariance;
  int64_t components;
  const T *means, *factors, *offsets;
};

// Exactly one of these is set.
template <class T>
struct MixtureScores {
  T *log_densities, *responsibilities;
  int64_t* labels;
};

// Sums over the rows, weighted by each component's responsibility, of 1, of z = x - centres[k] and
// of z z'. The last have the shape of the mixture's factors.
template <class T>
struct MixtureMoments {
  const T* centres;
  // At most one is set, and then stands in for the responsibilities that the mixture would give.
  const int32_t* labels;
  const T* responsibilities;
  double *totals, *firsts, *seconds;
};

template <class T>
struct MixtureKernels {
  void (*score)(Points<T> points, const Mixture<T>& mixture, const MixtureScores<T>& scores);
  // Returns the sum of the rows' log densities, or 0 if responsibilities are given.
  double (*sum_moments)(Points<T> points, const Mixture<T>& mixture,
                        const MixtureMoments<T>& moments);
};

}  // namespace emery
