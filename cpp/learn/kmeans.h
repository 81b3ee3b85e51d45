#pragma once

// k-means on finite points, dense or sparse, read in place. Null weights are all 1; otherwise none
// is negative and some, in some shard, are positive. Results have the same bits at any thread
// count.

#include <cstdint>

#include "kernels/sparse_points.h"
#include "learn/shards.h"

// Calls `instantiate(Rows, T)` for each kind of points.
#define EMERY_FOR_EACH_POINTS(instantiate)                                                \
  instantiate(Points, float) instantiate(Points, double) instantiate(SparsePoints, float) \
      instantiate(SparsePoints, double)

namespace emery {

// In place of a row that another shard holds.
constexpr int64_t kRowElsewhere = -1;

// Chooses `clusters` rows by greedy k-means++: each after the first is the best of `trials` rows
// drawn in proportion to their weighted squared distance from the rows already chosen.
// `draws` holds 1 + (clusters - 1) * trials uniform numbers in [0, 1), and settles the result.
template <template <class> class Rows, class T>
void seed_kmeans(Rows<T> points, const double* weights, int64_t clusters, int64_t trials,
                 const double* draws, int64_t* chosen, const Shards& shards = {});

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
template <template <class> class Rows, class T>
LloydResult run_lloyd(Rows<T> points, const double* weights, int64_t clusters, T* centres,
                      int32_t* labels, LloydOptions options, const Shards& shards = {});

// Labels each point with its nearest centre, and returns the weighted sum of those squares.
template <class T>
double label_points(Points<T> points, const double* weights, Points<T> centres, int32_t* labels);
template <class T>
double label_points(SparsePoints<T> points, const double* weights, Points<T> centres,
                    int32_t* labels);

struct BatchResult {
  double inertia;  // Of the batch, before the centres moved.
  double move;     // The sum of their squared moves.
};

// One step of mini-batch k-means, on the listed rows or, if `rows` is null, on all. Each centre is
// the mean of every point that it has won so far, and its entry in `masses` is their weight.
// `weights` has an entry for each point of the batch.
template <template <class> class Rows, class T>
BatchResult learn_batch(Rows<T> points, const int64_t* rows, int64_t count, const double* weights,
                        int64_t clusters, T* centres, double* masses);

}  // namespace emery
