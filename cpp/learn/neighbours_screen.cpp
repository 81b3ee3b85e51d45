// Euclidean search by brute force, on sketches: the points centred, scaled, rounded to float32 and,
// where that pays, projected onto their principal axes. Sketches are no further apart than their
// points, rounding aside, so a matrix product on them rules out most pairs. The rest are measured
// from the points themselves, and the result does not depend on the sketches.

#include "core/host.h"
#include "core/scratch.h"
#include "learn/dot_products.h"
#include "learn/neighbours.h"
#include "learn/principal_axes.h"

namespace emery {
namespace {

template <class T>
class ScreenedScan final : public NeighbourIndex<T> {
 public:
  explicit ScreenedScan(Points<T> points)
      : points_(points), origin_(rough_centre(points, {nullptr, points.count})) {
    choose_scale();
    choose_axes();
    sketch_points();
    if (axes_.empty() || screens_well()) return;
    axes_.clear();
    sketch_points();
  }

  void search(Points<T> queries, Neighbourhood wanted,
              NeighbourIndex<T>::Report report) const override {
    // Each block reads all the sketches, so blocks are as long as sharing them out allows.
    const int64_t size =
        std::min(kMostQueries, round_up(divide_up(queries.count, thread_count()), 16));
    const double cycles = size * point_cycles(width(), points_.count);
    parallel_for(divide_up(queries.count, size), cycles, [&](int64_t first, int64_t last) {
      for (int64_t begin = first * size; begin < last * size; begin += size) {
        const int64_t end = std::min(begin + size, queries.count);
        search_block(queries.slice(begin, end), wanted,
                     [&](int64_t i, auto found) { report(begin + i, found); });
      }
    });
  }

  void own_pairs(const int32_t* order, double radius, TileFilter wanted, PairReport report) {
    reorder_sketches(order);
    const int64_t blocks = divide_up(points_.count, kMostQueries);
    const double cycles = kMostQueries * point_cycles(width(), points_.count / 2);
    parallel_for(blocks, cycles, [&](int64_t first, int64_t last) {
      for (int64_t turn = first; turn < last; ++turn) {
        // A block meets those before it, so early and late ones alternate to even out the work.
        const int64_t begin = (turn % 2 ? blocks - 1 - turn / 2 : turn / 2) * kMostQueries;
        pair_block({begin, std::min(begin + kMostQueries, points_.count)}, order, radius, wanted,
                   report);
      }
    });
  }

 private:
  static constexpr int64_t kMostQueries = 128, kChunk = 256, kMostPending = 8192;

  struct Search {
    const T* query;
    double length, sketch_norm;  // |x| before any projection, and |x|^2 after it.
    Shortlist<T> list;
    std::vector<Neighbour<float>> pending = {};  // With scores in the place of powers.
    int64_t measured = 0;
  };

  int64_t width() const {
    return axes_.empty() ? points_.features : axes_.size() / points_.features;
  }

  // Brings typical offsets near 1, so that float32 can hold their squares.
  void choose_scale() {
    T largest = 0;
    for (int64_t i = 0; i < points_.count; i += divide_up(points_.count, 64)) {
      for (int64_t f = 0; f < points_.features; ++f)
        largest = std::max(largest, std::abs(points_[i][f] - origin_[f]));
    }
    scale_ = std::isnormal(1 / largest) ? 1 / largest : 1;
  }

  void choose_axes() {
    constexpr int64_t kSample = 2048, kLeastFeatures = 96, kMostAxes = 256, kReduction = 8;
    if (points_.features < kLeastFeatures || points_.count < 2 * kSample) return;
    std::vector<float> sample(kSample * points_.features);
    for (int64_t i = 0; i < kSample; ++i) {
      // An odd multiplier shuffles the sample, whose first points start the search for axes.
      centre(points_[i * 1237 % kSample * points_.count / kSample], &sample[i * points_.features]);
    }
    const int64_t count = std::min(round_up(points_.features / kReduction, 16), kMostAxes);
    axes_ = rough_principal_axes({sample.data(), kSample, points_.features}, count, 0.7);
  }

  // Whether trial searches measure few enough pairs, each of which costs as much as screening
  // twenty without a projection. Axes that only tell clusters apart fail here.
  bool screens_well() const {
    constexpr int64_t kTrials = 16;
    std::vector<T> trials;
    for (int64_t i = 0; i < kTrials; ++i) {
      const T* point = points_[i * points_.count / kTrials];
      trials.insert(trials.end(), point, point + points_.features);
    }
    const int64_t measured =
        search_block({trials.data(), kTrials, points_.features}, {6}, [](int64_t, auto) {});
    return 25 * measured < kTrials * points_.count;
  }

