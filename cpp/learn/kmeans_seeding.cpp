#include <bit>
#include <numeric>
#include <random>

#include "core/host.h"
#include "core/scratch.h"
#include "kernels/kmeans.h"
#include "learn/kmeans.h"
#include "learn/sparse_distances.h"

namespace emery {
namespace {

// Reading long points takes longer than measuring one round's candidates against them, so a pass
// serves a round for every so many bytes of a point.
constexpr int64_t kPointBytesPerRound = 512, kMostRoundsPerPass = 8;
// Early seeds change the potentials most, and so spoil more of what was drawn ahead.
constexpr int64_t kSeedsPerExtraRound = 4;

// The index at which the running sum of mass(i) passes `position`, which keeps what is left over.
// If rounding carries it past the end, the last index that has mass.
template <class Mass>
int64_t locate(int64_t begin, int64_t end, double& position, const Mass& mass) {
  int64_t found = begin;
  for (int64_t i = begin; i < end; ++i) {
    const double here = mass(i);
    if (!(here > 0)) continue;
    if (position < here) return i;
    position -= here;
    found = i;
  }
  position = std::numeric_limits<double>::infinity();
  return found;
}

// A function of (begin, end, squares) that measures those points, into [target][point] for all.
template <class T>
auto measurer(Points<T> points, Points<T> targets) {
  return [=](int64_t begin, int64_t end, T* squares) {
    kernels<DistanceKernels<T>>().pairwise(points.slice(begin, end), targets, squares + begin, 1,
                                           points.count);
  };
}
template <class T>
auto measurer(SparsePoints<T> points, Points<T> targets) {
  return [points, prepared = TargetsOfSparse<T>(points, targets)](int64_t begin, int64_t end,
                                                                  T* squares) {
    prepared.measure(points.slice(begin, end), squares + begin, 1, points.count);
  };
}

// Each point's squared distance from the nearest seed, as it would be after each of several
// candidates, which occupy numbered slots. A point's potential is that times its weight.
template <template <class> class Rows, class T>
class Potentials {
 public:
  Potentials(Rows<T> points, const double* weights, int64_t slots, const Shards& shards)
      : points_(points),
        shards_(shards),
        slots_(slots),
        weights_(weights),
        blocks_(points.count, point_cycles(point_length(points), slots) + slots),
        squares_(slots * points.count),
        sums_(slots * blocks_.count()) {
    // Until there is a seed, points are drawn by weight alone.
    blocks_.for_each([&](int64_t block, int64_t begin, int64_t end) {
      std::fill(&squares_[begin], &squares_[end], T{1});
      sum_block(0, block);
    });
    total_up({0});
  }

  // Whether every point that has weight lies on a seed.
  bool is_spent() const { return total(kept_) == 0; }

  T square(int64_t row) const {
    return row == kRowElsewhere ? 0 : squares_[kept_ * points_.count + row];
  }

  // The row that a uniform number selects, in proportion to potential.
  int64_t draw(double uniform) const {
    const double* sums = &sums_[kept_ * blocks_.count()];
    double position = uniform * total(kept_);
    const auto of_shard = [&](int64_t shard) { return totals_[shard * slots_ + kept_]; };
    if (locate(0, shards_.count, position, of_shard) != shards_.index) return kRowElsewhere;
    const int64_t block = locate(0, blocks_.count(), position, [&](int64_t b) { return sums[b]; });
    return locate(blocks_.begin(block), blocks_.end(block), position,
                  [&](int64_t i) { return square(i) * (weights_ ? weights_[i] : 1); });
  }

  // Puts any `fresh` candidates in the first slots. Then makes a seed of whichever of the
  // contenders leaves the least potential, and returns its slot. A slot contends only once.
  int64_t adopt_best(Points<T> fresh, const std::vector<int64_t>& contenders) {
    const auto measure = measurer(points_, fresh);
    blocks_.for_each([&](int64_t block, int64_t begin, int64_t end) {
      const Scratch<T> nearest(end - begin);
      if (seeded_) {
        std::copy_n(&squares_[kept_ * points_.count + begin], end - begin, nearest.data());
      } else {
        std::fill_n(nearest.data(), end - begin, std::numeric_limits<T>::max());
      }
      if (fresh.count > 0) measure(begin, end, squares_.data());
      for (const int64_t c : contenders) {
        kernels<KMeansKernels<T>>().cap(&squares_[c * points_.count + begin], nearest.data(),
                                        end - begin);
        sum_block(c, block);
      }
    });
    seeded_ = true;
    total_up(contenders);
    kept_ = std::ranges::min(contenders, {}, [&](int64_t slot) { return total(slot); });
    return kept_;
  }

 private:
  void sum_block(int64_t slot, int64_t block) {
    const int64_t begin = blocks_.begin(block);
    sums_[slot * blocks_.count() + block] = kernels<KMeansKernels<T>>().weighted_sum(
        &squares_[slot * points_.count + begin], weights_ ? weights_ + begin : nullptr,
        blocks_.end(block) - begin);
  }

  void total_up(const std::vector<int64_t>& slots) {
    totals_.assign(shards_.count * slots_, 0);
    for (const int64_t slot : slots) {
      const auto first = sums_.begin() + slot * blocks_.count();
      totals_[shards_.index * slots_ + slot] = std::accumulate(first, first + blocks_.count(), 0.0);
    }
    shards_.add_up(totals_);
  }

