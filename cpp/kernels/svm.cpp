#include "kernels/svm.h"

#include "core/scratch.h"
#include "kernels/math.h"
#include "kernels/simd.h"

namespace emery::EMERY_ISA {
namespace {

using Doubles = Vec<double>;
constexpr int kStep = kLanes<double>;
constexpr double kNever = -math::kInfinity<double>;

struct Choice {
  int64_t index;
  double score;
};

// The first index with the highest score. `scores(i)` gives a vector of them, from index i on.
[[gnu::always_inline]] inline Choice choose(int64_t size, auto scores) {
  constexpr int kChains = 2;  // Hides the latency of the comparisons.
  Doubles best[kChains], where[kChains] = {}, indices;
  for (int lane = 0; lane < kStep; ++lane) indices[lane] = lane;
  best[0] = best[1] = broadcast(kNever);
  for (int64_t i = 0; i < size; i += kChains * kStep) {
#pragma GCC unroll 2
    for (int c = 0; c < kChains; ++c, indices += kStep) {
      const Doubles score = scores(i + c * kStep);
      where[c] = score > best[c] ? indices : where[c];
      best[c] = max(best[c], score);
    }
  }
  const double top = fold_lanes(max(best[0], best[1]), max<Doubles>);
  const Doubles none = broadcast<double>(size);
  const Doubles first = min(best[0] == top ? where[0] : none, best[1] == top ? where[1] : none);
  return {static_cast<int64_t>(fold_lanes(first, min<Doubles>)), top};
}

template <class T>
void add_row(const T* row, double factor, double* sums, int64_t count) {
#pragma omp simd
  for (int64_t i = 0; i < count; ++i) sums[i] += factor * row[i];
}

void remove_mean(double* values, int64_t count) {
  double sum = 0;
  for (int64_t i = 0; i < count; ++i) sum += values[i];
  for (int64_t i = 0; i < count; ++i) values[i] -= sum / count;
}

// Conjugate gradients on the weights that lie strictly between their bounds, starting afresh when
// one reaches a bound. On badly scaled data this crosses valleys that pairs would zigzag along for
// millions of moves. It reads at most about `budget` rows of the kernel.
void descend_free_weights(const SmoProblem& problem, double tolerance, int64_t budget) {
  const auto [size, kernel, diagonal, lower, upper, weights, residuals] = problem;
  const Scratch<int64_t> free(size);
  const Scratch<double> slope(size), direction(size), response(size);
  int64_t count = 0;
  for (int64_t i = 0; i < size; ++i) {
    if (weights[i] > lower[i] && weights[i] < upper[i]) free[count++] = i;
  }
  for (double last_norm = 0; count > 2 && budget > 0; budget -= count + 8) {
    double norm = 0, gain = 0, curvature = 0;
    for (int64_t k = 0; k < count; ++k) slope[k] = residuals[free[k]];
    remove_mean(slope.data(), count);
    for (int64_t k = 0; k < count; ++k) norm += slope[k] * slope[k];
    if (!(8 * norm > tolerance * tolerance)) return;
    for (int64_t k = 0; k < count; ++k) {
      direction[k] = slope[k] + (last_norm > 0 ? norm / last_norm * direction[k] : 0);
    }
    remove_mean(direction.data(), count);  // Rounding must not change the weights' sum.
    last_norm = norm;

    for (int64_t i = 0; i < size; ++i) response[i] = 0;
    for (int64_t k = 0; k < count; ++k)
      add_row(kernel + free[k] * size, direction[k], response.data(), size);
    for (int64_t k = 0; k < count; ++k) {
      gain += direction[k] * slope[k];
      curvature += direction[k] * response[free[k]];
    }
    const auto bound = [&](int64_t k) {
      return (direction[k] > 0 ? problem.upper : problem.lower)[free[k]];
    };
    double step = curvature > 0 ? gain / curvature : -kNever;
    int64_t blocked = -1;
    for (int64_t k = 0; k < count; ++k) {
      const double room = (bound(k) - weights[free[k]]) / direction[k];
      if (direction[k] != 0 && room < step) step = room, blocked = k;
    }
    if (!(gain > 0 && step < -kNever)) return;

    add_row(response.data(), -step, residuals, size);
    for (int64_t k = 0; k < count; ++k) {
      const int64_t i = free[k];
      weights[i] =
          k == blocked ? bound(k) : min(max(weights[i] + step * direction[k], lower[i]), upper[i]);
    }
    if (blocked >= 0) {
      free[blocked] = free[--count];
      last_norm = 0;
    }
  }
}

// Sequential minimal optimisation, choosing pairs by their second-order gain (Fan, Chen and Lin).
int64_t move_pairs(const SmoProblem& problem, double tolerance, int64_t most_moves) {
  const int64_t size = problem.size;
  const double *const kernel = problem.kernel, *const diagonal = problem.diagonal;
  const double *const lower = problem.lower, *const upper = problem.upper;
  double *const weights = problem.weights, *const residuals = problem.residuals;
  const double *rising_row = kernel, *falling_row = kernel;
  double step = 0;
  for (int64_t moves = 0;; ++moves) {
    Doubles lowest = broadcast(-kNever);
    const auto [i, highest] = choose(size, [&](int64_t k) {
      const Doubles weight = load(weights + k);
      const Doubles residual =
          load(residuals + k) - step * (load(rising_row + k) - load(falling_row + k));
      store(residuals + k, residual);
      lowest = min(lowest, weight > load(lower + k) ? residual : broadcast(-kNever));
      return weight < load(upper + k) ? residual : broadcast(kNever);
    });
    if (moves == most_moves || !(highest - fold_lanes(lowest, min<Doubles>) >= tolerance))
      return moves;

    // Where rounding or an indefinite kernel leaves no curvature, the step runs to a bound.
    const double flattest = 1e-15 * __builtin_fabs(diagonal[i]) + 1e-100;
    rising_row = kernel + i * size;
    const auto [j, gain] = choose(size, [&, highest = highest, own = diagonal[i]](int64_t k) {
      const Doubles slope = highest - load(residuals + k);
      const Doubles curvature = own + load(diagonal + k) - 2 * load(rising_row + k);
      const Doubles gains = slope * max(slope, Doubles{}) / max(curvature, broadcast(flattest));
      return load(weights + k) > load(lower + k) ? gains : Doubles{};
    });
    if (!(gain > 0)) return moves;
    falling_row = kernel + j * size;

    const double curvature = max(diagonal[i] + diagonal[j] - 2 * rising_row[j], flattest);
    const double headroom = upper[i] - weights[i], legroom = weights[j] - lower[j];
    step = min((highest - residuals[j]) / curvature, min(headroom, legroom));
    weights[i] = step == headroom ? upper[i] : weights[i] + step;
    weights[j] = step == legroom ? lower[j] : weights[j] - step;
  }
}

int64_t optimise(const SmoProblem& problem, double tolerance, int64_t most_moves) {
  // A move costs about as much as reading this many rows, so the two methods share the time.
  constexpr int64_t kRowsPerMove = 8;
  const int64_t turn = 2 * problem.size;
  for (int64_t moves = 0;;) {
    const int64_t made = move_pairs(problem, tolerance, min(turn, most_moves - moves));
    moves += made;
    if (made < turn || moves == most_moves) return moves;
    descend_free_weights(problem, tolerance, kRowsPerMove * turn);
  }
}

template <class T>
void raise(T* values, int64_t count, T gamma, T coef0, int64_t degree) {
  for (int64_t i = 0; i < count; i += kLanes<T>) {
    const int lanes = static_cast<int>(min<int64_t>(kLanes<T>, count - i));
    Vec<T> base = gamma * load_first(values + i, lanes) + coef0, power = broadcast(T{1});
    for (int64_t bits = degree; bits > 0; bits /= 2, base *= base) {
      if (bits % 2) power *= base;
    }
    store_first(values + i, power, lanes);
  }
}

template <class T>
void apply(const KernelFunction& function, T* values, int64_t count) {
  const T gamma = static_cast<T>(function.gamma), coef0 = static_cast<T>(function.coef0);
  if (function.kind == KernelKind::rbf) {
#pragma omp simd
    for (int64_t i = 0; i < count; ++i) values[i] = math::exp(-gamma * max(values[i], T{0}));
  } else if (function.kind == KernelKind::sigmoid) {
#pragma omp simd
    for (int64_t i = 0; i < count; ++i) values[i] = math::tanh(gamma * values[i] + coef0);
  } else if (function.kind == KernelKind::polynomial) {
    raise(values, count, gamma, coef0, function.degree);
  }
}

template <class T>
constexpr KernelFunctionKernels<T> kTable{apply<T>, add_row<T>};

}  // namespace

EMERY_EXPORT(SmoKernels, {optimise})
EMERY_EXPORT_REAL(KernelFunctionKernels, kTable)

}  // namespace emery::EMERY_ISA
