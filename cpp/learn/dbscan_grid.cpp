// DBSCAN in up to three dimensions, on cells so small that the points in one are all neighbours.
// A heavy cell is core without any measuring, and clusters are sets of cells. Only occupied cells
// exist. They are sorted by a key in which the last axis varies fastest, so that those around any
// one form a few consecutive runs.

#include <array>
#include <bit>
#include <memory>
#include <numeric>

#include "core/host.h"
#include "learn/concurrent_sets.h"
#include "learn/dbscan.h"

namespace emery {
namespace {

constexpr int kGridAxes = 3;
using GridPlace = std::array<double, kGridAxes>;  // Unused axes hold 0.

struct GridPoint {
  GridPlace place;
  int32_t row;
  bool core;
};

struct [[gnu::packed]] KeyedRow {
  int64_t key;
  int32_t row;
};

// Least significant digit first, with digits whose counters fit in L1.
void sort_by_key(std::unique_ptr<KeyedRow[]>& items, int32_t count, uint64_t key_count) {
  const int bits = std::bit_width(key_count), width = divide_up(bits, divide_up(bits, 11));
  auto sorted = std::make_unique_for_overwrite<KeyedRow[]>(count);
  for (int shift = 0; shift < bits; shift += width, items.swap(sorted)) {
    const auto digit = [=](KeyedRow item) { return item.key >> shift & ((1 << width) - 1); };
    std::vector<int32_t> next(1 << width);
    for (int32_t i = 0; i < count; ++i) ++next[digit(items[i])];
    std::exclusive_scan(next.begin(), next.end(), next.begin(), 0);
    for (int32_t i = 0; i < count; ++i) sorted[next[digit(items[i])]++] = items[i];
    check_interrupt();
  }
}

class DbscanGrid {
 public:
  DbscanGrid(const DbscanProblem& problem, int axes, Minkowski metric)
      : problem_(problem),
        axes_(axes),
        metric_(metric),
        radius_(metric.distance(problem.limit) * (1 + kMargin)),
        side_(radius_ * (1 - 2 * kMargin) / std::pow(axes, 1 / metric.p)),
        reach_(std::ceil(radius_ / side_)) {}

  // False if the cells are too many to number.
  template <class T>
  bool fill(Points<T> points) {
    auto keyed = std::make_unique_for_overwrite<KeyedRow[]>(points.count);
    for (int32_t row = 0; row < points.count; ++row) keyed[row] = {0, row};
    int64_t key_count = 1;
    for (int axis = axes_ - 1; axis >= 0; --axis) {
      strides_[axis] = key_count;
      // The empty cells at the end keep runs from wrapping into the next column.
      const int64_t cells = add_axis(points, axis, keyed.get()) + reach_;
      if (cells > INT64_MAX / 8 / key_count) return false;
      key_count *= cells;
    }
    sort_by_key(keyed, points.count, key_count);
    points_ = std::make_unique_for_overwrite<GridPoint[]>(points.count);
    parallel_for(points.count, 20, [&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) {
        points_[i] = {{}, keyed[i].row, false};
        for (int axis = 0; axis < axes_; ++axis)
          points_[i].place[axis] = points[keyed[i].row][axis];
      }
    });
    for (int32_t i = 0; i < points.count; ++i) {
      if (i && keyed[i].key == keyed[i - 1].key) continue;
      keys_.push_back(int64_t{keyed[i].key});
      starts_.push_back(i);
    }
    keys_.push_back(INT64_MAX);
    starts_.push_back(points.count);
    return true;
  }

  void cluster() {
    list_columns();
    first_cores_.assign(cell_count(), problem_.kNoise);
    for_each_cell([&](int32_t cell, Surroundings& around) { mark_cores(cell, around); });
    ConcurrentSets clusters(cell_count());
    for_each_cell([&](int32_t cell, Surroundings& around) { link(cell, around, clusters); });
    for (int32_t cell = 0; cell < cell_count(); ++cell) {
      int32_t& first = first_cores_[clusters.find(cell)];
      first = std::min(first, first_cores_[cell]);
    }
    for (int32_t cell = 0; cell < cell_count(); ++cell)
      first_cores_[cell] = first_cores_[clusters.find(cell)];
    for_each_cell([&](int32_t cell, Surroundings& around) { label(cell, around); });
  }

 private:
  // Along an axis of at most 2^30 cells, rounding moves a point by far less than kMargin of one.
  static constexpr double kMargin = 0x1p-16, kMostCells = 0x1p30;

  // The cells whose keys, less a cell's own, are from `low` to `high`. For the cell last asked
  // about, they were those from `begin` to before `end`.
  struct Column {
    int64_t low, high;
    int32_t begin = 0, end = 0;
  };
  using Surroundings = std::vector<Column>;
  using Members = std::span<GridPoint>;

  int32_t cell_count() const { return keys_.size() - 1; }
  Members members(int32_t begin, int32_t end) const {
    return {points_.get() + starts_[begin], points_.get() + starts_[end]};
  }
  Members members(int32_t cell) const { return members(cell, cell + 1); }
  bool has_core(int32_t cell) const { return first_cores_[cell] != problem_.kNoise; }

