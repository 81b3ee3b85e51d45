#pragma once

// Cuts a batch into blocks that fit in cache, and shares them among threads.

#include "kernels/conv/pass.h"
#include "kernels/padding.h"

namespace emery::EMERY_ISA::conv {

// What a thread's buffers aim for: half of the smallest L2 cache in common use.
inline constexpr int64_t kBlockBytes = 256 << 10;

// Part `index` of [0, total) cut into `parts` whose lengths differ by at most one.
inline Range even_part(int64_t total, int64_t parts, int64_t index) {
  const int64_t size = total / parts, longer = total % parts;
  return {index * size + min(index, longer), size + (index < longer)};
}

// [0, total) in the fewest pieces no longer than `limit`, as even as a multiple of `unit` allows.
struct Split {
  int64_t total, size, count;

  Split(int64_t length, int64_t limit, int64_t unit = 1) : total(length) {
    const int64_t units = divide_up(total, unit);
    size = min(total, divide_up(units, divide_up(units, max<int64_t>(limit / unit, 1))) * unit);
    count = divide_up(total, size);
  }
  Range operator[](int64_t piece) const { return {piece * size, min(size, total - piece * size)}; }
};

struct Block {
  Range images, rows, columns;

  int64_t cells() const { return images.count * rows.count * columns.count; }
};

// The cells of a batch, and what a block of them should be like.
struct Grid {
  int64_t images, rows, columns;
  int64_t most_cells;
  int64_t least_rows;  // Wide images are cut into columns rather than into lower bands.
  int64_t overhead;    // What starting a block costs, in cells.

  int64_t cells() const { return images * rows * columns; }
};

// Each block is several images, a band of one, or part of a band. The first is the largest. The
// image varies fastest, so that a window seldom has to move.
class Blocks {
 public:
  // Of the largest few block sizes, takes the one with which `workers` would finish soonest.
  static Blocks balanced(const Grid& grid, int64_t workers) {
    const auto time = [&](const Blocks& blocks) {
      return divide_up(blocks.count(), workers) * (blocks[0].cells() + grid.overhead);
    };
    Blocks best(grid, min(grid.most_cells, divide_up(grid.cells(), workers))), next = best;
    for (int tries = 0; tries < 4 && workers > 1 && best.count() < 16 * workers; ++tries) {
      next = Blocks(grid, next[0].cells() - 1);
      if (time(next) < time(best)) best = next;
    }
    return best;
  }

  int64_t count() const { return images_.count * rows_.count * columns_.count; }
  Block operator[](int64_t index) const {
    const int64_t place = index / images_.count;
    return {images_[index % images_.count], rows_[place / columns_.count],
            columns_[place % columns_.count]};
  }

  // Part `index` of the blocks cut into `parts`, at most count(), of about equally many cells.
  Range part(int64_t parts, int64_t index) const {
    const int64_t cells = images_.total * rows_.total * columns_.total;
    if ((*this)[0].cells() > cells / parts) return even_part(count(), parts, index);
    const Range wanted = even_part(cells, parts, index);
    const int64_t first = first_from(wanted.first);
    return {first, first_from(wanted.end()) - first};
  }

 private:
  // The first block that has at least this many cells before it.
  int64_t first_from(int64_t cell) const {
    int64_t low = 0, high = count();
    while (low < high) {
      const int64_t middle = (low + high) / 2;
      const auto [images, rows, columns] = (*this)[middle];
      const int64_t area = rows.first * columns_.total + rows.count * columns.first;
      if (area * images_.total + images.first * rows.count * columns.count < cell) {
        low = middle + 1;
      } else {
        high = middle;
      }
    }
    return low;
  }

  Blocks(const Grid& grid, int64_t cells)
      : columns_(grid.columns, cells / min(grid.rows, grid.least_rows)),
        rows_(grid.rows, cells / columns_.size),
        images_(grid.images, cells / (grid.rows * grid.columns)) {}

  Split columns_, rows_, images_;
};

// Into how many parts each of `items` must be cut to keep all threads about equally busy.
inline int64_t parts_to_balance(int64_t items, int threads) {
  int64_t parts = 1;
  while (round_up(items * parts, threads) * 7 > items * parts * 8) ++parts;
  return parts;
}

// Room for `vectors` vectors, in elements, for buffers that are laid end to end.
template <class T>
int64_t staggered(int64_t vectors) {
  return padded_stride<T>(vectors * kLanes<T>);
}

}  // namespace emery::EMERY_ISA::conv
