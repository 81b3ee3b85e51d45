// Trees cross the boundary as rows of (first node, second node, height).

#include "learn/hierarchy/hierarchy.h"

#include "bindings/module.h"
#include "bindings/points.h"
#include "core/host.h"

namespace py = pybind11;
using namespace py::literals;

namespace emery {
namespace {

using Doubles = PointArray<double>;

Points<double> as_scaled_points(const Doubles& x, double p = 2) {
  const Points<double> points = as_points(x);
  const auto is_small = [](double value) { return std::abs(value) < 2; };
  EMERY_CHECK_AS(Value,
                 points.count < 1 << 30 && Minkowski{p}.has_kernel() &&
                     std::all_of(points[0], points[points.count], is_small),
                 "linkage: there must be fewer than 2^30 points, scaled to below 2, and p must be ",
                 "1, 2 or infinite");
  return points;
}

Doubles tree_array(FunctionRef<Merges()> build) {
  Merges tree;
  {
    const LongCall unlocked;
    tree = build();
  }
  Doubles array({std::ssize(tree), py::ssize_t{3}});
  double* value = array.mutable_data();
  for (const Merge& merge : tree)
    *value++ = merge.first, *value++ = merge.second, *value++ = merge.height;
  return array;
}

Doubles link_points(const Doubles& x, bool ward, double p) {
  const Points<double> points = as_scaled_points(x, p);
  return tree_array(
      [&] { return build_tree(ward ? ward_merges(points) : spanning_tree(points, {p})); });
}

Doubles condensed_distances(const Doubles& x, double p, bool squared) {
  const Points<double> points = as_scaled_points(x, p);
  Doubles distances(Condensed{nullptr, points.count}.size());
  fill_condensed(points, {p}, squared, {distances.mutable_data(), points.count});
  return distances;
}

Doubles link_condensed(Doubles values, int64_t count, int linkage) {
  const Condensed distances{values.mutable_data(), count};
  EMERY_CHECK_AS(Value, count > 0 && count < 1 << 30 && values.size() == distances.size(),
                 "linkage: ", values.size(), " distances are not those of ", count, " rows");
  return tree_array([&] { return build_tree(matrix_merges(distances, Linkage{linkage})); });
}

Doubles link_graph(const Doubles& x, const Doubles& given, int linkage) {
  const Points<double> points = as_points(x), table = as_points(given);
  Merges edges;
  for (int64_t i = 0; i < table.count; ++i) {
    const double* edge = table[i];
    EMERY_CHECK_AS(
        Value,
        table.features == 3 && edge[0] >= 0 && edge[0] + 1 <= edge[1] && edge[1] < points.count,
        "linkage: an edge needs two rows below ", points.count, " and a length");
    edges.push_back({static_cast<int32_t>(edge[0]), static_cast<int32_t>(edge[1]), edge[2]});
  }
  return tree_array([&] { return constrained_tree(points, edges, Linkage{linkage}); });
}

}  // namespace

static const Bindings hierarchy_bindings([](py::module_& module) {
  module.def("link_points", link_points, "x"_a, "ward"_a, "p"_a);
  module.def("condensed_distances", condensed_distances, "x"_a, "p"_a, "squared"_a);
  module.def("link_condensed", link_condensed, "distances"_a, "count"_a, "linkage"_a);
  module.def("link_graph", link_graph, "x"_a, "edges"_a, "linkage"_a);
});

}  // namespace emery
