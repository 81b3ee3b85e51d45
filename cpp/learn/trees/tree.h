#pragma once

// The one tree that decision trees, forests, boosting and isolation all grow and walk.

#include <array>
#include <cmath>
#include <cstdint>
#include <span>
#include <vector>

namespace emery::trees {

// Bit c says whether category c goes left.
using CategorySet = std::array<uint8_t, 32>;

inline bool contains(const CategorySet& set, unsigned category) {
  return set[category / 8] >> category % 8 & 1;
}

// A leaf has scikit-learn's markers, which are the defaults here.
struct Node {
  int64_t left = -1, right = -1, feature = -2;
  double threshold = -2;      // Values up to this go left.
  int64_t category_set = -1;  // If not -1, this set decides instead of the threshold.
  uint8_t missing_left = 0;
  int64_t samples = 0;
  double weight = 0, impurity = 0;

  bool is_leaf() const { return left < 0; }
};

struct GrownTree {
  std::vector<Node> nodes;  // A parent comes before its children.
  int64_t width = 1;
  std::vector<double> values;  // `width` for each node.
  std::vector<CategorySet> category_sets;

  // Makes a leaf of each branch that does not lower the impurity by `alpha` for each leaf it adds.
  void prune(double alpha);
  // Numbers the nodes depth first, left before right, and drops those that cannot be reached.
  void renumber();
};

// A tree's routing, checked and packed for walking.
class Router {
 public:
  // Throws unless the nodes are one tree, numbered depth first, that reads only what exists.
  Router(std::span<const Node> nodes, std::vector<CategorySet> category_sets, int64_t features);

  int64_t features() const { return features_; }
  int64_t size() const { return std::ssize(steps_); }
  const std::vector<int64_t>& depths() const { return depths_; }

  static constexpr int kMostRows = 128;
  // The leaves of up to kMostRows consecutive rows. `has_missing` may be false if none holds NaN.
  template <class T>
  void find_leaves(const T* x, int rows, bool has_missing, uint32_t* leaves) const;

 private:
  // The left child is the next node, and the right child lies `skip` beyond that. A leaf sends
  // every value right, and back to itself.
  static constexpr uint32_t kStay = -1;
  struct Step {
    double threshold = NAN;
    uint32_t feature = 0, skip = kStay;
  };
  struct Exception {
    int32_t category_set;
    bool missing_left;
  };

  template <class T, class GoesLeft>
  void walk(const T* x, int rows, uint32_t* leaves, GoesLeft goes_left) const;

  int64_t features_, max_depth_ = 0;
  std::vector<Step> steps_;
  std::vector<Exception> exceptions_;
  std::vector<CategorySet> category_sets_;
  std::vector<int64_t> depths_;
};

}  // namespace emery::trees
