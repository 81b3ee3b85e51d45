#pragma once

// The one tree that decision trees, forests, boosting and isolation all grow and walk.

#include <array>
#include <cmath>
#include <cstdint>
#include <span>
#include <tuple>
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
  int64_t size() const { return std::ssize(exceptions_); }
  std::vector<int64_t> depths() const;

  static constexpr int kMostWalks = 128;
  // Writes the leaves of consecutive rows, tree by tree: at most kMostWalks in all. `has_missing`
  // may be false if no row holds NaN.
  template <class T>
  static void find_leaves(std::span<const Router* const> trees, const T* x, int rows,
                          bool has_missing, uint32_t* leaves);

 private:
  // The left child is the next step, and the right child lies `skip` bytes beyond that. A leaf
  // sends every value right, and back to itself.
  template <class T>
  struct Step {
    static constexpr int32_t kBytes = sizeof(T) + 8;
    T threshold = NAN;
    uint32_t feature = 0;
    int32_t skip = -kBytes;
  };
  struct Exception {
    int32_t category_set;
    bool missing_left;
  };

  template <class T>
  const Step<T>* root() const {
    return std::get<std::vector<Step<T>>>(steps_).data();
  }
  template <class T>
  void pack(std::span<const Node> nodes);
  template <class T, class GoesLeft>
  static void walk(std::span<const Router* const> trees, const T* x, int rows, uint32_t* leaves,
                   GoesLeft goes_left);

  int64_t features_, max_depth_ = 0;
  std::tuple<std::vector<Step<float>>, std::vector<Step<double>>> steps_;
  std::vector<Exception> exceptions_;
  std::vector<CategorySet> category_sets_;
};

}  // namespace emery::trees
