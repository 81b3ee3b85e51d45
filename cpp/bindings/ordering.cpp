#include "ops/ordering.h"

#include "bindings/module.h"
#include "bindings/op.h"
#include "ops/scan.h"

namespace emery {
namespace {

using Self = const Tensor&;

const Bindings ordering_bindings([](py::module_&) {
  def("argsort(input, dim=-1, descending=False, *, stable=False)", kBoth,
      [](Self input, int64_t dim, bool descending, bool) {
        return sorted_positions("sort", input, dim, descending);
      });
  def("top_positions(input, k, dim, largest)", kInternal,
      [](Self input, int64_t k, int64_t dim, bool largest) {
        EMERY_CHECK(k >= 0, "topk: k cannot be negative, but is ", k);
        return sorted_positions("topk", input, dim, largest, k);
      });
  def("median_positions(input, dim)", kInternal, median_positions);
  def("search_sorted(sorted, values, after_equal)", kInternal,
      [](Self sorted, const Operand& values, bool after_equal) {
        return search_sorted(sorted, values, after_equal);
      });
  def("cumsum(input, dim, *, dtype=None)", kBoth, cumsum);
  def("cumprod(input, dim, *, dtype=None)", kBoth, cumprod);
});

}  // namespace
}  // namespace emery
