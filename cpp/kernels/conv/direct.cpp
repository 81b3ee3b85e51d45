#include "kernels/conv/direct.h"

#include "core/parallel.h"
#include "kernels/conv/product.h"
#include "kernels/conv/shards.h"
#include "kernels/conv/window.h"
#include "kernels/denormals.h"

namespace emery::EMERY_ISA::conv {
namespace {

// Each block gathers its filters afresh, which a hundred cells repay. Past a thousand nothing is
// gained, and the buffers only move further from the core.
constexpr int64_t kFewestCells = 96;
constexpr int64_t kMostCells = 1024;
// Scattering and adding up a shard's sums costs as much as ten cells.
constexpr int64_t kShardCells = 512;
// Enough target vectors to repay gathering the source for them.
constexpr int64_t kMostTargetVectors = 32;
// Lanewise, each source channel takes a whole vector of the window.
constexpr int64_t kMostLanewiseSources = 8;
// A product for one tap has only source channels for its depth.
constexpr int64_t kTapwiseSources = 64;
// The most that a window may take with its padding, which need not fit in cache.
constexpr int64_t kPaddedBytes = 4 << 20;

// The window slots that one more cell adds: with a huge stride and dilation, too many to count.
double slots_per_cell(const Pass& pass) {
  const auto step = [](const Axis& a) { return static_cast<double>(min(a.stride, a.reach())); };
  return step(pass.rows) * step(pass.columns);
}

// The share of a pass's products whose source is not padding.
double unpadded_share(const Pass& pass) {
  const auto share = [](const Axis& axis) {
    int64_t count = 0;
    for (int64_t tap = 0; tap < axis.taps; ++tap) {
      count += axis.unpadded({0, axis.cells()}, tap).count;
    }
    return static_cast<double>(count) / static_cast<double>(axis.taps * axis.cells());
  };
  return share(pass.rows) * share(pass.columns);
}

// The cost of a product for each tap, on just the cells that it does not pad, relative to one
// product for all taps. It is lower where the image is hardly larger than the filter.
double tapwise_cost(const Pass& pass) {
  constexpr double kStepsToStartTile = 10;
  const double depth = static_cast<double>(
      min(pass.sources, pass.lanewise() ? kMostLanewiseSources : kTapwiseSources));
  return unpadded_share(pass) * (1.1 + kStepsToStartTile / depth);
}

// Whether each source channel has a window's vector to itself.
template <class T>
bool keeps_apart(const Pass& pass) {
  return pass.lanewise() || pass.planar<T>();
}

template <class T>
int64_t window_vectors(const Pass& pass, int64_t sources) {
  return keeps_apart<T>(pass) ? sources : divide_up(sources, kLanes<T>);
}

// The room that some source channels take in each slot of a window, in whole vectors.
template <class T>
double slot_size(const Pass& pass, int64_t sources) {
  return static_cast<double>(window_vectors<T>(pass, sources)) / (pass.planar<T>() ? kLanes<T> : 1);
}

template <class T>
Window<T> source_window(const Pass& pass, const Block& largest, int64_t sources) {
  return Window<T>(pass.rows, pass.columns, largest, window_vectors<T>(pass, sources),
                   pass.planar<T>() ? Access::read_planar : Access::read);
}

// For blocks whose windows hold this many vectors of channels.
template <class T>
Grid make_grid(const Pass& pass, double source_vectors, int64_t target_vectors) {
  const double cell_bytes =
      (source_vectors * slots_per_cell(pass) + target_vectors * pass.phases()) * kVectorBytes;
  const double wanted =
      min<double>(max<double>(kBlockBytes / cell_bytes, 3 * kTileRows), kMostCells);
  // Around a small image lies its padding: a filter's reach, or a copy for each tap.
  const auto padded = [](const Axis& a) {
    return min(divide_up(a.reach(), a.cells() * a.stride) + 1, a.taps);
  };
  const double allowed = kPaddedBytes / cell_bytes;
  const double allowed_images = allowed / padded(pass.rows) / padded(pass.columns) / pass.cells();
  const double cells = min(min(wanted, allowed), max(allowed_images, 1.0) * pass.cells());
  return {.images = divide_up(pass.images, pass.per_vector<T>().image),
          .rows = pass.rows.cells(),
          .columns = pass.columns.cells(),
          .most_cells = max<int64_t>(static_cast<int64_t>(cells), 1),
          // A lower band would share more rows with its neighbours than it has of its own.
          .least_rows = min<int64_t>(divide_up(pass.rows.reach(), pass.rows.stride), 8),
          .overhead = kTileRows};
}

template <class T>
Window<T> target_window(const Pass& pass, const Block& largest, int64_t vectors, Access access) {
  const auto axis = [](const Axis& a) { return tiled_axis(a.target, a.phases(), a.spread); };
  return Window<T>(axis(pass.rows), axis(pass.columns), largest, vectors, access);
}

// The taps sorted by the phase that they feed. Those that feed none inside the target come last.
class PhaseTaps {
 public:
  explicit PhaseTaps(const Pass& pass) : places_(pass.taps()), starts_(pass.phases() + 2) {
    const int64_t phases = pass.phases();
    for (int64_t phase = 0; phase < phases + 2; ++phase) starts_[phase] = 0;
    const auto phase_of = [&](int64_t tap) {
      const int64_t y = pass.rows.phase(tap / pass.columns.taps);
      const int64_t x = pass.columns.phase(tap % pass.columns.taps);
      const bool inside = y < pass.rows.phases() && x < pass.columns.phases();
      return inside ? y * pass.columns.phases() + x : phases;
    };
    for (int64_t tap = 0; tap < pass.taps(); ++tap) places_[tap] = starts_[phase_of(tap) + 1]++;
    for (int64_t phase = 0; phase <= phases; ++phase) {
      most_ = max(most_, starts_[phase + 1]);
      starts_[phase + 1] += starts_[phase];
    }
    for (int64_t tap = 0; tap < pass.taps(); ++tap) places_[tap] += starts_[phase_of(tap)];
    feeding_ = starts_[phases];
  }

