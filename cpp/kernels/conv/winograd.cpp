#include "kernels/conv/winograd.h"

#include "core/parallel.h"
#include "kernels/conv/product.h"
#include "kernels/conv/shards.h"
#include "kernels/conv/transforms.h"
#include "kernels/conv/window.h"
#include "kernels/denormals.h"

namespace emery::EMERY_ISA::conv {
namespace {

// Each block reads all transformed filters, or all sums, from beyond L2; this many tiles repay it.
constexpr int64_t kFewestTiles = 36;
constexpr int64_t kMostTiles = 128;
// The transformed filters that exist at a time, which should stay in L3.
constexpr int64_t kSlabBytes = 6 << 20;
// The channels of one share of a weight gradient: enough to repay transforming the other side.
constexpr int64_t kShareSources = 64;
constexpr int64_t kShareTargets = 128;
// Restoring the filters from a shard's sums costs as much as five tiles.
constexpr int64_t kShardTiles = 128;

// With dilation d, d interleaved tiles make up one cell of an axis.
int64_t cell_size(const Axis& axis) { return tile_outputs(axis.taps) * axis.dilation; }
int64_t count_cells(const Axis& axis) { return divide_up(axis.target, cell_size(axis)); }
int64_t tiles_per_cell(const Pass& pass) { return pass.rows.dilation * pass.columns.dilation; }
int64_t count_points(const Pass& pass) {
  return tile_points(pass.rows.taps) * tile_points(pass.columns.taps);
}
int64_t count_tiles(const Pass& pass) {
  return pass.images * count_cells(pass.rows) * count_cells(pass.columns) * tiles_per_cell(pass);
}

int64_t tiles_that_fit(const Pass& pass, int64_t source_vectors) {
  const int64_t bytes = count_points(pass) * (source_vectors + kTileVectors) * kVectorBytes;
  return min(max(kBlockBytes / bytes, kFewestTiles), kMostTiles);
}

Blocks make_blocks(const Pass& pass, int64_t tiles) {
  return Blocks(pass.images, count_cells(pass.rows), count_cells(pass.columns),
                tiles / tiles_per_cell(pass));
}

template <class T>
const Transforms<T>& transforms_for(const Pass& pass) {
  return *find_transforms<T>(pass.rows.taps, pass.columns.taps);
}

// Transformed tiles or filters, as (point, vector, item, lane): one matrix for each point.
template <class T>
struct PointLayout {
  int64_t vector_stride, point_stride, row_stride, size;

  PointLayout(const Pass& pass, int64_t vectors, int64_t items)
      : vector_stride(items * kLanes<T>),
        point_stride(staggered<T>(vectors * items)),
        row_stride(tile_points(pass.columns.taps) * point_stride),
        size(count_points(pass) * point_stride) {}

  Tiles<T> tiles(T* data, int64_t vector, const int64_t* items) const {
    return {data + vector * vector_stride, items, row_stride, point_stride};
  }
};

// A window on one vector of channels, seen as tiles.
template <class T>
class TileWindow : public Window<T> {
 public:
  TileWindow(const Pass& pass, const Block& largest, Access access)
      : Window<T>(tiled(pass.rows, access), tiled(pass.columns, access), largest, 1, access),
        pass_(pass),
        origins_(largest.cells() * tiles_per_cell(pass)) {}

  void move_to(const Block& block) {
    if (!Window<T>::move_to(block)) return;
    const int64_t cells = block.cells(), across = pass_.columns.dilation;
    this->list_cells(origins_.data());
    for (int64_t tile = 1; tile < tiles_per_cell(pass_); ++tile) {
      const int64_t shift = this->tap_offset(tile / across, tile % across);
      for (int64_t i = 0; i < cells; ++i) origins_[tile * cells + i] = origins_[i] + shift;
    }
  }

  Tiles<T> tiles() const {
    return {this->vector(0), origins_.data(), pass_.rows.dilation * this->row_stride(),
            pass_.columns.dilation * kLanes<T>};
  }

 private:
  static Axis tiled(const Axis& axis, Access access) {
    if (access != Access::read) return tiled_axis(axis.target, cell_size(axis), cell_size(axis));
    return tiled_axis(axis.source, tile_points(axis.taps) * axis.dilation, cell_size(axis),
                      axis.padding);
  }

  const Pass& pass_;
  Scratch<int64_t> origins_;
};

// Some source channels of one block, transformed: the A of every product.
template <class T>
class SourcePoints {
 public:
  SourcePoints(const Pass& pass, const Block& largest, int64_t channels)
      : pass_(pass),
        most_tiles_(largest.cells() * tiles_per_cell(pass)),
        layout_(pass, divide_up(channels, kLanes<T>), most_tiles_),
        window_(pass, largest, Access::read),
        points_(layout_.size),
        channels_(channels),
        adjacent_(max(most_tiles_, channels)) {
    list_channels<T>(channels, layout_.vector_stride, 0, false, channels_.data());
    list_vectors<T>(max(most_tiles_, channels), adjacent_.data());
  }

