#pragma once

// k-means on finite points, read in place. Null weights are all 1; otherwise none is negative and
// some are positive. Results have the same bits at any thread count.

#include <cstdint>

#include "kernels/distance.h"

namespace emery {

// Chooses `clusters` rows by greedy k-means++: each after the first is the best of `trials` rows
// drawn in proportion to their weighted squared distance from the rows already chosen.
// `draws` holds 1 + (clusters - 1) * trials uniform numbers in [0, 1), and settles the result.
template <class T>
void seed_kmeans(Points<T> points, const double* weights, int64_t clusters, int64_t trials,
                 const double* draws, int64_t* chosen);

struct LloydOptions {
  int64_t max_iterations;
  // Stop when the centres' squared moves sum to at most this share of the mean feature variance.
  double tolerance;
};

struct LloydResult {
  double inertia;
  int64_t iterations;
  int64_t clusters_used;  // How many label some point.
};

// Improves `centres` in place by Lloyd's iterations, and labels each point with the nearest of the
// final ones. An empty cluster takes over the point that is farthest from its own centre.
template <class T>
LloydResult run_lloyd(Points<T> points, const double* weights, int64_t clusters, T* centres,
                      int32_t* labels, LloydOptions options);

// The weighted sum of squared distances from the points to the centres that label them.
template <class T>
double inertia(Points<T> points, const double* weights, Points<T> centres, const int32_t* labels);

}  // namespace emery
