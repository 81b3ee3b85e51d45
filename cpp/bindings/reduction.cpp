#include "ops/reduction.h"

#include "bindings/module.h"
#include "bindings/op.h"

namespace emery {
namespace {

template <Extreme Which>
void def_extreme(const std::string& name) {
  const std::string element = Which == Extreme::kLargest ? "largest element" : "smallest element";
  def("a" + name + "(input, dim=None, keepdim=False)\nThe " + element + " along `dim`, or of all.",
      kBoth, [](const Tensor& input, const Dims& dims, bool keepdim) {
        return extreme(Which, input, dims, keepdim);
      });
  def("arg" + name + "(input, dim=None, keepdim=False)\nThe index of the first " + element +
          " along `dim`, or in the flattened tensor.",
      kBoth, [](const Tensor& input, std::optional<int64_t> dim, bool keepdim) {
        return locate_extreme(Which, input.alias(), dim, keepdim).second;
      });
  def("locate_" + name + "(input, dim, keepdim)", kInternal,
      [](const Tensor& input, int64_t dim, bool keepdim) {
        return locate_extreme(Which, input, dim, keepdim);
      });
}

const Bindings reduction_bindings([](py::module_&) {
  def("sum(input, dim=None, keepdim=False, *, dtype=None)\n"
      "The sum along `dim`, which may be several dimensions, or of all elements.",
      kBoth, sum);
  def("nansum(input, dim=None, keepdim=False, *, dtype=None)\n"
      "The sum of the elements that are not NaN.",
      kBoth, nansum);
  def("mean(input, dim=None, keepdim=False, *, dtype=None)\n"
      "The mean along `dim`, or of all elements.",
      kBoth, mean);
  def("prod(input, dim=None, keepdim=False, *, dtype=None)\n"
      "The product along `dim`, or of all elements.",
      kBoth, prod);
  def("logsumexp(input, dim, keepdim=False)\n"
      "log(sum(exp(input))) along `dim`, without overflow.",
      kBoth, logsumexp);
  def("any(input, dim=None, keepdim=False)\n"
      "Whether some element is true, along `dim` or anywhere.",
      kBoth, any);
  def("all(input, dim=None, keepdim=False)\n"
      "Whether every element is true, along `dim` or everywhere.",
      kBoth, all);
  def("variance(input, dim=None, correction=1, keepdim=False)", kInternal, variance);
  def("euclidean_norm(input, dim=None, keepdim=False)", kInternal, euclidean_norm);
  def_extreme<Extreme::kLargest>("max");
  def_extreme<Extreme::kSmallest>("min");
});

}  // namespace
}  // namespace emery
