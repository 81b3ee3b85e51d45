// A block of rows gives its scores, their losses and its part of the gradient while it is in the
// cache, so the design is read from memory once. Scores have a row for each output, which puts the
// vectors along the samples however few the outputs are.

#include "kernels/glm.h"

#include "core/host.h"
#include "kernels/gemm/matrix.h"
#include "kernels/gemm/methods.h"
#include "kernels/glm_tiles.h"
#include "kernels/math.h"
#include "kernels/row_shards.h"
#include "kernels/sparse_rows.h"

namespace emery::EMERY_ISA {
namespace {

constexpr int64_t kMostRows = 240;

// Turns `count` scores of each output, for the rows from `first` on, into the slopes of their
// weighted losses. Adds to `sums` each output's slopes, and after those the losses.
template <class T>
void differentiate(const Glm& model, int64_t rows, int64_t first, int64_t count, T* scores,
                   double* sums) {
  const double* weights = model.weights + first;
  T largest[kMostRows], totals[kMostRows], losses[kMostRows];
  for (int64_t i = 0; i < count; ++i) largest[i] = scores[i], totals[i] = losses[i] = 0;
  const auto each_score = [&](auto visit) {
    const int64_t stride = model.loss == GlmLoss::multinomial ? 0 : rows;
    for (int output = 0; output < model.outputs; ++output) {
      const double* targets = model.targets + output * stride + first;
      T* z = scores + output * count;
#pragma omp simd
      for (int64_t i = 0; i < count; ++i) z[i] = visit(z[i], T(targets[i]), i, T(output));
    }
  };
  switch (model.loss) {
    case GlmLoss::squared:
      each_score([&](T z, T t, int64_t i, T) {
        losses[i] += (z - t) * (z - t) / 2;
        return z - t;
      });
      break;
    case GlmLoss::logistic:
      each_score([&](T z, T t, int64_t i, T) {
        const T sign = 1 - 2 * t, wrong = sign * z, small = math::exp(-max(z, -z));
        losses[i] += max<T>(wrong, 0) + math::log1p(small);
        return sign * (wrong > 0 ? 1 : small) / (1 + small);
      });
      break;
    case GlmLoss::multinomial:
      each_score([&](T z, T, int64_t i, T) { return largest[i] = max(largest[i], z), z; });
      each_score([&](T z, T t, int64_t i, T output) {
        const T gap = largest[i] - z, share = math::exp(-gap);
        losses[i] += t == output ? gap : 0;
        totals[i] += share;
        return share;
      });
      for (int64_t i = 0; i < count; ++i) losses[i] += math::log(totals[i]);
      each_score([&](T z, T t, int64_t i, T output) { return z / totals[i] - (t == output); });
      break;
    case GlmLoss::poisson:
      each_score([&](T z, T t, int64_t i, T) {
        const T mean = math::exp(z);
        losses[i] += mean - t * z;
        return mean - t;
      });
      break;
    case GlmLoss::gamma:
      each_score([&](T z, T t, int64_t i, T) {
        const T ratio = t * math::exp(-z);
        losses[i] += z + ratio;
        return 1 - ratio;
      });
      break;
    case GlmLoss::squared_hinge:
      each_score([&](T z, T t, int64_t i, T) {
        const T gap = max<T>(0, t > 0 ? 1 - z : 1 + z);
        losses[i] += max(t, -t) * gap * gap;
        return -2 * t * gap;
      });
  }
  for (int64_t output = 0; output <= model.outputs; ++output) {
    T* terms = output < model.outputs ? scores + output * count : losses;
    double sum = 0;
#pragma omp simd reduction(+ : sum)
    for (int64_t i = 0; i < count; ++i) sum += terms[i] *= T(weights[i]);
    sums[output] += sum;
  }
}

template <class T>
void fill_intercepts(const Glm& model, int64_t columns, int64_t count, T* scores) {
  for (int64_t output = 0; output < model.outputs; ++output) {
    const T intercept = model.parameters[model.outputs * columns + output];
    for (int64_t i = 0; i < count; ++i) scores[output * count + i] = intercept;
  }
}

// The same two products as GlmTiles, for short rows or many outputs.
template <class T>
struct GeneralProducts {
  const T* rows;
  int64_t count, columns, outputs, stride;

