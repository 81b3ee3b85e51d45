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
constexpr int64_t kLeastRowsWithRarities = 32;
// A sparse feature gets a column if that is at most this many times its stored values.
constexpr int64_t kMostRowsPerStored = 32;
constexpr uint32_t kSignBit = 0x80000000u;

// Keys sort as their values do. NaN comes first, as 0, and both zeros share a key.
uint32_t to_key(float value) {
  const uint32_t bits = std::bit_cast<uint32_t>(value + 0.0f);
  return std::isnan(value) ? 0 : bits ^ (-(bits >> 31) | kSignBit);
}

float from_key(uint32_t key) { return std::bit_cast<float>(key ^ (((key >> 31) - 1) | kSignBit)); }

// The keys that differ from the most common one, with their rows, and then that key as the row
// after the last. Empty unless they are few.
std::vector<Keyed> find_rarities(const uint32_t* keys, int64_t rows) {
  constexpr int64_t kSampled = 15, kRowsPerRarity = 4;
  if (rows < kLeastRowsWithRarities) return {};
  uint32_t sample[kSampled];
  for (int64_t i = 0; i < kSampled; ++i) sample[i] = keys[i * rows / kSampled];
  std::ranges::nth_element(sample, sample + kSampled / 2);
  const uint32_t common = sample[kSampled / 2];
  const int64_t count = rows - std::count(keys, keys + rows, common);
  if (count * kRowsPerRarity > rows) return {};
  std::vector<Keyed> rarities(count + 1, {common, static_cast<uint32_t>(rows)});
  for (uint32_t row = 0, found = 0; found < count; ++row) {
    rarities[found] = {keys[row], row};
    found += keys[row] != common;
  }
  return rarities;
}

void sort_by_key(std::vector<Keyed>& items, KeySorter& sorter) {
  std::vector<uint32_t> keys(items.size());
  std::ranges::transform(items, keys.begin(), &Keyed::key);
  const Keyed* const sorted = sorter.sort(keys.data(), std::ssize(keys), 0, UINT32_MAX);
  for (size_t i = 0; i < keys.size(); ++i) keys[i] = items[sorted[i].position].position;
  for (size_t i = 0; i < keys.size(); ++i) items[i] = {sorted[i].key, keys[i]};
}

uint32_t common_rank(std::span<const Keyed> rarities, int64_t rows) {
  return std::ranges::find(rarities, rows, &Keyed::position)->key;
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
  uint32_t* const column = columns_[feature];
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
  std::vector<Keyed>& rare = rarities_[feature];
  if (column) {
    rare = find_rarities(column, rows);
  } else {
    rare.push_back({to_key(0), static_cast<uint32_t>(rows)});
  }
  if (rare.empty()) {
    const Keyed* const sorted = sorter.sort(column, rows, 0, UINT32_MAX);
    rank_sorted(sorted, rows, [=](int64_t i, uint32_t rank) { column[sorted[i].position] = rank; });
    return;
  }
  sort_by_key(rare, sorter);
  rank_sorted(rare.data(), std::ssize(rare), [&](int64_t i, uint32_t rank) { rare[i].key = rank; });
  if (!column) return;
  std::fill_n(column, rows, common_rank(rare, rows));
  for (const auto [rank, row] : rare) {
    if (row < rows) column[row] = rank;
  }
}

void RankedFeatures::rank_late(int64_t feature, KeySorter& sorter) const {
  for (int64_t row = 0; dense_rows_ && row < rows; ++row) {
    ranks_[feature * rows + row] = to_key(dense_rows_[row * features + feature]);
  }
  rank(feature, sorter, std::vector<float>(rows + 1).data());
}

RankedFeatures::RankedFeatures(Points<float> x, bool on_demand)
    : rows(x.count),
      features(x.features),
      on_demand_(on_demand),
      dense_rows_(x.data),
      ranks_(rows * features),
      columns_(features),
      values_(features),
      rarities_(features),
      has_missing_(features) {
  for (int64_t feature = 0; feature < features; ++feature)
    columns_[feature] = &ranks_[feature * rows];
  if (on_demand) return;
  for_each_block(rows, features, 3, [&](int64_t feature, int64_t first, int64_t count) {
    for (int64_t row = first; row < first + count; ++row) {
      ranks_[feature * rows + row] = to_key(x.data[row * features + feature]);
    }
  });
  rank_all();
}

RankedFeatures::RankedFeatures(SparsePoints<float> x, bool on_demand)
    : rows(x.count),
      features(x.features),
      sparse_rows(x),
      on_demand_(on_demand),
      columns_(features),
      values_(features),
      rarities_(features),
      has_missing_(features) {
  std::vector<int64_t> stored(features);
  for (const int32_t feature : std::span(x.columns, x.stored())) ++stored[feature];
  const auto needs_column = [&](int64_t count) {
    return rows < kLeastRowsWithRarities || count * kMostRowsPerStored >= rows;
  };
  const uint32_t zero = to_key(0);
  ranks_.assign(std::ranges::count_if(stored, needs_column) * rows, zero);
  for (int64_t feature = 0, used = 0; feature < features; ++feature) {
    if (needs_column(stored[feature])) {
      columns_[feature] = &ranks_[used++ * rows];
    } else if (stored[feature]) {
      rarities_[feature].reserve(stored[feature] + 1);
    }
  }
  for (uint32_t row = 0; row < rows; ++row) {
    for (int64_t at = x.starts[row]; at < x.starts[row + 1]; ++at) {
      const uint32_t feature = x.columns[at], key = to_key(x.values[at]);
      if (columns_[feature]) {
        columns_[feature][row] = key;
      } else if (key != zero) {
        rarities_[feature].push_back({key, row});
      }
    }
  }
  if (!on_demand) rank_all();
}

void RankedFeatures::rank_all() {
  const double values = ranks_.size() + (sparse_rows.count ? sparse_rows.stored() : 0);
  parallel_for(features, 25 * values / features + 200, [&](int64_t begin, int64_t end) {
    KeySorter sorter;
    std::vector<float> distinct(rows + 1);
    for (int64_t feature = begin; feature < end; ++feature) {
      rank(feature, sorter, distinct.data());
    }
  });
  const bool is_whole = std::ssize(ranks_) == rows * features;
  if (!is_whole || features > kMostFeaturesByRow || rows * features < kRanksInL2) return;
  by_row_.resize(rows * features);
  for_each_block(rows, features, 2, [&](int64_t feature, int64_t first, int64_t count) {
    for (int64_t row = first; row < first + count; ++row) {
      by_row_[row * features + feature] = ranks_[feature * rows + row];
    }
  });
}

RankedFeatures::Column RankedFeatures::spread(int64_t feature, std::span<const uint32_t> wanted,
                                              uint32_t* room) const {
  const uint32_t common = common_rank(rarities_[feature], rows);
  for (const uint32_t row : wanted) room[row] = common;
  for (const auto [rank, row] : rarities_[feature]) room[row] = rank;
  return {room, 1};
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
