#include "kernels/conv/window.h"

namespace emery::EMERY_ISA::conv {

AxisLayout::AxisLayout(const Axis& axis, int64_t cells)
    : axis_(axis), tap_slots_(axis.taps), cell_step_(min(axis.stride, axis.reach())) {
  resize(cells);
}

void AxisLayout::resize(int64_t cells) {
  const int64_t extent = (cells - 1) * cell_step_ + 1;
  tap_slots_[0] = 0;
  for (int64_t tap = 1; tap < axis_.taps; ++tap) {
    tap_slots_[tap] = tap_slots_[tap - 1] + min(extent, axis_.offset(tap) - axis_.offset(tap - 1));
  }
  size_ = tap_slots_[axis_.taps - 1] + extent;
}

void AxisLayout::locate(Range cells, int64_t* positions) const {
  for (int64_t slot = 0; slot < size_; ++slot) positions[slot] = -1;
  const int64_t step = cell_step_, stride = axis_.stride;
  for (int64_t tap = 0, behind = 0; tap < axis_.taps; ++tap) {
    // Most taps of a long filter touch what an earlier tap did, from the same cell or the next.
    if (tap > 0 && tap_slots_[tap] == tap_slots_[tap - 1]) continue;
    while (tap_slots_[tap] - tap_slots_[behind] > step) ++behind;
    const bool follows = tap_slots_[tap] - tap_slots_[behind] == step &&
                         axis_.offset(tap) - axis_.offset(behind) == stride;
    const Range inside = axis_.unpadded(cells, tap);
    const int64_t first = max(inside.first, follows ? cells.count - 1 : 0);
    const int64_t start = cells.first * stride + axis_.offset(tap);
    int64_t* slots = positions + tap_slots_[tap];
    for (int64_t cell = first; cell < inside.end(); ++cell)
      slots[cell * step] = start + cell * stride;
  }
}

template <class T>
Window<T>::Window(const Axis& rows, const Axis& columns, const Block& largest, int64_t vectors,
                  Access access)
    : rows_(rows, largest.rows.count),
      columns_(columns, largest.columns.count),
      access_(access),
      row_length_(columns.source),
      vectors_(vectors),
      vector_stride_(
          staggered<T>(divide_up(largest.images.count * image_slots() * lanes(), kLanes<T>))),
      interleaver_(planar() ? 0 : image_slots(), access == Access::read),
      copies_(planar() ? image_slots() : 0),
      buffer_(vectors * vector_stride_) {}

template <class T>
bool Window<T>::move_to(const Block& block) {
  const Block before = block_;
  block_ = block;
  const bool resized = block.images.count != before.images.count ||
                       block.rows.count != before.rows.count ||
                       block.columns.count != before.columns.count;
  if (resized) {
    rows_.resize(block.rows.count);
    columns_.resize(block.columns.count);
  }
  if (resized || block.rows != before.rows || block.columns != before.columns) plan();
  return resized;
}

template <class T>
void Window<T>::plan() {
  const int64_t height = rows_.size(), width = columns_.size();
  const Scratch<int64_t> rows(height), columns(width);
  rows_.locate(block_.rows, rows.data());
  columns_.locate(block_.columns, columns.data());

  // The stretches of slots in a row whose positions are adjacent too.
  const Scratch<Range> stretches(width);
  int64_t count = 0;
  for (int64_t x = 0; x < width; ++x) {
    if (columns[x] < 0) continue;
    const int64_t first = x;
    while (x + 1 < width && columns[x + 1] == columns[x] + 1) ++x;
    stretches[count++] = {first, x + 1 - first};
  }

  interleaver_.clear();
  copy_count_ = 0;
  int64_t filled = 0;
  for (int64_t y = 0; y < height; ++y) {
    for (int64_t i = 0; i < count && rows[y] >= 0; ++i) {
      const auto [x, length] = stretches[i];
      const int64_t position = rows[y] * row_length_ + columns[x], slot = y * width + x;
      if (planar()) {
        copies_[copy_count_++] = {position, slot, length};
      } else {
        interleaver_.add(position, slot * kLanes<T>, length);
      }
      filled += length;
    }
  }
  // Gathering never writes the padding, so it stays zero until the next plan.
  if (access_ != Access::write && filled < image_slots()) {
    for (int64_t index = 0; index < vectors_; ++index) clear(index);
  }
}

template <class T>
void Window<T>::list_cells(Range rows, Range columns, int64_t* offsets) const {
  const int64_t across = columns_.cell_step() * lanes(), down = rows_.cell_step() * row_stride();
  const int64_t images = block_.images.count, image_stride = image_slots() * lanes();
  for (int64_t image = 0; image < images; ++image) {
    for (int64_t y = rows.first; y < rows.end(); ++y) {
      for (int64_t x = columns.first; x < columns.end(); ++x) {
        *offsets++ = image * image_stride + y * down + x * across;
      }
    }
  }
}

template <class T>
void Window<T>::clear(int64_t index) const {
  __builtin_memset(vector(index), 0, block_.images.count * image_slots() * lanes() * sizeof(T));
}

template <class T>
void Window<T>::gather(const Planes<const T>& planes, int64_t group, int64_t channel,
                       int64_t vectors) const {
  const Index step = vector_extent<T>(planes.lane_index);
  for (int64_t i = 0; i < block_.images.count; ++i) {
    Index first{(block_.images.first + i) * step.image, group, channel};
    for (int64_t v = 0; v < vectors; ++v, first.channel += planar() ? 1 : step.channel) {
      const Bundle<const T> bundle = planes.bundle(first);
      T* const image = vector(v) + i * image_slots() * lanes();
      if (!planar()) interleaver_.gather(bundle, image);
      for (const Copy *copy = copies_.data(), *end = copy + copy_count_; copy != end; ++copy)
        copy_elements(bundle.data + copy->position, image + copy->slot, copy->count);
    }
  }
}

template <class T>
void Window<T>::scatter(int64_t index, const Planes<T>& planes, int64_t group, int64_t channel,
                        Vec<T> bias) const {
  const Index step = vector_extent<T>(planes.lane_index);
  for (int64_t i = 0; i < block_.images.count; ++i) {
    const Index first{(block_.images.first + i) * step.image, group, channel};
    interleaver_.scatter(vector(index) + i * image_slots() * kLanes<T>, planes.bundle(first), bias);
  }
}

template <class T>
Vec<T> Window<T>::sum(int64_t index) const {
  constexpr int kChains = 4;  // Independent sums hide the latency of addition.
  const T* values = vector(index);
  int64_t left = block_.images.count * image_slots();
  Vec<T> sums[kChains] = {};
  for (; left >= kChains; left -= kChains) {
    for (int i = 0; i < kChains; ++i, values += kLanes<T>) sums[i] += load(values);
  }
  for (; left > 0; --left, values += kLanes<T>) sums[0] += load(values);
  return (sums[0] + sums[1]) + (sums[2] + sums[3]);
}

template <class T>
void FilterLayout<T>::plan(int64_t sources) {
  if (sources == sources_) return;
  sources_ = sources;
  interleaver_.clear();
  const int64_t taps = pass_.taps(), stride = pass_.filter_source_stride();
  for (int64_t source = 0; source < sources; ++source) {
    for (int64_t stored = 0; stored < taps; ++stored) {
      const int64_t tap = pass_.backward ? taps - 1 - stored : stored;
      const int64_t place = order_ ? order_[tap] : tap;
      interleaver_.add(source * stride + stored, (place * sources + source) * kLanes<T>);
    }
  }
}

template <class T>
void FilterLayout<T>::gather(const T* weight, Index target, Range sources, T* buffer) {
  plan(sources.count);
  weight += sources.first * pass_.filter_source_stride();
  interleaver_.gather(pass_.filter_planes(weight).bundle(target), buffer);
}

template <class T>
void FilterLayout<T>::scatter(const T* buffer, Index target, Range sources, T* weight) {
  plan(sources.count);
  weight += sources.first * pass_.filter_source_stride();
  interleaver_.scatter(buffer, pass_.filter_planes(weight).bundle(target));
}

template class Window<float>;
template class Window<double>;
template class FilterLayout<float>;
template class FilterLayout<double>;

}  // namespace emery::EMERY_ISA::conv
