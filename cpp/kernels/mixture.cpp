// With few features, a block's moments are summed with its rows still along the lanes. With many,
// most responsibilities are negligible, so the rows are taken one by one and those are skipped.

#include "kernels/mixture.h"

#include "core/host.h"
#include "kernels/denormals.h"
#include "kernels/gram.h"
#include "kernels/mixture_block.h"
#include "kernels/row_shards.h"

namespace emery::EMERY_ISA {
namespace {

template <class T>
class MixturePass {
 public:
  MixturePass(Points<T> points, const Mixture<T>& mixture)
      : values_(points.data),
        rows_(points.count),
        features_(points.features),
        components_(mixture.components),
        mixture_(mixture),
        tied_means_(is(Covariance::tied) ? components_ * features_ : 0) {
    if (!is(Covariance::tied) || !mixture.factors) return;
    const Scratch<T> shifted(components_ * features_);
    for (int64_t i = 0; i < components_ * features_; ++i) {
      shifted[i] = mixture.means[i] - mixture.means[i % features_];
    }
    gemm<T>({components_,
             features_,
             features_,
             {shifted.data(), features_, 1},
             {mixture.factors, 1, features_},
             tied_means_.data(),
             features_});
  }

  void score(const MixtureScores<T>& out) const {
    const int64_t height = Block::capacity(features_);
    const auto write = [&](Block& block, int64_t first, int64_t count) {
      block.score();
      if (out.labels) return write_labels(block, count, out.labels + first);
      T log_densities[Block::kMostRows];
      block.normalise(log_densities);
      if (out.log_densities)
        __builtin_memcpy(out.log_densities + first, log_densities, count * sizeof(T));
      if (!out.responsibilities) return;
      transpose_matrix(block.shares(0), block.width(), out.responsibilities + first * components_,
                       components_, components_, count);
    };
    parallel_for(divide_up(rows_, height), cycles(min(height, rows_)),
                 [&](int64_t begin, int64_t end) {
                   for_blocks(begin * height, min(end * height, rows_), write);
                 });
  }

  double sum_moments(const MixtureMoments<T>& task) const {
    const int64_t squares = is(Covariance::diagonal) ? features_ : features_ * features_;
    const bool by_gram = features_ > kFewFeatures && !is(Covariance::diagonal);
    // Each component's total, first and second moments, and at the end the log-likelihood.
    const int64_t each = 1 + features_ + (by_gram ? 0 : squares), size = components_ * each + 1;
    // The Gram kernel needs a run of weights for each component: 8 MB of them, or a long run.
    const int64_t run = by_gram ? min(rows_, max<int64_t>((1 << 20) / components_, 4096)) : rows_;
    const Scratch<double> sums(size), weights(by_gram ? components_ * run : 0);
    const auto seconds = [&](int64_t k) {
      return task.seconds + (is(Covariance::tied) ? 0 : k * squares);
    };
    __builtin_memset(task.totals, 0, components_ * sizeof(double));
    __builtin_memset(task.firsts, 0, components_ * features_ * sizeof(double));
    __builtin_memset(task.seconds, 0,
                     (seconds(components_ - 1) + squares - task.seconds) * sizeof(double));

    const LongCall unlocked;  // No one of the many Gram matrices may be long enough to open it.
    double likelihood = 0;
    for (int64_t start = 0; start < rows_; start += run) {
      const int64_t length = min(run, rows_ - start);
      const auto add_rows = [&](int64_t begin, int64_t end, double* own) {
        for_blocks(start + begin, start + end, [&](Block& block, int64_t first, int64_t count) {
          own[size - 1] += share_out(block, task, first, count);
          for (int64_t k = 0; k < components_; ++k) {
            const T* centre = task.centres + k * features_;
            if (features_ <= kFewFeatures) {
              add_by_lanes(block, block.shares(k), centre, own + k * each);
            } else {
              add_by_rows(first, count, block.shares(k), centre, own + k * each,
                          by_gram ? &weights[k * run + first - start] : nullptr);
            }
          }
        });
      };
      sum_over_rows(length, size, cycles(length), sums.data(), add_rows);
      likelihood += sums[size - 1];
      for (int64_t k = 0; k < components_; ++k) {
        const double* own = &sums[k * each];
        task.totals[k] += own[0];
        add(own + 1, features_, task.firsts + k * features_);
        if (by_gram) {
          check_interrupt();
          add_gram(start, length, &weights[k * run], task.centres + k * features_, seconds(k));
        } else {
          add(own + 1 + features_, squares, seconds(k));
        }
      }
    }
    return likelihood;
  }

