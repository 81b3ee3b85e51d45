// Limited-memory BFGS (Liu and Nocedal, 1989). With costs on absolute values, a step stays in one
// orthant, where those are linear (Andrew and Gao, 2007), and the curvature is estimated only among
// the coordinates that are free to move.

#include "learn/lbfgs.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <vector>

#include "core/host.h"
#include "kernels/design.h"
#include "learn/line_search.h"

namespace emery::lbfgs {
namespace {

using Vector = std::vector<double>;

constexpr size_t kRememberedSteps = 10;
constexpr double kRounding = std::numeric_limits<double>::epsilon();

Design as_row(const Vector& vector) { return {1, std::ssize(vector), nullptr, vector.data()}; }

double inner(const Vector& a, const Vector& b) {
  return kernels<DesignKernels>().dot(as_row(a), 0, b.data());
}

void add_multiple(Vector& target, double factor, const Vector& source) {
  kernels<DesignKernels>().add(as_row(source), 0, factor, target.data());
}

// A step, the change in the gradient over it, and their inner product.
struct Secant {
  Vector step, change;
  double curvature;
};

// Multiplies `vector` by the inverse Hessian that the secants imply, the oldest coming first.
void apply_inverse(std::span<const Secant> secants, Vector& vector) {
  if (secants.empty()) return;
  double shares[kRememberedSteps];
  for (size_t i = secants.size(); i-- > 0;) {
    shares[i] = inner(secants[i].step, vector) / secants[i].curvature;
    add_multiple(vector, -shares[i], secants[i].change);
  }
  const Secant& newest = secants.back();
  const double scale = newest.curvature / inner(newest.change, newest.change);
  for (double& value : vector) value *= scale;
  for (size_t i = 0; i < secants.size(); ++i) {
    const double excess = inner(secants[i].change, vector) / secants[i].curvature;
    add_multiple(vector, shares[i] - excess, secants[i].step);
  }
}

class Descent {
 public:
  Descent(Objective objective, std::span<const double> start, std::span<const double> costs,
          const Limits& limits)
      : objective_(objective),
        costs_(costs),
        limits_(limits),
        here_{Vector(start.begin(), start.end()), Vector(start.size())},
        trial_(here_),
        downhill_(start.size()) {
    evaluate(here_);
  }

  const Vector& point() const { return here_.point; }

  Result run() {
    int64_t steps = 0;
    while (std::isfinite(here_.value)) {
      if (const double slope = find_downhill(); slope <= limits_.slope) return {steps, true, slope};
      direction_ = downhill_;
      costs_.empty() ? apply_inverse(secants_, direction_) : bend_free_coordinates();
      const double length = steps ? 1 : 1 / std::sqrt(inner(direction_, direction_));
      if (!(costs_.empty() ? step_along_line(length) : step_within_orthant(length))) {
        if (secants_.empty()) break;
        secants_.clear();
        continue;
      }
      std::swap(here_, trial_);
      if (++steps >= limits_.steps || evaluations_ > limits_.evaluations) break;
      const double size = std::max({std::abs(trial_.value), std::abs(here_.value), 1.0});
      if (trial_.value - here_.value <= limits_.fall * size) return {steps, true, find_downhill()};
      remember_step();
    }
    return {steps, false, std::isfinite(here_.value) ? find_downhill() : INFINITY};
  }

 private:
  struct Place {
    Vector point, gradient;  // The gradient leaves the costs out, and the value does not.
    double value = 0;
  };

  void evaluate(Place& place) {
    check_interrupt();
    ++evaluations_;
    place.value = objective_(place.point.data(), place.gradient.data());
    double cost = 0;
    for (size_t j = 0; j < costs_.size(); ++j) cost += costs_[j] * std::abs(place.point[j]);
    place.value += cost;
  }

