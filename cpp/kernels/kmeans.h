#pragma once

// The loops over points that k-means needs besides distances. Each call stays on its thread.

#include <cstdint>

#include "kernels/distance.h"

namespace emery {

// Per-centre bounds come in rows of a multiple of this, the widest vector, padded with infinity.
inline constexpr int64_t kBoundsMultiple = 16;

// `label_short` takes points of up to this many features.
inline constexpr int kShortFeatures = 4;

// How the last step changed the distances from one cluster's points to the centres.
template <class T>
struct ClusterDrifts {
  T own_drift;   // At least as far as the cluster's centre moved,
  T any_drift;   // as any other centre moved,
  T near_drift;  // and as any other within the horizon moved.
  T horizon;     // A distance from the cluster's centre.
};

// Sums over one cluster's points x, of weight w, about a fixed anchor a.
struct Tally {
  int64_t members;  // Points of positive weight.
  double weight;
  double squares;  // Of w |x - a|^2.
  // The same two with departures added rather than subtracted, which measures their rounding.
  double gross_weight, gross_squares;
};

template <class T>
struct Tallies {
  const T* anchors;  // [cluster][feature]
  double* offsets;   // Sums of w (x - a), laid out the same.
  Tally* totals;
};

// In each kernel, null weights are all 1.
template <class T>
struct KMeansKernels {
  // Both widen the bounds in `known` after the centres have moved, list in `unproven` the rows
  // whose labels no longer follow from them, and return how many there are.
  // Hamerly's test, with one lower bound for each point.
  int64_t (*filter_by_runner_up)(int64_t count, const ClusterDrifts<T>* clusters, Nearest<T> known,
                                 int32_t* unproven);
  // Elkan's, with one for each centre. Settles a point with few rivals by measuring just those.
  // `drifts` has known.width entries.
  int64_t (*filter_by_centre)(Points<T> points, Points<T> centres, const T* drifts,
                              Nearest<T> known, int32_t* unproven);

  // Labels each point with the first of its nearest centres, by measuring them all.
  void (*label_short)(Points<T> points, Points<T> centres, int32_t* labels);

  int64_t (*count_movers)(const int32_t* labels, const int32_t* counted, int64_t count);
  // Moves each point from the cluster in `counted` (none if negative) to the one in `labels`.
  void (*transfer)(Points<T> points, const double* weights, const int32_t* labels, int32_t* counted,
                   Tallies<T> tallies);

  // Lowers each square to its limit.
  void (*cap)(T* squares, const T* limits, int64_t count);
  double (*weighted_sum)(const T* values, const double* weights, int64_t count);
};

}  // namespace emery
