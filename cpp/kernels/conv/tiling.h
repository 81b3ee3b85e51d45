#pragma once

// How Winograd's tiles cover a pass, and the buffers that hold them before and after transforming.

#include "kernels/conv/product.h"
#include "kernels/conv/transforms.h"
#include "kernels/conv/window.h"

namespace emery::EMERY_ISA::conv {

// With dilation d, a cell of an axis is d interleaved tiles.
struct TiledAxis {
  Axis source, target;
  int64_t cells;

  TiledAxis(const Axis& axis, TileSize tile) {
    // Starting one position early changes the padding's parity to the one the transforms expect.
    const int64_t early = axis.spread == 2 ? (axis.padding - usual_padding(axis.taps)) & 1 : 0;
    Axis shifted = axis;
    shifted.padding += early;
    const int64_t outputs = tile.outputs * axis.dilation;
    source = tiled_axis(axis.source, tile.inputs * axis.dilation,
                        outputs * axis.stride / axis.spread, -shifted.offset(0));
    target = tiled_axis(axis.target, outputs, outputs, early);
    cells = divide_up(axis.target + early, outputs);
  }
};

template <class T>
struct Tiling {
  const Pass& pass;
  const Transforms<T>& transforms;
  TiledAxis rows, columns;

  explicit Tiling(const Pass& tiled)
      : pass(tiled),
        transforms(*find_transforms<T>(pass.rows, pass.columns)),
        rows(pass.rows, transforms.rows),
        columns(pass.columns, transforms.columns) {}

  int64_t points() const { return transforms.rows.points * transforms.columns.points; }
  int64_t tiles_per_cell() const { return pass.rows.dilation * pass.columns.dilation; }
  int64_t tiles() const { return pass.images * rows.cells * columns.cells * tiles_per_cell(); }
  int64_t tiles(const Block& block) const { return block.cells() * tiles_per_cell(); }
  Grid grid(int64_t most_tiles) const {
    return {.images = pass.images,
            .rows = rows.cells,
            .columns = columns.cells,
            .most_cells = most_tiles / tiles_per_cell(),
            .least_rows = 1,
            .overhead = 2};
  }
};

// Transformed tiles or filters, as (point, vector, item, lane): one matrix for each point.
template <class T>
struct PointLayout {
  int64_t vector_stride, point_stride, row_stride, size;

  PointLayout(const Tiling<T>& tiling, int64_t vectors, int64_t items)
      : vector_stride(staggered<T>(items)),
        point_stride(staggered<T>(vectors * vector_stride / kLanes<T>)),
        row_stride(tiling.transforms.columns.points * point_stride),
        size(tiling.points() * point_stride) {}

  Tiles<T> tiles(T* data, int64_t vector, const int64_t* items) const {
    return {data + vector * vector_stride, items, row_stride, point_stride};
  }
};

// A window on one vector of channels, seen as tiles: the source's to read, or else the target's.
template <class T>
class TileWindow : public Window<T> {
 public:
  TileWindow(const Tiling<T>& tiling, const Block& largest, Access access)
      : Window<T>(access == Access::read ? tiling.rows.source : tiling.rows.target,
                  access == Access::read ? tiling.columns.source : tiling.columns.target, largest,
                  1, access),
        down_(tiling.pass.rows.dilation),
        across_(tiling.pass.columns.dilation),
        origins_(tiling.tiles(largest)) {}

  void move_to(const Block& block) {
    if (!Window<T>::move_to(block)) return;
    const int64_t cells = block.cells();
    this->list_cells(origins_.data());
    for (int64_t tile = 1; tile < down_ * across_; ++tile) {
      const int64_t shift = this->tap_offset(tile / across_, tile % across_);
      for (int64_t i = 0; i < cells; ++i) origins_[tile * cells + i] = origins_[i] + shift;
    }
  }

  Tiles<T> tiles() const {
    return {this->vector(0), origins_.data(), down_ * this->row_stride(), across_ * kLanes<T>};
  }

