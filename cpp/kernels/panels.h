#pragma once

// Two ways to cover the classes of a ClassShape with vectors, behind one interface, so that each
// formula is written once. A panel's `each` passes a place from which to load and store.

#include "core/integer.h"
#include "core/parallel.h"
#include "core/scratch.h"
#include "kernels/lanes.h"
#include "kernels/math.h"
#include "kernels/softmax.h"

namespace emery::EMERY_ISA {

// Adds term(0) to term(count - 1). Long sums go by blocks into doubles, which bounds their error.
template <class T, class Term>
EMERY_INLINE Vec<T> sum_terms(int64_t count, const Term& term) {
  constexpr int64_t kBlock = 64;
  typename VectorOf<double, kLanes<T> * sizeof(double)>::type total{};
  for (int64_t first = 0;; first += kBlock) {
    Vec<T> part{};
    for (int64_t i = first, end = min(count, first + kBlock); i < end; ++i) part += term(i);
    if (count <= kBlock) return part;
    total += __builtin_convertvector(part, decltype(total));
    if (first + kBlock >= count) return __builtin_convertvector(total, Vec<T>);
  }
}

// One item, whose classes run along the lanes.
template <class T>
struct RowPanel {
  using V = Vec<T>;
  template <bool Whole>
  struct Place {
    int64_t first;
    int count;
    V get(const T* row) const { return Whole ? load(row + first) : load_first(row + first, count); }
    V of_class(const T* values) const { return get(values); }
    void put(T* row, V v) const {
      Whole ? store(row + first, v) : store_first(row + first, v, count);
    }
  };

  int64_t classes, item;

  template <class Visit>
  EMERY_INLINE void each(const Visit& visit) const {
    for (int64_t i = 0; i < whole(); ++i) visit(Place<true>{i * kLanes<T>});
    if (rest().count) visit(rest());
  }
  template <class Term>
  EMERY_INLINE V sum(const Term& term) const {
    V total = sum_terms<T>(whole(), [&](int64_t i) { return term(Place<true>{i * kLanes<T>}); });
    if (const int count = rest().count) {
      V lane;
      for (int i = 0; i < kLanes<T>; ++i) lane[i] = i;
      total += lane < static_cast<T>(count) ? term(rest()) : V{};
    }
    return broadcast<T>(sum_lanes(total));
  }
  V peak(const T* row) const {
    V even = load(row + classes - kLanes<T>), odd = load(row + (whole() - 1) * kLanes<T>);
    for (int64_t i = 0; i + 1 < whole(); i += 2) {
      even = max(even, load(row + i * kLanes<T>));
      odd = max(odd, load(row + (i + 1) * kLanes<T>));
    }
    return broadcast<T>(fold_lanes(max(even, odd), [](V a, V b) { return max(a, b); }));
  }
  V of_item(const T* values) const { return broadcast(values[item]); }
  void set_item(T* values, V v) const { values[item] = v[0]; }

 private:
  int64_t whole() const { return classes / kLanes<T>; }
  Place<false> rest() const { return {whole() * kLanes<T>, static_cast<int>(classes % kLanes<T>)}; }
};

// Up to kLanes items, copied to a tile in which each has a lane.
template <class T>
struct LanePanel {
  using V = Vec<T>;
  struct Place {
    int64_t index;
    V get(const T* tile) const { return load(tile + index * kLanes<T>); }
    V of_class(const T* values) const { return broadcast(values[index]); }
    void put(T* tile, V v) const { store(tile + index * kLanes<T>, v); }
  };

  int64_t classes, item;
  int count;

  template <class Visit>
  EMERY_INLINE void each(const Visit& visit) const {
    for (int64_t i = 0; i < classes; ++i) visit(Place{i});
  }
  template <class Term>
  EMERY_INLINE V sum(const Term& term) const {
    return sum_terms<T>(classes, [&](int64_t i) { return term(Place{i}); });
  }
  V peak(const T* tile) const {
    V peak = load(tile);
    each([&](Place at) { peak = max(peak, at.get(tile)); });
    return peak;
  }
  V of_item(const T* values) const { return load_first(values + item, count); }
  void set_item(T* values, V v) const { store_first(values + item, v, count); }
};

// Neighbouring items, in the panels of one tile. Several panels use up whole cache lines of a
// strided array, and let the copies of short rows finish before they are read.
template <class T>
struct Strip {
  ClassShape shape;
  int64_t item, offset;
  int count;

