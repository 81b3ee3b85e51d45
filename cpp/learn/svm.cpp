// Each round picks a working set of weights, optimises it by SMO on its own small kernel matrix,
// and only then computes whole kernel rows, in one product, for the weights that moved.

#include "learn/svm.h"

#include <atomic>
#include <chrono>
#include <type_traits>
#include <utility>

#include "core/error.h"
#include "core/host.h"
#include "core/integer.h"
#include "core/parallel.h"
#include "core/scratch.h"
#include "learn/kernel_matrix.h"

namespace emery {
namespace {

constexpr double kUnbounded = std::numeric_limits<double>::infinity();

void check_overflow(double value) {
  EMERY_CHECK_AS(Value, std::isfinite(value),
                 "SVM: the kernel's values overflow; scale the features, or lower gamma or degree");
}

// The latest rows of a kernel matrix, in a ring so that a batch is written where it will stay.
template <class T>
class RowCache {
 public:
  RowCache(int64_t width, double bytes)
      : width_(width),
        owners_(static_cast<size_t>(std::clamp<double>(bytes / sizeof(T) / width, 1, width)), -1),
        slots_(width, -1),
        values_(std::make_unique_for_overwrite<T[]>(owners_.size() * width)) {}

  const T* find(int32_t row) const {
    return slots_[row] < 0 ? nullptr : &values_[slots_[row] * width_];
  }

  // How many rows the next `claim` can take.
  size_t room() const { return owners_.size() - next_; }

  T* claim(std::span<const int32_t> rows) {
    T* values = &values_[next_ * width_];
    for (const int32_t row : rows) {
      if (owners_[next_] >= 0) slots_[owners_[next_]] = -1;
      owners_[next_] = row;
      slots_[row] = next_++;
    }
    if (room() == 0) next_ = 0;
    return values;
  }

 private:
  int64_t width_;
  int32_t next_ = 0;
  std::vector<int32_t> owners_, slots_;
  std::unique_ptr<T[]> values_;
};

// Chooses the weights to work on, and knows when to stop.
class WorkingSet {
 public:
  explicit WorkingSet(SvmProblem& problem) : problem_(problem), chosen_(problem.size) {}

  const std::vector<int32_t>& members() const { return members_; }
  double residual(int32_t i) const { return problem_.targets[i] - problem_.fitted[row(i)]; }
  int32_t row(int32_t i) const { return i < problem_.rows.count ? i : i % problem_.rows.count; }
  double largest_weight() const { return largest_weight_; }

  // Sets the intercept, and returns how far the weights are from optimal.
  double survey() {
    double highest = -kUnbounded, lowest = kUnbounded, free_sum = 0;
    int64_t free_count = 0;
    largest_weight_ = 0;
    for (int32_t i = 0; i < problem_.size; ++i) {
      const double value = residual(i);
      check_overflow(value);
      highest = std::max(highest, can_rise(i) ? value : -kUnbounded);
      lowest = std::min(lowest, can_fall(i) ? value : kUnbounded);
      largest_weight_ = std::max(largest_weight_, std::abs(problem_.weights[i]));
      if (is_free(i)) free_sum += value, ++free_count;
    }
    highest_ = highest, lowest_ = lowest;
    if (std::isinf(highest)) highest = std::isinf(lowest) ? 0 : lowest;
    if (std::isinf(lowest)) lowest = highest;
    problem_.intercept = free_count ? free_sum / free_count : (highest + lowest) / 2;
    return highest - lowest;
  }

  // Takes the worst offenders of the last survey on either side, and keeps some earlier members,
  // the free ones first: without those, successive rounds undo each other's work.
  void renew() {
    std::vector<int32_t> earlier;
    earlier.swap(members_);
    for (const int32_t i : earlier) chosen_[i] = false;
    if (problem_.size <= kSize) {
      for (int32_t i = 0; i < problem_.size; ++i) add(i);
      return;
    }
    add_offenders(true);
    add_offenders(false);
    for (const int32_t i : earlier) {
      if (is_free(i)) add(i);
    }
    for (const int32_t i : earlier) {
      if (problem_.weights[i] != 0) add(i);
    }
  }

 private:
  // The working set's kernel matrix should fit in L2.
  static constexpr int64_t kSize = 192, kOffenders = 48;

  bool can_rise(int32_t i) const { return problem_.weights[i] < problem_.upper[i]; }
  bool can_fall(int32_t i) const { return problem_.weights[i] > problem_.lower[i]; }
  bool is_free(int32_t i) const { return can_rise(i) & can_fall(i); }

