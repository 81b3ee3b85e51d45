#include "kernels/conv/pointwise.h"

#include "core/parallel.h"
#include "kernels/conv/blocks.h"
#include "kernels/gemm.h"
#include "kernels/tile.h"

namespace emery::EMERY_ISA::conv {
namespace {

// `matrix` counts the groups of all images.
template <class T>
void multiply_part(const Pass& pass, const PassArrays<T>& arrays, int64_t matrix, Range targets,
                   Range positions) {
  const int64_t area = pass.cells();
  const Index first{matrix / pass.groups, matrix % pass.groups, targets.first};
  T* target = pass.target_planes(arrays.target).bundle(first).data + positions.first;
  for (int64_t channel = 0; arrays.bias && channel < targets.count; ++channel) {
    const T bias = pass.bias_planes(arrays.bias).bundle(first).data[channel];
    for (int64_t i = 0; i < positions.count; ++i) target[channel * area + i] = bias;
  }
  const Bundle<const T> filters = pass.filter_planes(arrays.weight).bundle(first);
  gemm<T>({.m = targets.count,
           .n = positions.count,
           .k = pass.sources,
           .a = {filters.data, filters.stride, pass.filter_source_stride()},
           .b = {arrays.source + matrix * pass.sources * area + positions.first, area, 1},
           .c = target,
           .c_row_stride = area,
           .accumulate = arrays.bias != nullptr});
}

}  // namespace

template <class T>
bool Pointwise<T>::suits(const Pass& pass) {
  const auto keeps = [](const Axis& a) {
    return a.taps == 1 && a.stride == 1 && a.spread == 1 && a.padding == 0 && a.source == a.target;
  };
  // Positions run along the lanes, and a small image may leave too many of them empty.
  const int64_t area = pass.cells();
  return keeps(pass.rows) && keeps(pass.columns) && area >= kTileColumns<T> &&
         8 * round_up(area, kLanes<T>) <= 9 * area;
}

template <class T>
void Pointwise<T>::run(const Pass& pass, const PassArrays<T>& arrays) {
  // The parts depend on the shape alone, since gemm chooses its method from theirs. The bias is
  // written first, and should still be in cache when the product is added to it.
  constexpr int64_t kMostPositions = 1024;
  const Split positions(pass.cells(), kMostPositions, kTileColumns<T>);
  const Split targets(pass.targets,
                      arrays.bias ? kBlockBytes / sizeof(T) / positions.size : pass.targets);
  const auto multiply_parts = [&](int64_t begin, int64_t end) {
    for (int64_t part = begin; part < end; ++part) {
      const int64_t place = part / targets.count;
      multiply_part(pass, arrays, place / positions.count, targets[part % targets.count],
                    positions[place % positions.count]);
    }
  };

  const int64_t parts = pass.images * pass.groups * positions.count * targets.count;
  const double cycles =
      static_cast<double>(positions.size) * targets.size * (pass.sources + 4) / (2 * kLanes<T>);
  // If they are too few to share out, gemm divides each among the threads.
  if (parts_to_balance(parts, threads_for(cycles)) > 1) return multiply_parts(0, parts);
  parallel_for(parts, cycles, multiply_parts);
}

template struct Pointwise<float>;
template struct Pointwise<double>;

}  // namespace emery::EMERY_ISA::conv
