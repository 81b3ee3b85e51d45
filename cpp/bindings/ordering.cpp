#include "ops/ordering.h"

#include "bindings/module.h"
#include "bindings/op.h"
#include "ops/histogram.h"
#include "ops/scan.h"

namespace emery {
namespace {

using Self = const Tensor&;

const Bindings ordering_bindings([](py::module_&) {
  def("argsort(input, dim=-1, descending=False, *, stable=False)\n"
      "The indices that sort along `dim`. Equal elements always keep their order.",
      kBoth, [](Self input, int64_t dim, bool descending, bool) {
        return sorted_positions("sort", input, dim, descending);
      });
  def("top_positions(input, k, dim, largest)", kInternal,
      [](Self input, int64_t k, int64_t dim, bool largest) {
        EMERY_CHECK(k >= 0, "topk: k cannot be negative, but is ", k);
        return sorted_positions("topk", input, dim, largest, k);
      });
  def("median_positions(input, dim)", kInternal,
      [](Self input, int64_t dim) { return ranked_positions("median", input, dim, {}); });
  def("kth_positions(input, k, dim)", kInternal, [](Self input, int64_t k, int64_t dim) {
    const int axis = wrap_dim("kthvalue", dim, input.ndim());
    const int64_t length = input.ndim() ? input.size(axis) : 1;
    EMERY_CHECK(k >= 1 && k <= length, "kthvalue: k must be from 1 to ", length, ", but is ", k);
    return ranked_positions("kthvalue", input, dim, k - 1);
  });
  def("commonest_positions(input, dim)", kInternal, commonest_positions);
  def("is_among(elements, candidates, invert)", kInternal,
      [](const Operand& elements, const Operand& candidates, bool invert) {
        return is_among(elements, candidates, invert);
      });
  def("bincount(input, weights=None, minlength=0)\n"
      "How often each of 0, 1, 2, ... occurs in a vector, or the sum of its `weights`.",
      kBoth, bincount);
  def("histc(input, bins=100, min=0, max=0)\n"
      "Counts the elements in equal bins from `min` to `max`, by default the data's range.",
      kBoth, histc);
  def("search_sorted(sorted, values, after_equal)", kInternal,
      [](Self sorted, const Operand& values, bool after_equal) {
        return search_sorted(sorted, values, after_equal);
      });
  def("cumsum(input, dim, *, dtype=None)\n"
      "The running sums along `dim`.",
      kBoth, cumsum);
  def("cumprod(input, dim, *, dtype=None)\n"
      "The running products along `dim`.",
      kBoth, cumprod);
});

}  // namespace
}  // namespace emery
