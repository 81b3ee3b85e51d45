#include <algorithm>
#include <memory>
#include <numeric>

#include "core/parallel.h"
#include "learn/terms/terms.h"

namespace emery::terms {
namespace {

// Up to here, comparing all pairs without a branch beats the passes of a radix sort.
constexpr size_t kMostRankedColumns = 64;

// Sorts values from 0 to below `width`.
void sort_columns(std::span<int32_t> row, int64_t width, std::vector<int32_t>& spare) {
  if (row.size() <= kMostRankedColumns) {
    int32_t ranked[kMostRankedColumns] = {};
    for (const int32_t value : row) {
      int32_t rank = 0;
      for (const int32_t other : row) rank += other < value;
      ranked[rank] = value;
    }
    // Equal values share a rank, and leave zeros after it.
    int32_t last = 0;
    for (size_t i = 0; i < row.size(); ++i) row[i] = last = std::max(last, ranked[i]);
    return;
  }
  for (int shift = 0; (width - 1) >> shift > 0; shift += 8) {
    spare.assign(row.begin(), row.end());
    size_t places[256] = {};
    for (const int32_t value : spare) ++places[value >> shift & 255];
    std::exclusive_scan(places, places + 256, places, size_t{0});
    for (const int32_t value : spare) row[places[value >> shift & 255]++] = value;
  }
}

size_t checked_column(int32_t column, int64_t width) {
  EMERY_CHECK_AS(Value, 0 <= column && column < width, "TfidfTransformer: a matrix of ", width,
                 " columns cannot have the index ", column);
  return column;
}

}  // namespace

std::vector<int32_t> alphabetical_order(const Pieces& terms) {
  struct Key {
    uint64_t head;  // Decides most comparisons without a visit to the terms.
    int32_t id;
  };
  std::vector<Key> keys(terms.size());
  for (int32_t id = 0; id < terms.size(); ++id) {
    keys[id] = {__builtin_bswap64(eight_bytes(terms[id], 0)), id};
  }
  const auto precedes = [&](const Key& a, const Key& b) {
    return a.head != b.head ? a.head < b.head : terms[a.id] < terms[b.id];
  };
  const auto middle = keys.begin() + terms.size() / 2;
  const std::array bounds{keys.begin(), middle, keys.end()};
  parallel_for(2, 150.0 * terms.size(), [&](int64_t begin, int64_t end) {
    for (int64_t half = begin; half < end; ++half)
      std::sort(bounds[half], bounds[half + 1], precedes);
  });
  std::vector<Key> merged(keys.size());
  std::merge(keys.begin(), middle, middle, keys.end(), merged.begin(), precedes);
  std::vector<int32_t> order(keys.size());
  std::ranges::transform(merged, order.begin(), &Key::id);
  return order;
}

Counts count(Sequences documents, std::span<const int32_t> columns, int64_t width) {
  const int64_t rows = documents.size();
  const double terms_per_row =
      1 + static_cast<double>(documents.ids.size()) / std::max<int64_t>(rows, 1);
  // Each row's columns are sorted at the place that its ids have, and `kept` says how many they
  // are.
  const auto sorted = std::make_unique_for_overwrite<int32_t[]>(documents.ids.size());
  std::vector<int64_t> kept(rows);
  Counts counts;
  counts.starts.resize(rows + 1);
  parallel_for(rows, 25 * terms_per_row, [&](int64_t begin, int64_t end) {
    std::vector<int32_t> spare;
    for (int64_t i = begin; i < end; ++i) {
      int32_t* const row = sorted.get() + documents.starts[i];
      int64_t size = 0;
      for (const int32_t id : documents[i]) {
        row[size] = id < 0 ? -1 : columns[id];
        size += row[size] >= 0;
      }
      sort_columns(std::span(row, size), width, spare);
      int64_t distinct = size > 0;
      for (int64_t j = 1; j < size; ++j) distinct += row[j] != row[j - 1];
      kept[i] = size;
      counts.starts[i + 1] = distinct;
    }
  });
  std::partial_sum(counts.starts.begin(), counts.starts.end(), counts.starts.begin());
  counts.values.resize(counts.starts.back());
  counts.columns.resize(counts.starts.back());
  parallel_for(rows, 5 * terms_per_row, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      int64_t place = counts.starts[i] - 1;
      int32_t last = -1;
      for (const int32_t column : std::span(sorted.get() + documents.starts[i], kept[i])) {
        place += column != last;
        counts.columns[place] = last = column;
        ++counts.values[place];
      }
    }
  });
  return counts;
}

std::vector<int64_t> entries_by_column(std::span<const int32_t> columns, int64_t width) {
  std::vector<int64_t> entries(width);
  for (const int32_t column : columns) ++entries[checked_column(column, width)];
  return entries;
}

template <class T>
void weigh(T* values, std::span<const int32_t> columns, std::span<const double> weights) {
  parallel_for(std::ssize(columns), 3, [=](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      values[i] =
          static_cast<T>(values[i] * weights[checked_column(columns[i], std::ssize(weights))]);
    }
  });
}

template void weigh(float*, std::span<const int32_t>, std::span<const double>);
template void weigh(double*, std::span<const int32_t>, std::span<const double>);

}  // namespace emery::terms