  // The most items in a strip. Strided classes are read in runs as long as half of L1 allows.
  static int64_t width(ClassShape shape) {
    constexpr int64_t kFewestPanels = 4, kTileBytes = 16 << 10;
    const int64_t fitting = shape.inner == 1 ? 0 : kTileBytes / kVectorBytes / shape.classes;
    return max<int64_t>(fitting / kFewestPanels, 1) * kFewestPanels * kLanes<T>;
  }
  static int64_t total(ClassShape shape) {
    return shape.inner == 1 ? divide_up(shape.outer, width(shape))
                            : shape.outer * divide_up(shape.inner, width(shape));
  }
  static Strip at(ClassShape shape, int64_t index) {
    const int64_t items = width(shape);
    const auto up_to = [items](int64_t left) { return static_cast<int>(min(left, items)); };
    if (shape.inner == 1) {
      const int64_t item = index * items;
      return {shape, item, item * shape.classes, up_to(shape.outer - item)};
    }
    const int64_t across = divide_up(shape.inner, items);
    const int64_t before = index / across * shape.inner, first = index % across * items;
    return {shape, before + first, before * shape.classes + first, up_to(shape.inner - first)};
  }
  int lanes_from(int first) const { return min(count - first, kLanes<T>); }

  // Calls move(place in the array, place in the tile, lanes) for each vector of strided classes.
  template <class Move>
  EMERY_INLINE void each_vector(const T* array, const Move& move) const {
    const int64_t classes = shape.classes, inner = shape.inner;
    const int items = count;
    for (int64_t c = 0, at = offset; c < classes; ++c, at += inner) {
      // There are too many classes for the hardware to follow each one's stream.
      for (int i = 0; i < items && items < inner; i += kCacheLine<T>)
        __builtin_prefetch(array + at + items + i, 0, 2);
      int i = 0;
      for (; i + kLanes<T> <= items; i += kLanes<T>)
        move(at + i, i * classes + c * kLanes<T>, kLanes<T>);
      if (i < items) move(at + i, i * classes + c * kLanes<T>, items - i);
    }
  }

  [[gnu::noinline]] void read(const T* array, T* tile) const {
    const int64_t classes = shape.classes;
    if (shape.inner == 1) {
      for (int i = 0; i < count; i += kLanes<T>)
        rows_to_lanes(array + offset + i * classes, classes, lanes_from(i), classes,
                      reinterpret_cast<Vec<T>*>(tile + i * classes));
      return;
    }
    each_vector(array, [=](int64_t from, int64_t to, int lanes) {
      store(tile + to, lanes == kLanes<T> ? load(array + from) : load_first(array + from, lanes));
    });
  }

  [[gnu::noinline]] void write(const T* tile, T* array) const {
    const int64_t classes = shape.classes;
    if (shape.inner == 1) {
      for (int i = 0; i < count; i += kLanes<T>)
        lanes_to_rows(reinterpret_cast<const Vec<T>*>(tile + i * classes), lanes_from(i), classes,
                      array + offset + i * classes, classes);
      return;
    }
    each_vector(array, [=](int64_t to, int64_t from, int lanes) {
      store_first(array + to, load(tile + from), lanes);
    });
  }
};

// Calls body(panel, a, b, result) with each panel's part of the arrays. `b` and `result` may be
// null. The body's `result` may be its `a`.
template <class T, class Body>
void for_panels(ClassShape shape, const T* a, const T* b, T* result, const Body& body) {
  constexpr double kCyclesPerVector = 14;
  // Below this, folding a row's lanes and finishing its tail cost more than transposing it.
  constexpr int64_t kShortestRow = 6 * kLanes<T>;
  const int64_t classes = shape.classes;
  if (shape.inner == 1 && classes >= kShortestRow) {
    parallel_for(shape.outer, kCyclesPerVector * classes / kLanes<T>, [&](int64_t i, int64_t end) {
      for (; i < end; ++i) {
        const int64_t offset = i * classes;
        body(RowPanel<T>{classes, i}, a + offset, b ? b + offset : b,
             result ? result + offset : result);
      }
    });
    return;
  }
  const int64_t widest = min(Strip<T>::width(shape), shape.inner > 1 ? shape.inner : shape.outer);
  const int64_t tile_size = round_up(widest, kLanes<T>) * classes;
  const double cycles = 2 * kCyclesPerVector * tile_size / kLanes<T>;
  parallel_for(Strip<T>::total(shape), cycles, [&](int64_t index, int64_t end) {
    const Scratch<T> tiles(tile_size * (b ? 2 : 1));
    T *const first = tiles.data(), *const second = b ? first + tile_size : first;
    for (; index < end; ++index) {
      const auto strip = Strip<T>::at(shape, index);
      strip.read(a, first);
      if (b) strip.read(b, second);
      for (int i = 0; i < strip.count; i += kLanes<T>) {
        body(LanePanel<T>{classes, strip.item + i, strip.lanes_from(i)}, first + i * classes,
             second + i * classes, first + i * classes);
      }
      if (result) strip.write(first, result);
    }
  });
}

}  // namespace emery::EMERY_ISA