  const int64_t* places() const { return places_.data(); }
  Range operator[](int64_t phase) const {
    return {starts_[phase], starts_[phase + 1] - starts_[phase]};
  }
  bool feeds_target(int64_t tap) const { return places_[tap] < feeding_; }
  int64_t most() const { return most_; }

 private:
  Scratch<int64_t> places_, starts_;
  int64_t most_ = 0, feeding_;
};

// One thread's buffers for a pass. A block takes its source channels a chunk at a time, so that the
// filters of one chunk and one panel of target vectors stay in L1 while all cells go past them.
template <class T>
class PassWorker {
 public:
  PassWorker(const Pass& pass, const PassArrays<T>& arrays, const PhaseTaps& taps, Split chunks,
             bool tapwise, const Block& largest, int64_t target_vectors)
      : pass_(pass),
        arrays_(arrays),
        taps_(taps),
        chunks_(chunks),
        tapwise_(tapwise),
        per_vector_(pass.per_vector<T>().channel),
        filter_stride_(staggered<T>(chunks.size * pass.taps())),
        source_(source_window<T>(pass, largest, chunks.size)),
        target_(target_window<T>(pass, largest, target_vectors, Access::write)),
        layout_(pass, chunks.size, taps.places()),
        filters_(kTileVectors * filter_stride_),
        source_cells_(largest.cells()),
        target_cells_(largest.cells()),
        steps_(chunks.size * pass.taps()) {}

