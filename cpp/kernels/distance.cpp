#include "kernels/distance.h"

#include "core/integer.h"
#include "core/scratch.h"
#include "kernels/distance_helpers.h"
#include "kernels/tile.h"
#include "kernels/transpose.h"

namespace emery::EMERY_ISA {
namespace {

// Ways to fold one more difference into a distance. Those with no multiplication to wait for are
// as fast on a short tile, which is quicker to compile.
struct Squares {
  static constexpr int kRows = kTileRows;
  static auto add(auto total, auto difference) { return total + difference * difference; }
};
struct Magnitudes {
  static constexpr int kRows = 2;
  static auto add(auto total, auto difference) { return total + max(difference, -difference); }
};
struct Largest {
  static constexpr int kRows = 2;
  static auto add(auto total, auto difference) { return max(total, max(difference, -difference)); }
};

// One tile's width of points, transposed so that each has a lane. Whatever is then done with a
// point's distances needs no work across lanes, and any selection of rows fills whole tiles.
template <class T>
class Panel {
 public:
  static constexpr int kWidth = kTileColumns<T>;

  Panel(Points<T> points, RowSelection selection)
      : points_(points),
        selection_(selection),
        values_(round_up(points.features, kLanes<T>) * kWidth) {}

  // Moves on to the next points, less `origin` if there is one. False when none are left.
  [[gnu::always_inline]] bool advance(const T* origin = nullptr) {
    first_ += kWidth;
    if (first_ >= selection_.count) return false;
    rows_ = selection_.rows && first_ + 2 * kWidth <= selection_.count ? selection_.rows + first_
                                                                       : list_rows();
    for (int v = 0; v < kTileVectors; ++v) {
      origin ? pack<true>(v * kLanes<T>, origin) : pack<false>(v * kLanes<T>, origin);
    }
    return true;
  }

  int count() const { return static_cast<int>(min<int64_t>(kWidth, selection_.count - first_)); }
  // Lanes past the last point repeat it.
  int32_t row(int lane) const { return rows_[lane]; }
  const T* norms() const { return norms_; }

  // Writes each lane's value at its row.
  template <class Value>
  [[gnu::always_inline]] void scatter(const Value* lanes, Value* target, int64_t stride) const {
    if (!selection_.rows && stride == 1 && count() == kWidth) {
      __builtin_memcpy(target + first_, lanes, kWidth * sizeof(Value));
    } else {
      for (int lane = 0; lane < kWidth; ++lane) target[row(lane) * stride] = lanes[lane];
    }
  }

  // Calls visit(j, v, |y|^2 - 2 x.y) for each target j, in order, and each vector v of points.
  template <class Visit>
  [[gnu::always_inline]] void expand(const Targets<T>& targets, const Visit& visit) const {
    const int64_t features = points_.features;
    // The next panel's points arrive, a few with each tile, while this one's are multiplied.
    int fetched = features >= kCacheLine<T> ? kWidth : 2 * kWidth;
    const int64_t fetches = divide_up(kWidth * kTileRows, targets.points.count);
    const auto fill = [&]<int Rows>(Tile<T, Rows>& tile, int64_t j) {
      for (const int64_t end = min<int64_t>(fetched + fetches, 2 * kWidth); fetched < end;
           ++fetched) {
        prefetch_point(points_[row(fetched)], features);
      }
#pragma GCC unroll 16
      for (int r = 0; r < Rows; ++r) {
#pragma GCC unroll 16
        for (int v = 0; v < kTileVectors; ++v) tile.sums[r][v] = broadcast(targets.norms[j + r]);
      }
      tile.accumulate(targets.scaled + j * features, features, 1, values_.data(), kWidth, features);
    };
    sweep<kTileRows>(0, targets.points.count, fill, visit);
  }

