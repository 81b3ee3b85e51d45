// Chooses a method for a product and divides it among the threads. Whatever affects a result's
// bits (the order of its sums) follows from the shape and strides alone.

#include "kernels/gemm.h"

#include "core/parallel.h"
#include "core/scratch.h"
#include "kernels/denormals.h"
#include "kernels/gemm/matrix.h"
#include "kernels/gemm/methods.h"

namespace emery::EMERY_ISA {
namespace matmul {
namespace {

// The side of the largest block of c that a thread takes at once, and the most terms that it adds
// before Ctrl-C is noticed. Copying the operands costs such a block about 1%.
constexpr int64_t kLargestSide = 2048, kLargestDepth = 4096;

constexpr double kCallCycles = 100;

// An operand is searched for zeros only if, at this density, skipping them would save this much.
constexpr double kLowDensity = 0.2, kLeastSavedCycles = 5000;

enum class Method { tiles, skipping_zeros, dots_narrow_a, dots_narrow_b, vectors };

struct Plan {
  Method method;
  double cycles;
  bool transposed = false;  // Whether the method computes c' = b' a'.
};

// c' = b' a', written to `target`.
template <class T>
Gemm<T> transposed_product(const Gemm<T>& p, T* target = nullptr, int64_t stride = 0) {
  const bool accumulate = p.accumulate || p.bias;
  return {p.n, p.m, p.k, transposed(p.b), transposed(p.a), target, stride, nullptr, accumulate};
}

// Worth the extra copy of c where a is cheaper to pack than b, c is too narrow to fill a vector, or
// the zeros are in b. The bias is added when the plain product would add it, for the same bits.
template <class T>
void multiply_transposed(const Gemm<T>& p, void (*multiply)(const Gemm<T>&)) {
  const int64_t stride = padded_stride<T>(p.m);
  const Scratch<T> result(p.n * stride);
  if (p.accumulate) copy_matrix<T>({p.c, 1, p.c_row_stride}, p.n, p.m, result.data(), stride);
  for (int64_t j = 0; p.bias && j < p.n; ++j) {
    for (int64_t i = 0; i < p.m; i += kLanes<T>) {
      T* sums = &result[j * stride + i];
      store(sums, p.accumulate ? load(sums) + p.bias[j] : broadcast(p.bias[j]));
    }
  }
  multiply(transposed_product(p, result.data(), stride));
  copy_matrix<T>({result.data(), 1, stride}, p.m, p.n, p.c, p.c_row_stride);
}

template <class T>
Plan make_plan(const Gemm<T>& p) {
  if (p.m == 1 && p.n == 1 && p.a.column_stride == 1 && p.b.row_stride == 1) {
    return {Method::vectors, 2.0 * p.k / kLanes<T>};
  }
  Plan best{Method::tiles, tile_cycles(p)};
  const auto consider = [&](const Plan& plan) {
    if (plan.cycles < best.cycles) best = plan;
  };
  const double transposing = copy_cycles<T>(1, p.m, p.n) + kCallCycles;
  consider({Method::tiles, tile_cycles(transposed_product(p)) + transposing, true});
  if (p.b.row_stride == 1 && (p.m <= p.n || p.a.column_stride != 1)) {
    consider({Method::dots_narrow_a, dot_cycles(p, Narrow::a)});
  } else if (p.a.column_stride == 1) {
    consider({Method::dots_narrow_b, dot_cycles(p, Narrow::b)});
  }
  // Values may only decide between methods that give the same bits.
  if (best.method == Method::tiles && !(p.bias && p.accumulate)) {
    for (int transposed = 0; transposed < 2; ++transposed) {
      const Gemm<T> product = transposed ? transposed_product(p) : p;
      const double extra = transposed ? transposing : 0;
      if (skipping_cycles(product, kLowDensity) + extra + kLeastSavedCycles > best.cycles) continue;
      const double cycles = skipping_cycles(product, estimate_density(product));
      consider({Method::skipping_zeros, cycles + extra, transposed == 1});
    }
  }
  // Whatever the method, the matrices must pass through the caches.
  constexpr double kBytesPerCycle = 16;
  const double elements = 1.0 * p.k * (p.m + p.n) + 1.0 * p.m * p.n;
  best.cycles = max(best.cycles, elements * sizeof(T) / kBytesPerCycle);
  return best;
}

template <class T>
void follow(const Plan& plan, const Gemm<T>& p) {
  switch (plan.method) {
    case Method::tiles:
    case Method::skipping_zeros: {
      const auto multiply =
          plan.method == Method::tiles ? multiply_by_tiles<T> : multiply_skipping_zeros<T>;
      return plan.transposed ? multiply_transposed(p, multiply) : multiply(p);
    }
    case Method::dots_narrow_a:
      return multiply_by_dots(p, Narrow::a);
    case Method::dots_narrow_b:
      return multiply_by_dots(p, Narrow::b);
    case Method::vectors:
      return multiply_vectors(p);
  }
}

// c cut into `down` x `across` blocks of `rows` x `columns`.
struct Grid {
  int64_t rows, columns, down, across;
};

// Cuts c into blocks that `threads` threads finish soonest.
template <class T>
Grid make_grid(const Plan& plan, const Gemm<T>& p, int threads) {
  if (threads == 1 && max(p.m, p.n) <= kLargestSide) return {p.m, p.n, 1, 1};
  const int64_t row_unit = plan.transposed ? kTileColumns<T> : 4;
  // Each block reads its own rows of a and columns of b, which costs as much as this many more
  // columns and rows would; more for an operand that is packed.
  const bool skips = plan.method == Method::skipping_zeros, tiles = plan.method == Method::tiles;
  const double a_cost = skips ? 16 : plan.transposed ? 8 : 4;
  const double b_cost = skips ? 16 : tiles && !plan.transposed ? 8 : 4;
  // Where two threads write to one row of c, each one's prefetcher steals lines from the other.
  constexpr double kSharedRowCycles = 500;
  const double shared_row_cost = kSharedRowCycles * 2 * kLanes<T> / p.k;
  Grid best{};
  double soonest = __builtin_inf();
  for (int down = threads; down >= 1; --down) {
    if (threads % down) continue;
    const int64_t rows = even_block(divide_up(p.m, down), kLargestSide, row_unit);
    const int64_t columns =
        even_block(divide_up(p.n, threads / down), kLargestSide, kTileColumns<T>);
    const Grid grid{rows, columns, divide_up(p.m, rows), divide_up(p.n, columns)};
    const double height = min(rows, p.m) + b_cost;
    const double width = min(columns, p.n) + a_cost + (down < threads ? shared_row_cost : 0);
    const double time = divide_up(grid.down * grid.across, threads) * height * width;
    if (time < soonest) {
      soonest = time;
      best = grid;
    }
  }
  return best;
}

// Computes product(0) to product(count - 1), all with the strides, m and n of `model`.
template <class T>
void multiply_each(const Gemm<T>& model, int64_t count, FunctionRef<Gemm<T>(int64_t)> product) {
  const Plan plan = make_plan(model);
  const double cycles = plan.cycles + kCallCycles;
  // Whole products go to the threads when they divide evenly enough.
  const int threads = threads_for(cycles * count);
  const bool whole = count >= 8 * threads || static_cast<int>(count) % threads == 0;
  const Grid grid = make_grid(plan, model, whole ? 1 : threads);
  const int64_t blocks = grid.down * grid.across;
  parallel_for(count * blocks, cycles / blocks, [&](int64_t begin, int64_t end) {
    const FlushDenormals flush;
    for (int64_t item = begin; item < end; ++item) {
      if (blocks == 1) {
        follow(plan, product(item));
      } else {
        const int64_t i = item % blocks / grid.across * grid.rows;
        const int64_t j = item % grid.across * grid.columns;
        follow(plan, block_of(product(item / blocks), i, grid.rows, j, grid.columns));
      }
    }
  });
}

// How many parts to cut the sums into. A small c gives threads too little to share, and a long
// float32 sum drifts; parts cure both. A power of two divides evenly among the usual teams.
template <class T>
int64_t count_parts(const Gemm<T>& p) {
  constexpr int64_t kLeastDepth = 1024, kMostParts = 4096;
  constexpr int64_t kLargestResult = 1 << 16, kAllResults = 1 << 20;
  // A vector times a matrix stored term by term: only parts give each thread whole rows to read.
  const bool by_terms =
      (p.m == 1 && p.n > 1 && p.b.row_stride > 1) || (p.n == 1 && p.m > 1 && p.a.column_stride > 1);
  const int64_t depth = by_terms && p.m * p.n >= 256 ? kLeastDepth / 4 : kLeastDepth;
  if (p.k < 4 * depth || p.m * p.n > kLargestResult) return 1;
  const int64_t limit = min(min(p.k / depth, kMostParts), kAllResults / (p.m * p.n));
  return int64_t{1} << (63 - __builtin_clzll(limit));
}

// c = bias + the sum of `parts` consecutive m x n matrices, added in order in double precision.
template <class T>
void add_parts(const Gemm<T>& p, const T* results, int64_t parts) {
  constexpr int64_t kRun = 256;
  const int64_t size = p.m * p.n;
  const double cycles = (parts / 2.0 + 2) * min(kRun, size);
  parallel_for(divide_up(size, kRun), cycles, [&](int64_t begin, int64_t end) {
    for (int64_t first = begin * kRun; first < end * kRun; first += kRun) {
      const int64_t length = min(kRun, size - first);
      double totals[kRun] = {};
      for (int64_t part = 0; part < parts; ++part) {
        for (int64_t e = 0; e < length; ++e) totals[e] += results[part * size + first + e];
      }
      for (int64_t e = 0, i = first / p.n, j = first % p.n; e < length; ++e) {
        T& c = p.c[i * p.c_row_stride + j];
        c = static_cast<T>(totals[e] + (p.bias ? p.bias[j] : 0) + (p.accumulate ? c : 0));
        if (++j < p.n) continue;
        j = 0;
        ++i;
      }
    }
  });
}

template <class T>
void multiply_in_parts(const Gemm<T>& p, int64_t limit) {
  const int64_t depth = round_up(divide_up(p.k, limit), kCacheLine<T>);
  const int64_t parts = divide_up(p.k, depth);
  const Scratch<T> results(parts * p.m * p.n);
  const auto part = [&](int64_t index) {
    const Gemm<T> terms = terms_of(p, index * depth, depth);
    return Gemm<T>{p.m, p.n, terms.k, terms.a, terms.b, &results[index * p.m * p.n], p.n};
  };
  multiply_each<T>(part(0), parts, part);
  add_parts(p, results.data(), parts);
}

// Whether the products are so small that starting each would cost more than interleaving them.
template <class T>
bool prefers_lanes(const Gemm<T>& p, int64_t count) {
  if (p.bias || p.accumulate || count < kLanes<T>) return false;
  const double together = lanewise_cycles(p) * divide_up(count, kGroupMembers<T>);
  return together < (make_plan(p).cycles + kCallCycles) * count;
}

template <class T>
void multiply_in_groups(const Gemm<T>& first, const GemmOffsets* offsets, int64_t count) {
  constexpr int64_t kSize = kGroupMembers<T>;
  parallel_for(divide_up(count, kSize), lanewise_cycles(first), [&](int64_t begin, int64_t end) {
    const FlushDenormals flush;
    multiply_lanewise(first, offsets + begin * kSize, min(end * kSize, count) - begin * kSize);
  });
}

// An axis of one element may have any stride; call it contiguous.
template <class T>
Gemm<T> with_plain_strides(Gemm<T> p) {
  if (p.m == 1) p.a.row_stride = 1;
  if (p.n == 1) p.b.column_stride = 1;
  if (p.k == 1) p.a.column_stride = p.b.row_stride = 1;
  return p;
}

template <class T>
void gemm_batch(const Gemm<T>& product, const GemmOffsets* offsets, int64_t count) {
  if (product.m == 0 || product.n == 0 || count == 0) return;
  const Gemm<T> first = with_plain_strides(product);
  const auto member = [&](int64_t index) {
    Gemm<T> one = first;
    one.a.data += offsets[index].a;
    one.b.data += offsets[index].b;
    one.c += offsets[index].c;
    return one;
  };
  if (first.k == 0) {
    for (int64_t index = 0; index < count; ++index) add_parts<T>(member(index), nullptr, 0);
  } else if (prefers_lanes(first, count)) {
    multiply_in_groups(first, offsets, count);
  } else if (const int64_t parts = count_parts(first); parts > 1) {
    const auto run = [&](int64_t begin, int64_t end) {
      for (int64_t index = begin; index < end; ++index) multiply_in_parts(member(index), parts);
    };
    count < 8 * thread_count() ? run(0, count) : parallel_for(count, make_plan(first).cycles, run);
  } else {
    for (int64_t k = 0; k < first.k; k += kLargestDepth) {
      multiply_each<T>(terms_of(first, k, kLargestDepth), count,
                       [&](int64_t index) { return terms_of(member(index), k, kLargestDepth); });
    }
  }
}

template <class T>
constexpr GemmKernels<T> kTable{gemm<T>, gemm_batch<T>};

}  // namespace
}  // namespace matmul

template <class T>
void gemm(const Gemm<T>& product) {
  constexpr GemmOffsets kNone{};
  matmul::gemm_batch(product, &kNone, 1);
}

template void gemm(const Gemm<float>&);
template void gemm(const Gemm<double>&);

EMERY_EXPORT_REAL(GemmKernels, matmul::kTable)

}  // namespace emery::EMERY_ISA
