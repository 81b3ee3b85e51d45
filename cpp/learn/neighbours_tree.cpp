// Neighbour searches in a k-d tree.

#include "core/host.h"
#include "learn/kd_tree.h"

namespace emery {
namespace {

template <class T>
class TreeIndex final : public NeighbourIndex<T> {
 public:
  TreeIndex(Points<T> points, Minkowski metric)
      : tree_(points, {nullptr, points.count}), metric_(metric) {}

  void search(Points<T> queries, Neighbourhood wanted,
              NeighbourIndex<T>::Report report) const override {
    const double reached =
        std::min<double>(tree_.count(), tree_.kLeafSize * std::exp2(tree_.features()));
    const double cycles =
        1000 + reached * tree_.features() * (metric_.has_kernel() ? 1 : kPowCycles);
    parallel_for(queries.count, cycles, [&](int64_t begin, int64_t end) {
      Shortlist<T> list(wanted, metric_);
      for (int64_t i = begin; i < end; ++i) {
        find(queries[i], list);
        list.drain([&](auto found) { report(i, found); });
        if (i % 16 == 0) check_interrupt();
      }
    });
  }

 private:
  void find(const T* query, Shortlist<T>& list) const {
    const T p = static_cast<T>(metric_.p);
    if (p == 2) return visit(1, query, list, [](T sum, T gap) { return sum + gap * gap; });
    if (p == 1) return visit(1, query, list, [](T sum, T gap) { return sum + std::abs(gap); });
    if (std::isinf(p))
      return visit(1, query, list, [](T most, T gap) { return std::max(most, std::abs(gap)); });
    visit(1, query, list, [p](T sum, T gap) { return sum + std::pow(std::abs(gap), p); });
  }

  template <class Add>
  void visit(int64_t node, const T* query, Shortlist<T>& list, Add add) const {
    if (node >= tree_.first_leaf()) {
      return tree_.measure(node, query, add, [&](T power, int32_t row) {
        if (power <= list.limit()) list.offer({power, row});
      });
    }
    const Neighbour<T> bounds[] = {tree_.bound(2 * node, query, add),
                                   tree_.bound(2 * node + 1, query, add)};
    const int nearer = bounds[1] < bounds[0];
    if (list.admits(bounds[nearer])) visit(2 * node + nearer, query, list, add);
    if (list.admits(bounds[1 - nearer])) visit(2 * node + 1 - nearer, query, list, add);
  }

  KdTree<T> tree_;
  Minkowski metric_;
};

}  // namespace

template <class T>
std::unique_ptr<NeighbourIndex<T>> build_kd_tree(Points<T> points, Minkowski metric) {
  return std::make_unique<TreeIndex<T>>(points, metric);
}

template std::unique_ptr<NeighbourIndex<float>> build_kd_tree(Points<float>, Minkowski);
template std::unique_ptr<NeighbourIndex<double>> build_kd_tree(Points<double>, Minkowski);

}  // namespace emery