  void centre(const T* point, float* centred) const {
    const T *origin = origin_.data(), scale = scale_;
#pragma omp simd
    for (int64_t f = 0; f < points_.features; ++f)
      centred[f] = static_cast<float>((point[f] - origin[f]) * scale);
  }

  static float norm(const float* values, int64_t count) {
    float sum = 0;
#pragma omp simd reduction(+ : sum)
    for (int64_t f = 0; f < count; ++f) sum += values[f] * values[f];
    return sum;
  }

  void sketch(Points<T> points, float* sketches, float* lengths = nullptr) const {
    const int64_t features = points.features;
    const Scratch<float> unprojected(axes_.empty() ? 0 : points.count * features);
    float* centred = axes_.empty() ? sketches : unprojected.data();
    for (int64_t i = 0; i < points.count; ++i) {
      centre(points[i], centred + i * features);
      if (lengths) lengths[i] = root(norm(centred + i * features, features));
    }
    if (axes_.empty()) return;
    dot_products<float>({centred, points.count, features}, {axes_.data(), width(), features},
                        sketches);
  }

  void sketch_points() {
    const int64_t size = width();
    scaled_ = std::make_unique_for_overwrite<float[]>(points_.count * size);
    norms_.resize(points_.count);
    const Blocks blocks(points_.count,
                        2 * point_cycles(points_.features, axes_.empty() ? 0 : size));
    blocks.for_each([&](int64_t, int64_t begin, int64_t end) {
      sketch(points_.slice(begin, end), &scaled_[begin * size]);
      for (int64_t i = begin; i < end; ++i) {
        float* values = &scaled_[i * size];
        norms_[i] = norm(values, size);
        // An outlier whose norm overflows must be measured, and NaN passes every screen.
        if (std::isinf(norms_[i])) norms_[i] = NAN;
#pragma omp simd
        for (int64_t f = 0; f < size; ++f) values[f] *= -2;
      }
    });
  }

  // The highest score of a point that could still join the list. A sketch lies within
  // `drift` |x| of its true place, and |y| is at most |x| + |x - y|. For the expansion's own
  // error, see DistanceBounds.
  float highest_score(const Search& search) const {
    const double error = (points_.features + 4) * double{DistanceBounds<float>::kEpsilon};
    const double drift = axes_.empty() ? error : error * root(static_cast<double>(width()));
    const double underflow = points_.features * double{std::numeric_limits<T>::min()};
    const double reach =
        root(search.list.limit() + underflow) * scale_ * (1 + drift) + 2 * drift * search.length;
    const double slack = 6 * error * search.length * search.length + 1e-30;
    return static_cast<float>(reach * reach * (1 + 6 * error) + slack - search.sketch_norm);
  }

  // Measures the `count` most promising of the pending points, and drops those now ruled out.
  void settle(Search& search, size_t count) const {
    auto& pending = search.pending;
    count = std::min(count, pending.size());
    if (count < pending.size())
      std::nth_element(pending.begin(), pending.begin() + count, pending.end());
    float highest = highest_score(search);
    for (const Neighbour<float>& candidate : std::span(pending).first(count)) {
      if (candidate.power > highest) continue;
      Neighbour<T> exact{0, candidate.row};
      kernels<DistanceKernels<T>>().paired({search.query, 1, points_.features}, points_, &exact.row,
                                           &exact.power);
      ++search.measured;
      if (!search.list.admits(exact)) continue;
      search.list.offer(exact);
      highest = highest_score(search);
    }
    const auto ruled_out = [=](Neighbour<float> candidate) { return candidate.power > highest; };
    pending.erase(std::remove_if(pending.begin() + count, pending.end(), ruled_out), pending.end());
    pending.erase(pending.begin(), pending.begin() + count);
  }

