#include <numeric>

#include "learn/concurrent_sets.h"
#include "learn/hierarchy/hierarchy.h"

namespace emery {

Merges build_tree(Merges merges) {
  std::ranges::stable_sort(merges, {}, &Merge::height);
  std::vector<int32_t> nodes(merges.size() + 1);  // Of each set's root.
  std::iota(nodes.begin(), nodes.end(), 0);
  ConcurrentSets sets(nodes.size());
  int32_t next = nodes.size();
  for (Merge& merge : merges) {
    const int32_t first = sets.find(merge.first), second = sets.find(merge.second);
    merge.first = nodes[first], merge.second = nodes[second];
    nodes[sets.join(first, second)] = next++;
  }
  return merges;
}

std::vector<int32_t> merge_copies(Points<double> points, Merges& merges) {
  std::vector<int32_t> rows(points.count), distinct;
  std::iota(rows.begin(), rows.end(), 0);
  const auto precedes = [=](int32_t a, int32_t b) {
    return std::lexicographical_compare(points[a], points[a + 1], points[b], points[b + 1]);
  };
  std::stable_sort(rows.begin(), rows.end(), precedes);
  for (const int32_t row : rows) {
    if (distinct.empty() || precedes(distinct.back(), row)) {
      distinct.push_back(row);
    } else {
      merges.push_back({distinct.back(), row, 0});
    }
  }
  std::sort(distinct.begin(), distinct.end());
  return distinct;
}

}  // namespace emery
