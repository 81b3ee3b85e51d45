#include "learn/trees/splitter.h"

#include <algorithm>
#include <bit>
#include <numbers>
#include <numeric>

namespace emery::trees {
namespace {

enum TallyEntry { kCount, kWeight, kSums };

constexpr int kMostBucketBits = 8;
// Smaller nodes are sorted even in a bucketed search: it costs little, and places the last splits.
constexpr int64_t kLeastBucketedRows = 64;
constexpr int64_t kMostTabulatedLogs = 1 << 16;

}  // namespace

Splitter::Splitter(const RankedFeatures& x, const Targets& y, const GrowthRules& rules,
                   const double* weights, double total_weight, RandomStream& random)
    : x_(x),
      y_(y),
      rules_(rules),
      weights_(weights),
      min_leaf_weight_(rules.min_weight_fraction_leaf * total_weight),
      random_(random),
      is_single_(y.outputs == 1 && y.classes <= 2),
      tally_size_(kSums + (is_single_ ? 1 : y.width())),
      features_(x.features),
      samples_(x.rows),
      ranks_(x.rows),
      spare_rows_(x.rows),
      class_slots_(y.classes && !is_single_ ? y.outputs * x.rows : 0),
      origins_(y.outputs),
      total_(tally_size_),
      left_(tally_size_),
      buckets_(((1 << kMostBucketBits) + 1) * tally_size_) {
  std::iota(features_.begin(), features_.end(), 0);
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

bool Splitter::enter(std::span<const uint32_t> rows, Node& node, double* values) {
  rows_ = rows;
  double weight = 0;
  for (size_t i = 0; i < rows.size(); ++i) weight += samples_[i].weight = weights_[rows[i]];
  total_[kCount] = node.samples = rows.size();
  total_[kWeight] = node.weight = weight;
  const bool targets_differ =
      y_.classes ? enter_classes(node, values) : enter_numbers(node, values);
  node.impurity = targets_differ ? std::max(node.impurity / y_.outputs, 0.0) : 0;
  return targets_differ;
}

bool Splitter::enter_classes(Node& node, double* values) {
  const int64_t count = std::ssize(rows_);
  if (is_single_) {
    double first = 0, second = 0;
    for (int64_t i = 0; i < count; ++i) {
      Sample& sample = samples_[i];
      second += sample.weighted_target = sample.weight * y_.values[rows_[i]];
      first += sample.weight - sample.weighted_target;
    }
    values[y_.classes - 1] = second;
    values[0] = first;
  }
  for (int64_t output = 0; !is_single_ && output < y_.outputs; ++output) {
    uint32_t* const slots = &class_slots_[output * x_.rows];
    for (int64_t i = 0; i < count; ++i) {
      slots[i] = output * y_.classes + y_.values[rows_[i] * y_.outputs + output];
    }
    for_each_fetched(
        count, [&](int64_t i) { return slots[i]; },
        [&](int64_t i, uint32_t slot) { values[slot] += samples_[i].weight; });
  }
  const int64_t width = y_.width();
  std::copy(values + width - (tally_size_ - kSums), values + width, &total_[kSums]);
  int64_t present = 0;
  for (double& share : std::span(values, width)) {
    if (share == 0) continue;
    ++present;
    share /= node.weight;
    node.impurity += share * (rules_.criterion == Criterion::kGini ? 1 - share : -std::log2(share));
  }
  return present > y_.outputs;
}

bool Splitter::enter_numbers(Node& node, double* values) {
  const bool is_poisson = rules_.criterion == Criterion::kPoisson;
  bool targets_differ = false;
  for (int64_t output = 0; output < y_.outputs; ++output) {
    const auto target = [&](size_t i) { return y_.values[rows_[i] * y_.outputs + output]; };
    double low = target(0), high = low, sum = 0, spread = 0;
    for (size_t i = 1; i < rows_.size(); ++i) {
      low = std::min(low, target(i)), high = std::max(high, target(i));
    }
    targets_differ |= low < high;
    // Unlike the mean, the least target keeps sums of whole numbers exact, and so ties tied.
    const double origin = origins_[output] = is_poisson ? 0 : low;
    for (size_t i = 0; i < rows_.size(); ++i) {
      sum += samples_[i].weighted_target = samples_[i].weight * (target(i) - origin);
    }
    total_[kSums + output] = sum;
    const double mean = values[output] = origin + sum / node.weight;
    for (size_t i = 0; i < rows_.size(); ++i) {
      const double value = target(i);
      spread += samples_[i].weight * (!is_poisson ? (value - mean) * (value - mean)
                                      : value > 0 ? value * std::log(value / mean)
                                                  : 0);
    }
    node.impurity += spread / node.weight;
  }
  return targets_differ;
}

Splitter::Ranks Splitter::gather(int64_t feature, std::span<const uint32_t> rows) {
  const auto column = x_.ranks(feature, rows.size());
  uint32_t* const ranks = ranks_.data();
  // Taking 1 away makes the rank of NaN the largest, which leaves it out of the minimum.
  uint32_t below_low = UINT32_MAX, least = UINT32_MAX, high = 0;
  for (size_t i = 0; i < rows.size(); ++i) {
    const uint32_t rank = ranks[i] = column[rows[i]];
    below_low = std::min(below_low, rank - 1);
    least = std::min(least, rank);
    high = std::max(high, rank);
  }
  return {below_low + 1, high, least == 0};
}

template <bool kSingle>
[[gnu::always_inline]] inline void Splitter::add_sample(double* tally, int64_t position) const {
  const Sample sample = samples_[position];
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
      // A child must not predict 0. The right sum is a difference, and may be rounding alone.
      if (left[k] <= 0 || right <= 1e-14 * total_[k]) return -INFINITY;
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
Split Splitter::search_buckets(int64_t buckets, bool has_missing, Bucket bucket_of,
                               LastRank last_rank) {
  const int64_t size = kSingle ? kSums + 1 : tally_size_, count = std::ssize(rows_);
  double* const tallies = buckets_.data();
  std::fill_n(tallies, (buckets + 1) * size, 0.0);
  const uint32_t* const ranks = ranks_.data();
  for_each_fetched(
      count, [&](int64_t i) { return (1 + bucket_of(ranks[i])) & -uint32_t{ranks[i] != 0}; },
      [&](int64_t i, uint32_t bucket) { add_sample<kSingle>(tallies + bucket * size, i); });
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
      has_missing, filled_count, add, [](int64_t) { return true; },
      [&](int64_t i) { return last_rank(filled[i] - 1); });
}

template <bool kSingle>
Split Splitter::search(int64_t feature, Ranks ranks) {
  const auto [low, high, has_missing] = ranks;
  if (rules_.search == Search::kRandom) {
    const float* const values = x_.values(feature).data();
    const double threshold =
        values[low] + random_.uniform() * (static_cast<double>(values[high]) - values[low]);
    const uint32_t last = std::upper_bound(values + low + 1, values + high, threshold) - values - 1;
    Split split = search_buckets<kSingle>(
        2, has_missing, [=](uint32_t rank) { return rank > last; },
        [&](uint32_t bucket) { return bucket ? ranks.high : last; });
    split.drawn_threshold = threshold;
    return split;
  }

  // With no shift a bucket holds one value, and the search is exact.
  const int64_t count = std::ssize(rows_);
  const bool may_merge = rules_.search == Search::kBucketed && count >= kLeastBucketedRows;
  const int bits = std::min<int>(std::bit_width<uint64_t>(count) - may_merge, kMostBucketBits);
  const int shift = std::max<int>(std::bit_width(high - low), bits) - bits;
  if (shift == 0 || may_merge) {
    return search_buckets<kSingle>(
        ((high - low) >> shift) + 1, has_missing,
        [=](uint32_t rank) { return (rank - ranks.low) >> shift; },
        [=](uint32_t bucket) { return ranks.low + ((bucket + 1) << shift) - 1; });
  }

  const Keyed* const sorted = sorter_.sort(ranks_.data(), count, has_missing ? 0 : low, high);
  int64_t missing = 0;
  while (sorted[missing].key == 0) ++missing;
  return scan<kSingle>(
      missing, count,
      [&](double* left, int64_t i) { add_sample<kSingle>(left, sorted[i].position); },
      [=](int64_t i) { return i + 1 == count || sorted[i].key != sorted[i + 1].key; },
      [=](int64_t i) { return sorted[i].key; });
}

Split Splitter::find() {
  Split best;
  bool any_varied = false;
  for (int64_t drawn = 0; drawn < x_.features && (drawn < rules_.max_features || !any_varied);
       ++drawn) {
    const int64_t feature = random_.draw_next(features_, drawn);
    const Ranks ranks = gather(feature, rows_);
    if (ranks.high == 0 || (ranks.low == ranks.high && !ranks.has_missing)) continue;
    any_varied = true;
    const Split split = is_single_ ? search<true>(feature, ranks) : search<false>(feature, ranks);
    if (split.gain > best.gain) best = split, best.feature = feature;
  }
  return best;
}

int64_t Splitter::apply(const Split& split, std::span<uint32_t> rows, Node& node) {
  const auto column = x_.ranks(split.feature, rows.size());
  // Unsigned differences wrap around, which leaves the other side out of each minimum.
  const uint32_t last = split.last_rank, first = !split.missing_left;
  uint32_t gap_below = UINT32_MAX, gap_above = UINT32_MAX, least = UINT32_MAX;
  const int64_t left = partition_rows(rows.data(), rows.size(), spare_rows_.data(), [&](int64_t i) {
    const uint32_t rank = column[rows[i]];
    gap_below = std::min(gap_below, last - rank);
    gap_above = std::min(gap_above, rank - last - 1);
    least = std::min(least, rank);
    return rank - first <= last - first;
  });
  const std::vector<float>& values = x_.values(split.feature);
  const uint64_t next = uint64_t{last} + 1 + gap_above;
  node.feature = split.feature;
  node.threshold = next >= values.size() ? INFINITY
                   : rules_.search == Search::kRandom
                       ? split.drawn_threshold
                       : values[last - gap_below] / 2.0 + values[next] / 2.0;
  // Where training met no NaN, it follows the majority.
  node.missing_left = least == 0 ? split.missing_left : 2 * left > std::ssize(rows);
  return left;
}

}  // namespace emery::trees