  // Returns how many pairs it measured.
  int64_t search_block(Points<T> queries, Neighbourhood wanted,
                       NeighbourIndex<T>::Report report) const {
    const int64_t size = width();
    const Scratch<float> sketches(queries.count * size), lengths(queries.count),
        limits(queries.count);
    sketch(queries, sketches.data(), lengths.data());
    std::vector<Search> searches;
    for (int64_t i = 0; i < queries.count; ++i) {
      searches.push_back({queries[i], lengths[i], norm(&sketches[i * size], size), {wanted, {}}});
      limits[i] = highest_score(searches[i]);
    }
    const Scratch<ClosePair> pairs(queries.count * kChunk);
    // Limits tighten each time that the points seen have doubled. Only the likeliest candidates
    // are measured then: most of the others will be ruled out before the end.
    for (int64_t first = 0, last, review = 16; first < points_.count; first = last) {
      last = std::min({first + kChunk, review, points_.count});
      const Targets<float> chunk{
          {nullptr, last - first, size}, nullptr, &scaled_[first * size], &norms_[first]};
      const int64_t count = kernels<ScreeningKernels>().screen(
          {sketches.data(), queries.count, size}, limits.data(), chunk, pairs.data());
      for (const ClosePair& pair : std::span(pairs.data(), count)) {
        const float score = std::isnan(pair.score) ? -INFINITY : pair.score;
        searches[pair.point].pending.push_back({score, static_cast<int32_t>(first + pair.target)});
      }
      for (int64_t i = 0; i < queries.count; ++i) {
        const bool crowded = searches[i].pending.size() > kMostPending;
        if (!crowded && last < review && last < points_.count) continue;
        settle(searches[i], wanted.count);
        if (crowded || last == points_.count) settle(searches[i], SIZE_MAX);
        limits[i] = highest_score(searches[i]);
        if (crowded) check_interrupt();
      }
      if (last == review) review *= 2;
      check_interrupt();
    }
    int64_t measured = 0;
    for (int64_t i = 0; i < queries.count; ++i) {
      searches[i].list.drain([&](auto found) { report(i, found); });
      measured += searches[i].measured;
    }
    return measured;
  }

  // Applies a permutation in place, cycle by cycle. No search may follow.
  void reorder_sketches(const int32_t* order) {
    const int64_t size = width();
    std::vector<bool> placed(points_.count);
    for (int64_t start = 0; start < points_.count; ++start) {
      for (int64_t i = start; !placed[i]; i = order[i]) {
        placed[i] = true;
        if (order[i] == start) break;
        std::swap_ranges(&scaled_[i * size], &scaled_[i * size] + size, &scaled_[order[i] * size]);
        std::swap(norms_[i], norms_[order[i]]);
      }
    }
  }

  void pair_block(RowRange block, const int32_t* order, double radius, TileFilter wanted,
                  PairReport report) const {
    const int64_t size = width(), count = block.end - block.begin;
    const Scratch<float> sketches(count * size), limits(count), centred(points_.features);
    for (int64_t i = 0, place = block.begin; i < count; ++i, ++place) {
      for (int64_t f = 0; f < size; ++f) sketches[i * size + f] = scaled_[place * size + f] / -2;
      centre(points_[order[place]], centred.data());
      const double length = root(norm(centred.data(), points_.features));
      limits[i] = highest_score({nullptr, length, norms_[place], {{.radius = radius}, {}}});
    }
    const Scratch<ClosePair> pairs(count * kMostQueries);
    for (int64_t first = 0; first < block.end; first += kMostQueries) {
      const int64_t last = std::min(first + kMostQueries, block.end);
      if (!wanted(block, {first, last})) continue;
      const Targets<float> chunk{
          {nullptr, last - first, size}, nullptr, &scaled_[first * size], &norms_[first]};
      const int64_t passed = kernels<ScreeningKernels>().screen({sketches.data(), count, size},
                                                                limits.data(), chunk, pairs.data());
      size_t kept = 0;
      for (const auto [point, target, score] : std::span(pairs.data(), passed)) {
        pairs[kept] = {order[block.begin + point], order[first + target], score};
        kept += first + target < block.begin + point;
      }
      report({pairs.data(), kept});
      check_interrupt();
    }
  }

  Points<T> points_;
  std::vector<T> origin_;
  T scale_;
  std::vector<float> axes_;          // [axis][feature], or empty for no projection.
  std::unique_ptr<float[]> scaled_;  // -2 times each point's sketch.
  std::vector<float> norms_;
};

}  // namespace

template <class T>
std::unique_ptr<NeighbourIndex<T>> build_screened_scan(Points<T> points) {
  return std::make_unique<ScreenedScan<T>>(points);
}

template <class T>
void screen_own_pairs(Points<T> points, const int32_t* order, double radius, TileFilter wanted,
                      PairReport report) {
  ScreenedScan<T>(points).own_pairs(order, radius, wanted, report);
}

template void screen_own_pairs(Points<float>, const int32_t*, double, TileFilter, PairReport);
template void screen_own_pairs(Points<double>, const int32_t*, double, TileFilter, PairReport);
template std::unique_ptr<NeighbourIndex<float>> build_screened_scan(Points<float>);
template std::unique_ptr<NeighbourIndex<double>> build_screened_scan(Points<double>);

}  // namespace emery
