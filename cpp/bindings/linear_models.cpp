#include "bindings/module.h"

#include <pybind11/numpy.h>
#include <pybind11/stl.h>

#include <algorithm>
#include <cfloat>

#include "bindings/points.h"
#include "core/parallel.h"
#include "kernels/gemm.h"
#include "kernels/glm.h"
#include "kernels/gram.h"
#include "kernels/projection.h"
#include "learn/lbfgs.h"
#include "learn/linear.h"

namespace py = pybind11;
using namespace py::literals;

namespace emery::linear_model {
namespace {

template <class T>
using Packed = py::array_t<T, py::array::c_style | py::array::forcecast>;
using Doubles = Packed<double>;

template <class T>
const T* sized(const Packed<T>& array, int64_t size) {
  EMERY_CHECK_AS(Value, array.size() == size, "Design: needs an array of ", size,
                 " values, but it has ", array.size());
  return array.data();
}

template <class T>
const T* sized(const std::optional<Packed<T>>& array, int64_t size) {
  return array ? sized(*array, size) : nullptr;
}

template <class Enum>
Enum named(const std::string& name, std::initializer_list<std::string_view> names) {
  const auto found = std::find(names.begin(), names.end(), name);
  EMERY_CHECK_AS(Value, found != names.end(), "Design: there is no loss or rate called ", name);
  return static_cast<Enum>(found - names.begin());
}

// A design together with the arrays that it points into.
struct HeldDesign : Design {
  py::object arrays;
};

HeldDesign hold_dense(const py::array& x) {
  EMERY_CHECK_AS(Value, x.ndim() == 2 && x.size() > 0, "Design: needs a matrix that is not empty");
  if (x.dtype().equal(py::dtype::of<float>())) {
    const Packed<float> singles(x);
    return {{x.shape(0), x.shape(1), singles.data()}, singles};
  }
  const Doubles doubles(x);
  return {{x.shape(0), x.shape(1), nullptr, doubles.data()}, doubles};
}

HeldDesign hold_sparse(const Doubles& values, const Packed<int32_t>& indices,
                       const Packed<int64_t>& starts, int64_t columns) {
  const int64_t rows = starts.size() - 1, *bounds = starts.data();
  EMERY_CHECK_AS(Value,
                 rows > 0 && columns <= INT32_MAX && bounds[0] == 0 &&
                     std::is_sorted(bounds, bounds + rows + 1) &&
                     bounds[rows] <= std::min(values.size(), indices.size()) &&
                     are_indices(indices.data(), bounds[rows], columns),
                 "Design: the sparse matrix has indices outside its ", rows, " rows and ", columns,
                 " columns");
  return {{rows, columns, nullptr, values.data(), indices.data(), bounds},
          py::make_tuple(values, indices, starts)};
}

template <class T>
py::array multiply(const Design& x, const T* values, const Packed<T>& coef, const Packed<T>& bias) {
  const int64_t k = bias.size(), d = x.columns;
  Packed<T> result({x.rows, k});
  kernels<GemmKernels<T>>().gemm({x.rows,
                                  k,
                                  d,
                                  {values, d, 1},
                                  {sized(coef, k * d), 1, d},
                                  result.mutable_data(),
                                  k,
                                  bias.data()});
  return result;
}

py::array scores(const HeldDesign& x, const py::object& coef, const py::object& intercept) {
  if (x.singles) return multiply<float>(x, x.singles, coef, intercept);
  if (!x.starts) return multiply<double>(x, x.doubles, coef, intercept);
  const Doubles matrix(coef), bias(intercept);
  const int64_t k = bias.size();
  const double *w = sized(matrix, k * x.columns), *b = bias.data();
  Doubles result({x.rows, k});
  double* out = result.mutable_data();
  if (x.interleaves(k)) {
    std::vector<double> factor(x.columns * k);
    for (int64_t j = 0; j < x.columns; ++j) {
      for (int64_t c = 0; c < k; ++c) factor[j * k + c] = w[c * x.columns + j];
    }
    kernels<ProjectionKernels>().project(x, {nullptr, factor.data(), k, false, out});
    for (int64_t i = 0; i < x.rows; ++i, out += k) std::transform(b, b + k, out, out, std::plus());
    return result;
  }
  parallel_for(x.rows, k * (10 + 3.0 * x.stored() / x.rows), [&](int64_t begin, int64_t end) {
    const auto dot = kernels<DesignKernels>().dot;
    for (int64_t c = 0; c < k; ++c) {
      for (int64_t i = begin; i < end; ++i) out[i * k + c] = dot(x, i, w + c * x.columns) + b[c];
    }
  });
  return result;
}

Doubles column_sums(const HeldDesign& x, const Doubles& weights, const Doubles& centres,
                    const std::optional<Packed<int64_t>>& labels,
                    const std::optional<Doubles>& targets) {
  const int64_t groups = centres.size() / x.columns, *members = sized(labels, x.rows);
  EMERY_CHECK_AS(Value, are_indices(members, labels ? x.rows : 0, groups),
                 "Design: each label must name one of the ", groups, " centres");
  EMERY_CHECK_AS(Value, groups > 0 && (!targets || (!x.starts && !labels)),
                 "Design: column sums need a centre, and targets need dense rows without labels");
  Doubles sums({int64_t{targets ? 3 : 2}, groups, x.columns});
  kernels<DesignKernels>().sum_columns(x, {sized(weights, x.rows), members, groups, centres.data(),
                                           sized(targets, x.rows), sums.mutable_data()});
  return sums;
}

Doubles scaled_distances(const HeldDesign& x, const Doubles& centres, const Doubles& scales) {
  const int64_t groups = centres.size() / x.columns;
  Doubles result({x.rows, groups});
  kernels<DesignKernels>().scaled_distances(x, groups, centres.data(),
                                            sized(scales, centres.size()), result.mutable_data());
  return result;
}

Doubles gram(const HeldDesign& x, const Doubles& centre, const std::optional<Doubles>& weights) {
  EMERY_CHECK_AS(Value, !x.starts, "Design: gram needs a dense matrix");
  Doubles result({x.columns, x.columns});
  kernels<GramKernels>().gram(x, sized(centre, x.columns), sized(weights, x.rows),
                              result.mutable_data());
  return result;
}

py::array project(const HeldDesign& x, const py::object& factor, const py::object& centre,
                  bool transposed) {
  EMERY_CHECK_AS(Value, !x.starts || (centre.is_none() && !transposed),
                 "Design: only a dense matrix can be centred or transposed");
  const auto in_precision = [&]<class T>(const Packed<T>& matrix) -> py::array {
    const int64_t terms = transposed ? x.rows : x.columns;
    EMERY_CHECK_AS(Value, matrix.ndim() == 2 && matrix.shape(0) == terms,
                   "Design: the factor must be a matrix of ", terms, " rows");
    const auto origin = centre.is_none() ? std::nullopt : std::optional(Packed<T>(centre));
    const int64_t width = matrix.shape(1);
    Packed<T> result({transposed ? x.columns : x.rows, width});
    const Projection task{sized(origin, x.columns), matrix.data(), width, transposed,
                          result.mutable_data()};
    if (width) kernels<ProjectionKernels>().project(x, task);
    return result;
  };
  return x.singles ? in_precision(Packed<float>(factor)) : in_precision(Doubles(factor));
}

Glm as_model(const Design& x, const std::string& name, const Doubles& targets,
             const Doubles& weights, const Doubles& parameters) {
  const auto loss = named<GlmLoss>(
      name, {"squared", "logistic", "multinomial", "poisson", "gamma", "squared_hinge"});
  const int64_t k = std::max<int64_t>(1, parameters.size() / (x.columns + 1));
  return {loss, k, sized(targets, (loss == GlmLoss::multinomial ? 1 : k) * x.rows),
          sized(weights, x.rows), sized(parameters, k * (x.columns + 1))};
}

Doubles evaluate(const HeldDesign& x, const std::string& loss, const Doubles& targets,
                 const Doubles& weights, const Doubles& parameters,
                 const std::optional<Doubles>& centre) {
  Glm model = as_model(x, loss, targets, weights, parameters);
  model.centre = sized(centre, x.columns);
  Doubles result(parameters.size() + 1);
  kernels<GlmKernels>().evaluate(x, model, result.mutable_data());
  return result;
}

// Solves independent problems side by side. Each row of the result is one's passes, whether it
// converged, and its duality gap.
Doubles solve_each(int64_t count, const Design& x, int64_t most_passes,
                   FunctionRef<Outcome(int64_t, Watch&)> solve) {
  Doubles result({count, int64_t{3}});
  double* out = result.mutable_data();
  Watch watch;
  const double pass = x.stored() + 30.0 * x.rows;
  parallel_for(count, pass * std::min<int64_t>(most_passes, 1'000'000), [&](auto begin, auto end) {
    for (int64_t i = begin; i < end; ++i) {
      const Outcome outcome = solve(i, watch);
      out[3 * i] = outcome.passes, out[3 * i + 1] = outcome.converged, out[3 * i + 2] = outcome.gap;
    }
  });
  return result;
}

// The solvers write their results over their starting points.
double* writable(Doubles& array, int64_t size) {
  sized(array, size);
  return array.mutable_data();
}

ElasticNet elastic_net(const py::dict& given) {
  return {given["l1"].cast<double>(),     given["l2"].cast<double>(),
          given["tol"].cast<double>(),    given["max_iter"].cast<int64_t>(),
          given["positive"].cast<bool>(), given["seed"].cast<std::optional<uint64_t>>()};
}

Doubles fit_on_gram(const HeldDesign& gram, Doubles coef, const Doubles& products,
                    const Doubles& y_squared, const py::dict& settings) {
  EMERY_CHECK_AS(Value, gram.doubles && !gram.starts && gram.rows == gram.columns,
                 "Design: a Gram matrix must be square, dense and float64");
  const ElasticNet net = elastic_net(settings);
  const int64_t k = y_squared.size(), d = gram.rows;
  const double *xy = sized(products, k * d), *yy = y_squared.data();
  double* w = writable(coef, k * d);
  return solve_each(k, gram, net.max_iter, [&](int64_t i, Watch& watch) {
    return descend_on_gram(gram, xy + i * d, yy[i], net, w + i * d, watch);
  });
}

Doubles fit_on_columns(const HeldDesign& columns, Doubles coef, const Doubles& means,
                       const Doubles& roots, const Doubles& targets, const py::dict& settings) {
  const ElasticNet net = elastic_net(settings);
  const int64_t n = columns.columns, d = columns.rows, k = targets.size() / n;
  const double *mean = sized(means, d), *root = sized(roots, n), *y = targets.data();
  double* w = writable(coef, k * d);
  return solve_each(k, columns, net.max_iter, [&](int64_t i, Watch& watch) {
    return descend_on_columns(columns, mean, root, y + i * n, net, w + i * d, watch);
  });
}

Doubles fit_svm(const HeldDesign& x, Doubles coef, const Doubles& costs, bool dual, bool squared,
                double bias, double tol, int64_t max_iter, uint64_t seed) {
  const int64_t k = costs.size() / x.rows, width = x.columns + 1;
  const LinearSvm svm{squared, bias, tol, max_iter};
  const double* cost = costs.data();
  double* w = writable(coef, k * width);
  return solve_each(k, x, max_iter, [&](int64_t i, Watch& watch) {
    // A copy of its own keeps a thread's writes off the other threads' cache lines.
    std::vector<double> own(width);
    const Outcome outcome =
        dual ? ascend_dual(x, cost + i * x.rows, svm, seed + i, own.data(), watch)
             : descend_by_newton(x, cost + i * x.rows, svm, own.data(), watch);
    std::copy(own.begin(), own.end(), w + i * width);
    return outcome;
  });
}

Doubles fit_sgd(const HeldDesign& x, Doubles state, const Doubles& targets, const Doubles& weights,
                const std::optional<Packed<bool>>& held_out, const py::dict& given) {
  const auto real = [&](const char* name) { return given[name].cast<double>(); };
  const auto whole = [&](const char* name) { return given[name].cast<int64_t>(); };
  const Sgd sgd{named<SgdLoss>(given["loss"].cast<std::string>(),
                               {"hinge", "perceptron", "squared_hinge", "log_loss",
                                "modified_huber", "squared_error", "huber", "epsilon_insensitive",
                                "squared_epsilon_insensitive"}),
                named<SgdRate>(given["rate"].cast<std::string>(),
                               {"constant", "optimal", "invscaling", "adaptive", "pa1", "pa2"}),
                real("epsilon"),
                real("alpha"),
                real("l1"),
                real("l2"),
                real("eta0"),
                real("power_t"),
                real("intercept_rate"),
                real("tol"),
                whole("max_iter"),
                whole("patience"),
                whole("steps_taken"),
                whole("average_from"),
                given["shuffle"].cast<bool>(),
                given["classifies"].cast<bool>(),
                sized(held_out, x.rows)};
  const int64_t n = x.rows, k = targets.size() / n, width = x.columns + 1, seed = whole("seed");
  const double *y = targets.data(), *weight = sized(weights, k * n);
  double *w = writable(state, 2 * k * width), *average = w + k * width;
  return solve_each(k, x, sgd.max_iter, [&](int64_t i, Watch& watch) {
    return descend_stochastically(x, y + i * n, weight + i * n, sgd, seed + i, w + i * width,
                                  average + i * width, watch);
  });
}

// Returns the steps taken, and the steepest slope that is left.
std::pair<int64_t, double> fit_glm(const HeldDesign& x, Doubles parameters, const std::string& loss,
                                   const Doubles& targets, const Doubles& weights,
                                   const py::dict& given) {
  Glm model = as_model(x, loss, targets, weights, parameters);
  // Rows that are centred, if only on the origin, are multiplied in double precision.
  const std::vector<double> origin(x.singles && given["precise"].cast<bool>() ? x.columns : 0);
  if (!origin.empty()) model.centre = origin.data();
  const auto centre = given["centre"].cast<std::optional<Doubles>>();
  const auto stiff = given["stiff"].cast<std::optional<Doubles>>();
  const auto units = given["units"].cast<Doubles>();
  const GlmFit fit{given["l1"].cast<double>(),
                   given["l2"].cast<double>(),
                   given["has_intercept"].cast<bool>(),
                   given["intercept_share"].cast<double>(),
                   sized(centre, x.columns),
                   sized(units, parameters.size()),
                   sized(stiff, x.columns + 1),
                   given["tol"].cast<double>(),
                   given["most_steps"].cast<int64_t>()};
  double* start = parameters.mutable_data();
  const LongCall unlocked;
  const lbfgs::Result result = descend_by_lbfgs(x, model, fit, start);
  return {result.steps, result.slope};
}

// objective(point) gives a value and a gradient. The other limits are SciPy's defaults.
std::pair<int64_t, bool> minimise(const py::function& objective, Doubles point, double tol,
                                  int64_t most_steps, int64_t most_evaluations) {
  const int64_t size = point.size();
  const auto call = [&](const double* at, double* gradient) {
    const auto [value, slopes] = objective(Doubles(size, at)).cast<std::pair<double, Doubles>>();
    std::copy_n(sized(slopes, size), size, gradient);
    return value;
  };
  const lbfgs::Limits limits{tol, 1e7 * DBL_EPSILON, most_steps, most_evaluations, 20};
  const auto result = lbfgs::minimise(call, {point.mutable_data(), size_t(size)}, {}, limits);
  return {result.steps, result.converged};
}

const Bindings bindings([](py::module_& module) {
  const py::arg coef = "coef"_a.noconvert();
  py::class_<HeldDesign>(module, "Design", "A dense or sparse matrix, as linear models read it.")
      .def("scores", scores, "coef"_a, "intercept"_a)
      .def("column_sums", column_sums, "weights"_a, "centres"_a, "labels"_a,
           "targets"_a = py::none())
      .def("scaled_distances", scaled_distances, "centres"_a, "scales"_a)
      .def("gram", gram, "centre"_a, "weights"_a)
      .def("project", project, "factor"_a, "centre"_a = py::none(), "transposed"_a = false)
      .def("evaluate", evaluate, "loss"_a, "targets"_a, "weights"_a, "parameters"_a, "centre"_a)
      .def("fit_glm", fit_glm, coef, "loss"_a, "targets"_a, "weights"_a, "settings"_a)
      .def("fit_on_gram", fit_on_gram, coef, "products"_a, "y_squared"_a, "settings"_a)
      .def("fit_on_columns", fit_on_columns, coef, "means"_a, "roots"_a, "targets"_a, "settings"_a)
      .def("fit_svm", fit_svm, coef, "costs"_a, "dual"_a, "squared"_a, "bias"_a, "tol"_a,
           "max_iter"_a, "seed"_a)
      .def("fit_sgd", fit_sgd, coef, "targets"_a, "weights"_a, "held_out"_a, "settings"_a);
  module.def("minimise", minimise, "objective"_a, "point"_a.noconvert(), "tol"_a, "most_steps"_a,
             "most_evaluations"_a);
  module.def("dense_design", hold_dense, "x"_a);
  module.def("sparse_design", hold_sparse, "values"_a, "indices"_a, "starts"_a, "columns"_a);
});

}  // namespace
}  // namespace emery::linear_model
