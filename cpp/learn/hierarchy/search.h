#pragma once

// The search that Ward's and single linkage share: for a point's cheapest link to another group.

#include "learn/hierarchy/hierarchy.h"

namespace emery {

// A link costs its squared length over the sum of its ends' weights, which are at most 1/2.
struct GroupedPoints {
  Points<double> points;
  const double* weights;
  const int32_t* groups;
};

// Offers links[query] each of the rows outside the query's group, by way of a k-d tree.
void find_links_in_tree(const GroupedPoints& data, std::span<const int32_t> rows,
                        std::span<const int32_t> queries, Link* links);

// The same search among a changing set of rows, by whichever method is faster. Without the tree, a
// matrix product on float32 sketches rules out most pairs, and the rest are measured in float64.
// Where points are too close for float32 to tell apart, float64 differences do the ruling out.
class LinkSearch {
 public:
  LinkSearch(GroupedPoints data, std::vector<int32_t> rows);

  void update(int32_t row);  // After its point or weight has changed.
  void remove(int32_t row);
  // The queries are among the rows. A link's cost on entry limits its search.
  void find(std::span<const int32_t> queries, Link* links) const;

 private:
  void scan(std::span<const int32_t> queries, Link* links) const;
  void scan_by_differences(std::span<const int32_t> queries, std::span<const int32_t> targets,
                           Link* links) const;

  GroupedPoints data_;
  int64_t width_;
  double error_;  // Of a score, relative to its terms.
  std::vector<double> origin_;
  std::vector<int32_t> rows_, places_;  // Each is the other's inverse.
  std::vector<float> sketches_;         // [place]: -2 (point - origin), and then -weight.
  std::vector<float> norms_;            // [place]: |point - origin|^2, less its share of the error.
};

}  // namespace emery