 private:
  using Block = MixtureBlock<T>;
  static constexpr int64_t kFewFeatures = 20;
  // A responsibility falls exponentially with the squared distance that it multiplies, so one this
  // far below the precision changes no sum.
  static constexpr T kNegligible = math::kSingle<T> ? 1e-10 : 1e-20;

  bool is(Covariance covariance) const { return mixture_.covariance == covariance; }

  double cycles(int64_t rows) const {
    const double products = is(Covariance::diagonal) ? 0 : features_ * features_ / 4.0;
    return rows * components_ * (products + 2 * features_ + 30) / kLanes<T>;
  }

  static void add(const double* terms, int64_t count, double* sums) {
    for (int64_t i = 0; i < count; ++i) sums[i] += terms[i];
  }

  void for_blocks(int64_t begin, int64_t end,
                  FunctionRef<void(Block&, int64_t, int64_t)> body) const {
    Block block(features_, mixture_, tied_means_.data());
    for (int64_t first = begin, height = Block::capacity(features_); first < end; first += height) {
      check_interrupt();
      const FlushDenormals flush;
      const int64_t count = min(height, end - first);
      block.read(values_ + first * features_, count);
      body(block, first, count);
    }
  }

  // A row whose scores have all overflowed gets -1.
  void write_labels(const Block& block, int64_t count, int64_t* labels) const {
    for (int64_t i = 0; i < count; i += kLanes<T>) {
      Vec<T> peak = broadcast(-math::kInfinity<T>);
      auto best = peak == peak;
      for (int k = 0; k < components_; ++k) {
        const Vec<T> other = load(block.scores(k) + i);
        best = other > peak ? k : best;
        peak = other > peak ? other : peak;
      }
      for (int lane = 0; lane < min<int64_t>(kLanes<T>, count - i); ++lane)
        labels[i + lane] = best[lane];
    }
  }

  // Sets the block's responsibilities, with none for spare lanes, and returns its log-likelihood.
  double share_out(const Block& block, const MixtureMoments<T>& task, int64_t first,
                   int64_t count) const {
    double likelihood = 0;
    if (task.labels) {
      for (int32_t k = 0; k < components_; ++k) {
        for (int64_t i = 0; i < count; ++i) block.shares(k)[i] = task.labels[first + i] == k;
      }
    } else if (task.responsibilities) {
      transpose_matrix(task.responsibilities + first * components_, components_, block.shares(0),
                       block.width(), count, components_);
    } else {
      T log_densities[Block::kMostRows];
      block.score();
      block.normalise(log_densities);
#pragma omp simd reduction(+ : likelihood)
      for (int64_t i = 0; i < count; ++i) likelihood += log_densities[i];
    }
    for (int64_t k = 0; k < components_; ++k) {
      for (int64_t i = count; i < block.width(); ++i) block.shares(k)[i] = 0;
    }
    return likelihood;
  }

  // The sum of term(i) over the vectors of a block.
  [[gnu::always_inline]] static T sum_block(int64_t width, auto term) {
    Vec<T> sums[Block::kChains] = {};
    for (int64_t i = 0; i < width; i += Block::kUnit) {
#pragma GCC unroll 4
      for (int v = 0; v < Block::kChains; ++v) sums[v] += term(i + v * kLanes<T>);
    }
    return sum_lanes((sums[0] + sums[1]) + (sums[2] + sums[3]));
  }

