#include "learn/trees/binning.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "core/integer.h"
#include "core/parallel.h"

namespace emery::trees {
namespace {

// Rows are turned into columns in blocks of this many, which stay in L1 meanwhile.
constexpr int64_t kBlockRows = 64;
// A second copy of the ranks pays only if a row is a few cache lines, and the first outgrows L2.
constexpr int64_t kMostFeaturesByRow = 128, kRanksInL2 = 1 << 17;
constexpr uint32_t kSignBit = 0x80000000u;

// Keys sort as their values do. NaN comes first, as 0, and both zeros share a key.
uint32_t to_key(float value) {
  const uint32_t bits = std::bit_cast<uint32_t>(value + 0.0f);
  return std::isnan(value) ? 0 : bits ^ (-(bits >> 31) | kSignBit);
}

float from_key(uint32_t key) { return std::bit_cast<float>(key ^ (((key >> 31) - 1) | kSignBit)); }

// The keys that differ from the most common one, sorted with their rows, and that key as the row
// after the last. Empty unless they are few.
std::vector<Keyed> sort_rarities(const uint32_t* keys, int64_t rows, KeySorter& sorter) {
  constexpr int64_t kSampled = 15, kRowsPerRarity = 4, kLeastRows = 32;
  if (rows < kLeastRows) return {};
  uint32_t sample[kSampled];
  for (int64_t i = 0; i < kSampled; ++i) sample[i] = keys[i * rows / kSampled];
  std::ranges::nth_element(sample, sample + kSampled / 2);
  const uint32_t common = sample[kSampled / 2];
  const int64_t count = rows - std::count(keys, keys + rows, common);
  if (count * kRowsPerRarity > rows) return {};
  std::vector<uint32_t> rare_keys(count + 1, common), rare_rows(count + 1);
  for (int64_t row = 0, found = 0; found < count; ++row) {
    rare_rows[found] = row;
    found += keys[row] != common;
  }
  rare_rows[count] = rows;
  for (int64_t i = 0; i < count; ++i) rare_keys[i] = keys[rare_rows[i]];
  const Keyed* const sorted = sorter.sort(rare_keys.data(), count + 1, 0, UINT32_MAX);
  std::vector<Keyed> rarities(sorted, sorted + count + 1);
  for (Keyed& item : rarities) item.position = rare_rows[item.position];
  return rarities;
}

// Calls convert(feature, first row, rows) on blocks that cover the matrix.
void for_each_block(int64_t rows, int64_t features, double cycles_per_value,
                    FunctionRef<void(int64_t, int64_t, int64_t)> convert) {
  parallel_for(rows, features * cycles_per_value, [&](int64_t begin, int64_t end) {
    for (int64_t first = begin; first < end; first += kBlockRows) {
      for (int64_t feature = 0; feature < features; ++feature) {
        convert(feature, first, std::min(kBlockRows, end - first));
      }
    }
  });
}

}  // namespace

void RankedFeatures::rank(int64_t feature, KeySorter& sorter, float* distinct) const {
  uint32_t* const column = &ranks_[feature * rows];
  const auto rank_sorted = [&](const Keyed* sorted, int64_t count, auto assign) {
    has_missing_[feature] = sorted[0].key == 0;
    uint32_t rank = 0, previous = 0;
    for (int64_t i = 0; i < count; ++i) {
      rank += sorted[i].key != previous;
      previous = sorted[i].key;
      distinct[rank] = from_key(previous);
      assign(i, rank);
    }
    values_[feature].assign(distinct, distinct + rank + 1);
  };
  std::vector<Keyed>& rare = rarities_[feature] = sort_rarities(column, rows, sorter);
  if (rare.empty()) {
    const Keyed* const sorted = sorter.sort(column, rows, 0, UINT32_MAX);
    rank_sorted(sorted, rows, [=](int64_t i, uint32_t rank) { column[sorted[i].position] = rank; });
    return;
  }
  rank_sorted(rare.data(), std::ssize(rare), [&](int64_t i, uint32_t rank) { rare[i].key = rank; });
  std::fill_n(column, rows, std::ranges::find(rare, rows, &Keyed::position)->key);
  for (const auto [rank, row] : rare) {
    if (row < rows) column[row] = rank;
  }
}

void RankedFeatures::rank_late(int64_t feature, KeySorter& sorter) const {
  for (int64_t row = 0; row < rows; ++row) {
    ranks_[feature * rows + row] = to_key(unranked_[row * features + feature]);
  }
  rank(feature, sorter, std::vector<float>(rows + 1).data());
}

RankedFeatures::RankedFeatures(Points<float> x, bool on_demand)
    : rows(x.count),
      features(x.features),
      unranked_(on_demand ? x.data : nullptr),
      ranks_(rows * features),
      values_(features),
      rarities_(features),
      has_missing_(features) {
  if (on_demand) return;
  for_each_block(rows, features, 3, [&](int64_t feature, int64_t first, int64_t count) {
    for (int64_t row = first; row < first + count; ++row) {
      ranks_[feature * rows + row] = to_key(x.data[row * features + feature]);
    }
  });
  parallel_for(features, 25.0 * rows, [&](int64_t begin, int64_t end) {
    KeySorter sorter;
    std::vector<float> distinct(rows + 1);
    for (int64_t feature = begin; feature < end; ++feature) {
      rank(feature, sorter, distinct.data());
    }
  });
  if (features > kMostFeaturesByRow || rows * features < kRanksInL2) return;
  by_row_.resize(rows * features);
  for_each_block(rows, features, 2, [&](int64_t feature, int64_t first, int64_t count) {
    for (int64_t row = first; row < first + count; ++row) {
      by_row_[row * features + feature] = ranks_[feature * rows + row];
    }
  });
}

template <class T>
BinnedFeatures::BinnedFeatures(Points<T> x, const double* edges)
    : rows(x.count),
      features(x.features),
      groups(divide_up(features, kGroupSize)),
      bins_(groups * kGroupSize * rows),
      edges_(edges, edges + features * kMissingBin),
      bin_counts_(features) {
  for (int64_t feature = 0; feature < features; ++feature) {
    const double* const own = edges + feature * kMissingBin;
    bin_counts_[feature] = std::find(own, own + kMissingBin - 1, INFINITY) - own + 1;
  }
  for_each_block(rows, features, 15, [&](int64_t feature, int64_t first, int64_t count) {
    const double* const own = edges + feature * kMissingBin;
    double values[kBlockRows];
    uint32_t found[kBlockRows] = {};
    for (int64_t i = 0; i < count; ++i) values[i] = x.data[(first + i) * features + feature];
    // The block's binary searches advance together, so that none waits for its own last step.
    for (uint32_t step = kBins / 2; step > 0; step /= 2) {
      for (int64_t i = 0; i < count; ++i) found[i] += step * (own[found[i] + step - 1] < values[i]);
    }
    uint8_t* const target = &bins_[offset(feature) + first * kGroupSize];
    for (int64_t i = 0; i < count; ++i) {
      target[i * kGroupSize] = std::isnan(values[i]) ? kMissingBin : found[i];
    }
  });
}

template BinnedFeatures::BinnedFeatures(Points<float>, const double*);
template BinnedFeatures::BinnedFeatures(Points<double>, const double*);

}  // namespace emery::trees