  void compute(const Block& block, int64_t group, Range targets) {
    if (source_.move_to(block)) {
      source_.list_cells(source_cells_.data());
      listed_sources_ = 0;
    }
    if (target_.move_to(block)) target_.list_cells(target_cells_.data());

    for (int64_t chunk = 0; chunk < chunks_.count; ++chunk) {
      const Range sources = chunks_[chunk];
      gather_sources(group, sources);
      for (int64_t first = 0; first * per_vector_ < targets.count; first += kTileVectors) {
        // With one chunk no sum outlives its panel, so all panels use the same memory.
        const Range vectors{
            chunks_.count > 1 ? first : 0,
            min<int64_t>(kTileVectors, divide_up(targets.count, per_vector_) - first)};
        const Index target{0, group, targets.first + first * per_vector_};
        gather_filters(sources, target, vectors.count);
        tapwise_ ? multiply_taps(block, sources, vectors)
                 : multiply_phases(block, sources, vectors);
        if (chunk + 1 == chunks_.count) scatter_panel(target, vectors);
      }
    }
  }

 private:
  void gather_sources(int64_t group, Range sources) {
    source_.gather(pass_.source_planes(arrays_.source), group, sources.first,
                   window_vectors<T>(pass_, sources.count));
    if (listed_sources_ == sources.count) return;
    listed_sources_ = sources.count;
    for (int64_t y = 0, tap = 0; y < pass_.rows.taps; ++y) {
      for (int64_t x = 0; x < pass_.columns.taps; ++x, ++tap) {
        list_channels<T>(sources.count, source_.vector_stride(), source_.tap_offset(y, x),
                         keeps_apart<T>(pass_),
                         steps_.data() + taps_.places()[tap] * sources.count);
      }
    }
  }

  void gather_filters(Range sources, Index target, int64_t vectors) {
    for (int64_t v = 0; v < vectors; ++v, target.channel += per_vector_) {
      layout_.gather(arrays_.weight, target, sources, filters_.data() + v * filter_stride_);
    }
  }

  void multiply_phases(const Block& block, Range sources, Range vectors) {
    for (int64_t y = 0, phase = 0; y < pass_.rows.phases(); ++y) {
      for (int64_t x = 0; x < pass_.columns.phases(); ++x, ++phase) {
        const bool started = sources.first > 0;
        if (started && taps_[phase].count == 0) continue;
        multiply_cells(block.cells(), taps_[phase], sources, vectors, target_.tap_offset(y, x),
                       started);
      }
    }
  }

  void multiply_taps(const Block& block, Range sources, Range vectors) {
    for (int64_t v = vectors.first; sources.first == 0 && v < vectors.end(); ++v) target_.clear(v);
    for (int64_t y = 0, tap = 0; y < pass_.rows.taps; ++y) {
      const Range rows = pass_.rows.unpadded(block.rows, y);
      for (int64_t x = 0; x < pass_.columns.taps; ++x, ++tap) {
        const Range columns = pass_.columns.unpadded(block.columns, x);
        const int64_t cells = block.images.count * rows.count * columns.count;
        if (cells == 0 || !taps_.feeds_target(tap)) continue;
        source_.list_cells(rows, columns, source_cells_.data());
        target_.list_cells(rows, columns, target_cells_.data());
        multiply_cells(cells, {taps_.places()[tap], 1}, sources, vectors,
                       target_.tap_offset(pass_.rows.phase(y), pass_.columns.phase(x)), true);
      }
    }
  }

  // Applies the taps in `places` to the cells that were listed last.
  void multiply_cells(int64_t cells, Range places, Range sources, Range vectors,
                      int64_t phase_offset, bool accumulate) {
    multiply<T>({.rows = cells,
                 .depth = places.count * sources.count,
                 .vectors = vectors.count,
                 .a = source_.vector(0),
                 .a_rows = source_cells_.data(),
                 .a_steps = steps_.data() + places.first * sources.count,
                 .b = filters_.data() + places.first * sources.count * kLanes<T>,
                 .b_stride = filter_stride_,
                 .c = target_.vector(vectors.first) + phase_offset,
                 .c_rows = target_cells_.data(),
                 .c_stride = target_.vector_stride(),
                 .accumulate = accumulate,
                 .lanewise = pass_.lanewise()});
  }

  void scatter_panel(Index target, Range vectors) {
    for (int64_t v = vectors.first; v < vectors.end(); ++v, target.channel += per_vector_) {
      target_.scatter(v, pass_.target_planes(arrays_.target), target.group, target.channel,
                      gather_bias(pass_, arrays_.bias, target));
    }
  }

