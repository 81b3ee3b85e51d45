#pragma once

// Exact neighbour searches. Neighbours are ordered by distance, and then by row.

#include <limits>
#include <memory>
#include <span>

#include "learn/distances.h"

namespace emery {

template <class T>
struct Neighbour {
  T power;  // Of its distance: see Minkowski.
  int32_t row;

  bool operator<(const Neighbour& other) const {
    return power < other.power || (power == other.power && row < other.row);
  }
};

// What a search looks for: the nearest `count` points of those no further than `radius`.
struct Neighbourhood {
  int64_t count = INT64_MAX;
  double radius = std::numeric_limits<double>::infinity();
  bool ordered = true;  // Otherwise they come as found, which spares a sort.
};

// The best neighbours of one query so far.
template <class T>
class Shortlist {
 public:
  Shortlist(Neighbourhood wanted, Minkowski metric)
      : most_(wanted.count),
        ordered_(wanted.ordered),
        edge_{static_cast<T>(metric.power(wanted.radius)), INT32_MAX} {}

  T limit() const { return worst_.power; }
  bool admits(Neighbour<T> candidate) const { return candidate < worst_; }

  void offer(Neighbour<T> candidate) {
    if (admits(candidate)) insert(candidate);
  }

  // Hands over the neighbours, and starts afresh.
  void drain(FunctionRef<void(std::span<const Neighbour<T>>)> take);

 private:
  void insert(Neighbour<T> candidate);

  size_t most_;
  bool ordered_;
  Neighbour<T> edge_, worst_ = edge_;
  std::vector<Neighbour<T>> kept_;  // Once it is full, a heap with the worst on top.
};

template <class T>
class NeighbourIndex {
 public:
  using Report = FunctionRef<void(int64_t query, std::span<const Neighbour<T>>)>;

  // Chooses a method by the shape of the points, which must outlive the index.
  static std::unique_ptr<NeighbourIndex> build(Points<T> points, Minkowski metric);

  virtual ~NeighbourIndex() = default;

  // Reports each query's neighbours once, from any thread.
  virtual void search(Points<T> queries, Neighbourhood wanted, Report report) const = 0;
};

// Whether a k-d tree would beat brute force on these points.
template <class T>
bool tree_prunes(Points<T> points);

template <class T>
std::unique_ptr<NeighbourIndex<T>> build_kd_tree(Points<T> points, Minkowski metric);

// For Euclidean distances only.
template <class T>
std::unique_ptr<NeighbourIndex<T>> build_screened_scan(Points<T> points);

struct RowRange {
  int64_t begin, end;
};
using TileFilter = FunctionRef<bool(RowRange, RowRange)>;
using PairReport = FunctionRef<void(std::span<const ClosePair>)>;

// Reports once, from any thread, each pair of different rows that may be within a Euclidean radius.
// It takes the rows in the given order, and skips two runs of that order unless `wanted`.
template <class T>
void screen_own_pairs(Points<T> points, const int32_t* order, double radius, TileFilter wanted,
                      PairReport report);

}  // namespace emery
