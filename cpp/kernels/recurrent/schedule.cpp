#include "kernels/recurrent/schedule.h"

#include "core/host.h"
#include "core/parallel.h"
#include "core/scratch.h"
#include "kernels/denormals.h"
#include "kernels/gemm/matrix.h"
#include "kernels/gemm/methods.h"
#include "kernels/recurrent/lockstep.h"

namespace emery::EMERY_ISA::recurrent {
namespace {

// For the threads to meet, and then to fetch each row of which the others wrote a part.
constexpr double kMeetingCycles = 1500, kSharedRowCycles = 400, kSharedBytesPerCycle = 4;
// For one vector of one gate.
constexpr double kGateCycles = 15;
// About a millisecond: longer calls let other Python threads run, and look for Ctrl-C this often.
constexpr double kLongCycles = 3e6;

// One thread's cycles for a step of `rows` rows over `share` of the units.
double step_cycles(const RecurrentShape& shape, const StepWeights& weights, double rows,
                   double share) {
  const double all_bytes = 1.0 * weights.count * weights.item_size, bytes = all_bytes * share;
  const double bytes_per_cycle = bytes <= matmul::kLevel2Bytes ? 32
                                 : all_bytes <= kLevel3Bytes   ? 16
                                                               : 4;
  const double multiplying = rows * bytes / kVectorBytes / 2, fetching = bytes / bytes_per_cycle;
  const double gate_bytes = share * shape.gates() * shape.padded_hidden() * weights.item_size;
  return max(multiplying, fetching) + min(multiplying, fetching) / 4 +
         rows * gate_bytes / kVectorBytes * kGateCycles;
}

}  // namespace

Schedule::Schedule(const RecurrentShape& shape, const StepWeights& weights)
    : shape_(shape), slab_width_(shape.padded_hidden()) {
  const double rows = 1.0 * shape.rows / shape.steps;
  step_cycles_ = step_cycles(shape, weights, rows, 1);
  if (!weights.packed) return;

  const int64_t threads = threads_for(step_cycles_ * shape.steps * shape.directions);
  const auto width_for = [&](int64_t sharers) {
    const int64_t slabs = round_up(divide_up(shape.hidden, kWidestSlab), sharers);
    return round_up(divide_up(shape.hidden, slabs), weights.slab_unit);
  };
  sharing_ = kApart;
  slab_width_ = width_for(1);
  groups_ = min(shape.batch, threads % shape.directions ? threads : threads / shape.directions);
  const double apart =
      divide_up(shape.directions * groups_, threads) *
      step_cycles(shape, weights, rows * divide_up(shape.batch, groups_) / shape.batch, 1);

  const int64_t width = width_for(threads), slabs = divide_up(shape.hidden, width);
  const int64_t groups = max<int64_t>(1, min(shape.batch, threads / slabs));
  const double share = min(1.0, 1.0 * divide_up(slabs, threads) * width / shape.hidden);
  const double row_bytes = 1.0 * shape.gates() * shape.hidden * weights.item_size;
  const double meeting =
      kMeetingCycles + rows / groups * (kSharedRowCycles + row_bytes / kSharedBytesPerCycle);
  if (shape.directions * (step_cycles(shape, weights, rows / groups, share) + meeting) < apart) {
    sharing_ = kInStep;
    slab_width_ = width;
    groups_ = groups;
  } else if (rows >= 2 * kMostRows * groups_) {
    // A few sequences at a time keep their states in the cache, and let a slow core take fewer.
    groups_ = round_up(divide_up(shape.batch, kMostRows), groups_);
  }
}

// Groups have about as many rows each, so those of long sequences have fewer sequences.
int64_t Schedule::first_sequence(int64_t group) const {
  if (!shape_.first_rows || group == groups_) return shape_.batch * group / groups_;
  int64_t sequence = 0, length = shape_.steps;
  for (int64_t rows = 0; rows < shape_.rows * group / groups_; ++sequence, rows += length) {
    while (shape_.first_row(length) - shape_.first_row(length - 1) <= sequence) --length;
  }
  return sequence;
}

void Schedule::run(int64_t turns, FunctionRef<void(const Part&)> visit) const {
  const int64_t slabs = divide_up(shape_.hidden, slab_width_);
  const Scratch<int64_t> firsts(groups_ + 1);
  for (int64_t group = 0; group <= groups_; ++group) firsts[group] = first_sequence(group);

  const auto visit_group = [&](int64_t direction, int64_t turn, int64_t group, int64_t slab) {
    const int64_t last = firsts[group + 1];
    const int64_t rows = matmul::even_block(last - firsts[group], kMostRows, kTileRows);
    for (int64_t first = firsts[group]; first < last; first += rows) {
      visit({direction, turn, first, min(first + rows, last), slab});
    }
  };
  const int64_t between_checks = 1 + static_cast<int64_t>(kLongCycles / step_cycles_);
  // Only the calling thread hears Ctrl-C, and the others may have seconds of steps left.
  bool interrupted = false;
  const auto goes_on_after = [&](int64_t turn) {
    try {
      if ((turn + 1) % between_checks == 0) check_interrupt();
    } catch (...) {
      __atomic_store_n(&interrupted, true, __ATOMIC_RELAXED);
      throw;
    }
    return !__atomic_load_n(&interrupted, __ATOMIC_RELAXED);
  };
  const auto sweep_apart = [&](int64_t begin, int64_t end) {
    const FlushDenormals flush;
    for (int64_t item = begin; item < end; ++item) {
      for (int64_t turn = 0; turn < turns; ++turn) {
        for (int64_t slab = 0; slab < slabs; ++slab) {
          visit_group(item / groups_, turn, item % groups_, turn % 2 ? slabs - 1 - slab : slab);
        }
        if (!goes_on_after(turn)) return;
      }
    }
  };

  const double cycles = step_cycles_ * turns * shape_.directions;
  if (sharing_ == kSerial) {
    const LongCall unlocked(cycles >= kLongCycles);
    sweep_apart(0, shape_.directions);
  } else if (sharing_ == kApart) {
    const int64_t sweeps = shape_.directions * groups_;
    parallel_for(sweeps, cycles / sweeps, sweep_apart);
  } else {
    const int64_t items = slabs * groups_, team = min<int64_t>(items, threads_for(cycles));
    Lockstep lockstep(shape_.directions * turns, items);
    const auto work = [&](int64_t round, int64_t item) {
      visit_group(round / turns, round % turns, item % groups_, item / groups_);
    };
    parallel_for(team, cycles / team, [&](int64_t begin, int64_t end) {
      const FlushDenormals flush;
      lockstep.join(items * begin / team, items * end / team, work,
                    [&](int64_t round) { goes_on_after(round); });
    });
  }
}

}  // namespace emery::EMERY_ISA::recurrent