  // Sets the steepest way down, and returns its largest coordinate.
  double find_downhill() {
    for (size_t j = 0; j < downhill_.size(); ++j) downhill_[j] = -here_.gradient[j];
    for (size_t j = 0; j < costs_.size(); ++j) {
      const double at = here_.point[j], cost = costs_[j];
      downhill_[j] -= at ? std::copysign(cost, at) : std::clamp(downhill_[j], -cost, cost);
    }
    double steepest = 0, total = 0;  // Only the sum keeps a NaN.
#pragma omp simd reduction(max : steepest) reduction(+ : total)
    for (size_t j = 0; j < downhill_.size(); ++j) {
      const double slope = std::abs(downhill_[j]);
      steepest = slope > steepest ? slope : steepest, total += slope;
    }
    return std::isnan(total) ? INFINITY : steepest;
  }

  void remember_step() {
    Secant& secant = spare_;
    secant.step = here_.point, secant.change = here_.gradient;
    add_multiple(secant.step, -1, trial_.point);
    add_multiple(secant.change, -1, trial_.gradient);
    secant.curvature = inner(secant.step, secant.change);
    if (!(secant.curvature > kRounding * inner(secant.step, downhill_))) return;
    if (secants_.size() < kRememberedSteps) {
      secants_.emplace_back();
    } else {
      std::ranges::rotate(secants_, secants_.begin() + 1);
    }
    std::swap(secants_.back(), secant);
  }

  bool step_along_line(double length) {
    const Probe start{0, here_.value, inner(here_.gradient, direction_)};
    const auto probe = [&](double at) {
      trial_.point = here_.point;
      add_multiple(trial_.point, at, direction_);
      evaluate(trial_);
      return Probe{at, trial_.value, inner(trial_.gradient, direction_)};
    };
    return start.slope < 0 && search_line(probe, start, length, limits_.trials_per_step);
  }

  // A coordinate at zero stays there, unless its slope exceeds its cost.
  void bend_free_coordinates() {
    std::vector<size_t> free;
    for (size_t j = 0; j < costs_.size(); ++j) {
      if (here_.point[j] || downhill_[j] || !costs_[j]) free.push_back(j);
    }
    const auto gather = [&](const Vector& all, Vector& part) {
      part.resize(free.size());
      for (size_t i = 0; i < free.size(); ++i) part[i] = all[free[i]];
    };
    size_t count = 0;
    for (const Secant& secant : secants_) {
      Secant& part = free_secants_[count];
      gather(secant.step, part.step), gather(secant.change, part.change);
      part.curvature = inner(part.step, part.change);
      count += part.curvature > kRounding * secant.curvature;
    }
    Vector part;
    gather(downhill_, part);
    apply_inverse({free_secants_, count}, part);
    for (size_t i = 0; i < free.size(); ++i) direction_[free[i]] = part[i];
  }

  // Backtracks along a path on which a coordinate stops when it comes to zero.
  bool step_within_orthant(double length) {
    for (int64_t trials = 0; trials < limits_.trials_per_step; ++trials) {
      double promised = 0;
      for (size_t j = 0; j < costs_.size(); ++j) {
        const double from = here_.point[j], to = from + length * direction_[j];
        const bool crosses = costs_[j] && to * (from ? from : downhill_[j]) <= 0;
        trial_.point[j] = crosses ? 0 : to;
        promised += (trial_.point[j] - from) * downhill_[j];
      }
      double shrinkage = 0.5;
      if (promised > 0) {
        evaluate(trial_);
        const double fall = here_.value - trial_.value;
        if (fall >= kEnoughFall * promised) return true;
        shrinkage = std::fmax(0.1, promised / (promised - fall) / 2);  // A parabola's minimum.
      }
      length *= shrinkage;
    }
    return false;
  }

  const Objective objective_;
  const std::span<const double> costs_;
  const Limits limits_;
  int64_t evaluations_ = 0;
  Place here_, trial_;
  Vector downhill_, direction_;
  std::vector<Secant> secants_;
  Secant spare_, free_secants_[kRememberedSteps];
};

}  // namespace

Result minimise(Objective objective, std::span<double> point, std::span<const double> costs,
                const Limits& limits) {
  Descent descent(objective, point, costs, limits);
  const Result result = descent.run();
  std::ranges::copy(descent.point(), point.begin());
  return result;
}

}  // namespace emery::lbfgs
