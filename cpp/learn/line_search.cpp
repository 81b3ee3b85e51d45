// Moré and Thuente, "Line search algorithms with guaranteed sufficient decrease" (1994), with the
// constants that L-BFGS-B gives it.

#include "learn/line_search.h"

#include <algorithm>
#include <cmath>

namespace emery::lbfgs {
namespace {

constexpr double kEnoughFlattening = 0.9, kNarrowestBracket = 0.1, kLongestStep = 1e10;
constexpr double kLeastGrowth = 1.1, kMostGrowth = 4, kLeastShrinkage = 0.66;

// Where the cubic through both probes has its minimum, in units of the way from a to b. NaN if it
// has none.
double cubic_share(Probe a, Probe b) {
  const double bend = 3 * (a.value - b.value) / (b.length - a.length) + a.slope + b.slope;
  const double unit = std::max({std::abs(bend), std::abs(a.slope), std::abs(b.slope)});
  const double square = (bend / unit) * (bend / unit) - (a.slope / unit) * (b.slope / unit);
  const double root = std::copysign(unit * std::sqrt(square), b.length - a.length);
  return (root - a.slope + bend) / (2 * root - a.slope + b.slope);
}

// The lowest probe so far and, once a minimum is enclosed, the probe on its other side.
struct Bracket {
  Probe best, other;
  bool closed = false;

  // Takes in a probe, and returns the length to try next. While it is open, `low` and `high` limit
  // that.
  double advance(Probe last, double low, double high) {
    if (last.value > best.value) {
      const double span = last.length - best.length, cubic = cubic_share(best, last);
      const double parabola = best.slope / ((best.value - last.value) / span + best.slope) / 2;
      other = last, closed = true;
      return best.length +
             span * (std::abs(cubic) < std::abs(parabola) ? cubic : (cubic + parabola) / 2);
    }
    const auto move = [&](Probe towards, double share) {
      return share * (towards.length - last.length);
    };
    const auto is_shorter = [](double a, double b) { return std::abs(a) < std::abs(b); };
    const double share = cubic_share(last, best);
    const double secant = move(best, last.slope / (last.slope - best.slope));
    const double furthest = (last.length > best.length ? high : low) - last.length;
    double step;
    if (last.slope * std::copysign(1, best.slope) < 0) {
      step = std::max(secant, move(best, share), is_shorter);
      other = best, closed = true;
    } else if (is_shorter(last.slope, best.slope)) {
      const double cubic = share < 0 ? move(best, share) : furthest;
      step = closed ? std::min({secant, cubic, move(other, kLeastShrinkage)}, is_shorter)
                    : std::clamp(std::max(secant, cubic, is_shorter), low - last.length,
                                 high - last.length);
    } else {
      step = closed ? move(other, cubic_share(last, other)) : furthest;
    }
    best = last;
    return last.length + step;
  }

  double width() const { return std::abs(other.length - best.length); }
};

}  // namespace

bool search_line(FunctionRef<Probe(double)> probe, Probe start, double length,
                 int64_t most_trials) {
  const double needed_slope = kEnoughFall * start.slope;
  Bracket bracket{start, start};
  double low = 0, high = length + kMostGrowth * length;
  double width = kLongestStep, earlier_width = 2 * kLongestStep;
  bool has_turned = false, is_stuck = false;
  for (int64_t trial = 0; trial < most_trials; ++trial) {
    Probe last = probe(length);
    if (!std::isfinite(last.value + last.slope)) {  // An overflow leaves nothing to interpolate.
      length = bracket.best.length + (length - bracket.best.length) / 10;
      continue;
    }
    const bool fell = last.value <= start.value + length * needed_slope;
    const bool is_flat = std::abs(last.slope) <= kEnoughFlattening * -start.slope;
    if (is_stuck || (fell && (is_flat || length == kLongestStep))) return true;
    has_turned |= fell && last.slope >= 0;
    // Until then, a fall that is too small counts as a rise: values are measured from the line.
    const double tilt = !has_turned && !fell && last.value <= bracket.best.value ? needed_slope : 0;
    const auto measure_from = [&](double slope) {
      for (Probe* each : {&last, &bracket.best, &bracket.other}) {
        each->value -= each->length * slope, each->slope -= slope;
      }
    };
    measure_from(tilt);
    length = bracket.advance(last, low, high);
    measure_from(-tilt);
    const double best = bracket.best.length, other = bracket.other.length;
    if (bracket.closed) {
      if (bracket.width() >= kLeastShrinkage * earlier_width) length = (best + other) / 2;
      earlier_width = width, width = bracket.width();
      low = std::min(best, other), high = std::max(best, other);
      is_stuck = !(low < length && length < high) || width <= kNarrowestBracket * high;
    } else {
      low = length + kLeastGrowth * (length - best), high = length + kMostGrowth * (length - best);
    }
    length = is_stuck ? best : std::min(length, kLongestStep);
  }
  return false;
}

}  // namespace emery::lbfgs
