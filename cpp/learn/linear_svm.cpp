// Dual coordinate descent with shrinking (Hsieh, Chang, Lin, Keerthi and Sundararajan, 2008).

#include <algorithm>
#include <cmath>
#include <vector>

#include "learn/linear.h"
#include "learn/split_mix.h"

namespace emery::linear_model {

Outcome ascend_dual(const Design& x, const double* costs, const LinearSvm& svm, uint64_t seed,
                    double* w, Watch& watch) {
  SplitMix random(seed);
  const DesignKernels& rows = kernels<DesignKernels>();
  struct Multiplier {
    double value, cost, squared_norm;
  };
  std::vector<Multiplier> multipliers(x.rows);
  std::vector<int64_t> order;
  for (int64_t row = 0; row < x.rows; ++row) {
    multipliers[row] = {0, costs[row], rows.squared_norm(x, row) + svm.bias * svm.bias};
    if (costs[row] != 0 && multipliers[row].squared_norm > 0) order.push_back(row);
  }
  // The rows after `active` were at a bound, and pressed on it harder than any free one moved.
  size_t active = order.size();
  double floor = -INFINITY, ceiling = INFINITY;
  for (int64_t pass = 1; pass <= svm.max_iter; ++pass) {
    random.shuffle({order.data(), active});
    double lowest = 0, highest = 0;
    size_t kept = 0;
    for (size_t at = 0; at < active; ++at) {
      if (at % kRowsPerInterruptCheck == 0 && watch.interrupted()) return {};
      if (at + kLookAhead < active) {
        rows.prefetch(x, order[at + kLookAhead]);
        __builtin_prefetch(&multipliers[order[at + kLookAhead]]);
      }
      const int64_t row = order[at];
      auto& [value, cost, squared_norm] = multipliers[row];
      const double sign = cost > 0 ? 1 : -1, ridge = svm.squared ? 0.5 / std::abs(cost) : 0;
      const double bound = svm.squared ? INFINITY : std::abs(cost);
      const double margin = sign * (rows.dot(x, row, w) + svm.bias * w[x.columns]);
      const double slope = margin - 1 + ridge * value;
      if ((value == 0 && slope > ceiling) || (value == bound && slope < floor)) continue;
      std::swap(order[kept++], order[at]);
      const double next = std::clamp(value - slope / (squared_norm + ridge), 0.0, bound);
      if (next == value) continue;
      lowest = std::min(lowest, slope);
      highest = std::max(highest, slope);
      rows.add(x, row, sign * (next - value), w);
      w[x.columns] += sign * (next - value) * svm.bias;
      value = next;
    }
    const bool settled = highest - lowest <= svm.tol;
    if (settled && active == order.size()) return {pass, true};
    active = settled ? order.size() : kept;
    floor = settled || lowest == 0 ? -INFINITY : lowest;
    ceiling = settled || highest == 0 ? INFINITY : highest;
  }
  return {svm.max_iter, false};
}

}  // namespace emery::linear_model
