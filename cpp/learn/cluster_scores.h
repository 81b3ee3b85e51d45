#pragma once

// The sums behind the scores of how compact and how far apart clusters are.

#include "learn/distances.h"

namespace emery {

template <class T>
struct SilhouetteProblem {
  Points<T> points;
  Minkowski metric;
  bool squared;  // Whether to use the squares of Euclidean distances.
  const int32_t* labels;
  int64_t clusters;  // None is empty.
};

// For each point, the sum of its distances to its own cluster, and the least mean distance to
// another. Takes memory linear in the rows.
template <class T>
void silhouette_terms(const SilhouetteProblem<T>& problem, double* own_sums, double* other_means);

// Fills the clusters x features matrix of mean points, which must hold zeros, and each point's
// squared distance to its own. No cluster is empty.
template <class T>
void cluster_scatter(Points<T> points, const int32_t* labels, int64_t clusters, double* centres,
                     double* squares);

}  // namespace emery
