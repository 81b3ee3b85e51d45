#pragma once

// A balanced k-d tree whose nodes keep their bounding boxes. Node n has children 2n and 2n + 1; the
// root is 1. Where a method takes `add(power, gap)`, that folds one feature into a distance.

#include "learn/neighbours.h"

namespace emery {

template <class T>
class KdTree {
 public:
  static constexpr int kLeafSize = 32;

  KdTree(Points<T> points, RowSelection rows) : features_(points.features), count_(rows.count) {
    while (leaves_ * kLeafSize < count_) leaves_ *= 2;
    members_.resize(count_);
    for (int64_t i = 0; i < count_; ++i) members_[i].row = rows[i];
    boxes_.resize(2 * leaves_ * 2 * features_);
    first_rows_.resize(2 * leaves_);
    values_.resize(leaves_ * features_ * kLeafSize);
    for (int64_t width = 1; width <= leaves_; width *= 2) {
      parallel_for(width, (30.0 + 2 * features_) * count_ / width, [&](int64_t begin, int64_t end) {
        for (int64_t i = begin; i < end; ++i) {
          build_node(points, width + i, i * count_ / width, (2 * i + 1) * count_ / (2 * width),
                     (i + 1) * count_ / width);
        }
      });
    }
  }

  int64_t features() const { return features_; }
  int64_t count() const { return count_; }
  int64_t first_leaf() const { return leaves_; }  // Which is also the number of leaves.

  std::span<const Neighbour<T>> members(int64_t leaf) const {
    const int64_t i = leaf - leaves_;
    return {members_.data() + i * count_ / leaves_, members_.data() + (i + 1) * count_ / leaves_};
  }

  // Comes no later than any of the node's points, even after rounding: its terms are no larger
  // than theirs and are added in the same order. The row lets a search skip runs of duplicates.
  Neighbour<T> bound(int64_t node, const T* query, auto add) const {
    const T *low = &boxes_[node * 2 * features_], *high = low + features_;
    T power = 0;
    for (int64_t f = 0; f < features_; ++f) {
      power = add(power, query[f] - std::min(std::max(query[f], low[f]), high[f]));
    }
    return {power, first_rows_[node]};
  }

  // Calls take(power, row) for each member of a leaf.
  void measure(int64_t leaf, const T* query, auto add, auto take) const {
    T powers[kLeafSize] = {};
    const T* values = &values_[(leaf - leaves_) * features_ * kLeafSize];
    for (int64_t f = 0; f < features_; ++f, values += kLeafSize) {
      const T coordinate = query[f];
#pragma omp simd
      for (int i = 0; i < kLeafSize; ++i) powers[i] = add(powers[i], coordinate - values[i]);
    }
    const T* power = powers;
    for (const Neighbour<T>& member : members(leaf)) take(*power++, member.row);
  }

 private:
  void build_node(Points<T> points, int64_t node, int64_t begin, int64_t middle, int64_t end) {
    T *low = &boxes_[node * 2 * features_], *high = low + features_;
    std::fill_n(low, features_, DistanceBounds<T>::kInfinity);
    std::fill_n(high, features_, -DistanceBounds<T>::kInfinity);
    int32_t first_row = INT32_MAX;
    for (int64_t i = begin; i < end; ++i) {
      const T* point = points[members_[i].row];
      first_row = std::min(first_row, members_[i].row);
      for (int64_t f = 0; f < features_; ++f) {
        low[f] = std::min(low[f], point[f]);
        high[f] = std::max(high[f], point[f]);
      }
    }
    first_rows_[node] = first_row;
    if (node >= leaves_) {
      T* leaf = &values_[(node - leaves_) * features_ * kLeafSize];
      for (int64_t i = begin; i < end; ++i) {
        for (int64_t f = 0; f < features_; ++f)
          leaf[f * kLeafSize + i - begin] = points[members_[i].row][f];
      }
      return;
    }
    int64_t widest = 0;
    for (int64_t f = 1; f < features_; ++f) {
      if (high[f] - low[f] > high[widest] - low[widest]) widest = f;
    }
    for (int64_t i = begin; i < end; ++i) members_[i].power = points[members_[i].row][widest];
    std::nth_element(members_.begin() + begin, members_.begin() + middle, members_.begin() + end);
  }

  int64_t features_, count_, leaves_ = 1;  // Each level shares the members out evenly.
  std::vector<Neighbour<T>> members_;      // Rows in leaf order, with the coordinate last split on.
  std::vector<T> boxes_;                   // [node][low, high][feature]
  std::vector<int32_t> first_rows_;        // [node]
  std::vector<T> values_;                  // [leaf][feature][member]
};

}  // namespace emery