  double total(int64_t slot) const {
    double sum = 0;
    for (int64_t shard = 0; shard < shards_.count; ++shard) sum += totals_[shard * slots_ + slot];
    return sum;
  }

  Rows<T> points_;
  const Shards& shards_;
  int64_t slots_;
  const double* weights_;
  Blocks blocks_;
  Scratch<T> squares_;          // [slot][point]
  std::vector<double> sums_;    // [slot][block]
  std::vector<double> totals_;  // [shard][slot]
  int64_t kept_ = 0;            // The slot that was adopted last.
  bool seeded_ = false;
};

// Candidates drawn ahead of their round, so that one pass over the points serves several rounds.
// Each is then kept with the probability by which its potential has since shrunk. This is
// rejection sampling: those kept are distributed exactly as if drawn in their round.
template <template <class> class Rows, class T>
class CandidatePool {
 public:
  CandidatePool(Rows<T> points, const Potentials<Rows, T>& potentials, uint64_t seed,
                const Shards& shards)
      : points_(points), potentials_(potentials), shards_(shards), generator_(seed) {}

  int64_t row(int64_t slot) const { return rows_[slot]; }

  // The slots of up to `count` unused candidates.
  std::vector<int64_t> take(int64_t count) {
    std::vector<int64_t> slots;
    if (used_ == std::ssize(rows_)) return slots;
    const std::vector<double> squares = present_squares();
    for (; used_ < std::ssize(rows_) && std::ssize(slots) < count; ++used_) {
      if (uniform() * squares_when_drawn_[used_] < squares[used_]) slots.push_back(used_);
    }
    return slots;
  }

  // Starts again with `rounds` rounds of `count`, and returns their points. The first round is
  // those in `slots`, topped up from `draws`, and `slots` becomes that round's.
  Points<T> refill(std::vector<int64_t>& slots, int64_t count, const double* draws,
                   int64_t rounds) {
    std::vector<int64_t> fresh(count * rounds);
    values_.assign(fresh.size() * points_.features, 0);
    for (int64_t c = 0; c < std::ssize(fresh); ++c) {
      fresh[c] = c < std::ssize(slots) ? row(slots[c])
                                       : potentials_.draw(c < count ? draws[c] : uniform());
      if (fresh[c] != kRowElsewhere) copy_point(points_, fresh[c], &values_[c * points_.features]);
    }
    if (shards_.count > 1) {
      std::vector<double> shared(values_.begin(), values_.end());
      shards_.add_up(shared);
      std::ranges::copy(shared, values_.begin());
    }
    rows_ = std::move(fresh);
    if (rounds > 1) squares_when_drawn_ = present_squares();
    used_ = count;
    slots.resize(count);
    std::iota(slots.begin(), slots.end(), 0);
    return {values_.data(), count * rounds, points_.features};
  }

 private:
  std::vector<double> present_squares() const {
    std::vector<double> squares;
    for (const int64_t row : rows_) squares.push_back(potentials_.square(row));
    shards_.add_up(squares);
    return squares;
  }

  double uniform() { return (generator_() >> 11) * 0x1p-53; }

  Rows<T> points_;
  const Potentials<Rows, T>& potentials_;
  const Shards& shards_;
  std::mt19937_64 generator_;
  std::vector<int64_t> rows_;
  std::vector<double> squares_when_drawn_;
  std::vector<T> values_;
  int64_t used_ = 0;
};

}  // namespace

template <template <class> class Rows, class T>
void seed_kmeans(Rows<T> points, const double* weights, int64_t clusters, int64_t trials,
                 const double* draws, int64_t* chosen, const Shards& shards) {
  const LongCall unlocked;
  const int64_t most_rounds =
      std::clamp<int64_t>(points.features * sizeof(T) / kPointBytesPerRound, 1, kMostRoundsPerPass);
  Potentials<Rows, T> potentials(points, weights, trials * most_rounds, shards);
  CandidatePool<Rows, T> pool(points, potentials, std::bit_cast<uint64_t>(draws[0]), shards);
  for (int64_t seed = 0; seed < clusters; ++seed) {
    check_interrupt();
    if (potentials.is_spent()) {
      std::fill(chosen + seed, chosen + clusters, seed > 0 ? chosen[0] : 0);
      return;
    }
    const int64_t count = seed == 0 ? 1 : trials;
    const int64_t rounds = std::min({most_rounds, 1 + seed / kSeedsPerExtraRound, clusters - seed});
    std::vector<int64_t> slots = pool.take(count);
    const Points<T> fresh =
        std::ssize(slots) < count ? pool.refill(slots, count, draws, rounds) : Points<T>{};
    chosen[seed] = pool.row(potentials.adopt_best(fresh, slots));
    draws += count;
  }
}

#define EMERY_INSTANTIATE_SEEDING(Rows, T)                                                     \
  template void seed_kmeans(Rows<T>, const double*, int64_t, int64_t, const double*, int64_t*, \
                            const Shards&);
EMERY_FOR_EACH_POINTS(EMERY_INSTANTIATE_SEEDING)

}  // namespace emery
