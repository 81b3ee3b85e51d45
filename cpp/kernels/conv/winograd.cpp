#include "kernels/conv/winograd.h"

#include "core/parallel.h"
#include "kernels/conv/shards.h"
#include "kernels/conv/tiling.h"
#include "kernels/denormals.h"

namespace emery::EMERY_ISA::conv {
namespace {

// Each block reads all transformed filters, or all sums, from beyond L2. These many tiles repay
// that, even if they do not fit themselves.
constexpr int64_t kPassTiles = 36;
constexpr int64_t kGradientTiles = 64;
constexpr int64_t kMostTiles = 128;
// The transformed filters that one thread holds at a time. They should stay in L3.
constexpr int64_t kSlabBytes = 3 << 20;
// The channels of one share of a weight gradient: enough to repay transforming the other side.
constexpr int64_t kShareSources = 64;
constexpr int64_t kShareTargets = 128;
// Transforming or restoring the filters costs as much as five tiles. So a shard has at least this
// many, and work is cut finer than the threads need only into pieces of several times as many.
constexpr int64_t kShardTiles = 192;
constexpr int64_t kPieceTiles = 512;

template <class T>
int64_t tiles_that_fit(const Tiling<T>& tiling, int64_t sources, int64_t least) {
  const int64_t vectors = tiling.points() * (divide_up(sources, kLanes<T>) + kTileVectors);
  return min(max(kBlockBytes / kVectorBytes / vectors, least), kMostTiles);
}

// The cycles for some tiles of some target vectors, which belong to `groups` groups.
template <class T>
double estimate(const Tiling<T>& tiling, int64_t tiles, int64_t groups, int64_t target_vectors) {
  constexpr double kPerTilePoint = 3.2, kPerFilterPoint = 3.5;
  // Its products are shallower than the direct method's.
  const double per_product = 1.05 * product_cycles(divide_up(tiling.pass.targets, kLanes<T>));
  const double filters = static_cast<double>(target_vectors) * tiling.pass.sources;
  const int64_t source_vectors = groups * divide_up(tiling.pass.sources, kLanes<T>);
  const int64_t moves =
      (source_vectors * tiling.rows.source.stride * tiling.columns.source.stride +
       target_vectors * tiling.rows.target.stride * tiling.columns.target.stride) /
      tiling.tiles_per_cell();
  const double per_point =
      filters * per_product + (source_vectors + target_vectors) * kPerTilePoint;
  return (tiles * per_point + filters * kPerFilterPoint) * tiling.points() +
         tiles * moves * kMoveCycles;
}

// The target channels of all groups, in panels as wide as a product.
template <class T>
class Panels {
 public:
  explicit Panels(const Pass& pass)
      : pass_(pass), per_group_(divide_up(pass.targets, kTileColumns<T>)) {}

  int64_t count() const { return pass_.groups * per_group_; }
  Index target(int64_t panel, int64_t vector = 0) const {
    return {0, panel / per_group_, panel % per_group_ * kTileColumns<T> + vector * kLanes<T>};
  }
  int64_t vectors(int64_t panel) const {
    return min<int64_t>(kTileVectors, divide_up(pass_.targets - target(panel).channel, kLanes<T>));
  }

 private:
  const Pass& pass_;
  const int64_t per_group_;
};

// One thread's buffers for a pass. It transforms its own filters: that is several times cheaper
// than writing them to memory that other cores have cached.
template <class T>
class PassWorker {
 public:
  PassWorker(const Tiling<T>& tiling, const PassArrays<T>& arrays, const Blocks& blocks)
      : tiling_(tiling),
        arrays_(arrays),
        blocks_(blocks),
        panels_(tiling.pass),
        source_(tiling, blocks[0], tiling.pass.sources),
        filters_(tiling, {0, tiling.pass.sources}),
        layout_(tiling, kTileVectors, tiling.tiles(blocks[0])),
        points_(layout_.size),
        target_(tiling, blocks[0], Access::write) {}

