#include "kernels/optimizer.h"

#include <cmath>
#include <numeric>

#include "case.h"

namespace emery::bench {
namespace {

struct Model {
  std::string name;
  std::vector<int64_t> sizes;
  double elements() const { return std::accumulate(sizes.begin(), sizes.end(), 0.0); }
};

// Copies share the arrays.
template <class T>
struct Parameters {
  Parameters(const Model& model, int buffers) {
    for (int64_t size : model.sizes) {
      Segment& segment = segments.emplace_back(
          Segment{positive_array(size), positive_array(size), {}, size, sizeof(T) == 8, 100});
      for (int i = 0; i < buffers; ++i) segment.buffers[i] = positive_array(size);
    }
  }

  T* positive_array(int64_t size) {
    T* values = arrays.emplace_back(random_array<T>(size)).get();
    for (int64_t i = 0; i < size; ++i) values[i] = std::abs(values[i]);
    return values;
  }

  std::vector<std::shared_ptr<T[]>> arrays;
  std::vector<Segment> segments;
};

// The gradient is read; the parameter and each buffer are read and written.
template <class T = float, class Rule>
Case update(const std::string& kind, const Rule& rule, int buffers, const Model& model) {
  const int passes = std::is_base_of_v<Descent, Rule> + 2 * (1 + buffers);
  const auto prepare = [=]() -> Call {
    return [rule, p = Parameters<T>(model, buffers)] {
      kernels<UpdateKernel<Rule>>().apply(rule, p.segments.data(), p.segments.size());
    };
  };
  return {.name = kind + "/" + model.name,
          .bytes = model.elements() * passes * sizeof(T),
          .float64 = sizeof(T) == 8,
          .prepare = prepare};
}

Case norm(const Model& model) {
  const auto prepare = [=]() -> Call {
    std::vector<double> sums(model.elements() / NormKernel::kBlock + model.sizes.size());
    return [sums, p = Parameters<float>(model, 0)]() mutable {
      kernels<NormKernel>().sum_squares(p.segments.data(), p.segments.size(), sums.data());
    };
  };
  return {
      .name = "norm/" + model.name, .bytes = model.elements() * sizeof(float), .prepare = prepare};
}

// The weights and biases of a perceptron.
Model mlp(const std::vector<int64_t>& widths) {
  Model model{std::to_string(widths[0])};
  for (size_t i = 1; i < widths.size(); ++i) {
    model.name += "-" + std::to_string(widths[i]);
    model.sizes.insert(model.sizes.end(), {widths[i - 1] * widths[i], widths[i]});
  }
  return model;
}

std::vector<Case> cases() {
  const Model tiny = mlp({8, 64, 64, 4}), small = mlp({784, 256, 128, 10}),
              large = mlp({1024, 2048, 2048, 10}), huge = mlp({4096, 4096, 4096});
  const Descent plain{1e-3}, decaying{1e-3, 1e-2};
  const Adam adam{plain, 0.9, 0.999, 1e-8}, adamw{decaying, 0.9, 0.999, 1e-8, true};
  return {update("adam", adam, 2, tiny),
          update("adam", adam, 2, small),
          update("adam", adam, 2, large),
          update("adamw", adamw, 2, huge),
          update<double>("adam-float64", adam, 2, large),
          update("sgd", Sgd{plain}, 0, huge),
          update("sgd-momentum", Sgd{plain, 0.9}, 1, large),
          update("rmsprop", RmsProp{plain, 0.99, 1e-8}, 1, large),
          update("adagrad", Adagrad{plain, 0, 1e-10}, 1, large),
          update("adadelta", Adadelta{plain, 0.9, 1e-6}, 2, large),
          update("scale", Scale{-1}, 0, huge),
          norm(small),
          norm(huge)};
}

const Family family("optimizer", cases);

}  // namespace
}  // namespace emery::bench
