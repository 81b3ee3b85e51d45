// The finite Newton method for squared hinges (Mangasarian, 2002; Keerthi and DeCoste, 2005). The
// objective is quadratic while the same rows are inside the margin, so the last step is exact.

#include <algorithm>
#include <cmath>
#include <numeric>
#include <vector>

#include "core/function_ref.h"
#include "learn/linear.h"

namespace emery::linear_model {
namespace {

// Replaces `vector` by the matrix's inverse times it, unless the matrix is not positive definite.
// The lower triangle of this copy of the matrix becomes its Cholesky factor.
bool solve_positive_definite(std::vector<double> matrix, std::vector<double>& vector) {
  const int64_t size = vector.size();
  for (int64_t i = 0; i < size; ++i) {
    double* row = &matrix[i * size];
    for (int64_t j = 0; j <= i; ++j) {
      const double rest = row[j] - std::inner_product(row, row + j, &matrix[j * size], 0.0);
      if (j == i && !(rest > 0)) return false;
      row[j] = j == i ? std::sqrt(rest) : rest / matrix[j * size + j];
    }
    vector[i] = (vector[i] - std::inner_product(row, row + i, vector.data(), 0.0)) / row[i];
  }
  for (int64_t i = size - 1; i >= 0; --i) {
    vector[i] /= matrix[i * size + i];
    for (int64_t j = 0; j < i; ++j) vector[j] -= matrix[i * size + j] * vector[i];
  }
  return true;
}

// The best of the lengths 1, 1/2, 1/4 and so on for a convex objective, or 0 if none is downhill.
double best_halving(FunctionRef<double(double)> objective) {
  constexpr double kShortest = 1e-9;
  double best = 0, lowest = objective(0);
  for (double length = 1; length > kShortest; length /= 2) {
    const double value = objective(length);
    if (value < lowest) {
      best = length, lowest = value;
    } else if (best > 0) {
      break;
    }
  }
  return best;
}

}  // namespace

Outcome descend_by_newton(const Design& x, const double* costs, const LinearSvm& svm, double* w,
                          Watch& watch) {
  const DesignKernels& rows = kernels<DesignKernels>();
  const int64_t width = x.columns + 1;
  const auto add_row = [&](int64_t row, double factor, double* vector) {
    rows.add(x, row, factor, vector);
    vector[x.columns] += factor * svm.bias;
  };
  // A row's gap is 1 minus its margin. The Hessian holds the rows that are `inside`.
  std::vector<double> gaps(x.rows, 1), changes(x.rows), hessian(width * width), direction(width),
      values(width);
  std::vector<bool> inside(x.rows);
  for (int64_t j = 0; j < width; ++j) hessian[j * width + j] = 1;
  for (int64_t step = 1; step <= svm.max_iter && !watch.interrupted(); ++step) {
    for (int64_t j = 0; j < width; ++j) direction[j] = -w[j];
    for (int64_t row = 0; row < x.rows; ++row) {
      if (gaps[row] > 0) add_row(row, 2 * costs[row] * gaps[row], direction.data());
      if (inside[row] == (gaps[row] > 0)) continue;
      inside[row] = gaps[row] > 0;
      std::fill(values.begin(), values.end(), 0);
      add_row(row, (inside[row] ? 2 : -2) * std::abs(costs[row]), values.data());
      for (int64_t j = 0; j < width; ++j) {
        if (values[j] != 0) add_row(row, values[j], &hessian[j * width]);
      }
    }
    if (!solve_positive_definite(hessian, direction)) break;
    // Only a short step confirms that the solutions have had digits enough.
    bool settled = true;
    for (int64_t row = 0; row < x.rows; ++row) {
      const double change = rows.dot(x, row, direction.data()) + svm.bias * direction[x.columns];
      changes[row] = costs[row] > 0 ? change : -change;
      const bool stays = inside[row] == (gaps[row] > changes[row]);
      settled &= costs[row] == 0 || (stays && std::abs(change) <= svm.tol);
    }
    const double length = settled ? 1 : best_halving([&](double trial) {
      double total = 0;
      for (int64_t j = 0; j < width; ++j) total += std::pow(w[j] + trial * direction[j], 2) / 2;
      for (int64_t row = 0; row < x.rows; ++row) {
        const double gap = gaps[row] - trial * changes[row];
        total += std::abs(costs[row]) * gap * (gap + std::abs(gap)) / 2;
      }
      return total;
    });
    for (int64_t j = 0; j < width; ++j) w[j] += length * direction[j];
    if (settled || length == 0) return {step, settled};
    for (int64_t row = 0; row < x.rows; ++row) gaps[row] -= length * changes[row];
  }
  return {svm.max_iter, false};
}

}  // namespace emery::linear_model