  void transform(const T* source, const Block& block, int64_t group, Range channels) {
    window_.move_to(block);
    for (int64_t v = 0; v * kLanes<T> < channels.count; ++v) {
      window_.gather(pass_.source_planes(source), group, channels.first + v * kLanes<T>, 0);
      transforms_for<T>(pass_).from_input(block.cells() * tiles_per_cell(pass_), window_.tiles(),
                                          layout_.tiles(points_.data(), v, adjacent()));
    }
  }

  const T* point(int64_t index) const { return points_.data() + index * layout_.point_stride; }
  int64_t most_tiles() const { return most_tiles_; }
  const int64_t* channels() const { return channels_.data(); }
  // The offsets of adjacent vectors, as many as there are tiles or channels.
  const int64_t* adjacent() const { return adjacent_.data(); }

 private:
  const Pass& pass_;
  const int64_t most_tiles_;
  const PointLayout<T> layout_;
  TileWindow<T> window_;
  Scratch<T> points_;
  Scratch<int64_t> channels_, adjacent_;
};

// Moves the filters of one target vector between the weight and their points, a few source channels
// at a time so that they stay in L1 on the way.
template <class T>
class FilterPoints {
 public:
  explicit FilterPoints(const Pass& pass)
      : pass_(pass), layout_(pass, kChunk), taps_(kChunk * pass.taps() * kLanes<T>) {
    list_vectors<T>(kChunk, adjacent_);
  }

  void transform(const T* weight, Index target, const PointLayout<T>& layout, T* points,
                 int64_t v) {
    for (int64_t first = 0; first < pass_.sources; first += kChunk) {
      const int64_t count = min(kChunk, pass_.sources - first);
      layout_.gather(weight, target, {first, count}, taps_.data());
      transforms_for<T>(pass_).from_filter(count, taps(count),
                                           layout.tiles(points + first * kLanes<T>, v, adjacent_));
    }
  }

  void restore(const PointLayout<T>& layout, T* points, int64_t v, Index target, Range sources,
               T* weight) {
    for (int64_t first = 0; first < sources.count; first += kChunk) {
      const int64_t count = min(kChunk, sources.count - first);
      transforms_for<T>(pass_).to_filter(
          count, layout.tiles(points + first * kLanes<T>, v, adjacent_), taps(count));
      layout_.scatter(taps_.data(), target, {sources.first + first, count}, weight);
    }
  }

 private:
  static constexpr int64_t kChunk = 32;

  Tiles<T> taps(int64_t sources) const {
    const int64_t stride = sources * kLanes<T>;
    return {taps_.data(), adjacent_, pass_.columns.taps * stride, stride};
  }

  const Pass& pass_;
  FilterLayout<T> layout_;
  Scratch<T> taps_;
  int64_t adjacent_[kChunk];
};

// The target channels of all groups, in panels as wide as a product.
template <class T>
class Panels {
 public:
  explicit Panels(const Pass& pass)
      : pass_(pass),
        per_group_(divide_up(pass.targets, kTileColumns<T>)),
        layout_(pass, vectors(0), pass.sources) {}

  int64_t count() const { return pass_.groups * per_group_; }
  Index target(int64_t panel, int64_t vector) const {
    return {0, panel / per_group_, panel % per_group_ * kTileColumns<T> + vector * kLanes<T>};
  }
  int64_t vectors(int64_t panel) const {
    const int64_t left = pass_.targets - target(panel, 0).channel;
    return min<int64_t>(kTileVectors, divide_up(left, kLanes<T>));
  }
  // The layout of one panel's transformed filters.
  const PointLayout<T>& layout() const { return layout_; }

  void transform_filters(FilterPoints<T>& filters, const T* weight, int64_t panel,
                         T* points) const {
    for (int64_t v = 0; v < vectors(panel); ++v) {
      filters.transform(weight, target(panel, v), layout_, points, v);
    }
  }

 private:
  const Pass& pass_;
  const int64_t per_group_;
  const PointLayout<T> layout_;
};

// One thread's buffers for a pass.
template <class T>
class PassWorker {
 public:
  PassWorker(const Pass& pass, const PassArrays<T>& arrays, const Block& largest)
      : pass_(pass),
        arrays_(arrays),
        panels_(pass),
        source_(pass, largest, pass.sources),
        layout_(pass, kTileVectors, source_.most_tiles()),
        points_(layout_.size),
        target_(pass, largest, Access::write) {}

