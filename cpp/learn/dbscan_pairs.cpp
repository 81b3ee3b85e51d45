// Euclidean DBSCAN in many dimensions, which looks at each pair of rows at most once. Rows are put
// in groups around pivots, so that whole tiles of pairs can be ruled out. Of the pairs that then
// pass the screen, those already in one cluster are never measured.

#include <mutex>
#include <numeric>

#include "core/scratch.h"
#include "learn/concurrent_sets.h"
#include "learn/dbscan.h"
#include "learn/neighbours.h"

namespace emery {
namespace {

// Groups the points by their nearest pivot. Two groups are apart if the plane halfway between their
// pivots has an empty margin wider than the radius.
class PivotGroups {
 public:
  template <class T>
  PivotGroups(Points<T> points, double radius)
      : count_(std::clamp<int64_t>(points.count / 64, 1, 256)),
        groups_(points.count),
        order_(points.count),
        apart_(count_ * count_) {
    const std::vector<T> values = choose_pivots(points);
    const Points<T> pivots{values.data(), count_, points.features};
    const double error = (points.features + 4) * double{DistanceBounds<T>::kEpsilon};
    const double underflow = points.features * double{std::numeric_limits<T>::min()};
    const auto above = [=](T square) { return square * (1 + error) + underflow; };
    const auto below = [=](T square) {
      return std::min(square, std::numeric_limits<T>::max()) * (1 - error);
    };
    // [a][b]: the most that |x - a|^2 - |x - b|^2 can be for a point x of group a.
    std::vector<double> leanings(count_ * count_, std::numeric_limits<double>::lowest());
    std::mutex merging;
    Blocks(points.count, point_cycles(points.features, count_) + 2 * count_)
        .for_each([&](int64_t, int64_t begin, int64_t end) {
          const Scratch<T> block((end - begin) * count_);
          pairwise_powers(points.slice(begin, end), pivots, {}, block.data());
          for (int64_t row = begin; row < end; ++row) {
            const T* squares = &block[(row - begin) * count_];
            groups_[row] = std::min_element(squares, squares + count_) - squares;
          }
          const std::scoped_lock lock(merging);
          for (int64_t row = begin; row < end; ++row) {
            const T* squares = &block[(row - begin) * count_];
            const double own = above(squares[groups_[row]]);
            double* most = &leanings[groups_[row] * count_];
            for (int64_t b = 0; b < count_; ++b)
              most[b] = std::max(most[b], own - below(squares[b]));
          }
        });
    std::vector<T> gaps(count_ * count_);
    pairwise_powers(pivots, pivots, {}, gaps.data());
    for (int64_t a = 0; a < count_; ++a) {
      for (int64_t b = 0; b < count_; ++b) {
        const double margin = -leanings[a * count_ + b] - leanings[b * count_ + a];
        apart_[a * count_ + b] = margin > 2 * root(above(gaps[a * count_ + b])) * radius;
      }
    }
    std::iota(order_.begin(), order_.end(), 0);
    std::ranges::stable_sort(order_, {}, [&](int32_t row) { return groups_[row]; });
  }

  // The rows, group by group.
  const std::vector<int32_t>& order() const { return order_; }

  // Takes two runs of places in that order.
  bool may_touch(RowRange ours, RowRange theirs) const {
    for (int32_t a = group_at(ours.begin); a <= group_at(ours.end - 1); ++a) {
      for (int32_t b = group_at(theirs.begin); b <= group_at(theirs.end - 1); ++b) {
        if (!apart_[a * count_ + b]) return true;
      }
    }
    return false;
  }

 private:
  int32_t group_at(int64_t place) const { return groups_[order_[place]]; }

