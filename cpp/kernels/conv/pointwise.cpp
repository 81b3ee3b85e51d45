#include "kernels/conv/pointwise.h"

#include "core/parallel.h"
#include "kernels/conv/blocks.h"
#include "kernels/gemm.h"
#include "kernels/tile.h"

namespace emery::EMERY_ISA::conv {

template <class T>
bool Pointwise<T>::suits(const Pass& pass) {
  const auto keeps = [](const Axis& a) {
    return a.taps == 1 && a.stride == 1 && a.spread == 1 && a.padding == 0 && a.source == a.target;
  };
  // Positions run along the lanes, so small images would leave many of them empty.
  return keeps(pass.rows) && keeps(pass.columns) && pass.cells() >= 8 * kTileColumns<T>;
}

template <class T>
void Pointwise<T>::run(const Pass& pass, const PassArrays<T>& arrays) {
  const int64_t area = pass.cells(), matrices = pass.images * pass.groups;
  const int64_t filters = pass.targets * pass.sources;
  const double cycles =
      static_cast<double>(matrices) * area * (filters + 4 * pass.targets) / (2 * kLanes<T>);
  // The bias is written first, and should still be in cache when the product is added to it.
  const int64_t fitting =
      max<int64_t>(kBlockBytes / sizeof(T) / pass.targets, 16 * kTileColumns<T>);
  const int64_t parts = parts_to_balance(matrices, threads_for(cycles));
  const Split positions(area, min(fitting, round_up(divide_up(area, parts), kTileColumns<T>)),
                        kTileColumns<T>);

  const int64_t items = matrices * positions.count;
  parallel_for(items, cycles / static_cast<double>(items), [&](int64_t begin, int64_t end) {
    for (int64_t item = begin; item < end; ++item) {
      const int64_t matrix = item / positions.count, group = matrix % pass.groups;
      const Range range = positions[item % positions.count];
      T* target = arrays.target + matrix * pass.targets * area + range.first;
      for (int64_t channel = 0; arrays.bias && channel < pass.targets; ++channel) {
        const T bias = arrays.bias[group * pass.targets + channel];
        for (int64_t i = 0; i < range.count; ++i) target[channel * area + i] = bias;
      }
      gemm<T>({.m = pass.targets,
               .n = range.count,
               .k = pass.sources,
               .a = {arrays.weight + group * filters, pass.backward ? 1 : pass.sources,
                     pass.filter_source_stride()},
               .b = {arrays.source + matrix * pass.sources * area + range.first, area, 1},
               .c = target,
               .c_row_stride = area,
               .accumulate = arrays.bias != nullptr});
    }
  });
}

template struct Pointwise<float>;
template struct Pointwise<double>;

}  // namespace emery::EMERY_ISA::conv