  // `filters(panel)` returns the panel's transformed filters.
  template <class Filters>
  void compute(const Block& block, Range panels, const Filters& filters) {
    target_.move_to(block);
    for (int64_t panel = panels.first; panel < panels.end(); ++panel) {
      const Index first = panels_.target(panel, 0);
      if (panel == panels.first || first.channel == 0) {
        source_.transform(arrays_.source, block, first.group, {0, pass_.sources});
      }
      compute_panel(block.cells() * tiles_per_cell(pass_), panel, filters(panel));
    }
  }

 private:
  void compute_panel(int64_t tiles, int64_t panel, const T* filters) {
    const int64_t vectors = panels_.vectors(panel);
    for (int64_t point = 0; point < count_points(pass_); ++point) {
      multiply<T>({.rows = tiles,
                   .depth = pass_.sources,
                   .vectors = vectors,
                   .a = source_.point(point),
                   .a_rows = source_.adjacent(),
                   .a_steps = source_.channels(),
                   .b = filters + point * panels_.layout().point_stride,
                   .b_stride = panels_.layout().vector_stride,
                   .c = points_.data() + point * layout_.point_stride,
                   .c_rows = source_.adjacent(),
                   .c_stride = layout_.vector_stride});
    }
    for (int64_t v = 0; v < vectors; ++v) {
      const Index target = panels_.target(panel, v);
      transforms_for<T>(pass_).to_output(
          tiles, layout_.tiles(points_.data(), v, source_.adjacent()), target_.tiles());
      target_.scatter(0, pass_.target_planes(arrays_.target), target.group, target.channel,
                      gather_bias(pass_, arrays_.bias, target));
    }
  }

