#include "bindings/module.h"

#include <pybind11/numpy.h>
#include <pybind11/stl.h>
#include <pybind11/typing.h>

#include <optional>

#include "core/host.h"
#include "kernels/boosting_loss.h"
#include "learn/trees/booster.h"
#include "learn/trees/grower.h"
#include "learn/trees/predictor.h"

namespace py = pybind11;
using namespace py::literals;

namespace emery::trees {
namespace {

template <class T>
using Array = py::array_t<T, py::array::c_style>;
using NamedArrays = py::typing::Dict<py::str, py::object>;
using Trees = py::typing::Tuple<py::object, py::ellipsis>;

template <class T>
Points<T> as_rows(const Array<T>& x) {
  EMERY_CHECK_AS(Value, x.ndim() == 2 && x.size() > 0 && x.shape(0) < INT32_MAX,
                 "trees: X must be a matrix of 1 to 2^31 rows, but has ", x.ndim(),
                 " dimensions and ", x.size(), " values");
  return {x.data(), x.shape(0), x.shape(1)};
}

void check_size(const char* name, const py::array& array, int64_t size) {
  EMERY_CHECK_AS(Value, array.size() == size, "trees: ", name, " must have ", size,
                 " values, but has ", array.size());
}

// Calls visit(name, member) for each array that describes the nodes in Python.
void for_each_field(const auto& visit) {
  visit("children_left", &Node::left);
  visit("children_right", &Node::right);
  visit("feature", &Node::feature);
  visit("threshold", &Node::threshold);
  visit("category_set", &Node::category_set);
  visit("missing_go_to_left", &Node::missing_left);
  visit("n_node_samples", &Node::samples);
  visit("weighted_n_node_samples", &Node::weight);
  visit("impurity", &Node::impurity);
}

NamedArrays to_arrays(const GrownTree& tree) {
  const int64_t count = std::ssize(tree.nodes);
  NamedArrays arrays;
  for_each_field([&]<class T>(const char* name, T Node::* member) {
    Array<T> array(count);
    T* target = array.mutable_data();
    for (const Node& node : tree.nodes) *target++ = node.*member;
    arrays[name] = array;
  });
  arrays["value"] = Array<double>({count, tree.width}, tree.values.data());
  arrays["left_categories"] =
      Array<uint8_t>({tree.category_sets.size(), sizeof(CategorySet)},
                     reinterpret_cast<const uint8_t*>(tree.category_sets.data()));
  return arrays;
}

// The routing is a checked copy. The values are shared, since no index comes from them.
struct CheckedTree {
  Router router;
  Array<double> values;
  int64_t width;
};

CheckedTree from_arrays(const NamedArrays& arrays, int64_t features) {
  const auto values = arrays["value"].cast<Array<double>>();
  std::vector<Node> nodes(py::len(values));
  for_each_field([&]<class T>(const char* name, T Node::* member) {
    const auto array = arrays[name].cast<Array<T>>();
    check_size(name, array, std::ssize(nodes));
    const T* source = array.data();
    for (Node& node : nodes) node.*member = *source++;
  });
  const auto bytes = arrays["left_categories"].cast<Array<uint8_t>>();
  const auto* sets = reinterpret_cast<const CategorySet*>(bytes.data());
  return {{nodes, {sets, sets + bytes.size() / sizeof(CategorySet)}, features},
          values,
          values.size() / std::ssize(nodes)};
}

// Consecutive trees fill consecutive columns of the result, and start again when it is full.
std::vector<Voter> as_voters(const Trees& trees, int64_t features, int64_t columns) {
  std::vector<Voter> voters;
  voters.reserve(trees.size());
  int64_t column = 0;
  for (const py::handle item : trees) {
    const auto& [router, values, width] = item.cast<const CheckedTree&>();
    EMERY_CHECK_AS(Value, router.features() == features, "trees: a tree reads ", router.features(),
                   " features, but X has ", features);
    EMERY_CHECK_AS(Value, !columns || column + width <= columns, "trees: a tree has ", width,
                   " values in a leaf, but the result has room for ", columns - column);
    voters.push_back({&router, values.data(), width, column});
    column = column + width == columns ? 0 : column + width;
  }
  return voters;
}

// Where each row starts, each value's column, and the number of columns.
using Sparsity = std::optional<std::tuple<Array<int64_t>, Array<int32_t>, int64_t>>;

template <class T>
Queries<T> as_queries(const Array<T>& x, const Sparsity& sparsity) {
  if (!sparsity) return {as_rows(x)};
  const auto& [starts, indices, features] = *sparsity;
  const std::span bounds(starts.data(), starts.size());
  uint32_t last = 0;
  for (const uint32_t index : std::span(indices.data(), indices.size()))
    last = std::max(last, index);
  EMERY_CHECK_AS(Value,
                 bounds.size() > 1 && bounds[0] == 0 && std::ranges::is_sorted(bounds) &&
                     bounds.back() <= std::min(x.size(), indices.size()) && last < features &&
                     features <= INT32_MAX,
                 "trees: the indices of the sparse X do not fit its shape");
  return {{x.data(), std::ssize(bounds) - 1, features}, bounds.data(), indices.data()};
}

template <class T>
void add_values(const Trees& trees, const Array<T>& x, const Sparsity& sparsity,
                Array<double> sums) {
  const Queries<T> rows = as_queries(x, sparsity);
  const int64_t columns = std::max<int64_t>(sums.size() / rows.count, 1);
  check_size("the result", sums, rows.count * columns);
  add_leaf_values<T>(as_voters(trees, rows.features, columns), rows, sums.mutable_data(), columns);
}

template <class T>
Array<int64_t> leaves_of(const Trees& trees, const Array<T>& x, const Sparsity& sparsity) {
  const Queries<T> rows = as_queries(x, sparsity);
  Array<int64_t> leaves({rows.count, static_cast<int64_t>(trees.size())});
  list_leaves<T>(as_voters(trees, rows.features, 0), rows, leaves.mutable_data());
  return leaves;
}

Bagging as_bagging(int64_t rows, const std::optional<Array<double>>& weights, int64_t draws,
                   bool balances_classes) {
  EMERY_CHECK_AS(Value, rows > 0 && draws >= 0, "trees: cannot draw ", draws, " of ", rows,
                 " rows");
  if (weights) check_size("sample_weight", *weights, rows);
  return {rows, weights ? weights->data() : nullptr, draws, balances_classes};
}

py::typing::List<NamedArrays> grow(
    const Array<float>& x, const Sparsity& sparsity, const Array<double>& y, int64_t classes,
    const std::optional<Array<double>>& weights, const Array<uint64_t>& seeds, int64_t draws,
    bool balances_classes, int criterion, int search, int64_t max_depth, int64_t min_samples_split,
    int64_t min_samples_leaf, int64_t max_features, int64_t max_leaf_nodes,
    double min_weight_fraction_leaf, double min_impurity_decrease, double ccp_alpha) {
  const Queries<float> rows = as_queries(x, sparsity);
  const Targets targets{y.data(), as_rows(y).features, classes};
  check_size("y", y, rows.count * targets.outputs);
  // A lone tree that draws one feature for each split, as in isolation, may leave most unread.
  const bool on_demand = seeds.size() == 1 && max_features == 1 && rows.features > rows.count / 4;
  std::vector<GrownTree> grown = grow_trees(
      sparsity ? RankedFeatures({rows.data, rows.indices, rows.starts, rows.count, rows.features},
                                on_demand)
               : RankedFeatures(rows, on_demand),
      targets, as_bagging(rows.count, weights, draws, balances_classes),
      {Criterion{criterion}, Search{search}, max_depth, min_samples_split, min_samples_leaf,
       max_features, max_leaf_nodes, min_weight_fraction_leaf, min_impurity_decrease, ccp_alpha},
      {seeds.data(), static_cast<size_t>(seeds.size())});
  py::list trees;
  for (GrownTree& tree : grown) {
    host.raise_pending_signals();
    trees.append(to_arrays(std::exchange(tree, {})));
  }
  return trees;
}

Array<double> bootstrap_counts(int64_t rows, const std::optional<Array<double>>& weights,
                               int64_t draws, uint64_t seed) {
  SplitMix random(seed);
  return Array<double>(rows, as_bagging(rows, weights, draws, false).draw(random).data());
}

template <class T>
BinnedFeatures bin_features(const Array<T>& x, const Array<double>& edges) {
  const Points<T> rows = as_rows(x);
  check_size("edges", edges, rows.features * kMissingBin);
  return {rows, edges.data()};
}

Booster make_booster(const py::array& x, const Array<double>& edges,
                     const Array<uint8_t>& is_categorical, int64_t max_leaf_nodes,
                     int64_t max_depth, int64_t min_samples_leaf, int64_t max_features,
                     double l2_regularization, double learning_rate) {
  BinnedFeatures bins = py::isinstance<Array<float>>(x) ? bin_features<float>(x, edges)
                                                        : bin_features<double>(x, edges);
  const int64_t features = bins.features;
  check_size("is_categorical", is_categorical, features);
  return {std::move(bins),
          {is_categorical.data(), is_categorical.data() + features},
          {max_leaf_nodes, max_depth, min_samples_leaf, std::min(max_features, features),
           l2_regularization, learning_rate}};
}

NamedArrays boost(Booster& booster, const Array<float>& gradients, const Array<float>& hessians,
                  uint64_t seed, Array<double> scores) {
  check_size("gradients", gradients, booster.rows());
  check_size("hessians", hessians, booster.rows());
  check_size("scores", scores, booster.rows());
  return to_arrays(booster.grow(gradients.data(), hessians.data(), seed, scores.mutable_data()));
}

double differentiate(int loss, double quantile, const Array<double>& scores,
                     const Array<double>& targets, const Array<double>& weights,
                     Array<float> gradients, Array<float> hessians) {
  const Points<double> columns = as_rows(scores);
  check_size("y", targets, columns.features);
  check_size("sample_weight", weights, columns.features);
  check_size("gradients", gradients, scores.size());
  check_size("hessians", hessians, scores.size());
  return kernels<BoostingLossKernels>().differentiate(
      {BoostingLoss{loss}, quantile, columns.features, columns.count, scores.data(), targets.data(),
       weights.data(), gradients.mutable_data(), hessians.mutable_data()});
}

template <class T>
void bind_for(py::module_& module) {
  const py::arg x = "x"_a.noconvert();
  module.def("add_leaf_values", add_values<T>, "trees"_a, x, "sparsity"_a, "sums"_a.noconvert());
  module.def("find_leaves", leaves_of<T>, "trees"_a, x, "sparsity"_a);
}

const Bindings tree_bindings([](py::module_& module) {
  py::class_<CheckedTree>(module, "CheckedTree")
      .def(py::init(&from_arrays), "arrays"_a, "features"_a)
      .def("depths", [](const CheckedTree& tree) {
        return Array<int64_t>(tree.router.size(), tree.router.depths().data());
      });
  module.def("grow_trees", grow, "x"_a, "sparsity"_a, "y"_a, "classes"_a, "weights"_a, "seeds"_a,
             "draws"_a, "balances_classes"_a, "criterion"_a, "search"_a, "max_depth"_a,
             "min_samples_split"_a, "min_samples_leaf"_a, "max_features"_a, "max_leaf_nodes"_a,
             "min_weight_fraction_leaf"_a, "min_impurity_decrease"_a, "ccp_alpha"_a);
  module.def("bootstrap_counts", bootstrap_counts, "rows"_a, "weights"_a, "draws"_a, "seed"_a);
  module.def("boosting_loss", differentiate, "loss"_a, "quantile"_a, "scores"_a, "targets"_a,
             "weights"_a, "gradients"_a.noconvert(), "hessians"_a.noconvert());
  py::class_<Booster>(module, "Booster")
      .def(py::init(&make_booster), "x"_a, "edges"_a, "is_categorical"_a, "max_leaf_nodes"_a,
           "max_depth"_a, "min_samples_leaf"_a, "max_features"_a, "l2_regularization"_a,
           "learning_rate"_a)
      .def("grow", boost, "gradients"_a, "hessians"_a, "seed"_a, "scores"_a.noconvert());
  bind_for<float>(module);
  bind_for<double>(module);
});

}  // namespace
}  // namespace emery::trees