  // squares[j * kWidth + lane] = |x - y|^2. Twice the arithmetic of `expand`, but nothing cancels.
  template <class Fold = Squares>
  void measure(const Points<T>& targets, T* squares) const {
    const T* upcoming = selection_.rows ? values_.data() : points_[row(kWidth)];
    const auto fill = [&]<int Rows>(Tile<T, Rows>& tile, int64_t j) {
      for (int64_t f = 0; f < targets.features; ++f) {
        prefetch_point(upcoming + f * kWidth, kWidth);
#pragma GCC unroll 16
        for (int r = 0; r < Rows; ++r) {
          const Vec<T> y = broadcast(targets[j + r][f]);
#pragma GCC unroll 16
          for (int v = 0; v < kTileVectors; ++v) {
            const Vec<T> difference = y - load(&values_[f * kWidth + v * kLanes<T>]);
            tile.sums[r][v] = Fold::add(tile.sums[r][v], difference);
          }
        }
      }
    };
    sweep<Fold::kRows>(0, targets.count, fill, [&](int64_t j, int v, Vec<T> square) {
      store(squares + j * kWidth + v * kLanes<T>, square);
    });
  }

 private:
  template <int Rows, class Fill, class Visit>
  [[gnu::always_inline]] static void sweep(int64_t j, int64_t end, const Fill& fill,
                                           const Visit& visit) {
    for (; j + Rows <= end; j += Rows) {
      Tile<T, Rows> tile;
      fill(tile, j);
#pragma GCC unroll 16
      for (int v = 0; v < kTileVectors; ++v) {
#pragma GCC unroll 16
        for (int r = 0; r < Rows; ++r) visit(j + r, v, tile.sums[r][v]);
      }
    }
    if constexpr (Rows > 1) sweep<Rows - 1>(j, end, fill, visit);
  }

  const int32_t* list_rows() {
    const int32_t last = static_cast<int32_t>(selection_.count - 1);
    for (int i = 0; i < 2 * kWidth; ++i) listed_[i] = min(first_ + i, last);
    if (selection_.rows) {
      for (int32_t& row : listed_) row = selection_.rows[row];
    }
    return listed_;
  }

  template <bool Centred>
  void pack(int first_lane, const T* origin) {
    constexpr int kSide = kLanes<T>;
    const int64_t features = points_.features;
    const T* sources[kSide];
#pragma GCC unroll 16
    for (int r = 0; r < kSide; ++r) sources[r] = points_[row(first_lane + r)];
    T* const values = values_.data() + first_lane;
    Vec<T> norm{};
    const auto pack_square = [&](int64_t f, auto read) {
      const Vec<T> offset = Centred ? read(origin + f) : Vec<T>{};
      Vec<T> block[kSide];
#pragma GCC unroll 16
      for (int r = 0; r < kSide; ++r) block[r] = read(sources[r] + f) - offset;
      transpose<T>(block);
      Vec<T> squares{};
#pragma GCC unroll 16
      for (int r = 0; r < kSide; ++r) {
        store(values + (f + r) * kWidth, block[r]);
        squares += block[r] * block[r];
      }
      norm += squares;
    };
    const int tail = static_cast<int>(features % kSide);
    for (int64_t f = 0; f < features - tail; f += kSide) {
      pack_square(f, [](const T* source) { return load(source); });
    }
    if (tail) pack_square(features - tail, [=](const T* from) { return load_first(from, tail); });
    if (Centred) store(norms_ + first_lane, norm);
  }

  Points<T> points_;
  RowSelection selection_;
  int32_t first_ = -kWidth;
  const int32_t* rows_;  // Of this panel and the next: in the selection, or else in `listed_`.
  int32_t listed_[2 * kWidth];
  Scratch<T> values_;  // [feature][lane]
  T norms_[kWidth];
};

// The two lowest scores in each lane, and the first target that had the lowest.
template <class T>
struct Leaders {
  using Index = decltype(Vec<T>{} < Vec<T>{});
  Vec<T> best[kTileVectors], second[kTileVectors];
  Index label[kTileVectors];

  Leaders() {
    for (int v = 0; v < kTileVectors; ++v) {
      best[v] = second[v] = broadcast(DistanceBounds<T>::kInfinity);
      label[v] = Index{};
    }
  }