  const Pass& pass_;
  const PassArrays<T>& arrays_;
  const PhaseTaps& taps_;
  const Split chunks_;
  const bool tapwise_;
  const int64_t per_vector_, filter_stride_;
  Window<T> source_, target_;
  FilterLayout<T> layout_;
  Scratch<T> filters_;
  Scratch<int64_t> source_cells_, target_cells_, steps_;
  int64_t listed_sources_ = 0;
};

// The rows of the product are the filter's elements, and its steps are a block's cells.
template <class T>
void sum_share(const Pass& pass, const Share<T>& share) {
  const Blocks& blocks = share.batch;
  const int64_t per_vector = pass.per_vector<T>().channel, sources = share.sources.count;
  const int64_t target_vectors = divide_up(share.targets.count, per_vector);
  const int64_t rows = sources * pass.taps(), sum_stride = staggered<T>(rows);
  const auto target_index = [&](int64_t v) {
    return Index{0, share.group, share.targets.first + v * per_vector};
  };

  Window<T> source = source_window<T>(pass, blocks[0], sources);
  Window<T> target = target_window<T>(pass, blocks[0], kTileVectors, Access::read_tiles);
  const Scratch<int64_t> cells(blocks[0].cells()), source_rows(rows), sum_rows(rows);
  const Scratch<T> sums(target_vectors * sum_stride);
  BiasSums<T> bias_sums(pass, share);

  for (int64_t index = share.blocks.first; index < share.blocks.end(); ++index) {
    const Block block = blocks[index];
    target.move_to(block);
    if (source.move_to(block)) {
      source.list_cells(cells.data());
      // Channel by channel, so that neighbouring rows read the same vector of the window.
      for (int64_t channel = 0, row = 0; channel < sources; ++channel) {
        const int64_t first =
            channel_offset<T>(channel, source.vector_stride(), keeps_apart<T>(pass));
        for (int64_t y = 0, tap = 0; y < pass.rows.taps; ++y) {
          for (int64_t x = 0; x < pass.columns.taps; ++x, ++tap, ++row) {
            source_rows[row] = first + source.tap_offset(y, x);
            sum_rows[row] = (tap * sources + channel) * kLanes<T>;
          }
        }
      }
    }
    source.gather(pass.source_planes(share.arrays.source), share.group, share.sources.first,
                  window_vectors<T>(pass, sources));
    for (int64_t first = 0; first < target_vectors; first += kTileVectors) {
      const int64_t vectors = min<int64_t>(kTileVectors, target_vectors - first);
      target.gather(pass.target_planes(share.arrays.grad_target), share.group,
                    target_index(first).channel, vectors);
      for (int64_t v = 0; v < vectors; ++v) bias_sums.add(first + v, target, v);
      multiply<T>({.rows = rows,
                   .depth = block.cells(),
                   .vectors = vectors,
                   .a = source.vector(0),
                   .a_rows = source_rows.data(),
                   .a_steps = cells.data(),
                   .b = target.vector(0),
                   .b_stride = target.vector_stride(),
                   .c = sums.data() + first * sum_stride,
                   .c_rows = sum_rows.data(),
                   .c_stride = sum_stride,
                   .accumulate = index > share.blocks.first,
                   .lanewise = pass.lanewise()});
    }
  }

  FilterLayout<T> layout(pass, sources);
  for (int64_t v = 0; v < target_vectors; ++v) {
    layout.scatter(sums.data() + v * sum_stride, target_index(v), share.sources,
                   share.arrays.grad_weight);
  }
  bias_sums.write();
}

}  // namespace

template <class T>
double Direct<T>::cycles(const Pass& pass) {
  const Index per_vector = pass.per_vector<T>();
  const int64_t targets = divide_up(pass.targets, per_vector.channel);
  // Lanewise, each few source channels visit the target again.
  const int64_t visits = pass.lanewise() ? divide_up(pass.sources, kMostLanewiseSources) : 1;
  const double source_slots = slot_size<T>(pass, pass.sources) * slots_per_cell(pass);
  const double moves = source_slots + targets * pass.phases() * visits;
  // Every panel after the first reads the window again, at about a vector a cycle from L2.
  const double rereads = source_slots * ((targets - 1) / kTileVectors);
  const double products = static_cast<double>(targets) * pass.sources * pass.taps();
  const double per_product =
      product_cycles(targets, pass.lanewise()) * min(tapwise_cost(pass), 1.0);
  const double per_cell = products * per_product + moves * kMoveCycles + rereads;
  const double cells = static_cast<double>(divide_up(pass.images, per_vector.image)) * pass.cells();
  return divide_up(pass.groups, per_vector.group) * (cells * per_cell + products * kMoveCycles);
}

template <class T>
void Direct<T>::run(const Pass& pass, const PassArrays<T>& arrays) {
  const Index per_vector = pass.per_vector<T>();
  const PhaseTaps taps(pass);
  const bool tapwise = tapwise_cost(pass) < 1;
  const int64_t deepest = tapwise ? kTapwiseSources : kProductDepth / taps.most();
  const Split chunks(pass.sources, pass.lanewise() ? min(deepest, kMostLanewiseSources) : deepest,
                     per_vector.channel);
  const int64_t panel = kTileVectors * per_vector.channel;
  Split targets(pass.targets, kMostTargetVectors * per_vector.channel, panel);
  const int64_t all_vectors = divide_up(targets.size, per_vector.channel);
  const int64_t kept_vectors =
      chunks.count > 1 ? all_vectors : min<int64_t>(all_vectors, kTileVectors);

  const double cost = cycles(pass);
  const int threads = threads_for(cost);
  const int64_t groups = divide_up(pass.groups, per_vector.group);
  const Grid grid = make_grid<T>(pass, slot_size<T>(pass, chunks.size), kept_vectors);
  // Threads share out the cells, unless those are too few and the channels can be shared instead.
  const bool by_cells = parts_to_balance(groups * targets.count, threads) > 1 &&
                        (grid.cells() >= threads * kFewestCells || targets.size <= panel);
  const Blocks blocks = Blocks::balanced(grid, by_cells ? threads : 1);
  const int64_t parts = parts_to_balance(blocks.count() * groups * targets.count, threads);
  targets = Split(pass.targets, round_up(divide_up(targets.size, parts), panel), panel);

  const int64_t items = blocks.count() * groups * targets.count;
  parallel_for(items, cost / static_cast<double>(items), [&](int64_t begin, int64_t end) {
    const FlushDenormals flush;
    PassWorker<T> worker(pass, arrays, taps, chunks, tapwise, blocks[0], kept_vectors);
    for (int64_t item = begin; item < end; ++item) {
      const int64_t place = item / targets.count;
      worker.compute(blocks[place / groups], place % groups * per_vector.group,
                     targets[item % targets.count]);
    }
  });
}

template <class T>
void Direct<T>::run(const Pass& pass, const GradientArrays<T>& arrays) {
  // A share's sums take kBlockBytes.
  const int64_t per_vector = pass.per_vector<T>().channel;
  const int64_t target_vectors = min(divide_up(pass.targets, per_vector), kMostTargetVectors / 2);
  const int64_t fitting = kBlockBytes / kVectorBytes / (target_vectors * pass.taps());
  const int64_t sources = min(fitting, pass.lanewise() ? kMostLanewiseSources : 16 * per_vector);
  const double source_vectors = slot_size<T>(pass, min(max(sources, per_vector), pass.sources));
  const ShardLimits limits{
      .sources = sources, .targets = kMostTargetVectors / 2 * per_vector, .cells = kShardCells};
  // The windows get half of the usual room, beside the sums.
  sum_shards<T>(pass, arrays, make_grid<T>(pass, 2 * source_vectors, kTileVectors), limits,
                cycles(pass), [&](const Share<T>& share) { sum_share(pass, share); });
}

template struct Direct<float>;
template struct Direct<double>;

}  // namespace emery::EMERY_ISA::conv
