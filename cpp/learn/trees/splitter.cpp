#include "learn/trees/splitter.h"

#include <algorithm>
#include <bit>
#include <numbers>
#include <numeric>

namespace emery::trees {
namespace {

constexpr int kMostBucketBits = 8;
// Smaller nodes are sorted even in a bucketed search: it costs little, and places the last splits.
constexpr int64_t kLeastBucketedRows = 32;
// Merged buckets hold a few rows each. They need only choose the feature, and roughly the place.
constexpr int kMostMergedBits = 7, kRowsPerBucketBits = 2;
// Where most rows fall in a few buckets, each addition would wait for the last. Rows then take
// turns among this many copies of the tallies.
constexpr uint32_t kTallyCopies = 4;
constexpr int64_t kValuesPerCheck = 1 << 16;
constexpr int64_t kMostTabulatedLogs = 1 << 16;

int bits_of_merged_buckets(uint64_t rows) {
  return std::min<int>(std::bit_width(rows) - kRowsPerBucketBits, kMostMergedBits);
}

}  // namespace

Splitter::Splitter(const RankedFeatures& x, const Targets& y, const GrowthRules& rules,
                   const double* weights, double total_weight, SplitMix& random,
                   const Cancellation& cancellation)
    : x_(x),
      y_(y),
      rules_(rules),
      weights_(weights),
      min_leaf_weight_(rules.min_weight_fraction_leaf * total_weight),
      random_(random),
      cancellation_(cancellation),
      is_single_(y.outputs == 1 && y.classes <= 2),
      tally_size_(kSums + (is_single_ ? 1 : y.width())),
      features_(x.features),
      samples_(x.rows),
      batch_(std::min<int64_t>(rules.max_features, kBatchFeatures)),
      spare_rows_(x.rows),
      class_slots_(y.classes && !is_single_ ? y.outputs * x.rows : 0),
      origins_(y.outputs),
      total_(tally_size_),
      left_(tally_size_),
      common_(tally_size_),
      buckets_(kTallyCopies * ((1 << kMostBucketBits) + 1) * tally_size_) {
  std::iota(features_.begin(), features_.end(), 0);
  rank_memory_.reset(new uint32_t[(batch_.size() + 1) * x.rows]);
  uint32_t* room = best_ranks_.by_position = rank_memory_.get();
  for (Ranks& ranks : batch_) ranks.by_position = room += x.rows;
  if (rules.criterion == Criterion::kEntropy) {
    whole_x_log_x_.resize(std::min(x.rows + 1, kMostTabulatedLogs));
    for (size_t n = 1; n < whole_x_log_x_.size(); ++n) whole_x_log_x_[n] = n * std::log(n);
  }
}

double Splitter::x_log_x(double value) const {
  if (value <= 0) return 0;
  const bool is_listed = value < std::ssize(whole_x_log_x_) && value == static_cast<int>(value);
  return is_listed ? whole_x_log_x_[static_cast<int>(value)] : value * std::log(value);
}

template <bool kSingle>
[[gnu::always_inline]] inline void Splitter::add_sample(double* tally, Sample sample,
                                                        int64_t position) const {
  tally[kCount] += 1;
  tally[kWeight] += sample.weight;
  if constexpr (kSingle) {
    tally[kSums] += sample.weighted_target;
  } else if (y_.classes) {
    for (int64_t output = 0; output < y_.outputs; ++output) {
      tally[kSums + class_slots_[output * x_.rows + position]] += sample.weight;
    }
  } else {
    const double* const targets = y_.values + rows_[position] * y_.outputs;
    for (int64_t output = 0; output < y_.outputs; ++output) {
      tally[kSums + output] += sample.weight * (targets[output] - origins_[output]);
    }
  }
}

// The gain in entropy or Poisson deviance, summed over the outputs.
template <bool kSingle>
double Splitter::log_gain(const double* left) const {
  const double weight = total_[kWeight], left_weight = left[kWeight];
  double gain = 0;
  if (rules_.criterion == Criterion::kPoisson) {
    for (int64_t k = kSums; k < tally_size_; ++k) {
      const double mean = total_[k] / weight, right = total_[k] - left[k];
      // A child must not predict 0. A sum that is a difference may be rounding alone.
      if (std::min(left[k], right) <= 1e-14 * total_[k]) return -INFINITY;
      gain += left[k] * std::log(left[k] / left_weight / mean) +
              right * std::log(right / (weight - left_weight) / mean);
    }
    return gain;
  }
  const auto parted = [&](double part, double whole) {
    return x_log_x(part) + x_log_x(whole - part) - x_log_x(whole);
  };
  for (int64_t k = kSums; k < tally_size_; ++k) gain += parted(left[k], total_[k]);
  if (kSingle) gain += parted(left_weight - left[kSums], weight - total_[kSums]);
  return (gain - y_.outputs * parted(left_weight, weight)) / std::numbers::ln2;
}

// Moves `count` items to the left in turn, and tries a split after each that is a boundary. The
// first `missing` of them hold the missing values, which are tried on the right and on the left.
template <bool kSingle, class Add, class IsBoundary, class LastRank>
Split Splitter::scan(int64_t missing, int64_t count, Add add, IsBoundary is_boundary,
                     LastRank last_rank) {
  const int64_t size = kSingle ? kSums + 1 : tally_size_;
  const double* const total = total_.data();
  const double weight = total[kWeight], least_weight = min_leaf_weight_;
  const double least_rows = rules_.min_samples_leaf, most_rows = total[kCount] - least_rows;
  // Gini impurity is the squared error of the class indicators, of which a single sum covers half.
  const bool is_gini = rules_.criterion == Criterion::kGini;
  const bool is_squared = is_gini || rules_.criterion == Criterion::kSquaredError;
  const double unit = (is_squared ? (is_gini && kSingle ? 2 : 1) / weight : 1) / y_.outputs;

  Split best;
  for (const bool missing_left : {false, true}) {
    if (missing_left && !missing) break;
    double in_registers[kSums + 1];
    double* const left = kSingle ? in_registers : left_.data();
    for (int64_t k = 0; k < size; ++k) left[k] = 0;
    for (int64_t i = 0; missing_left && i < missing; ++i) add(left, i);
    double best_gain = -INFINITY;
    int64_t best_item = 0;
    for (int64_t i = missing; i < count; ++i) {
      add(left, i);
      if (left[kCount] > most_rows) break;
      const double left_weight = left[kWeight], right_weight = weight - left_weight;
      if (!is_boundary(i) || left[kCount] < least_rows || left_weight < least_weight ||
          right_weight < least_weight || right_weight <= 0) {
        continue;
      }
      double gain = 0;
      if (is_squared) {
        for (int64_t k = kSums; k < size; ++k) {
          const double excess = left[k] * weight - total[k] * left_weight;
          gain += excess * excess;
        }
        gain /= left_weight * right_weight;
      } else {
        for (int64_t k = 0; kSingle && k < size; ++k) left_[k] = left[k];
        gain = log_gain<kSingle>(left_.data());
      }
      best_item += (i - best_item) & -int64_t{gain > best_gain};
      best_gain = gain > best_gain ? gain : best_gain;
    }
    if (best_gain * unit > best.gain) {
      best = {best_gain * unit, -1, last_rank(best_item), missing_left};
    }
  }
  return best;
}

// Bucket 0 is for the missing values.
template <bool kSingle, class Bucket, class LastRank>
Split Splitter::search_buckets(const Ranks& ranks, int64_t buckets, Bucket bucket_of,
                               LastRank last_rank) {
  const int64_t size = kSingle ? kSums + 1 : tally_size_, count = std::ssize(rows_);
  double* const tallies = buckets_.data();
  const int64_t copy_size = (buckets + 1) * size;
  const uint32_t copies = count >= 4 * kTallyCopies * copy_size ? kTallyCopies : 1;
  std::fill_n(tallies, copies * copy_size, 0.0);
  double* turns[kTallyCopies];
  for (uint32_t turn = 0; turn < kTallyCopies; ++turn)
    turns[turn] = tallies + (turn & (copies - 1)) * copy_size;
  constexpr int64_t kBlockRows = 512;
  for (int64_t first = 0; first < count; first += kBlockRows) {
    const int64_t rows = std::min(kBlockRows, count - first);
    const uint32_t* const own = ranks.by_position + first;
    uint32_t found[kBlockRows];
#pragma omp simd
    for (int64_t i = 0; i < rows; ++i) found[i] = (1 + bucket_of(own[i])) & -uint32_t{own[i] != 0};
    const Sample* const samples = &samples_[first];
    for_each_fetched(
        rows, [&](int64_t i) { return turns[uint64_t(i) % kTallyCopies] + found[i] * size; },
        [&](int64_t i, double* tally) { add_sample<kSingle>(tally, samples[i], first + i); });
  }
  for (uint32_t copy = 1; copy < copies; ++copy) {
    for (int64_t k = 0; k < copy_size; ++k) tallies[k] += turns[copy][k];
  }
  uint32_t filled[(1 << kMostBucketBits) + 1];
  int64_t filled_count = 0;
  for_each_fetched(
      buckets + 1, [&](int64_t bucket) { return tallies[bucket * size + kCount] > 0; },
      [&](int64_t bucket, bool is_filled) {
        filled[filled_count] = bucket;
        filled_count += is_filled;
      });
  const auto add = [&](double* left, int64_t i) {
#pragma GCC unroll 3
    for (int64_t k = 0; k < size; ++k) left[k] += tallies[filled[i] * size + k];
  };
  return scan<kSingle>(
      ranks.has_missing, filled_count, add, [](int64_t) { return true; },
      [&](int64_t i) { return last_rank(filled[i] - 1); });
}

template <bool kSingle>
Split Splitter::search(const Ranks& ranks) {
  const uint32_t low = ranks.low, high = ranks.high;
  if (rules_.search == Search::kRandom) {
    const float* const values = x_.values(ranks.feature).data();
    const double threshold =
        values[low] + random_.uniform() * (static_cast<double>(values[high]) - values[low]);
    const uint32_t last = std::upper_bound(values + low + 1, values + high, threshold) - values - 1;
    Split split = search_buckets<kSingle>(
        ranks, 2, [=](uint32_t rank) { return rank > last; },
        [&](uint32_t bucket) { return bucket ? high : last; });
    split.drawn_threshold = threshold;
    return split;
  }

  // With no shift a bucket holds one value, and the search is exact.
  const int64_t count = std::ssize(rows_);
  const bool may_merge = rules_.search == Search::kBucketed && count >= kLeastBucketedRows;
  const int exact_bits = std::min<int>(std::bit_width<uint64_t>(count), kMostBucketBits);
  const int range_bits = std::bit_width(high - low);
  const int bits =
      may_merge && range_bits > exact_bits ? bits_of_merged_buckets(count) : exact_bits;
  const int shift = std::max(range_bits - bits, 0);
  if (shift == 0 || may_merge) {
    Split split = search_buckets<kSingle>(
        ranks, ((high - low) >> shift) + 1, [=](uint32_t rank) { return (rank - low) >> shift; },
        [=](uint32_t bucket) { return low + ((bucket + 1) << shift) - 1; });
    split.merged_bits = shift;
    return split;
  }

  const Keyed* const sorted =
      sorter_.sort(ranks.by_position, count, ranks.has_missing ? 0 : low, high);
  int64_t missing = 0;
  while (sorted[missing].key == 0) ++missing;
  return scan<kSingle>(
      missing, count,
      [&](double* left, int64_t i) {
        const uint32_t position = sorted[i].position;
        add_sample<kSingle>(left, samples_[position], position);
      },
      [=](int64_t i) { return i + 1 == count || sorted[i].key != sorted[i + 1].key; },
      [=](int64_t i) { return sorted[i].key; });
}

// The rows with the common rank are never read: their tally is what the others leave of the total.
template <bool kSingle>
Split Splitter::search_rarities(std::span<const Keyed> sorted) {
  const int64_t size = kSingle ? kSums + 1 : tally_size_, count = std::ssize(sorted);
  const uint32_t common_position = rows_.size();
  double in_registers[kSums + 1];
  double* const common = kSingle ? in_registers : common_.data();
  std::fill_n(common, size, 0.0);
  int64_t missing = 0;
  for (const auto [rank, position] : sorted) {
    missing += rank == 0;
    if (position != common_position) add_sample<kSingle>(common, samples_[position], position);
  }
  for (int64_t k = 0; k < size; ++k) common[k] = total_[k] - common[k];
  return scan<kSingle>(
      missing, count,
      [&](double* left, int64_t i) {
        const uint32_t position = sorted[i].position;
        if (position != common_position) {
          return add_sample<kSingle>(left, samples_[position], position);
        }
        for (int64_t k = 0; k < size; ++k) left[k] += common[k];
      },
      [=](int64_t i) { return i + 1 == count || sorted[i].key != sorted[i + 1].key; },
      [=](int64_t i) { return sorted[i].key; });
}

// Searches the buckets on either side of a split again, in finer ones. Otherwise a sharp step in
// the targets would be missed by a few rows, which later splits on other features would then
// scatter.
template <bool kSingle>
Split Splitter::refine(const Split& rough) {
  const int bits = std::min(bits_of_merged_buckets(rows_.size()), rough.merged_bits + 1);
  const int shift = rough.merged_bits + 1 - bits;
  // Bucket 0 has the ranks below the window, and `beyond` those above it.
  const int32_t start = rough.last_rank + 1 - (1u << rough.merged_bits), beyond = (1 << bits) + 1;
  Split split = search_buckets<kSingle>(
      best_ranks_, beyond + 1,
      [=](int32_t rank) {
        const int32_t bucket = ((rank - start) >> shift) + 1;
        return bucket < 0 ? 0 : bucket > beyond ? beyond : bucket;
      },
      [&](uint32_t bucket) {
        return bucket == uint32_t(beyond) ? best_ranks_.high : start + (bucket << shift) - 1;
      });
  split.feature = rough.feature;
  return split.gain > rough.gain ? split : rough;
}

Split Splitter::find() {
  Split best;
  bool any_varied = false;
  const bool knows_stored = mark_stored_features();
  for (int64_t drawn = 0; drawn < x_.features && (drawn < rules_.max_features || !any_varied);) {
    const std::span batch(batch_.data(),
                          std::clamp<int64_t>(rules_.max_features - drawn, 1, batch_.size()));
    for (Ranks& ranks : batch) {
      ranks.feature = random_.draw_next(features_, drawn++);
      x_.demand(ranks.feature, sorter_);
      ranks.is_absent = knows_stored && storing_nodes_[ranks.feature] != node_number_;
      ranks.by_rarities = ranks.is_absent || prefers_rarities(ranks.feature);
    }
    gather(batch);
    for (Ranks& ranks : batch) {
      if (ranks.is_absent) continue;
      if ((unchecked_values_ += rows_.size()) > kValuesPerCheck) {
        unchecked_values_ = 0;
        cancellation_.check();
      }
      Split split;
      if (ranks.by_rarities) {
        const std::span<const Keyed> sorted = list_rarities(ranks.feature);
        if (sorted.front().key == sorted.back().key) continue;
        split = is_single_ ? search_rarities<true>(sorted) : search_rarities<false>(sorted);
      } else {
        if (ranks.high == 0 || (ranks.low == ranks.high && !ranks.has_missing)) continue;
        split = is_single_ ? search<true>(ranks) : search<false>(ranks);
      }
      any_varied = true;
      if (split.gain > best.gain) {
        best = split, best.feature = ranks.feature;
        std::swap(ranks, best_ranks_);
      }
    }
  }
  if (best.feature >= 0 && std::exchange(best_ranks_.by_rarities, false)) gather({&best_ranks_, 1});
  if (!best.merged_bits) return best;
  return is_single_ ? refine<true>(best) : refine<false>(best);
}

}  // namespace emery::trees
