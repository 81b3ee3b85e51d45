#include "ops/attention.h"

#include "bindings/module.h"
#include "bindings/op.h"

namespace emery {
namespace {

const Bindings attention_bindings([](py::module_&) {
  def("scaled_dot_product_attention(query, key, value, attn_mask=None, dropout_p=0.0, "
      "is_causal=False, scale=None, enable_gqa=False)",
      kInternal, scaled_dot_product_attention);
});

}  // namespace
}  // namespace emery
