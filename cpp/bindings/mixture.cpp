#include "kernels/mixture.h"
#include "bindings/module.h"

#include "bindings/points.h"

namespace py = pybind11;
using namespace py::literals;

namespace emery {
namespace {

// The array in a tuple's given place, which must already have this type and size.
template <class T>
const T* mixture_part(const py::tuple& parts, int place, int64_t size) {
  EMERY_CHECK_AS(
      Value, py::isinstance<PointArray<T>>(parts[place]) && py::array(parts[place]).size() == size,
      "mixture: needs a row-major array of ", size, " values of the right type");
  return static_cast<const T*>(py::array(parts[place]).data());
}

int64_t count_factor_values(Covariance covariance, int64_t components, int64_t features) {
  return (covariance == Covariance::tied ? 1 : components) * features *
         (covariance == Covariance::diagonal ? 1 : features);
}

Covariance as_covariance(int kind) {
  EMERY_CHECK_AS(Value, kind >= 0 && kind <= 2, "mixture: there is no covariance type ", kind);
  return static_cast<Covariance>(kind);
}

// `parts` holds the means, factors and offsets.
template <class T>
Mixture<T> as_mixture(Covariance covariance, const py::tuple& parts, int64_t features) {
  const int64_t components = py::len(parts[2]);
  EMERY_CHECK_AS(Value, components > 0, "mixture: needs a component, but has none");
  return {covariance, components, mixture_part<T>(parts, 0, components * features),
          mixture_part<T>(parts, 1, count_factor_values(covariance, components, features)),
          mixture_part<T>(parts, 2, components)};
}

// `wanted` is a place in MixtureScores.
template <class T>
py::array mixture_scores(const PointArray<T>& x, int kind, const py::tuple& parts, int wanted) {
  const Points<T> points = as_points(x);
  const Mixture<T> mixture = as_mixture<T>(as_covariance(kind), parts, points.features);
  const auto score = kernels<MixtureKernels<T>>().score;
  if (wanted == 0) {
    PointArray<T> log_densities(points.count);
    score(points, mixture, {log_densities.mutable_data(), nullptr, nullptr});
    return log_densities;
  }
  if (wanted == 1) {
    PointArray<T> responsibilities({points.count, mixture.components});
    score(points, mixture, {nullptr, responsibilities.mutable_data(), nullptr});
    return responsibilities;
  }
  PointArray<int64_t> labels(points.count);
  score(points, mixture, {nullptr, nullptr, labels.mutable_data()});
  return labels;
}

// `source` holds a mixture's parts, or else only the rows' labels or responsibilities.
template <class T>
py::tuple mixture_moments(const PointArray<T>& x, int kind, const py::tuple& source,
                          const PointArray<T>& about) {
  const Points<T> points = as_points(x), centres = as_targets(about, points);
  Mixture<T> mixture{as_covariance(kind), centres.count, nullptr, nullptr, nullptr};
  PointArray<double> totals(centres.count), firsts({centres.count, points.features}),
      seconds(count_factor_values(mixture.covariance, centres.count, points.features));
  MixtureMoments<T> moments{
      centres.data,          nullptr, nullptr, totals.mutable_data(), firsts.mutable_data(),
      seconds.mutable_data()};
  if (source.size() > 1) {
    mixture = as_mixture<T>(mixture.covariance, source, points.features);
    EMERY_CHECK_AS(Value, mixture.components == centres.count, "mixture: ", mixture.components,
                   " components need as many centres, but have ", centres.count);
  } else if (py::isinstance<PointArray<int32_t>>(source[0])) {
    moments.labels = mixture_part<int32_t>(source, 0, points.count);
  } else {
    moments.responsibilities = mixture_part<T>(source, 0, points.count * centres.count);
  }
  const double likelihood = kernels<MixtureKernels<T>>().sum_moments(points, mixture, moments);
  return py::make_tuple(likelihood, totals, firsts, seconds);
}

template <class T>
void bind_mixture(py::module_& module) {
  const py::arg x = "x"_a.noconvert();
  module.def("mixture_scores", mixture_scores<T>, x, "kind"_a, "mixture"_a, "wanted"_a);
  module.def("mixture_moments", mixture_moments<T>, x, "kind"_a, "source"_a, "centres"_a);
}

}  // namespace

static const Bindings mixture_bindings([](py::module_& module) {
  bind_mixture<float>(module);
  bind_mixture<double>(module);
});

}  // namespace emery