  void add(int32_t i) {
    if (chosen_[i] || members_.size() == kSize) return;
    chosen_[i] = true;
    members_.push_back(i);
  }

  void add_offenders(bool rising) {
    std::vector<std::pair<double, int32_t>> best;
    double cutoff = rising ? -lowest_ : highest_;
    const auto trim = [&] {
      if (best.size() <= kOffenders) return;
      std::nth_element(best.begin(), best.begin() + kOffenders, best.end());
      cutoff = best[kOffenders].first;
      best.resize(kOffenders);
    };
    for (int32_t i = 0; i < problem_.size; ++i) {
      const double key = rising ? -residual(i) : residual(i);
      if (!((key < cutoff) & (rising ? can_rise(i) : can_fall(i)))) continue;
      best.emplace_back(key, i);
      if (best.size() == 4 * kOffenders) trim();
    }
    trim();
    for (const auto& offender : best) add(offender.second);
  }

  SvmProblem& problem_;
  std::vector<int32_t> members_;
  std::vector<char> chosen_;
  double highest_, lowest_, largest_weight_;
};

template <template <class> class Rows, class T>
class SvmSolver {
  using Columns =
      std::conditional_t<std::is_same_v<Rows<T>, Points<T>>, KernelColumns<T>, SparseKernelColumns>;

 public:
  SvmSolver(Rows<T> points, SvmProblem& problem, const SvmSettings& settings)
      : points_(points),
        problem_(problem),
        settings_(settings),
        working_(problem),
        columns_(points, problem.rows, settings.function, problem.rows.count),
        cache_(problem.rows.count, settings.cache_bytes),
        changes_(problem.rows.count) {
    std::fill_n(problem.weights, problem.size, 0.0);
    std::fill_n(problem.fitted, problem.rows.count, 0.0);
  }

  // Runs one round, or returns false if there is nothing more to do.
  bool advance() {
    const double gap = working_.survey();
    problem_.converged = gap < settings_.tolerance;
    // Residuals are sums of terms this large, whose rounding no further move could get below.
    const double noise =
        std::numeric_limits<double>::epsilon() * largest_diagonal_ * working_.largest_weight();
    if (problem_.converged || gap < noise || problem_.moves >= settings_.most_moves) return false;
    working_.renew();
    // Polishing a part is wasted while the whole is far from optimal.
    const bool whole = std::ssize(working_.members()) == problem_.size;
    const int64_t moves = optimise(std::max(settings_.tolerance / 2, whole ? 0 : gap / 10));
    problem_.moves += moves;
    update_fitted();
    return moves > 0;
  }

 private:
  std::vector<int32_t> points_of(std::span<const int32_t> rows) const {
    std::vector<int32_t> points;
    for (const int32_t row : rows) points.push_back(problem_.rows[row]);
    return points;
  }

  // Fills the kernel matrix among `rows`, from the cache where it can.
  void fill_kernel(const std::vector<int32_t>& rows, double* kernel, int64_t stride) const {
    const int64_t count = rows.size();
    std::vector<int32_t> missing;
    for (const int32_t row : rows) {
      if (!cache_.find(row)) missing.push_back(problem_.rows[row]);
    }
    const Scratch<T> computed(missing.size() * count);
    if (!missing.empty()) {
      const std::vector<int32_t> all = points_of(rows);
      const Columns among(points_, {all.data(), count}, settings_.function, missing.size());
      among.evaluate(points_, {missing.data(), std::ssize(missing)}, computed.data());
    }
    const T* next = computed.data();
    for (int64_t i = 0; i < count; ++i, kernel += stride) {
      if (const T* cached = cache_.find(rows[i])) {
        for (int64_t j = 0; j < count; ++j) kernel[j] = cached[rows[j]];
      } else {
        std::copy_n(next, count, kernel);
        next += count;
      }
      std::fill(kernel + count, kernel + stride, 0.0);
    }
  }