 private:
  const int64_t down_, across_;
  Scratch<int64_t> origins_;
};

// Some source channels of one block, transformed: the A of every product.
template <class T>
class SourcePoints {
 public:
  SourcePoints(const Tiling<T>& tiling, const Block& largest, int64_t channels)
      : tiling_(tiling),
        layout_(tiling, divide_up(channels, kLanes<T>), tiling.tiles(largest)),
        window_(tiling, largest, Access::read),
        points_(layout_.size),
        channels_(channels),
        adjacent_(max(tiling.tiles(largest), channels)) {
    list_channels<T>(channels, layout_.vector_stride, 0, false, channels_.data());
    list_vectors<T>(max(tiling.tiles(largest), channels), adjacent_.data());
  }

  void transform(const T* source, const Block& block, int64_t group, Range channels) {
    window_.move_to(block);
    const Planes<const T> planes = tiling_.pass.source_planes(source);
    for (int64_t v = 0; v * kLanes<T> < channels.count; ++v) {
      window_.gather(planes, group, channels.first + v * kLanes<T>, 1);
      tiling_.transforms.from_input(tiling_.tiles(block), window_.tiles(),
                                    layout_.tiles(points_.data(), v, adjacent()));
    }
  }

  // The first point follows the last, as it does when the next panel starts.
  const T* point(int64_t index) const {
    return points_.data() + (index < tiling_.points() ? index : 0) * layout_.point_stride;
  }
  const int64_t* channels() const { return channels_.data(); }
  // The offsets of adjacent vectors, as many as there are tiles or channels.
  const int64_t* adjacent() const { return adjacent_.data(); }

 private:
  const Tiling<T>& tiling_;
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
  FilterPoints(const Tiling<T>& tiling, Range sources)
      : tiling_(tiling),
        sources_(sources),
        layout_(tiling, min<int64_t>(kTileVectors, divide_up(tiling.pass.targets, kLanes<T>)),
                sources.count),
        taps_layout_(tiling.pass, kChunk),
        taps_(kChunk * tiling.pass.taps() * kLanes<T>) {
    list_vectors<T>(kChunk, adjacent_);
  }

  // The layout of a panel: as many target vectors as one product takes.
  const PointLayout<T>& layout() const { return layout_; }

  void transform(const T* weight, Index target, T* panel, int64_t vector) {
    for (int64_t first = 0; first < sources_.count; first += kChunk) {
      const Range chunk = chunk_at(first);
      taps_layout_.gather(weight, target, chunk, taps_.data());
      tiling_.transforms.from_filter(chunk.count, taps(chunk), points(panel, vector, first));
    }
  }

  void restore(T* panel, int64_t vector, Index target, T* weight) {
    for (int64_t first = 0; first < sources_.count; first += kChunk) {
      const Range chunk = chunk_at(first);
      tiling_.transforms.to_filter(chunk.count, points(panel, vector, first), taps(chunk));
      taps_layout_.scatter(taps_.data(), target, chunk, weight);
    }
  }

 private:
  static constexpr int64_t kChunk = 32;

  Range chunk_at(int64_t first) const {
    return {sources_.first + first, min(kChunk, sources_.count - first)};
  }
  Tiles<T> taps(Range chunk) const {
    const int64_t stride = chunk.count * kLanes<T>;
    return {taps_.data(), adjacent_, tiling_.pass.columns.taps * stride, stride};
  }
  Tiles<T> points(T* panel, int64_t vector, int64_t first) const {
    return layout_.tiles(panel + first * kLanes<T>, vector, adjacent_);
  }

  const Tiling<T>& tiling_;
  const Range sources_;
  const PointLayout<T> layout_;
  FilterLayout<T> taps_layout_;
  Scratch<T> taps_;
  int64_t adjacent_[kChunk];
};

}  // namespace emery::EMERY_ISA::conv