  const Pass& pass_;
  const PassArrays<T>& arrays_;
  const Panels<T> panels_;
  SourcePoints<T> source_;
  const PointLayout<T> layout_;
  Scratch<T> points_;
  TileWindow<T> target_;
};

// A lone block uses each filter once, so it transforms them as it goes, in its own cache.
template <class T>
void run_block(const Pass& pass, const PassArrays<T>& arrays, const Block& block, double cycles) {
  const Panels<T> panels(pass);
  const int64_t threads = threads_for(cycles);
  const Split parts(panels.count(), divide_up(panels.count(), threads));
  parallel_for(parts.count, cycles / static_cast<double>(parts.count),
               [&](int64_t begin, int64_t end) {
                 const FlushDenormals flush;
                 PassWorker<T> worker(pass, arrays, block);
                 FilterPoints<T> filters(pass);
                 const Scratch<T> points(panels.layout().size);
                 for (int64_t part = begin; part < end; ++part) {
                   worker.compute(block, parts[part], [&](int64_t panel) {
                     panels.transform_filters(filters, arrays.weight, panel, points.data());
                     return points.data();
                   });
                 }
               });
}

// Many blocks share the transformed filters, a slab of panels at a time.
template <class T>
void run_blocks(const Pass& pass, const PassArrays<T>& arrays, const Blocks& blocks,
                double cycles) {
  const Panels<T> panels(pass);
  const int64_t panel_size = panels.layout().size;
  const Split slabs(panels.count(), max<int64_t>(kSlabBytes / sizeof(T) / panel_size, 4));
  const Scratch<T> points(slabs.size * panel_size);
  for (int64_t index = 0; index < slabs.count; ++index) {
    const Range slab = slabs[index];
    const auto filters_of = [&](int64_t panel) {
      return points.data() + (panel - slab.first) * panel_size;
    };
    parallel_for(slab.count, 3.0 * panel_size / kLanes<T>, [&](int64_t begin, int64_t end) {
      const FlushDenormals flush;
      FilterPoints<T> filters(pass);
      for (int64_t panel = slab.first + begin; panel < slab.first + end; ++panel) {
        panels.transform_filters(filters, arrays.weight, panel, filters_of(panel));
      }
    });

    const double slab_cycles = cycles * slab.count / panels.count();
    const int64_t wanted = parts_to_balance(blocks.count(), threads_for(slab_cycles));
    const Split parts(slab.count, divide_up(slab.count, wanted));
    const int64_t items = blocks.count() * parts.count;
    parallel_for(items, slab_cycles / static_cast<double>(items), [&](int64_t begin, int64_t end) {
      const FlushDenormals flush;
      PassWorker<T> worker(pass, arrays, blocks[0]);
      for (int64_t item = begin; item < end; ++item) {
        const Range part = parts[item % parts.count];
        worker.compute(blocks[item / parts.count], {slab.first + part.first, part.count},
                       filters_of);
      }
    });
  }
}

// The rows of each product are source channels, and its steps are a block's tiles.
template <class T>
void sum_share(const Pass& pass, const Blocks& blocks, const Share<T>& share) {
  const int64_t target_vectors = divide_up(share.targets.count, kLanes<T>);
  const auto target_index = [&](int64_t v) {
    return Index{0, share.group, share.targets.first + v * kLanes<T>};
  };
  SourcePoints<T> source(pass, blocks[0], share.sources.count);
  TileWindow<T> target(pass, blocks[0], Access::read_tiles);
  const PointLayout<T> layout(pass, kTileVectors, source.most_tiles());
  const PointLayout<T> sum_layout(pass, kTileVectors, share.sources.count);
  const Scratch<T> points(layout.size),
      sums(divide_up(target_vectors, kTileVectors) * sum_layout.size);
  BiasSums<T> bias_sums(pass, share);
  FilterPoints<T> filters(pass);

  for (int64_t index = share.blocks.first; index < share.blocks.end(); ++index) {
    const Block block = blocks[index];
    const int64_t tiles = block.cells() * tiles_per_cell(pass);
    source.transform(share.arrays.source, block, share.group, share.sources);
    target.move_to(block);
    for (int64_t first = 0; first < target_vectors; first += kTileVectors) {
      const int64_t vectors = min<int64_t>(kTileVectors, target_vectors - first);
      for (int64_t v = 0; v < vectors; ++v) {
        target.gather(pass.target_planes(share.arrays.grad_target), share.group,
                      target_index(first + v).channel, 0);
        bias_sums.add(first + v, target, 0);
        transforms_for<T>(pass).from_output(tiles, target.tiles(),
                                            layout.tiles(points.data(), v, source.adjacent()));
      }
      // A lone block finishes each panel at once, so they all use the same memory.
      T* panel =
          sums.data() + (share.blocks.count > 1 ? first / kTileVectors * sum_layout.size : 0);
      for (int64_t point = 0; point < count_points(pass); ++point) {
        multiply<T>({.rows = share.sources.count,
                     .depth = tiles,
                     .vectors = vectors,
                     .a = source.point(point),
                     .a_rows = source.channels(),
                     .a_steps = source.adjacent(),
                     .b = points.data() + point * layout.point_stride,
                     .b_stride = layout.vector_stride,
                     .c = panel + point * sum_layout.point_stride,
                     .c_rows = source.adjacent(),
                     .c_stride = sum_layout.vector_stride,
                     .accumulate = index > share.blocks.first});
      }
      if (index + 1 < share.blocks.end()) continue;
      for (int64_t v = 0; v < vectors; ++v) {
        filters.restore(sum_layout, panel, v, target_index(first + v), share.sources,
                        share.arrays.grad_weight);
      }
    }
  }
  bias_sums.write();
}

}  // namespace

template <class T>
bool Winograd<T>::supports(const Pass& pass) {
  const auto dense = [](const Axis& axis) {
    return axis.stride == 1 && axis.spread == 1 && axis.dilation <= kMostTiles;
  };
  return dense(pass.rows) && dense(pass.columns) && tiles_per_cell(pass) <= kMostTiles &&
         find_transforms<T>(pass.rows.taps, pass.columns.taps);
}

template <class T>
double Winograd<T>::cycles(const Pass& pass) {
  constexpr double kPerProduct = 0.58, kPerTilePoint = 4.5, kPerFilterPoint = 3.5;
  const double sources = divide_up(pass.sources, kLanes<T>),
               targets = divide_up(pass.targets, kLanes<T>);
  const double filters = targets * pass.sources;
  const double per_tile = filters * kPerProduct + (sources + targets) * kPerTilePoint;
  return (count_tiles(pass) * per_tile + filters * kPerFilterPoint) * count_points(pass) *
         pass.groups;
}

template <class T>
void Winograd<T>::run(const Pass& pass, const PassArrays<T>& arrays) {
  const double cost = cycles(pass);
  const int64_t fitting = tiles_that_fit(pass, divide_up(pass.sources, kLanes<T>));
  const int64_t tiles =
      even_block_size(count_tiles(pass), fitting, kFewestTiles, threads_for(cost));
  const Blocks blocks = make_blocks(pass, tiles);
  if (blocks.count() == 1) return run_block(pass, arrays, blocks[0], cost);
  run_blocks(pass, arrays, blocks, cost);
}

template <class T>
void Winograd<T>::run(const Pass& pass, const GradientArrays<T>& arrays) {
  const ShardLimits limits{.sources = kShareSources,
                           .targets = kShareTargets,
                           .cells = kShardTiles / tiles_per_cell(pass)};
  const int64_t source_vectors = divide_up(min(pass.sources, limits.sources), kLanes<T>);
  const Blocks blocks = make_blocks(pass, tiles_that_fit(pass, source_vectors));
  sum_shards<T>(pass, arrays, blocks, limits, cycles(pass),
                [&](const Share<T>& share) { sum_share(pass, blocks, share); });
}

template struct Winograd<float>;
template struct Winograd<double>;

}  // namespace emery::EMERY_ISA::conv
