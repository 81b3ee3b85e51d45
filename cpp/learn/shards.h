#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <span>
#include <vector>

namespace emery {

// The processes among which the rows of a fit are shared out; by default, this one alone. All must
// make the same calls in the same order, and outside any parallel loop.
struct Shards {
  int64_t index = 0, count = 1;
  // Whether this shard has no rows, and its points are a stand-in without weight.
  bool is_empty = false;
  // Replaces each value by its sum over the shards, which has the same bits on all of them.
  std::function<void(std::span<double>)> add_up = [](std::span<double>) {};

  double sum(double value) const {
    add_up({&value, 1});
    return value;
  }

  // Every shard's values, end to end. Each gives as many.
  std::vector<double> gather(std::span<const double> values) const {
    std::vector<double> all(count * values.size());
    std::ranges::copy(values, all.begin() + index * values.size());
    add_up(all);
    return all;
  }
};

}  // namespace emery