  [[gnu::always_inline]] bool near(const GridPlace& a, const GridPlace& b) const {
    // The usual metric gets a copy without branches.
    return (metric_.p == 2 ? exact_power(a.data(), b.data(), kGridAxes, {2})
                           : exact_power(a.data(), b.data(), kGridAxes, metric_)) <= problem_.limit;
  }

  // Adds each row's cell along the axis to its key, and returns how many cells the axis has.
  template <class T>
  int64_t add_axis(Points<T> points, int axis, KeyedRow* keyed) const {
    T low = points[0][axis], high = low;
    for (int64_t row = 0; row < points.count; ++row) {
      low = std::min(low, points[row][axis]);
      high = std::max(high, points[row][axis]);
    }
    const double scale = 1 / side_, span = (double{high} - low) * scale;
    const uint64_t stride = strides_[axis];  // Unsigned, as the caller looks for overflow later.
    if (span < std::min(kMostCells, std::exp2(57 / axes_))) {
      parallel_for(points.count, 4, [=](int64_t begin, int64_t end) {
        for (int64_t row = begin; row < end; ++row)
          keyed[row].key +=
              stride * static_cast<int64_t>((double{points[row][axis]} - low) * scale);
      });
      return static_cast<int64_t>(span) + 1;
    }
    // Outliers or a tiny radius: every gap that no pair of neighbours spans shrinks to a few cells.
    std::vector<std::pair<double, int32_t>> sorted(points.count);
    for (int32_t row = 0; row < points.count; ++row) sorted[row] = {points[row][axis], row};
    std::sort(sorted.begin(), sorted.end());
    double origin = low, previous = low;
    int64_t first = 0, cell = 0;
    for (const auto& [value, row] : sorted) {
      if (value - previous > radius_) origin = value, first = cell + reach_ + 1;
      cell = first + static_cast<int64_t>((value - origin) * scale);
      keyed[row].key += stride * cell;
      previous = value;
    }
    return cell + 1;
  }

  // Lists the columns that may hold a cell's neighbours, its own first.
  void list_columns() {
    const auto gap = [&](int cells) {
      return std::max(std::abs(cells) - 1 - kMargin, 0.0) * side_;
    };
    const auto next_outwards = [](int step) { return (step <= 0) - step; };
    for (int i = 0; i <= (axes_ > 2 ? reach_ : 0); i = next_outwards(i)) {
      for (int j = 0; j <= (axes_ > 1 ? reach_ : 0); j = next_outwards(j)) {
        int height = reach_;
        while (height && !near({gap(i), gap(j), gap(height)}, {})) --height;
        const int64_t middle = i * strides_[0] + j * strides_[std::max(axes_ - 2, 0)];
        if (height) columns_.push_back({middle - height, middle + height});
      }
    }
  }

  // Moves a column on to lie beside this cell. Cells must be asked about in order.
  void advance(Column& column, int32_t cell) const {
    while (keys_[column.begin] < keys_[cell] + column.low) ++column.begin;
    while (keys_[column.end] <= keys_[cell] + column.high) ++column.end;
  }

  void for_each_cell(FunctionRef<void(int32_t, Surroundings&)> visit) const {
    const double cycles = 20.0 * (columns_.size() + problem_.rows / cell_count());
    parallel_for(cell_count(), cycles, [&](int64_t begin, int64_t end) {
      Surroundings around = columns_;
      for (Column& column : around) {
        column.begin = column.end =
            std::ranges::lower_bound(keys_, keys_[begin] + column.low) - keys_.begin();
      }
      for (int32_t cell = begin; cell < end; ++cell) {
        visit(cell, around);
        if (cell % 256 == 0 || members(cell).size() > 64) check_interrupt();
      }
    });
  }

  void mark_cores(int32_t cell, Surroundings& around) {
    double own_weight = 0;
    for (const GridPoint& point : members(cell)) own_weight += problem_.weight(point.row);
    for (GridPoint& point : members(cell)) {
      point.core = own_weight >= problem_.least_weight || is_core(point.place, cell, around);
      if (point.core) first_cores_[cell] = std::min(first_cores_[cell], point.row);
    }
  }

  bool is_core(GridPlace place, int32_t cell, Surroundings& around) const {
    double weight = 0;
    for (Column& column : around) {
      advance(column, cell);
      for (const GridPoint& other : members(column.begin, column.end))
        weight += near(place, other.place) * problem_.weight(other.row);
      if (weight >= problem_.least_weight) return true;
    }
    return false;
  }

  void link(int32_t cell, Surroundings& around, ConcurrentSets& clusters) const {
    if (!has_core(cell)) return;
    int32_t root = clusters.find(cell);
    for (Column& column : around) {
      if (column.low > 0) continue;  // Later cells will look back at this one.
      advance(column, cell);
      for (int32_t other = column.begin; other < std::min(column.end, cell); ++other) {
        if (has_core(other) && clusters.find(other) != root && cells_touch(cell, other))
          root = clusters.join(root, other);
      }
    }
  }

