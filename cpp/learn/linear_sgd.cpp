// Stochastic gradient descent with Bottou's scaled weights and the cumulative L1 penalty of
// Tsuruoka, Tsujii and Ananiadou (2009), so that a step touches only its row's stored columns.

#include <algorithm>
#include <cmath>
#include <vector>

#include "learn/linear.h"
#include "learn/split_mix.h"

namespace emery::linear_model {
namespace {

struct Loss {
  double value, slope;
};

Loss loss_at(const Sgd& sgd, double score, double target) {
  const double margin = score * target, error = score - target;
  const double short_by = std::max(0.0, 1 - margin);
  const double beyond = std::max(0.0, std::abs(error) - sgd.epsilon);
  switch (sgd.loss) {
    case SgdLoss::hinge:
      return {short_by, margin <= 1 ? -target : 0};
    case SgdLoss::perceptron:
      return {std::max(0.0, -margin), margin <= 0 ? -target : 0};
    case SgdLoss::modified_huber:
      if (margin < -1) return {-4 * margin, -4 * target};
      [[fallthrough]];
    case SgdLoss::squared_hinge:
      return {short_by * short_by, -2 * target * short_by};
    case SgdLoss::log_loss: {
      const double small = std::exp(-std::abs(margin));
      return {std::max(0.0, -margin) + std::log(1 + small),
              -target * (margin < 0 ? 1 : small) / (1 + small)};
    }
    case SgdLoss::huber:
      if (beyond > 0) {
        return {sgd.epsilon * (beyond + sgd.epsilon / 2), std::copysign(sgd.epsilon, error)};
      }
      [[fallthrough]];
    case SgdLoss::squared_error:
      return {error * error / 2, error};
    case SgdLoss::epsilon_insensitive:
      return {beyond, beyond > 0 ? std::copysign(1.0, error) : 0};
    default:
      return {beyond * beyond, std::copysign(2 * beyond, error)};
  }
}

// The coefficients are scale_ * values_. Their sum over the averaged steps is
// sums_ + scale_sum_ * values_. Both vectors end in the intercept, which is not scaled.
class Weights {
 public:
  Weights(const Design& x, const Sgd& sgd, const double* w, const double* average)
      : x_(x),
        values_(w, w + x.columns + 1),
        applied_(sgd.l1 > 0 ? x.columns : 0),
        averaged_(sgd.average_from ? std::max<int64_t>(0, sgd.steps_taken - sgd.average_from + 1)
                                   : 0) {
    for (int64_t j = 0; sgd.average_from && j <= x.columns; ++j) {
      sums_.push_back(average[j] * averaged_);
    }
  }

  double score(int64_t row) const {
    return scale_ * rows_.dot(x_, row, values_.data()) + values_.back();
  }

  void decay(double factor) {
    // The sums lose as many digits as the scale has shrunk.
    constexpr double kLeastScale = 1e-6;
    scale_ *= factor;
    if (scale_ < kLeastScale) fold_scale();
  }

  void add(int64_t row, double step, double intercept_rate) {
    rows_.add(x_, row, step / scale_, values_.data());
    if (scale_sum_ > 0) rows_.add(x_, row, -scale_sum_ * step / scale_, sums_.data());
    values_.back() += step * intercept_rate;
  }

  // Moves the row's coefficients towards zero by all the L1 penalty that they still owe.
  void truncate(int64_t row, double penalty) {
    owed_ += penalty;
    const double inverse = 1 / scale_;
    const auto truncate_one = [&](int64_t j) {
      const double old = values_[j];
      const double lowered = std::max(0.0, old - (owed_ + applied_[j]) * inverse);
      const double raised = std::min(0.0, old + (owed_ - applied_[j]) * inverse);
      values_[j] = old > 0 ? lowered : old < 0 ? raised : 0;
      applied_[j] += scale_ * (values_[j] - old);
      if (scale_sum_ > 0) sums_[j] -= scale_sum_ * (values_[j] - old);
    };
    if (x_.starts) {
      std::for_each(x_.indices + x_.starts[row], x_.indices + x_.starts[row + 1], truncate_one);
    } else {
      for (int64_t j = 0; j < x_.columns; ++j) truncate_one(j);
    }
  }

  void add_to_average() {
    scale_sum_ += scale_;
    sums_.back() += values_.back();
    ++averaged_;
  }

  double penalty(const Sgd& sgd) const {
    double sum = 0;
#pragma omp simd reduction(+ : sum)
    for (int64_t j = 0; j < x_.columns; ++j) {
      const double size = std::abs(scale_ * values_[j]);
      sum += size * (sgd.l1 + sgd.l2 * size / 2);
    }
    return sum;
  }

  void write(double* w, double* average) {
    fold_scale();
    std::copy(values_.begin(), values_.end(), w);
    for (size_t j = 0; averaged_ && j < sums_.size(); ++j) average[j] = sums_[j] / averaged_;
  }

