#include <algorithm>
#include <limits>
#include <vector>

#include "learn/linear.h"

namespace emery::linear_model {

lbfgs::Result descend_by_lbfgs(const Design& x, Glm model, const GlmFit& fit, double* parameters) {
  const int64_t d = x.columns, k = model.outputs, first_intercept = k * d, size = k * d + k;
  const DesignKernels& vectors = kernels<DesignKernels>();
  const Design centre{1, d, nullptr, fit.centre};
  const auto shift_intercepts = [&](double* flat, double sign) {
    for (int64_t output = 0; fit.centre && output < k; ++output) {
      flat[first_intercept + output] += sign * vectors.dot(centre, 0, flat + output * d);
    }
  };
  const auto stretch = [&](double* flat, double factor) {
    const Design stiff{1, d, nullptr, fit.stiff};
    for (int64_t output = 0; fit.stiff && output < k; ++output) {
      double *coefficients = flat + output * d, &intercept = flat[first_intercept + output];
      const double along = vectors.dot(stiff, 0, coefficients) + fit.stiff[d] * intercept;
      vectors.add(stiff, 0, factor * along, coefficients);
      intercept += factor * along * fit.stiff[d];
    }
  };
  const auto set_parameters = [&](const double* point) {
    if (fit.stiff) {
      std::copy_n(point, size, parameters);
      stretch(parameters, -1);
      point = parameters;
    }
    for (int64_t j = 0; j < size; ++j) parameters[j] = point[j] * fit.units[j];
    shift_intercepts(parameters, -1);
  };
  const auto share = [&](int64_t j) { return j < first_intercept ? 1 : fit.intercept_share; };

  std::vector<double> point(parameters, parameters + size), costs(fit.l1 ? size : 0),
      sums(size + 1);
  shift_intercepts(point.data(), 1);
  for (int64_t j = 0; j < size; ++j) point[j] /= fit.units[j];
  if (fit.stiff) {
    stretch(point.data(), 1 / (1 - vectors.squared_norm({1, d + 1, nullptr, fit.stiff}, 0)));
  }
  for (size_t j = 0; j < costs.size(); ++j) costs[j] = fit.l1 * share(j) * fit.units[j];

  model.parameters = parameters;
  const auto objective = [&](const double* at, double* gradient) {
    set_parameters(at);
    kernels<GlmKernels>().evaluate(x, model, sums.data());
    const Design coefficients{1, first_intercept, nullptr, parameters};
    vectors.add(coefficients, 0, fit.l2, sums.data());
    double penalty = fit.l2 * vectors.squared_norm(coefficients, 0);
    for (int64_t output = 0, j = first_intercept; output < k; ++output, ++j) {
      const double pull = fit.l2 * share(j) * share(j) * parameters[j];
      penalty += pull * parameters[j];
      sums[j] = fit.has_intercept ? sums[j] + pull : 0;
      if (fit.centre) vectors.add(centre, 0, -sums[j], &sums[output * d]);
    }
    for (int64_t j = 0; j < size; ++j) gradient[j] = sums[j] * fit.units[j];
    stretch(gradient, -1);
    return sums[size] + penalty / 2;
  };
  const lbfgs::Result result = lbfgs::minimise(objective, point, costs,
                                               {.slope = fit.tol,
                                                .fall = 64 * std::numeric_limits<double>::epsilon(),
                                                .steps = fit.most_steps,
                                                .evaluations = INT64_MAX,
                                                .trials_per_step = 50});
  set_parameters(point.data());
  return result;
}

}  // namespace emery::linear_model