  [[gnu::always_inline]] void offer(int64_t target, int v, Vec<T> score) {
    const Vec<T> lowest = min(best[v], score);
    second[v] = min(second[v], max(best[v], score));
    label[v] = lowest == best[v] ? label[v] : Index{} + static_cast<int32_t>(target);
    best[v] = lowest;
  }
};

// Gives each of a panel's labelled points a lower bound for every target. A score, laid out as
// [target][lane], plus its point's entry in `norms` is a squared distance.
template <class T>
void report_each(const Panel<T>& panel, const T* norms, const T* scores, int64_t targets,
                 const DistanceBounds<T>& bounds, Nearest<T> result) {
  constexpr int kWidth = Panel<T>::kWidth;
  const int count = panel.count();
  const Scratch<T> by_point(kWidth * targets);
  transpose_matrix(scores, kWidth, by_point.data(), targets, targets, count);
  for (int lane = 0; lane < count; ++lane) {
    T* each = result.lower + panel.row(lane) * result.width;
    const T *own_scores = &by_point[lane * targets], norm = norms[lane];
#pragma omp simd
    for (int64_t j = 0; j < targets; ++j) each[j] = bounds.lower(own_scores[j] + norm, norm);
    for (int64_t j = targets; j < result.width; ++j) each[j] = bounds.kInfinity;
    each[result.labels[panel.row(lane)]] = bounds.kInfinity;
  }
}

// Writes a panel's labels and bounds, lists the lanes that they leave in doubt, and counts those.
template <class T>
[[gnu::always_inline]] inline int64_t report(const Panel<T>& panel, const Leaders<T>& leaders,
                                             const T* norms, const T* scores, int64_t targets,
                                             const DistanceBounds<T>& bounds, Nearest<T> result,
                                             int32_t* doubtful) {
  constexpr int kWidth = Panel<T>::kWidth;
  T upper[kWidth], lower[kWidth];
  int32_t labels[kWidth];
  for (int v = 0; v < kTileVectors; ++v) {
    store(upper + v * kLanes<T>, leaders.best[v]);
    store(lower + v * kLanes<T>, leaders.second[v]);
    for (int i = 0; i < kLanes<T>; ++i) labels[v * kLanes<T> + i] = leaders.label[v][i];
  }
#pragma omp simd
  for (int lane = 0; lane < kWidth; ++lane) {
    upper[lane] = bounds.upper(upper[lane] + norms[lane], norms[lane]);
    lower[lane] = bounds.lower(lower[lane] + norms[lane], norms[lane]);
  }

  panel.scatter(labels, result.labels, 1);
  if (result.upper) {
    panel.scatter(upper, result.upper, 1);
    panel.scatter(lower, result.lower, result.width);
  }
  if (result.width > 1) report_each(panel, norms, scores, targets, bounds, result);
  return list_where(panel.count(), doubtful,
                    [&](int64_t lane) { return !(lower[lane] > upper[lane]); });
}

template <class T>
void nearest_by_differences(Points<T> points, RowSelection selection, Points<T> targets,
                            const Nearest<T>& result) {
  constexpr int kWidth = Panel<T>::kWidth;
  constexpr T kNoNorms[kWidth] = {};
  const DistanceBounds<T> bounds(points.features);
  const Scratch<T> squares(targets.count * kWidth);
  for (Panel<T> panel(points, selection); panel.advance();) {
    panel.measure(targets, squares.data());
    Leaders<T> leaders;
    for (int64_t j = 0; j < targets.count; ++j) {
#pragma GCC unroll 16
      for (int v = 0; v < kTileVectors; ++v) {
        leaders.offer(j, v, load(&squares[j * kWidth + v * kLanes<T>]));
      }
    }
    int32_t ties[kWidth];
    report(panel, leaders, kNoNorms, squares.data(), targets.count, bounds, result, ties);
  }
}

template <class T>
void nearest(Points<T> points, RowSelection selection, const Targets<T>& targets,
             const Nearest<T>& result) {
  constexpr int kWidth = Panel<T>::kWidth;
  const DistanceBounds<T> bounds(points.features, DistanceMethod::expansion);
  const Scratch<int32_t> doubtful(selection.count);
  int64_t doubts = 0;
  // Unless the scores are needed later, every target's land on the first's, which saves a branch.
  const int64_t score_stride = result.width > 1 ? kWidth : 0;
  const Scratch<T> scores(targets.points.count * score_stride + kWidth);
  for (Panel<T> panel(points, selection); panel.advance(targets.origin);) {
    Leaders<T> leaders;
    panel.expand(targets, [&](int64_t j, int v, Vec<T> score) {
      leaders.offer(j, v, score);
      store(&scores[j * score_stride + v * kLanes<T>], score);
    });
    int32_t lanes[kWidth];
    const int64_t count = report(panel, leaders, panel.norms(), scores.data(), targets.points.count,
                                 bounds, result, lanes);
    for (int64_t i = 0; i < count; ++i) doubtful[doubts++] = panel.row(lanes[i]);
  }
  if (doubts) nearest_by_differences(points, {doubtful.data(), doubts}, targets.points, result);
}

int64_t screen(Points<float> points, const float* limits, const Targets<float>& targets,
               ClosePair* pairs) {
  constexpr int kSide = kLanes<float>;
  struct Passed {
    Vec<float> scores;
    uint32_t lanes, place;
  };
  const Scratch<Passed> passed(targets.points.count * kTileVectors);
  int64_t count = 0;
  for (Panel<float> panel(points, {nullptr, points.count}); panel.advance();) {
    float limit[Panel<float>::kWidth];
    for (int lane = 0; lane < Panel<float>::kWidth; ++lane) limit[lane] = limits[panel.row(lane)];
    // Every vector is written, and kept only if a lane passed, which spares the tile a branch.
    Passed* end = passed.data();
    panel.expand(targets, [&](int64_t j, int v, Vec<float> scores) {
      const uint32_t lanes = lanes_not_above(scores, load(limit + v * kSide));
      *end = {scores, lanes, static_cast<uint32_t>(j * kTileVectors + v)};
      end += lanes != 0;
    });
    for (const Passed* one = passed.data(); one < end; ++one) {
      const int32_t target = one->place / kTileVectors, first = one->place % kTileVectors * kSide;
      for (uint32_t lanes = one->lanes; lanes; lanes &= lanes - 1) {
        const int lane = __builtin_ctz(lanes);
        if (first + lane >= panel.count()) break;
        pairs[count++] = {panel.row(first + lane), target, one->scores[lane]};
      }
    }
  }
  return count;
}

template <class T, class Fold>
void pairwise(Points<T> points, Points<T> targets, T* squares, int64_t point_stride,
              int64_t target_stride) {
  constexpr int kWidth = Panel<T>::kWidth;
  const Scratch<T> block(targets.count * kWidth);
  for (Panel<T> panel(points, {nullptr, points.count}); panel.advance();) {
    panel.template measure<Fold>(targets, block.data());
    T* corner = squares + panel.row(0) * point_stride;
    const int count = panel.count();
    if (target_stride == 1) {
      transpose_matrix(block.data(), kWidth, corner, point_stride, targets.count, count);
      continue;
    }
    for (int64_t j = 0; j < targets.count; ++j) {
      for (int lane = 0; lane < count; lane += kLanes<T>) {
        store_first(corner + j * target_stride + lane, load(&block[j * kWidth + lane]),
                    min(kLanes<T>, count - lane));
      }
    }
  }
}

template <class T>
void paired(Points<T> points, Points<T> targets, const int32_t* labels, T* squares) {
  // So few features are summed sooner than a vector's lanes.
  constexpr int kFewFeatures = 4;
  if (points.features <= kFewFeatures) {
    for (int64_t i = 0; i < points.count; ++i) {
      T sum = 0;
#pragma GCC unroll 4
      for (int f = 0; f < kFewFeatures; ++f) {
        if (f == points.features) break;
        sum = Squares::add(sum, points[i][f] - targets[labels[i]][f]);
      }
      squares[i] = sum;
    }
    return;
  }
  for (int64_t i = 0; i < points.count; ++i) {
    measure_point<1>(points[i], targets, labels + i, squares + i, points[i + 1]);
  }
}

template <class T>
void take_roots(T* squares, int64_t count) {
#pragma omp simd
  for (int64_t i = 0; i < count; ++i) squares[i] = root(squares[i]);
}

template <class T>
constexpr DistanceKernels<T> kTable{
    nearest<T>, pairwise<T, Squares>, pairwise<T, Magnitudes>, pairwise<T, Largest>,
    paired<T>,  take_roots<T>};

}  // namespace

EMERY_EXPORT_REAL(DistanceKernels, kTable)
EMERY_EXPORT(ScreeningKernels, {screen})

}  // namespace emery::EMERY_ISA