  void add_by_lanes(const Block& block, const T* shares, const T* centre, double* sums) const {
    const int64_t width = block.width();
    const T total = sum_block(width, [&](int64_t i) { return load(shares + i); });
    if (total < kNegligible) return;
    sums[0] += total;
    block.centre_on(centre);
    double* seconds = sums + 1 + features_;
    alignas(kVectorBytes) T weighted[Block::kMostRows];
    for (int64_t a = 0; a < features_; ++a) {
      const T* own = block.centred(a);
      sums[1 + a] += sum_block(width, [&](int64_t i) {
        const Vec<T> term = load(shares + i) * load(own + i);
        store(weighted + i, term);
        return term;
      });
      const auto product = [&](const T* other) {
        return sum_block(width, [&](int64_t i) { return load(weighted + i) * load(other + i); });
      };
      if (is(Covariance::diagonal)) {
        seconds[a] += product(own);
        continue;
      }
      for (int64_t b = 0; b <= a; ++b) {
        seconds[b * features_ + a] = seconds[a * features_ + b] += product(block.centred(b));
      }
    }
  }

  // Given `weights`, records the responsibilities there and leaves out the second moments.
  void add_by_rows(int64_t first, int64_t count, const T* shares, const T* centre, double* sums,
                   double* weights) const {
    const int64_t features = features_;
    double *firsts = sums + 1, *seconds = firsts + features;
    int32_t chosen[Block::kMostRows], kept = 0;
    for (int32_t i = 0; i < count; ++i) {
      chosen[kept] = i;
      kept += shares[i] >= kNegligible;
    }
    if (weights) __builtin_memset(weights, 0, count * sizeof(double));
    for (int32_t at = 0; at < kept; ++at) {
      const T* row = values_ + (first + chosen[at]) * features;
      const double weight = shares[chosen[at]];
      sums[0] += weight;
      if (weights) weights[chosen[at]] = weight;
#pragma omp simd
      for (int64_t j = 0; j < features; ++j) firsts[j] += weight * (row[j] - centre[j]);
      if (weights) continue;
#pragma omp simd
      for (int64_t j = 0; j < features; ++j) {
        const double z = row[j] - centre[j];
        seconds[j] += weight * z * z;
      }
    }
  }

  void add_gram(int64_t first, int64_t count, const double* weights, const T* centre,
                double* seconds) const {
    Design x{count, features_, nullptr, nullptr, nullptr, nullptr};
    if constexpr (math::kSingle<T>) {
      x.singles = values_ + first * features_;
    } else {
      x.doubles = values_ + first * features_;
    }
    const Scratch<double> origin(features_), products(features_ * features_);
    for (int64_t j = 0; j < features_; ++j) origin[j] = centre[j];
    table<GramKernels>().gram(x, origin.data(), weights, products.data());
    add(products.data(), features_ * features_, seconds);
  }

  const T* values_;
  int64_t rows_, features_, components_;
  const Mixture<T>& mixture_;
  Scratch<T> tied_means_;
};

template <class T>
void score_mixture(Points<T> points, const Mixture<T>& mixture, const MixtureScores<T>& scores) {
  MixturePass<T>(points, mixture).score(scores);
}

template <class T>
double sum_mixture_moments(Points<T> points, const Mixture<T>& mixture,
                           const MixtureMoments<T>& moments) {
  return MixturePass<T>(points, mixture).sum_moments(moments);
}

template <class T>
constexpr MixtureKernels<T> kMixtureTable{score_mixture<T>, sum_mixture_moments<T>};

}  // namespace

EMERY_EXPORT_REAL(MixtureKernels, kMixtureTable)

}  // namespace emery::EMERY_ISA