  void compute(Range blocks, Range panels) {
    // A lone block uses each filter once, so it takes them a panel at a time, while they are hot.
    const int64_t panel_size = filters_.layout().size;
    const int64_t fitting = max<int64_t>(kSlabBytes / sizeof(T) / panel_size, 4);
    const Split slabs(panels.count, blocks.count == 1 ? 1 : fitting);
    const Scratch<T> filters(slabs.size * panel_size);
    for (int64_t slab = 0; slab < slabs.count; ++slab) {
      for (int64_t block = blocks.first; block < blocks.end(); ++block) {
        for (int64_t i = 0; i < slabs[slab].count; ++i) {
          const int64_t panel = panels.first + slabs[slab].first + i;
          T* panel_filters = filters.data() + i * panel_size;
          transform_source(block, panels_.target(panel).group);
          if (block == blocks.first) transform_filters(panel, panel_filters);
          compute_panel(blocks_[block], panel, panel_filters);
        }
      }
    }
  }

 private:
  void transform_source(int64_t block, int64_t group) {
    if (block == held_block_ && group == held_group_) return;
    source_.transform(arrays_.source, blocks_[block], group, {0, tiling_.pass.sources});
    held_block_ = block;
    held_group_ = group;
  }

  void transform_filters(int64_t panel, T* filters) {
    for (int64_t v = 0; v < panels_.vectors(panel); ++v) {
      filters_.transform(arrays_.weight, panels_.target(panel, v), filters, v);
    }
  }

  void compute_panel(const Block& block, int64_t panel, const T* filters) {
    const Pass& pass = tiling_.pass;
    const int64_t tiles = tiling_.tiles(block), vectors = panels_.vectors(panel);
    for (int64_t point = 0; point < tiling_.points(); ++point) {
      multiply<T>({.rows = tiles,
                   .depth = pass.sources,
                   .vectors = vectors,
                   .a = source_.point(point),
                   .a_rows = source_.adjacent(),
                   .a_steps = source_.channels(),
                   .b = filters + point * filters_.layout().point_stride,
                   .b_stride = filters_.layout().vector_stride,
                   .c = points_.data() + point * layout_.point_stride,
                   .c_rows = source_.adjacent(),
                   .c_stride = layout_.vector_stride,
                   .upcoming = source_.point(point + 1)});
    }
    target_.move_to(block);
    for (int64_t v = 0; v < vectors; ++v) {
      const Index target = panels_.target(panel, v);
      tiling_.transforms.to_output(tiles, layout_.tiles(points_.data(), v, source_.adjacent()),
                                   target_.tiles());
      target_.scatter(0, pass.target_planes(arrays_.target), target.group, target.channel,
                      gather_bias(pass, arrays_.bias, target));
    }
  }

