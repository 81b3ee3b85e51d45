#pragma once

#include "kernels/conv/blocks.h"
#include "kernels/conv/interleaver.h"

namespace emery::EMERY_ISA::conv {

// Where the positions that some cells of an axis touch lie in a window: a cell's tap is at
// cell * cell_step() + tap_slot(tap). Long stretches that no tap touches are left out, so that a
// large stride or dilation costs no memory.
class AxisLayout {
 public:
  AxisLayout(const Axis& axis, int64_t cells);

  void resize(int64_t cells);
  int64_t cell_step() const { return cell_step_; }
  int64_t tap_slot(int64_t tap) const { return tap_slots_[tap]; }
  int64_t size() const { return size_; }
  // Gives each slot its source position, or a negative one if it is padding or unused.
  void locate(Range cells, int64_t* positions) const;

 private:
  Axis axis_;
  Scratch<int64_t> tap_slots_;
  int64_t cell_step_, size_;
};

enum class Access {
  read,         // Cells may overlap or skip positions.
  read_planar,  // The same, but each "vector" of the window is one element of one channel.
  read_tiles,   // Cells tile the plane.
  write,        // The same.
};

// The part of some planes that a block touches, channels-last and with its padding written out:
// (vector, image, row, column, lane). Offsets and strides count elements.
template <class T>
class Window {
 public:
  Window(const Axis& rows, const Axis& columns, const Block& largest, int64_t vectors,
         Access access);

  // Returns whether that changed any offset.
  bool move_to(const Block& block);

  T* vector(int64_t index) const { return buffer_.data() + index * vector_stride_; }
  int64_t vector_stride() const { return vector_stride_; }
  int64_t row_stride() const { return columns_.size() * lanes(); }
  int64_t tap_offset(int64_t row, int64_t column) const {
    return rows_.tap_slot(row) * row_stride() + columns_.tap_slot(column) * lanes();
  }
  // Writes the offset of each of the block's cells, or of those in some of its rows and columns.
  void list_cells(int64_t* offsets) const {
    list_cells({0, block_.rows.count}, {0, block_.columns.count}, offsets);
  }
  void list_cells(Range rows, Range columns, int64_t* offsets) const;

  // Copies the bundles from (`group`, `channel`) on, of the block's images, to the first `vectors`.
  void gather(const Planes<const T>& planes, int64_t group, int64_t channel, int64_t vectors) const;
  // Copies vector `index` to one bundle of each image.
  void scatter(int64_t index, const Planes<T>& planes, int64_t group, int64_t channel,
               Vec<T> bias) const;
  void clear(int64_t index) const;
  // The sum of everything gathered into vector `index`.
  Vec<T> sum(int64_t index) const;

 private:
  // Adjacent positions of a plane that go to adjacent slots.
  struct Copy {
    int64_t position, slot, count;
  };

  bool planar() const { return access_ == Access::read_planar; }
  int64_t lanes() const { return planar() ? 1 : kLanes<T>; }
  int64_t image_slots() const { return rows_.size() * columns_.size(); }
  void plan();

  AxisLayout rows_, columns_;
  Access access_;
  int64_t row_length_, vectors_, vector_stride_;
  Block block_{};
  Interleaver<T> interleaver_;
  Scratch<Copy> copies_;  // The plan of a planar window.
  int64_t copy_count_ = 0;
  Scratch<T> buffer_;
};

// The filters of some source channels, as (tap, source channel, lane).
template <class T>
class FilterLayout {
 public:
  // Tap t of the pass goes to place order[t], or to place t without an `order`.
  FilterLayout(const Pass& pass, int64_t most_sources, const int64_t* order = nullptr)
      : pass_(pass), order_(order), interleaver_(most_sources * pass.taps(), false) {}

  void gather(const T* weight, Index target, Range sources, T* buffer);
  void scatter(const T* buffer, Index target, Range sources, T* weight);

 private:
  void plan(int64_t sources);

  const Pass& pass_;
  const int64_t* order_;
  int64_t sources_ = 0;
  Interleaver<T> interleaver_;
};

}  // namespace emery::EMERY_ISA::conv