  // Evenly spaced rows, each followed by the nearest of the rest: a tile spans consecutive groups.
  template <class T>
  std::vector<T> choose_pivots(Points<T> points) const {
    const int64_t features = points.features;
    std::vector<T> values(count_ * features), squares(count_ * count_);
    const auto copy = [&](int64_t pivot, int64_t place) {
      std::copy_n(points[pivot * points.count / count_], features, &values[place * features]);
    };
    std::vector<int32_t> chain(count_);
    for (int32_t i = 0; i < count_; ++i) copy(chain[i] = i, i);
    const Points<T> pivots{values.data(), count_, features};
    pairwise_powers(pivots, pivots, {}, squares.data());
    for (int64_t i = 1; i < count_; ++i) {
      const auto from_last = [&](int32_t pivot) { return squares[chain[i - 1] * count_ + pivot]; };
      std::swap(chain[i], *std::ranges::min_element(chain.begin() + i, chain.end(), {}, from_last));
      copy(chain[i], i);
    }
    return values;
  }

  int64_t count_;
  std::vector<int32_t> groups_, order_;
  std::vector<uint8_t> apart_;  // [group][group]
};

// Builds clusters from each pair of neighbours, given once, in any order and from any thread. A
// pair waits if one of its rows is not yet core, so fewer than `least_weight` wait for each row.
class PairLinker {
 public:
  using Pair = std::pair<int32_t, int32_t>;

  explicit PairLinker(const DbscanProblem& problem)
      : problem_(problem),
        needed_(std::ceil(problem.least_weight) - 1),
        counts_(problem.rows),
        clusters_(problem.rows) {}

  // Only core rows are ever joined, so such a pair has nothing to add.
  bool are_joined(int32_t a, int32_t b) { return clusters_.find(a) == clusters_.find(b); }

  void add(int32_t a, int32_t b) {
    for (const int32_t row : {a, b}) {
      if (!is_core(row)) ++counts_[row];
    }
    if (join_if_core(a, b)) return;
    const std::scoped_lock lock(queueing_);
    waiting_.emplace_back(a, b);
  }

  void finish() {
    for (const auto& [a, b] : waiting_) join_if_core(a, b);
    for (int32_t row = 0; row < problem_.rows; ++row) {
      problem_.core[row] = is_core(row);
      problem_.leaders[row] = is_core(row) ? clusters_.find(row) : problem_.kNoise;
    }
    for (auto [a, b] : waiting_) {
      if (is_core(a)) std::swap(a, b);
      if (is_core(b)) problem_.leaders[a] = std::min(problem_.leaders[a], problem_.leaders[b]);
    }
  }

 private:
  bool is_core(int32_t row) const { return counts_[row] >= needed_; }

  bool join_if_core(int32_t a, int32_t b) {
    const bool both = is_core(a) && is_core(b);
    if (both) clusters_.join(a, b);
    return both;
  }

  DbscanProblem problem_;
  int32_t needed_;
  std::vector<std::atomic<int32_t>> counts_;  // Of other neighbours, until there are enough.
  ConcurrentSets clusters_;
  std::mutex queueing_;
  std::vector<Pair> waiting_;
};

}  // namespace

template <class T>
bool try_dbscan_by_pairs(const DbscanProblem& problem, Points<T> points, Minkowski metric) {
  constexpr double kMostWaiting = 128;  // For each row: a kilobyte.
  if (metric.p != 2 || problem.weights || problem.least_weight > kMostWaiting ||
      tree_prunes(points))
    return false;
  const NeighbourTest<T> test(points.features, metric, problem.limit);
  const PivotGroups groups(points, test.radius());
  const std::vector<int32_t>& rows = groups.order();
  PairLinker linker(problem);
  screen_own_pairs(
      points, rows.data(), test.radius(),
      [&](RowRange ours, RowRange theirs) { return groups.may_touch(ours, theirs); },
      [&](std::span<const ClosePair> pairs) {
        for (const auto& [a, b, score] : pairs) {
          if (linker.are_joined(a, b)) continue;
          T square;
          kernels<DistanceKernels<T>>().paired(points.slice(a, a + 1), points, &b, &square);
          if (test.passes(square, points[a], points[b])) linker.add(a, b);
        }
      });
  linker.finish();
  return true;
}

template bool try_dbscan_by_pairs(const DbscanProblem&, Points<float>, Minkowski);
template bool try_dbscan_by_pairs(const DbscanProblem&, Points<double>, Minkowski);

}  // namespace emery
