// Coordinate descent (Friedman, Hastie and Tibshirani, 2010). A `State` follows the residual
// r = y - x w as the coefficients move.

#include <algorithm>
#include <cmath>
#include <numeric>
#include <vector>

#include "learn/linear.h"
#include "learn/split_mix.h"

namespace emery::linear_model {
namespace {

double inner(std::span<const double> a, const double* b) {
  return std::inner_product(a.begin(), a.end(), b, 0.0);
}

// Keeps x'r, so a move costs one row of the Gram matrix and a coefficient that stays costs nothing.
struct GramState {
  static constexpr int kSweepsOfNonzeros = 0;
  const Design& gram;
  std::span<const double> products;
  double y_squared;
  std::vector<double> slopes{products.begin(), products.end()};

  double curvature(int64_t j) const { return gram.doubles[j * gram.columns + j]; }
  double slope(int64_t j) const { return slopes[j]; }
  void move(int64_t j, double step) { kernels<DesignKernels>().add(gram, j, -step, slopes.data()); }
  double residual_squared(const double* w) const {
    return y_squared - inner(products, w) - inner(slopes, w);
  }
};

// Keeps r as `stored + shift * roots`, so that centring leaves a sparse column sparse.
struct ColumnState {
  // Most of a full sweep goes on coefficients that stay at zero.
  static constexpr int kSweepsOfNonzeros = 10;
  const Design& columns;
  const double* means;
  std::span<const double> roots;
  std::vector<double> stored;
  double y_squared = inner(stored, stored.data()), total = inner(roots, roots.data()), shift = 0;

  double curvature(int64_t j) const {
    return kernels<DesignKernels>().squared_norm(columns, j) - total * means[j] * means[j];
  }
  double slope(int64_t j) const {
    return kernels<DesignKernels>().dot(columns, j, stored.data()) + shift * total * means[j];
  }
  void move(int64_t j, double step) {
    kernels<DesignKernels>().add(columns, j, -step, stored.data());
    shift += step * means[j];
  }
  double residual_squared(const double*) const {
    return inner(stored, stored.data()) - shift * shift * total;
  }
};

double shrink(double value, const ElasticNet& net) {
  return value > net.l1 ? value - net.l1 : value < -net.l1 && !net.positive ? value + net.l1 : 0;
}

// With an L1 term the dual point is the residual, scaled to be feasible; with only an L2 term, the
// residual itself. Without either there is no gap, and the squared gradient stands in.
template <class State>
double duality_gap(const State& state, const ElasticNet& net, std::span<const double> w) {
  double largest = 0, slopes_squared = 0, explained = 0, absolute = 0;
  for (size_t j = 0; j < w.size(); ++j) {
    const double slope = state.slope(j), pull = slope - net.l2 * w[j];
    const double allowed = net.positive && w[j] == 0 ? std::max(pull, 0.0) : pull;
    largest = std::max(largest, net.positive ? pull : std::abs(pull));
    slopes_squared += allowed * allowed;
    explained += pull * w[j];
    absolute += std::abs(w[j]);
  }
  if (net.l1 == 0) return slopes_squared / (net.l2 > 0 ? 2 * net.l2 : 1);
  const double scale = largest > net.l1 ? net.l1 / largest : 1;
  const double squares = state.residual_squared(w.data()) + net.l2 * inner(w, w.data());
  return (1 - scale) * (1 - scale) * squares / 2 + net.l1 * absolute - scale * explained;
}

template <class State>
Outcome descend(State state, const ElasticNet& net, std::span<double> w, Watch& watch) {
  std::vector<double> curvatures(w.size());
  std::vector<int64_t> all(w.size()), nonzero;
  for (size_t j = 0; j < w.size(); ++j) {
    all[j] = j;
    curvatures[j] = state.curvature(j);
    if (w[j] != 0) state.move(j, w[j]);
  }
  // Returns whether the coefficients have settled.
  const auto sweep = [&](std::span<const int64_t> order) {
    double largest = 0, largest_step = 0;
    for (const int64_t j : order) {
      const double curvature = curvatures[j], pull = state.slope(j) + curvature * w[j];
      const double next = curvature > 0 ? shrink(pull, net) / (curvature + net.l2) : 0;
      if (next != w[j]) state.move(j, next - w[j]);
      largest_step = std::max(largest_step, std::abs(next - w[j]));
      largest = std::max(largest, std::abs(next));
      w[j] = next;
    }
    return largest_step <= net.tol * largest;
  };
  const double enough = net.tol * state.y_squared;
  SplitMix random(net.seed.value_or(0));
  double gap = duality_gap(state, net, w);
  // Without a penalty the stand-in for the gap depends on x's units, so it never decides alone.
  if (gap <= enough && net.l1 + net.l2 > 0) return {0, true, gap};
  for (int64_t pass = 1;; ++pass) {
    if (watch.interrupted()) return {};
    if (net.seed) random.shuffle(all);
    if (sweep(all) || pass == net.max_iter) {
      gap = duality_gap(state, net, w);
      if (gap <= enough || pass == net.max_iter) return {pass, gap <= enough, gap};
    }
    nonzero.clear();
    std::copy_if(all.begin(), all.end(), std::back_inserter(nonzero), [&](auto j) { return w[j]; });
    if (2 * nonzero.size() > all.size()) continue;
    for (int left = State::kSweepsOfNonzeros; left > 0 && !sweep(nonzero);) --left;
  }
}

}  // namespace

Outcome descend_on_gram(const Design& gram, const double* products, double y_squared,
                        const ElasticNet& net, double* w, Watch& watch) {
  return descend(GramState{gram, {products, products + gram.rows}, y_squared}, net,
                 {w, w + gram.rows}, watch);
}

Outcome descend_on_columns(const Design& columns, const double* means, const double* roots,
                           const double* y, const ElasticNet& net, double* w, Watch& watch) {
  const int64_t samples = columns.columns;
  return descend(ColumnState{columns, means, {roots, roots + samples}, {y, y + samples}}, net,
                 {w, w + columns.rows}, watch);
}

}  // namespace emery::linear_model