  int64_t optimise(double tolerance) {
    const std::vector<int32_t>& members = working_.members();
    const int64_t count = members.size(), size = round_up(count, SmoProblem::kPadding);
    std::vector<int32_t> rows;
    for (const int32_t i : members) rows.push_back(working_.row(i));
    const Scratch<double> kernel(size * size), vectors(5 * size);
    fill_kernel(rows, kernel.data(), size);
    std::fill_n(vectors.data(), 5 * size, 0.0);
    double *diagonal = vectors.data(), *lower = diagonal + size, *upper = lower + size;
    double *weights = upper + size, *residuals = weights + size;
    for (int64_t k = 0; k < count; ++k) {
      diagonal[k] = kernel[k * size + k];
      largest_diagonal_ = std::max(largest_diagonal_, std::abs(diagonal[k]));
      lower[k] = problem_.lower[members[k]];
      upper[k] = problem_.upper[members[k]];
      weights[k] = problem_.weights[members[k]];
      residuals[k] = working_.residual(members[k]);
    }
    check_overflow(largest_diagonal_);
    const int64_t moves = kernels<SmoKernels>().optimise(
        {size, kernel.data(), diagonal, lower, upper, weights, residuals}, tolerance,
        std::min(20 * size, settings_.most_moves - problem_.moves));
    for (int64_t k = 0; k < count; ++k) {
      changes_[rows[k]] += weights[k] - problem_.weights[members[k]];
      problem_.weights[members[k]] = weights[k];
    }
    return moves;
  }

  void update_fitted() {
    // Cached rows go first, since making room for the others may evict them.
    std::vector<std::pair<const T*, double>> terms;
    std::vector<int32_t> missing;
    std::vector<double> missing_changes;
    for (const int32_t i : working_.members()) {
      const int32_t row = working_.row(i);
      const double change = std::exchange(changes_[row], 0);
      if (change == 0) continue;
      if (const T* cached = cache_.find(row)) {
        terms.emplace_back(cached, change);
      } else {
        missing.push_back(row);
        missing_changes.push_back(change);
      }
    }
    add_rows(terms);
    for (size_t done = 0; done < missing.size();) {
      const auto batch =
          std::span(missing).subspan(done, std::min(cache_.room(), missing.size() - done));
      columns_.evaluate(points_, {points_of(batch).data(), std::ssize(batch)}, cache_.claim(batch));
      terms.clear();
      for (const int32_t row : batch) terms.emplace_back(cache_.find(row), missing_changes[done++]);
      add_rows(terms);
    }
  }

  void add_rows(const std::vector<std::pair<const T*, double>>& terms) {
    parallel_for(problem_.rows.count, terms.size() / 2.0, [&](int64_t begin, int64_t end) {
      for (const auto& [row, change] : terms) {
        kernels<KernelFunctionKernels<T>>().add_row(row + begin, change, problem_.fitted + begin,
                                                    end - begin);
      }
    });
  }

  Rows<T> points_;
  SvmProblem& problem_;
  const SvmSettings& settings_;
  WorkingSet working_;
  Columns columns_;
  RowCache<T> cache_;
  std::vector<double> changes_;  // Of each row's weights, since `fitted` was updated.
  double largest_diagonal_ = 0;
};

}  // namespace

// Problems run side by side if their whole kernel matrices fit in the cache together; otherwise
// one at a time has all the threads. They advance in slices of time, because only the calling
// thread can notice Ctrl-C, and it must not be left waiting for another's long problem.
template <template <class> class Rows, class T>
void solve_svms(Rows<T> points, std::span<SvmProblem> problems, const SvmSettings& settings) {
  using Clock = std::chrono::steady_clock;
  double entries = 1;
  for (const SvmProblem& problem : problems)
    entries = std::max(entries, std::pow(problem.rows.count, 2));
  const size_t most_active =
      std::clamp<double>(settings.cache_bytes / sizeof(T) / entries, 1, thread_count());
  const LongCall unlocked;
  std::vector<std::unique_ptr<SvmSolver<Rows, T>>> active;
  for (std::atomic<size_t> next = 0; next < problems.size() || !active.empty();) {
    const size_t waiting = problems.size() - std::min<size_t>(next, problems.size());
    active.resize(std::min(most_active, active.size() + waiting));
    const auto pause = Clock::now() + std::chrono::milliseconds(100);
    parallel_for(active.size(), 1e6, [&](int64_t begin, int64_t end) {
      for (auto& solver : std::span(active).subspan(begin, end - begin)) {
        do {
          if (!solver) {
            const size_t taken = next++;
            if (taken >= problems.size()) break;
            solver = std::make_unique<SvmSolver<Rows, T>>(points, problems[taken], settings);
          }
          if (!solver->advance()) solver.reset();
        } while (Clock::now() < pause);
      }
    });
    std::erase(active, nullptr);
  }
}

template void solve_svms(Points<float>, std::span<SvmProblem>, const SvmSettings&);
template void solve_svms(Points<double>, std::span<SvmProblem>, const SvmSettings&);
template void solve_svms(SparsePoints<double>, std::span<SvmProblem>, const SvmSettings&);

}  // namespace emery