  bool reaches(Members cores, const GridPlace& place) const {
    for (const GridPoint& point : cores) {
      if (point.core && near(point.place, place)) return true;
    }
    return false;
  }

  // Tries the pairs among the first few points of each.
  static constexpr size_t kFew = 24;
  bool first_few_touch(Members a, Members b) const {
    for (const GridPoint& point : a.first(std::min(a.size(), kFew))) {
      if (point.core && reaches(b.first(std::min(b.size(), kFew)), point.place)) return true;
    }
    return false;
  }

  // Whether a core point of one is a neighbour of a core point of the other.
  bool cells_touch(int32_t cell, int32_t other) const {
    const Members a = members(cell), b = members(other);
    if (first_few_touch(a, b)) return true;
    if (std::max(a.size(), b.size()) <= kFew) return false;
    std::vector<GridPoint> ours(a.begin(), a.end()), theirs(b.begin(), b.end());
    return crowds_touch(ours, theirs);
  }

  // The same for many points, which it reorders. Dropping those out of reach of the other side's
  // bounding box, and halving the rest, keeps two dense clusters from costing their product.
  bool crowds_touch(Members a, Members b) const {
    if (a.size() < b.size()) std::swap(a, b);
    a = within_reach(a, bounding_box(b));
    if (a.empty()) return false;
    const Box box = bounding_box(a);
    b = within_reach(b, box);
    if (first_few_touch(a, b)) return true;
    if (b.empty() || std::max(a.size(), b.size()) <= kFew) return false;
    if (a.size() < b.size()) return crowds_touch(b, a);
    int widest = 0;
    for (int axis = 1; axis < axes_; ++axis) {
      if (box.high[axis] - box.low[axis] > box.high[widest] - box.low[widest]) widest = axis;
    }
    const size_t half = a.size() / 2;
    std::ranges::nth_element(a, a.begin() + half, {},
                             [=](const GridPoint& point) { return point.place[widest]; });
    return crowds_touch(a.first(half), b) || crowds_touch(a.subspan(half), b);
  }

  struct Box {
    GridPlace low, high;
  };

  static Box bounding_box(Members points) {
    Box box{points[0].place, points[0].place};
    for (const GridPoint& point : points) {
      for (int axis = 0; axis < kGridAxes; ++axis) {
        box.low[axis] = std::min(box.low[axis], point.place[axis]);
        box.high[axis] = std::max(box.high[axis], point.place[axis]);
      }
    }
    return box;
  }

  Members within_reach(Members points, const Box& box) const {
    const auto reaches_box = [&](const GridPoint& point) {
      GridPlace nearest;
      for (int axis = 0; axis < kGridAxes; ++axis)
        nearest[axis] = std::clamp(point.place[axis], box.low[axis], box.high[axis]);
      return point.core && near(point.place, nearest);
    };
    return {points.begin(), std::partition(points.begin(), points.end(), reaches_box)};
  }

  void label(int32_t cell, Surroundings& around) const {
    for (const GridPoint& point : members(cell)) {
      problem_.core[point.row] = point.core;
      problem_.leaders[point.row] =
          point.core ? first_cores_[cell] : earliest_leader(point.place, cell, around);
    }
  }

  int32_t earliest_leader(const GridPlace& place, int32_t cell, Surroundings& around) const {
    int32_t leader = first_cores_[cell];
    for (Column& column : around) {
      advance(column, cell);
      for (int32_t other = column.begin; other < column.end; ++other) {
        if (first_cores_[other] < leader && reaches(members(other), place))
          leader = first_cores_[other];
      }
    }
    return leader;
  }

  DbscanProblem problem_;
  int axes_;
  Minkowski metric_;
  double radius_, side_;
  int reach_;  // Neighbours lie at most this many cells apart along an axis.
  std::array<int64_t, kGridAxes> strides_{};
  Surroundings columns_;
  std::unique_ptr<GridPoint[]> points_;  // In the order of their cells.
  std::vector<int64_t> keys_;            // [cell], and then a sentinel.
  std::vector<int32_t> starts_;          // [cell], likewise.
  std::vector<int32_t> first_cores_;     // [cell]: its own first core row, and later its cluster's.
};

}  // namespace

template <class T>
bool try_dbscan_on_grid(const DbscanProblem& problem, Points<T> points, Minkowski metric) {
  // Counting stops early, which negative weights would not allow.
  const auto weights = std::span(problem.weights, problem.weights ? problem.rows : 0);
  if (points.features > kGridAxes || metric.p < 1 || !std::isnormal(4 * problem.limit) ||
      !std::isnormal(problem.limit / 4) ||
      std::ranges::any_of(weights, [](double weight) { return weight < 0; })) {
    return false;
  }
  DbscanGrid grid(problem, points.features, metric);
  if (!grid.fill(points)) return false;
  grid.cluster();
  return true;
}

template bool try_dbscan_on_grid(const DbscanProblem&, Points<float>, Minkowski);
template bool try_dbscan_on_grid(const DbscanProblem&, Points<double>, Minkowski);

}  // namespace emery
