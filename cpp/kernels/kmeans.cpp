#include "kernels/kmeans.h"

#include "core/scratch.h"
#include "kernels/distance_helpers.h"
#include "kernels/row_shards.h"

namespace emery::EMERY_ISA {
namespace {

// A sum of bounds times one of these is still a bound, however it was rounded.
template <class T>
constexpr T kRoundUp = 1 + 2 * DistanceBounds<T>::kEpsilon;
template <class T>
constexpr T kRoundDown = 1 - 2 * DistanceBounds<T>::kEpsilon;

// The drifts around `count` points, one in each lane. Transposing beats gathering each field.
template <class T>
[[gnu::always_inline]] inline ClusterDrifts<Vec<T>> gather(const ClusterDrifts<T>* clusters,
                                                           const int32_t* labels, int count) {
  constexpr int kFields = sizeof(ClusterDrifts<T>) / sizeof(T), kAtOnce = min(kFields, kLanes<T>);
  Vec<T> fields[max(kFields, kLanes<T>)];
#pragma GCC unroll 2
  for (int first = 0; first < kFields; first += kAtOnce) {
#pragma GCC unroll 16
    for (int lane = 0; lane < kLanes<T>; ++lane) {
      const T* record = reinterpret_cast<const T*>(clusters + labels[min(lane, count - 1)]);
      fields[first + lane] = load_first(record + first, kAtOnce);
    }
    transpose<T>(fields + first);
  }
  return {fields[0], fields[1], fields[2], fields[3]};
}

template <class T>
int64_t filter_by_runner_up(int64_t count, const ClusterDrifts<T>* clusters, Nearest<T> known,
                            int32_t* unproven) {
  const auto widen_lanes = [=](int64_t i, int lanes) __attribute__((always_inline)) {
    const auto around = gather(clusters, known.labels + i, lanes);
    const Vec<T> upper = (load_first(known.upper + i, lanes) + around.own_drift) * kRoundUp<T>;
    const Vec<T> lower = load_first(known.lower + i, lanes);
    const Vec<T> local = min(lower - around.near_drift, around.horizon - upper);
    store_first(known.lower + i, max(lower - around.any_drift, local) * kRoundDown<T>, lanes);
    store_first(known.upper + i, upper, lanes);
  };
  int64_t i = 0;
  for (; i + kLanes<T> <= count; i += kLanes<T>) widen_lanes(i, kLanes<T>);
  if (i < count) widen_lanes(i, static_cast<int>(count - i));
  return list_where(count, unproven,
                    [=](int64_t row) { return !(known.lower[row] > known.upper[row]); });
}

// Lowers one point's bounds by the drifts, and counts those that no longer exceed `upper`.
template <class T>
int32_t widen(T* lower, const T* drifts, int64_t width, T upper) {
  decltype(Vec<T>{} > upper) negated_clear{};
  for (int64_t j = 0; j < width; j += kLanes<T>) {
    const Vec<T> bound = (load(lower + j) - load(drifts + j)) * kRoundDown<T>;
    store(lower + j, bound);
    negated_clear += bound > upper;
  }
  return static_cast<int32_t>(width + sum_lanes(negated_clear));
}

// Measures a point against the listed centres, up to Most at a time.
template <int Most, class T>
void measure_rivals(const T* point, Points<T> centres, const int32_t* rivals, int64_t count,
                    T* squares, const T* next) {
  for (; count >= Most; count -= Most, rivals += Most, squares += Most) {
    measure_point<Most>(point, centres, rivals, squares, next);
  }
  if constexpr (Most > 1) measure_rivals<Most - 1>(point, centres, rivals, count, squares, next);
}

// Labels a point with the nearest of its rivals, and renews their bounds. False on a near tie.
template <class T>
bool settle(const int32_t* rivals, const T* squares, int64_t count, const DistanceBounds<T>& bounds,
            Nearest<T> known) {
  T best = bounds.kInfinity, second = best;
  int32_t label = *known.labels;
  for (int64_t r = 0; r < count; ++r) {
    known.lower[rivals[r]] = bounds.lower(squares[r]);
    label = squares[r] < best ? rivals[r] : label;
    second = min(second, max(best, squares[r]));
    best = min(best, squares[r]);
  }
  *known.labels = label;
  *known.upper = bounds.upper(best);
  known.lower[label] = bounds.kInfinity;
  return bounds.lower(second) > *known.upper;
}

template <class T>
int64_t filter_by_centre(Points<T> points, Points<T> centres, const T* drifts, Nearest<T> known,
                         int32_t* unproven) {
  // The costs of one distance on its own and of packing a point, in distances within a tile.
  // Listing a rival and renewing its bound costs as much as this many bytes of such a distance.
  constexpr double kLoneCost = 3, kPackingCost = 8, kRivalBytes = 1600;
  const double rival_cost = kLoneCost + kRivalBytes / (points.features * sizeof(T));
  constexpr int kRivalsAtOnce = 4;
  const Scratch<int32_t> open(points.count), contested(points.count), rivals(centres.count);
  for (int64_t i = 0; i < points.count; ++i) {
    known.upper[i] = (known.upper[i] + drifts[known.labels[i]]) * kRoundUp<T>;
    open[i] = widen(known.lower + i * known.width, drifts, known.width, known.upper[i]);
  }
  const int32_t few = static_cast<int32_t>((centres.count + kPackingCost) / rival_cost);
  int64_t found = list_where(points.count, unproven, [&](int64_t i) { return open[i] > few; });
  const int64_t contests = list_where(points.count, contested.data(),
                                      [&](int64_t i) { return open[i] > 0 && open[i] <= few; });
  const DistanceBounds<T> bounds(points.features);
  const Scratch<T> squares(centres.count);
  for (int64_t c = 0; c < contests; ++c) {
    const int32_t i = contested[c];
    const int32_t next = contested[min(c + 1, contests - 1)];
    const Nearest<T> own = known.from(i);
    prefetch_point(known.from(next).lower, known.width);
    own.lower[*own.labels] = 0;  // Enters the point's own centre as a rival.
    const int64_t count = list_where(centres.count, rivals.data(),
                                     [=](int64_t j) { return !(own.lower[j] > *own.upper); });
    measure_rivals<kRivalsAtOnce>(points[i], centres, rivals.data(), count, squares.data(),
                                  points[next]);
    if (!settle(rivals.data(), squares.data(), count, bounds, own)) unproven[found++] = i;
  }
  return found;
}

// Each point has a lane, and its features stay in registers while the centres pass by.
template <class T, int Features = kShortFeatures>
void label_short(Points<T> points, Points<T> centres, int32_t* labels) {
  if constexpr (Features > 1) {
    if (points.features < Features) return label_short<T, Features - 1>(points, centres, labels);
  }
  constexpr int kVectors = 2, kWidth = kVectors * kLanes<T>;
  using Index = decltype(Vec<T>{} < Vec<T>{});
  const auto label_lanes = [=](const T* values, int32_t* result) __attribute__((always_inline)) {
    Vec<T> x[kVectors][Features], best[kVectors];
    Index label[kVectors] = {};
#pragma GCC unroll 2
    for (int v = 0; v < kVectors; ++v) {
      best[v] = broadcast(DistanceBounds<T>::kInfinity);
#pragma GCC unroll 4
      for (int f = 0; f < Features; ++f) {
        Vec<T> feature{};
#pragma GCC unroll 16
        for (int i = 0; i < kLanes<T>; ++i) feature[i] = values[(v * kLanes<T> + i) * Features + f];
        x[v][f] = feature;
      }
    }
    Index candidate{};
    for (int64_t j = 0; j < centres.count; ++j, candidate += 1) {
#pragma GCC unroll 2
      for (int v = 0; v < kVectors; ++v) {
        Vec<T> square{};
#pragma GCC unroll 4
        for (int f = 0; f < Features; ++f) {
          const Vec<T> difference = centres.data[j * Features + f] - x[v][f];
          square += difference * difference;
        }
        const Vec<T> lowest = min(best[v], square);
        label[v] = lowest == best[v] ? label[v] : candidate;
        best[v] = lowest;
      }
    }
#pragma GCC unroll 32
    for (int i = 0; i < kWidth; ++i) result[i] = label[i / kLanes<T>][i % kLanes<T>];
  };
  int64_t i = 0;
  for (; i + kWidth <= points.count; i += kWidth) label_lanes(points[i], labels + i);
  if (const int64_t left = points.count - i) {
    T values[kWidth * Features] = {};
    int32_t result[kWidth];
    __builtin_memcpy(values, points[i], left * Features * sizeof(T));
    label_lanes(values, result);
    __builtin_memcpy(labels + i, result, left * sizeof(int32_t));
  }
}

int64_t count_movers(const int32_t* labels, const int32_t* counted, int64_t count) {
  int64_t movers = 0;
  for (int64_t i = 0; i < count; ++i) movers += labels[i] != counted[i];
  return movers;
}

// A negative weight takes the point out.
template <class T>
[[gnu::always_inline]] inline void add_point(const T* point, int64_t features, double weight,
                                             int32_t cluster, const Tallies<T>& tallies) {
  const T* anchor = tallies.anchors + cluster * features;
  double* offsets = tallies.offsets + cluster * features;
  constexpr int kStep = kLanes<double>;
  Vec<double> squares{};
  int64_t f = 0;
  for (; f + kStep <= features; f += kStep) {
    const Vec<double> offset = load_wide(point + f) - load_wide(anchor + f);
    store(offsets + f, load(offsets + f) + weight * offset);
    squares += offset * offset;
  }
  double square = sum_lanes(squares);
  for (int left = 0; left < kStep - 1 && f < features; ++left, ++f) {
    const double offset = static_cast<double>(point[f]) - anchor[f];
    offsets[f] += weight * offset;
    square += offset * offset;
  }
  Tally& total = tallies.totals[cluster];
  total.members += weight > 0 ? 1 : -1;
  total.weight += weight;
  total.squares += weight * square;
  total.gross_weight += __builtin_fabs(weight);
  total.gross_squares += __builtin_fabs(weight) * square;
}

template <class T>
void transfer(Points<T> points, const double* weights, const int32_t* labels, int32_t* counted,
              Tallies<T> tallies) {
  constexpr int64_t kBatch = 1024, kFetchAhead = 4;
  int32_t movers[kBatch];
  for (int64_t begin = 0; begin < points.count; begin += kBatch) {
    const int64_t count = list_where(min(kBatch, points.count - begin), movers, [=](int64_t i) {
      return labels[begin + i] != counted[begin + i];
    });
    for (int64_t m = 0; m < count; ++m) {
      prefetch_point(points[begin + movers[min(m + kFetchAhead, count - 1)]], points.features);
      const int64_t i = begin + movers[m];
      if (const double weight = weights ? weights[i] : 1; weight > 0) {
        if (counted[i] >= 0) add_point(points[i], points.features, -weight, counted[i], tallies);
        add_point(points[i], points.features, weight, labels[i], tallies);
      }
      counted[i] = labels[i];
    }
  }
}

template <class T>
void cap(T* squares, const T* limits, int64_t count) {
#pragma omp simd
  for (int64_t i = 0; i < count; ++i) squares[i] = min(squares[i], limits[i]);
}

template <class T>
double weighted_sum(const T* values, const double* weights, int64_t count) {
  constexpr int kChains = 4, kStep = kLanes<double>;
  Vec<double> sums[kChains] = {};
  int64_t i = 0;
  while (i + kChains * kStep <= count) {
#pragma GCC unroll 4
    for (int c = 0; c < kChains; ++c, i += kStep) {
      sums[c] += weights ? load(weights + i) * load_wide(values + i) : load_wide(values + i);
    }
  }
  double sum = sum_lanes((sums[0] + sums[1]) + (sums[2] + sums[3]));
  for (; i < count; ++i) sum += (weights ? weights[i] : 1) * values[i];
  return sum;
}

template <class T>
constexpr KMeansKernels<T> kTable{filter_by_runner_up<T>, filter_by_centre<T>, label_short<T>,
                                  count_movers,           transfer<T>,         cap<T>,
                                  weighted_sum<T>};

}  // namespace

EMERY_EXPORT_REAL(KMeansKernels, kTable)

}  // namespace emery::EMERY_ISA
