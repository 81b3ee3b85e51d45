#include "kernels/boosting_loss.h"

#include "core/integer.h"
#include "core/parallel.h"
#include "core/scratch.h"
#include "kernels/math.h"

namespace emery::EMERY_ISA {
namespace {

constexpr int64_t kBlockRows = 512;

struct Terms {
  double loss, gradient, hessian;
};

// `terms_of(score, target, row within the block)` describes one column of one block.
template <class TermsOf>
double write_column(const BoostingProblem& p, int64_t column, int64_t first, int64_t count,
                    TermsOf terms_of) {
  const int64_t offset = column * p.rows + first;
  const double *scores = p.scores + offset, *targets = p.targets + first;
  const double* const weights = p.weights + first;
  float *gradients = p.gradients + offset, *hessians = p.hessians + offset;
  double sum = 0;
#pragma omp simd reduction(+ : sum)
  for (int64_t i = 0; i < count; ++i) {
    const auto [loss, gradient, hessian] = terms_of(scores[i], targets[i], i);
    sum += weights[i] * loss;
    gradients[i] = weights[i] * gradient;
    hessians[i] = weights[i] * hessian;
  }
  return sum;
}

double write_multiclass(const BoostingProblem& p, int64_t first, int64_t count) {
  double largest[kBlockRows], normaliser[kBlockRows], sum = 0;
  for (int64_t i = 0; i < count; ++i) largest[i] = p.scores[first + i], normaliser[i] = 0;
  for (int64_t column = 1; column < p.columns; ++column) {
    const double* const scores = p.scores + column * p.rows + first;
    for (int64_t i = 0; i < count; ++i) largest[i] = max(largest[i], scores[i]);
  }
  for (int64_t column = 0; column < p.columns; ++column) {
    const double* const scores = p.scores + column * p.rows + first;
    for (int64_t i = 0; i < count; ++i) normaliser[i] += math::exp(scores[i] - largest[i]);
  }
  for (int64_t i = 0; i < count; ++i) normaliser[i] = largest[i] + math::log(normaliser[i]);
  for (int64_t column = 0; column < p.columns; ++column) {
    const double label = column;
    sum += write_column(p, column, first, count, [&](double score, double target, int64_t i) {
      const double surprise = normaliser[i] - score, chance = math::exp(-surprise);
      const double hit = target == label ? 1 : 0;
      return Terms{hit * surprise, chance - hit, chance * (1 - chance)};
    });
  }
  return sum;
}

double write_block(const BoostingProblem& p, int64_t first, int64_t count) {
  const auto write = [&](auto terms_of) { return write_column(p, 0, first, count, terms_of); };
  switch (p.loss) {
    case BoostingLoss::kSquaredError:
      return write([](double score, double target, int64_t) {
        return Terms{(score - target) * (score - target) / 2, score - target, 1};
      });
    case BoostingLoss::kQuantile:
      return write([quantile = p.quantile](double score, double target, int64_t) {
        const double slope = target >= score ? -quantile : 1 - quantile;
        return Terms{slope * (score - target), slope, 1};
      });
    case BoostingLoss::kPoisson:
      return write([](double score, double target, int64_t) {
        const double mean = math::exp(score);
        return Terms{mean - target * score, mean - target, mean};
      });
    case BoostingLoss::kGamma:
      return write([](double score, double target, int64_t) {
        const double ratio = target * math::exp(-score);
        return Terms{score + ratio, 1 - ratio, ratio};
      });
    case BoostingLoss::kBinary:
      return write([](double score, double target, int64_t) {
        const double odds = math::exp(-__builtin_fabs(score)), likelier = 1 / (1 + odds);
        const double chance = score >= 0 ? likelier : odds * likelier;
        return Terms{max(score, 0.0) - target * score - math::log(likelier), chance - target,
                     odds * likelier * likelier};
      });
    case BoostingLoss::kMulticlass:
      break;
  }
  return write_multiclass(p, first, count);
}

double differentiate(const BoostingProblem& p) {
  const int64_t blocks = divide_up(p.rows, kBlockRows);
  const Scratch<double> sums(blocks);
  parallel_for(blocks, 10.0 * kBlockRows * p.columns, [&](int64_t begin, int64_t end) {
    for (int64_t block = begin; block < end; ++block) {
      const int64_t first = block * kBlockRows;
      sums[block] = write_block(p, first, min(kBlockRows, p.rows - first));
    }
  });
  double sum = 0;
  for (int64_t block = 0; block < blocks; ++block) sum += sums[block];
  return sum;
}

}  // namespace

EMERY_EXPORT(BoostingLossKernels, {differentiate})

}  // namespace emery::EMERY_ISA
