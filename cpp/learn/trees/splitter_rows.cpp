// How a Splitter reads a node's rows: their targets, their ranks, and the side that each takes.

#include <algorithm>

#include "learn/trees/splitter.h"

namespace emery::trees {

bool Splitter::enter(std::span<const uint32_t> rows, Node& node, double* values) {
  rows_ = rows;
  first_mark_ = 0;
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

// Most features are absent from a small node of sparse rows. Marks the others, if that is quicker
// than trying those that will be drawn.
bool Splitter::mark_stored_features() {
  const SparsePoints<float>& x = x_.sparse_rows;
  if (!x.count) return false;
  constexpr double kValuesPerTrial = 32;
  const double stored = x.stored(), trial = stored / x.features + kValuesPerTrial;
  if (stored / x.count * rows_.size() > trial * rules_.max_features) return false;
  storing_nodes_.resize(x.features);
  const uint32_t node = ++node_number_;
  for (const uint32_t row : rows_) {
    for (int64_t at = x.starts[row]; at < x.starts[row + 1]; ++at)
      storing_nodes_[x.columns[at]] = node;
  }
  cancellation_.check();
  return true;
}

void Splitter::gather(std::span<Ranks> batch) {
  constexpr int64_t kBlockRows = 128;
  const uint32_t* const rows = rows_.data();
  const int64_t count = std::ssize(rows_);
  if (std::ranges::all_of(batch, &Ranks::by_rarities)) return;
  const auto read = [=](Ranks& ranks, RankedFeatures::Column column, int64_t first, int64_t end) {
    uint32_t* const target = ranks.by_position;
    // Taking 1 away makes the rank of NaN the largest, which leaves it out of the minimum.
    uint32_t below_low = ranks.low - 1, high = ranks.high;
#pragma GCC unroll 4
    for (int64_t i = first; i < end; ++i) {
      const uint32_t rank = target[i] = column[rows[i]];
      below_low = std::min(below_low, rank - 1);
      high = std::max(high, rank);
    }
    ranks.low = below_low + 1, ranks.high = high;
  };
  for (Ranks& ranks : batch) {
    ranks.low = ranks.high = 0;
    if (ranks.by_rarities || x_.has_column(ranks.feature)) continue;
    spread_.resize(x_.rows + 1);
    read(ranks, x_.spread(ranks.feature, rows_, spread_.data()), 0, count);
  }
  // The rows of a block stay in L1 while each feature of the batch is read from them.
  for (int64_t first = 0; first < count; first += kBlockRows) {
    for (Ranks& ranks : batch) {
      if (ranks.by_rarities || !x_.has_column(ranks.feature)) continue;
      read(ranks, x_.ranks(ranks.feature, count), first, std::min(count, first + kBlockRows));
    }
  }
  for (Ranks& ranks : batch) {
    const uint32_t* const own = ranks.by_position;
    ranks.has_missing = !ranks.by_rarities && x_.has_missing(ranks.feature) &&
                        std::find(own, own + count, 0) != own + count;
  }
}

bool Splitter::prefers_rarities(int64_t feature) const {
  // Passing over a rarity of another node costs this much less than gathering and tallying a row.
  constexpr size_t kRaritiesPerRow = 4;
  const size_t count = x_.rarities(feature).size();
  return count && count < kRaritiesPerRow * rows_.size() && rules_.search != Search::kRandom;
}

// The feature's rarities that lie in this node, with their positions. If any row has the common
// rank, that stands among them at the position after the last.
std::span<Keyed> Splitter::list_rarities(int64_t feature) {
  const int64_t count = std::ssize(rows_);
  if (!first_mark_) {
    marks_.resize(x_.rows + 1), own_rarities_.resize(x_.rows + 2);
    first_mark_ = next_mark_;
    for (const uint32_t row : rows_) marks_[row] = next_mark_++;
    marks_[x_.rows] = next_mark_++;
  }
  const Keyed* const all = x_.rarities(feature).data();
  const int64_t *const marks = marks_.data(), first = first_mark_;
  Keyed *const begin = own_rarities_.data(), *end = begin;
  for_each_fetched(
      std::ssize(x_.rarities(feature)), [&](int64_t i) { return marks[all[i].position] - first; },
      [&](int64_t i, int64_t position) {
        *end = {all[i].key, static_cast<uint32_t>(position)};
        end += position >= 0;
      });
  if (end - begin > count) {
    end = std::remove_if(begin, end, [&](Keyed item) { return item.position == count; });
  }
  return {begin, end};
}

Division Splitter::divide(const Split& split, std::span<uint32_t> rows) {
  const uint32_t* const ranks = best_ranks_.by_position;
  // Unsigned differences wrap around, which leaves the other side out of each minimum.
  const uint32_t last = split.last_rank, first = !split.missing_left;
  uint32_t gap_below = UINT32_MAX, gap_above = UINT32_MAX;
  const int64_t left = partition_rows(rows.data(), rows.size(), spare_rows_.data(), [&](int64_t i) {
    gap_below = std::min(gap_below, last - ranks[i]);
    gap_above = std::min(gap_above, ranks[i] - last - 1);
    return ranks[i] - first <= last - first;
  });
  // Where training met no NaN, it follows the majority.
  return {left, last - gap_below, last < best_ranks_.high ? last + 1 + gap_above : 0,
          best_ranks_.has_missing ? split.missing_left : 2 * left > std::ssize(rows)};
}

}  // namespace emery::trees
