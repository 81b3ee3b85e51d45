#pragma once

// A matrix of weights that every step of a sequence multiplies by.

#include "kernels/gemm/matrix.h"
#include "kernels/tile.h"

namespace emery::EMERY_ISA::recurrent {

// The units are cut into slabs, and a slab holds all the gates of its units, so that a thread can
// finish them alone. Slabs start at multiples of this, and so share no cache line or tile.
template <class T>
inline constexpr int64_t kSlabUnit = max<int64_t>(kCacheLine<T>, kTileColumns<T>);

template <class T>
struct Projection {
  MatrixRef<const T> weights;  // depth x (gates * units). Contiguous columns, or one gate's rows.
  const T* bias;               // May be null.
  int64_t depth, gates, units;
  int64_t slab_width;
  T* packed = nullptr;  // Without it there is one slab, and the weights are read in place.

  int64_t slabs() const { return divide_up(units, slab_width); }
  int64_t packed_size() const { return slabs() * slab_size(); }

  // Fills `memory`, which has packed_size() elements, and uses it from now on.
  void pack(T* memory);

  // How far apart a slab's gates lie in a row of sums.
  int64_t gate_stride(int64_t slab) const {
    if (!packed) return units;
    return round_up(min(slab_width, units - slab * slab_width), kLanes<T>);
  }

  // sums = a weights + bias, or sums += a weights, for one slab. With packed weights, the bits of a
  // sum depend on neither the slabs nor the other rows. `backwards` walks the weights from their
  // far end, where a cache too small for all of them still holds what the last step read.
  struct Rows {
    int64_t count;
    const T* a;
    int64_t a_stride;
    T* sums;
    int64_t sums_stride;
    bool accumulate = false, backwards = false;
  };
  void apply(int64_t slab, const Rows& rows) const;

  // The sums for one row of zeros. It may write up to the end of their last vector.
  void write_bias(int64_t slab, T* sums) const;

 private:
  // A packed slab is a row of biases, then for each block of terms its panels of kTileColumns.
  int64_t slab_size() const { return (depth + 1) * gates * slab_width; }
  int64_t block_depth() const;
  T* place(int64_t slab, int64_t first_term, int64_t column) const;
  void pack_rows(int64_t slab, int64_t first_term) const;
  void pack_columns(int64_t slab, int64_t column) const;
};

}  // namespace emery::EMERY_ISA::recurrent
