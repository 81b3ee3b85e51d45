#include "ops/norm.h"

#include "bindings/module.h"
#include "bindings/op.h"

namespace emery {
namespace {

using Self = const Tensor&;

template <auto norm>
Tensor with_running(Self input, Self mean, Self variance, Self weight, Self bias, bool measures,
                    double momentum, double epsilon) {
  return norm(input, weight, bias, {mean, variance, momentum}, measures, epsilon);
}

const Bindings norm_bindings([](py::module_&) {
  const std::string tensors =
      "(input, running_mean=None, running_var=None, weight=None, bias=None, ";
  def("batch_norm" + tensors +
          "training=False, momentum=0.1, eps=1e-05)\n"
          "Standardises each channel of (N, C, ...): in training by the batch's statistics, which "
          "update the running ones, and otherwise by those.",
      kInternal, with_running<batch_norm>);
  def("instance_norm" + tensors +
          "use_input_stats=True, momentum=0.1, eps=1e-05)\n"
          "Standardises each channel of each sample of (N, C, ...).",
      kInternal, with_running<instance_norm>);
  def("group_norm(input, num_groups, weight=None, bias=None, eps=1e-05)\n"
      "Standardises each group of channels of each sample of (N, C, ...).",
      kInternal, group_norm);
  def("layer_norm(input, normalized_shape, weight=None, bias=None, eps=1e-05)\n"
      "Standardises over the last dimensions, whose sizes are `normalized_shape`.",
      kInternal, layer_norm);
  def("rms_norm(input, normalized_shape, weight=None, eps=None)\n"
      "Divides by the root mean square over the last dimensions.",
      kInternal, rms_norm);
});

}  // namespace
}  // namespace emery