  const Tiling<T>& tiling_;
  const PassArrays<T>& arrays_;
  const Blocks& blocks_;
  const Panels<T> panels_;
  SourcePoints<T> source_;
  FilterPoints<T> filters_;
  const PointLayout<T> layout_;
  Scratch<T> points_;
  TileWindow<T> target_;
  int64_t held_block_ = -1, held_group_ = -1;
};

// Threads that take different panels repeat the source's transform, and those that take different
// blocks repeat the filters'. Returns the number of ranges of panels that costs least.
template <class T>
int64_t count_panel_ranges(const Tiling<T>& tiling, int64_t panels, int threads) {
  const auto cycles = [&](int64_t ranges) {
    return estimate(tiling, divide_up(tiling.tiles(), threads / ranges),
                    divide_up(tiling.pass.groups, ranges),
                    divide_up(panels, ranges) * kTileVectors);
  };
  int64_t best = 1;
  for (int64_t ranges = 2; ranges <= min<int64_t>(threads, panels); ++ranges) {
    if (cycles(ranges) < cycles(best)) best = ranges;
  }
  return best;
}

// The rows of each product are source channels, and its steps are a block's tiles.
template <class T>
void sum_share(const Tiling<T>& tiling, const Share<T>& share) {
  const Blocks& blocks = share.batch;
  const int64_t target_vectors = divide_up(share.targets.count, kLanes<T>);
  const auto target_index = [&](int64_t v) {
    return Index{0, share.group, share.targets.first + v * kLanes<T>};
  };
  SourcePoints<T> source(tiling, blocks[0], share.sources.count);
  FilterPoints<T> filters(tiling, share.sources);
  const PointLayout<T> layout(tiling, kTileVectors, tiling.tiles(blocks[0]));
  const Scratch<T> points(layout.size);
  TileWindow<T> target(tiling, blocks[0], Access::read_tiles);
  // A lone block finishes each panel at once, so they all use the same memory.
  const int64_t kept_panels = share.blocks.count > 1 ? divide_up(target_vectors, kTileVectors) : 1;
  const Scratch<T> sums(kept_panels * filters.layout().size);
  BiasSums<T> bias_sums(tiling.pass, share);

  for (int64_t index = share.blocks.first; index < share.blocks.end(); ++index) {
    const Block block = blocks[index];
    source.transform(share.arrays.source, block, share.group, share.sources);
    target.move_to(block);
    for (int64_t first = 0; first < target_vectors; first += kTileVectors) {
      const int64_t vectors = min<int64_t>(kTileVectors, target_vectors - first);
      for (int64_t v = 0; v < vectors; ++v) {
        target.gather(tiling.pass.target_planes(share.arrays.grad_target), share.group,
                      target_index(first + v).channel, 1);
        bias_sums.add(first + v, target, 0);
        tiling.transforms.from_output(tiling.tiles(block), target.tiles(),
                                      layout.tiles(points.data(), v, source.adjacent()));
      }
      T* panel = sums.data() + first / kTileVectors % kept_panels * filters.layout().size;
      for (int64_t point = 0; point < tiling.points(); ++point) {
        multiply<T>({.rows = share.sources.count,
                     .depth = tiling.tiles(block),
                     .vectors = vectors,
                     .a = source.point(point),
                     .a_rows = source.channels(),
                     .a_steps = source.adjacent(),
                     .b = points.data() + point * layout.point_stride,
                     .b_stride = layout.vector_stride,
                     .c = panel + point * filters.layout().point_stride,
                     .c_rows = source.adjacent(),
                     .c_stride = filters.layout().vector_stride,
                     .accumulate = index > share.blocks.first,
                     .upcoming = source.point(point + 1)});
      }
      if (index + 1 < share.blocks.end()) continue;
      for (int64_t v = 0; v < vectors; ++v) {
        filters.restore(panel, v, target_index(first + v), share.arrays.grad_weight);
      }
    }
  }
  bias_sums.write();
}

}  // namespace

template <class T>
bool Winograd<T>::supports(const Pass& pass) {
  const int64_t down = pass.rows.dilation, across = pass.columns.dilation;
  const bool dense = pass.columns.stride == 1 && pass.columns.spread == 1;
  return across <= (dense ? kMostTiles : 1) / down && find_transforms<T>(pass.rows, pass.columns);
}

template <class T>
double Winograd<T>::cycles(const Pass& pass) {
  const Tiling<T> tiling(pass);
  return estimate(tiling, tiling.tiles(), pass.groups,
                  pass.groups * divide_up(pass.targets, kLanes<T>));
}

template <class T>
void Winograd<T>::run(const Pass& pass, const PassArrays<T>& arrays) {
  const Tiling<T> tiling(pass);
  const double cost = cycles(pass);
  const int threads = threads_for(cost);
  const int64_t panels = Panels<T>(pass).count();
  const int64_t panel_ranges = count_panel_ranges(tiling, panels, threads);
  const int team = threads / static_cast<int>(panel_ranges);  // The threads of one range of panels.
  const int64_t tiles = tiles_that_fit(tiling, pass.sources, kPassTiles);
  const Blocks blocks = Blocks::balanced(tiling.grid(tiles), team);
  const int64_t block_ranges =
      min(blocks.count(), team * max<int64_t>(tiling.tiles() / team / kPieceTiles, 1));

  const int64_t items = block_ranges * panel_ranges;
  parallel_for(items, cost / static_cast<double>(items), [&](int64_t begin, int64_t end) {
    const FlushDenormals flush;
    PassWorker<T> worker(tiling, arrays, blocks);
    for (int64_t item = begin; item < end; ++item) {
      worker.compute(blocks.part(block_ranges, item % block_ranges),
                     even_part(panels, panel_ranges, item / block_ranges));
    }
  });
}

template <class T>
void Winograd<T>::run(const Pass& pass, const GradientArrays<T>& arrays) {
  const Tiling<T> tiling(pass);
  const ShardLimits limits{.sources = kShareSources,
                           .targets = kShareTargets,
                           .cells = kShardTiles / tiling.tiles_per_cell()};
  const int64_t tiles = tiles_that_fit(tiling, min(pass.sources, kShareSources), kGradientTiles);
  sum_shards<T>(pass, arrays, tiling.grid(tiles), limits, cycles(pass),
                [&](const Share<T>& share) { sum_share(tiling, share); });
}

template struct Winograd<float>;
template struct Winograd<double>;

}  // namespace emery::EMERY_ISA::conv