 private:
  void fold_scale() {
    for (int64_t j = 0; j < x_.columns; ++j) {
      if (scale_sum_ > 0) sums_[j] += scale_sum_ * values_[j];
      values_[j] *= scale_;
    }
    scale_ = 1, scale_sum_ = 0;
  }

  const DesignKernels& rows_ = kernels<DesignKernels>();
  const Design& x_;
  std::vector<double> values_, sums_, applied_;
  int64_t averaged_;
  double scale_ = 1, scale_sum_ = 0, owed_ = 0;
};

// One minus the accuracy or R^2 on the rows that are held out.
double held_out_error(const Design& x, const double* targets, const double* weights, const Sgd& sgd,
                      const Weights& model) {
  double errors = 0, total = 0, mean = 0, spread = 0;
  for (int64_t row = 0; row < x.rows; ++row) {
    if (!sgd.held_out[row] || weights[row] == 0) continue;
    const double score = model.score(row), target = targets[row], weight = weights[row];
    errors += weight * (sgd.classifies ? (score > 0) != (target > 0) : std::pow(score - target, 2));
    total += weight;
    const double deviation = target - mean;
    mean += deviation * weight / total;
    spread += weight * deviation * (target - mean);
  }
  const double worst = sgd.classifies ? total : spread;
  return worst > 0 ? errors / worst : errors;
}

}  // namespace

Outcome descend_stochastically(const Design& x, const double* targets, const double* weights,
                               const Sgd& sgd, uint64_t seed, double* w, double* average,
                               Watch& watch) {
  SplitMix random(seed);
  constexpr double kLargestSlope = 1e12, kLeastAdaptiveRate = 1e-6;
  const DesignKernels& rows = kernels<DesignKernels>();
  std::vector<int64_t> order;
  for (int64_t row = 0; row < x.rows; ++row) {
    if (!sgd.held_out || !sgd.held_out[row]) order.push_back(row);
  }
  Weights model(x, sgd, w, average);
  // Bottou's schedule starts at the size expected of a coefficient, alpha^(-1/4).
  const double first_inverse_rate = std::pow(sgd.alpha, 0.25);
  const bool aggressive = sgd.rate == SgdRate::pa1 || sgd.rate == SgdRate::pa2;
  double rate = sgd.eta0, best = INFINITY;
  int64_t steps = sgd.steps_taken, stalled = 0;

  const auto take_step = [&](int64_t row) {
    if (sgd.rate == SgdRate::optimal) rate = 1 / (first_inverse_rate + sgd.alpha * steps);
    ++steps;
    if (sgd.rate == SgdRate::invscaling) {
      const double t = steps;
      rate = sgd.eta0 / (sgd.power_t == 0.25 ? std::sqrt(std::sqrt(t)) : std::pow(t, sgd.power_t));
    }
    const Loss loss = loss_at(sgd, model.score(row), targets[row]);
    double size = rate;
    if (aggressive) {
      const double norm = rows.squared_norm(x, row);
      size = sgd.rate == SgdRate::pa2 ? loss.value / (norm + 0.5 / rate)
             : norm > 0               ? std::min(rate, loss.value / norm)
                                      : 0;
    }
    const double step =
        -size * weights[row] * std::clamp(loss.slope, -kLargestSlope, kLargestSlope);
    if (sgd.l2 > 0) model.decay(std::max(0.0, 1 - rate * sgd.l2));
    if (step != 0) model.add(row, step, sgd.intercept_rate);
    if (sgd.l1 > 0) model.truncate(row, rate * sgd.l1);
    if (sgd.average_from && steps >= sgd.average_from) model.add_to_average();
    return loss.value;
  };

  Outcome outcome{};
  while (!outcome.converged && outcome.passes < sgd.max_iter) {
    ++outcome.passes;
    if (sgd.shuffle) random.shuffle(order);
    double losses = 0;
    for (size_t at = 0; at < order.size(); ++at) {
      if (at % kRowsPerInterruptCheck == 0 && watch.interrupted()) return {};
      if (at + kLookAhead < order.size()) {
        const int64_t ahead = order[at + kLookAhead];
        rows.prefetch(x, ahead);
        __builtin_prefetch(targets + ahead);
        __builtin_prefetch(weights + ahead);
      }
      losses += take_step(order[at]);
    }
    const double error = sgd.held_out
                             ? held_out_error(x, targets, weights, sgd, model)
                             : losses / order.size() + (aggressive ? 0 : model.penalty(sgd));
    if (std::isnan(error)) break;
    stalled = error > best - sgd.tol ? stalled + 1 : 0;
    best = std::min(best, error);
    if (stalled < sgd.patience) continue;
    outcome.converged = sgd.rate != SgdRate::adaptive || rate <= kLeastAdaptiveRate;
    rate /= 5, stalled = 0;
  }
  model.write(w, average);
  return outcome;
}

}  // namespace emery::linear_model
