#pragma once

// The iterative solvers for linear models.

#include <atomic>
#include <cstdint>
#include <optional>

#include "core/host.h"
#include "kernels/glm.h"
#include "learn/lbfgs.h"

namespace emery::linear_model {

struct Outcome {
  int64_t passes;
  bool converged;
  double gap;  // The duality gap, from the solvers that know it.
};

// Only the calling thread hears Ctrl-C. This tells the solvers on other threads to give up.
class Watch {
 public:
  bool interrupted() {
    try {
      check_interrupt();
    } catch (...) {
      interrupted_ = true;
      throw;
    }
    return interrupted_;
  }

 private:
  std::atomic<bool> interrupted_{false};
};

// Minimises |y - x w|^2 / 2 + l1 |w|_1 + l2 |w|^2 / 2, until the duality gap is below tol |y|^2.
struct ElasticNet {
  double l1, l2, tol;
  int64_t max_iter;
  bool positive;
  std::optional<uint64_t> seed;  // To visit the coefficients in random order.
};

// Both start from the given `w`. This one takes x'x, x'y and y'y.
Outcome descend_on_gram(const Design& gram, const double* products, double y_squared,
                        const ElasticNet& net, double* w, Watch& watch);
// Column j of x is columns[j] - means[j] * roots, and is orthogonal to `roots` or has a mean of 0.
Outcome descend_on_columns(const Design& columns, const double* means, const double* roots,
                           const double* y, const ElasticNet& net, double* w, Watch& watch);

// Minimises |w|^2 / 2 + the sum of |cost| max(0, 1 - sign(cost) w.x), or of the squared hinges,
// where each row of x ends in the further value `bias`. `w` starts at zero.
struct LinearSvm {
  bool squared;
  double bias, tol;
  int64_t max_iter;
};

Outcome ascend_dual(const Design& x, const double* costs, const LinearSvm& svm, uint64_t seed,
                    double* w, Watch& watch);

// For squared hinges and few columns. It gives up, unconverged, if rounding stops its progress.
Outcome descend_by_newton(const Design& x, const double* costs, const LinearSvm& svm, double* w,
                          Watch& watch);

// Minimises a model's loss + l1 |w|_1 + l2 |w|^2 / 2, until no slope exceeds `tol`. Steps and
// slopes are measured with the columns centred and each parameter in its own unit.
struct GlmFit {
  double l1, l2;
  bool has_intercept;
  double intercept_share;  // An intercept is penalised as a coefficient this many times as large.
  const double* centre;    // Null, or one value for each column.
  const double* units;
  // Null, or a vector v shorter than 1, with a value for each column and one for the intercept. An
  // output's coordinates p then stand for p - v (v.p) units, which shortens the steps along v.
  const double* stiff;
  double tol;
  int64_t most_steps;
};

// Starts from `parameters`, which are laid out as the model's.
lbfgs::Result descend_by_lbfgs(const Design& x, Glm model, const GlmFit& fit, double* parameters);

enum class SgdLoss {
  hinge,
  perceptron,
  squared_hinge,
  log_loss,
  modified_huber,
  squared_error,
  huber,
  epsilon_insensitive,
  squared_epsilon_insensitive,
};
enum class SgdRate { constant, optimal, invscaling, adaptive, pa1, pa2 };

struct Sgd {
  SgdLoss loss;
  SgdRate rate;
  double epsilon, alpha, l1, l2, eta0, power_t;
  double intercept_rate;  // The intercept's step, relative to a coefficient's.
  double tol;             // Minus infinity never stops.
  int64_t max_iter, patience;
  int64_t steps_taken, average_from;  // Steps count from 1; averaging from 0 means none.
  bool shuffle, classifies;
  const bool* held_out;  // The rows that decide when to stop, or null for the training objective.
};

// Continues from `w` and its running `average`, each of which ends in the intercept. A classifier's
// targets are -1 and 1.
Outcome descend_stochastically(const Design& x, const double* targets, const double* weights,
                               const Sgd& sgd, uint64_t seed, double* w, double* average,
                               Watch& watch);

// How many rows ahead of a shuffled walk are fetched, and how often it looks for Ctrl-C.
inline constexpr size_t kLookAhead = 6, kRowsPerInterruptCheck = 1024;

}  // namespace emery::linear_model