  void add_scores(const T* coefficients, T* scores) const {
    gemm<T>({outputs,
             count,
             columns,
             {coefficients, stride, 1},
             {rows, 1, columns},
             scores,
             count,
             nullptr,
             true});
  }
  void add_gradient(const T* slopes, T* gradient) const {
    gemm<T>({outputs,
             columns,
             count,
             {slopes, count, 1},
             {rows, columns, 1},
             gradient,
             stride,
             nullptr,
             true});
  }
};

template <class T, bool Centred, class Source>
void evaluate_dense(const Design& x, const Source* values, const Glm& model, double cycles,
                    double* result) {
  using Tiles = GlmTiles<T, Source, Centred>;
  // Rows whose terms are added in T before they go to the double-precision sums.
  constexpr int64_t kRun = 2048;
  // Whole tiles for both products.
  constexpr int64_t kUnit = 24;
  const int64_t k = model.outputs, d = x.columns, size = k * d;
  // Only the differences between a multinomial model's scores matter, and its slopes add up to
  // zero, so the last output needs no products.
  const int64_t free = k - (model.loss == GlmLoss::multinomial && k > 1);
  const int64_t stride = padded_stride<T>(round_up(d, 2 * kLanes<T>));
  // General products would need a centred copy, which costs more than one output's own products.
  const bool tiled = (d >= 3 * Tiles::kStrip && free <= 8 * Tiles::kOutputs) || (Centred && k == 1);
  // This block and the next share the cache with the coefficients and the gradient.
  const int64_t fitting = matmul::kLevel2Bytes / 3 / sizeof(T) / d / kUnit * kUnit;
  const int64_t height = min(max(fitting, kUnit), kMostRows);
  const Scratch<T> coefficients(free * stride), centre(Centred ? stride : 0);
  for (int64_t j = 0; Centred && j < stride; ++j) centre[j] = j < d ? model.centre[j] : 0;
  bool has_coefficients = false;  // X'y, and a fit's first step, need no scores.
  for (int64_t j = 0; j < size; ++j) has_coefficients |= model.parameters[j] != 0;
  for (int64_t output = 0; output < free; ++output) {
    const double *own = model.parameters + output * d, *last = model.parameters + size - d;
    for (int64_t j = 0; j < stride; ++j) {
      coefficients[output * stride + j] = j >= d ? 0 : free < k ? own[j] - last[j] : own[j];
    }
  }
  const auto add_rows = [&](int64_t begin, int64_t end, double* sums) {
    const Scratch<T> scores(k * height), gradient(free * stride),
        copy(Centred && !tiled ? height * d : 0);
    for (int64_t first = begin, pending = 0; first < end; first += height) {
      const int64_t count = min(height, end - first);
      const Source* rows = values + first * d;
      const auto add_block = [&](auto products) {
        fill_intercepts(model, d, count, scores.data());
        if (has_coefficients) products.add_scores(coefficients.data(), scores.data());
        differentiate(model, x.rows, first, count, scores.data(), sums + size);
        products.add_gradient(scores.data(), gradient.data());
      };
      if (!pending) __builtin_memset(gradient.data(), 0, free * stride * sizeof(T));
      if (tiled) {
        add_block(Tiles(rows, count, d, centre.data(), free, stride));
      } else if constexpr (Centred) {
        for (int64_t i = 0; i < count; ++i) {
#pragma omp simd
          for (int64_t j = 0; j < d; ++j) copy[i * d + j] = rows[i * d + j] - centre[j];
        }
        add_block(GeneralProducts<T>{copy.data(), count, d, free, stride});
      } else {
        add_block(GeneralProducts<T>{rows, count, d, free, stride});
      }
      pending += count;
      if (pending < kRun && first + count < end) continue;
      for (int64_t output = 0; output < free; ++output) {
        for (int64_t j = 0; j < d; ++j) sums[output * d + j] += gradient[output * stride + j];
      }
      pending = 0;
      check_interrupt();
    }
  };
  sum_over_rows(x.rows, size + k + 1, cycles, result, add_rows);
  for (int64_t output = 0; free < k && output < free; ++output) {
    for (int64_t j = 0; j < d; ++j) result[free * d + j] -= result[output * d + j];
  }
}

// One output at a time, so that only its coefficients compete for the cache.
void evaluate_sparse(const Design& x, const Glm& model, double cycles, double* result) {
  const DesignKernels& rows = table<DesignKernels>();
  const int64_t k = model.outputs, d = x.columns, size = k * d;
  sum_over_rows(
      x.rows, size + k + 1, cycles, result, [&](int64_t begin, int64_t end, double* sums) {
        const Scratch<double> scores(k * kMostRows);
        for (int64_t first = begin; first < end; first += kMostRows) {
          const int64_t count = min(kMostRows, end - first);
          fill_intercepts(model, d, count, scores.data());
          for (int64_t output = 0; output < k; ++output) {
            for (int64_t i = 0; i < count; ++i) {
              scores[output * count + i] += rows.dot(x, first + i, model.parameters + output * d);
            }
          }
          differentiate(model, x.rows, first, count, scores.data(), sums + size);
          for (int64_t output = 0; output < k; ++output) {
            for (int64_t i = 0; i < count; ++i) {
              const double slope = scores[output * count + i];
              if (slope != 0) rows.add(x, first + i, slope, sums + output * d);
            }
          }
        }
      });
}

// With a row of coefficients for each column, a stored value meets all outputs in a few vectors.
void evaluate_interleaved(const Design& x, const Glm& model, double cycles, double* result) {
  const int64_t k = model.outputs, d = x.columns, width = round_up(k, kLanes<double>);
  const Scratch<double> coefficients(d * width), totals(d * width + k + 1);
  for (int64_t j = 0; j < d; ++j) {
    for (int64_t output = 0; output < width; ++output) {
      coefficients[j * width + output] = output < k ? model.parameters[output * d + j] : 0;
    }
  }
  const auto add_rows = [&](int64_t begin, int64_t end, double* sums) {
    const Scratch<double> by_output(k * kMostRows), by_row(kMostRows * width);
    for (int64_t first = begin; first < end; first += kMostRows) {
      const int64_t count = min(kMostRows, end - first);
      const auto each_score = [&](auto visit) {
        for (int64_t output = 0; output < k; ++output) {
          for (int64_t i = 0; i < count; ++i) {
            visit(by_output[output * count + i], by_row[i * width + output]);
          }
        }
      };
      for (int64_t i = 0; i < count; ++i) {
        multiply_sparse_row(x, first + i, coefficients.data(), width, &by_row[i * width]);
      }
      fill_intercepts(model, d, count, by_output.data());
      each_score([](double& score, double product) { score += product; });
      differentiate(model, x.rows, first, count, by_output.data(), sums + d * width);
      each_score([](double slope, double& copy) { copy = slope; });
      for (int64_t i = 0; i < count; ++i) {
        add_outer_product(x, first + i, &by_row[i * width], width, sums);
      }
    }
  };
  sum_over_rows(x.rows, d * width + k + 1, cycles, totals.data(), add_rows);
  for (int64_t j = 0; j < d; ++j) {
    for (int64_t output = 0; output < k; ++output) {
      result[output * d + j] = totals[j * width + output];
    }
  }
  __builtin_memcpy(result + k * d, &totals[d * width], (k + 1) * sizeof(double));
}

void evaluate(const Design& x, const Glm& model, double* result) {
  const double cycles = model.outputs * (20.0 * x.rows + (x.starts ? 8 : 0.25) * x.stored());
  if (x.interleaves(model.outputs)) return evaluate_interleaved(x, model, cycles / 4, result);
  if (x.starts) return evaluate_sparse(x, model, cycles, result);
  with_dense_row(x, 0, [&]<class Source>(const Source* values) {
    if (model.centre) return evaluate_dense<double, true>(x, values, model, cycles, result);
    evaluate_dense<Source, false>(x, values, model, cycles, result);
  });
}

}  // namespace

EMERY_EXPORT(GlmKernels, {evaluate})

}  // namespace emery::EMERY_ISA
