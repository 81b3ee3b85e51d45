#include "ops/element_op.h"

#include <cstring>

#include "autograd/history.h"
#include "ops/creation.h"
#include "ops/strided/map.h"

namespace emery {
namespace {

std::vector<const ElementOp*>& registry() {
  static std::vector<const ElementOp*> ops;
  return ops;
}

const ElementKernel& find_kernel(std::string_view name) {
  const ElementKernels families[] = {kernels<ArithmeticKernels>(),
                                     kernels<TranscendentalKernels>()};
  for (const ElementKernels& family : families) {
    for (const ElementKernel& kernel : std::span(family.entries, family.count)) {
      if (kernel.name == name) return kernel;
    }
  }
  EMERY_FAIL(NotImplemented, "there is no elementwise kernel named ", name);
}

Dims broadcast_all(const char* op, Tensors operands) {
  Dims shape = operands[0].shape();
  for (const Tensor& operand : operands.subspan(1)) {
    if (operand.ndim() > 0 && operand.shape() != shape)
      shape = broadcast_shapes(op, shape, operand.shape());
  }
  return shape;
}

}  // namespace

struct ElementOp::Typing {
  TypedLoop loop;
  DType result;
  bool all_numbers;
};

ElementOp::ElementOp(const char* signature, unsigned traits,
                     std::initializer_list<Partial> partials, const char* kernel)
    : signature(signature),
      name(signature, std::strcspn(signature, "(")),
      traits(traits),
      kernel_name_(kernel ? kernel : name.c_str()),
      is_step_function_(partials.size() == 0) {
  std::copy(partials.begin(), partials.end(), partials_.begin());
  registry().push_back(this);
}

const std::vector<const ElementOp*>& ElementOp::all() { return registry(); }

ElementOp::Typing ElementOp::choose_types(Tensors operands) const {
  if (!kernel_) kernel_ = &find_kernel(kernel_name_);
  const Tensors voters = traits & kSelects ? Tensors(operands.subspan(1)) : operands;
  DType common = voters[0].dtype();
  bool agree = true, all_numbers = operands[0]->is_number;
  for (const Tensor& operand : voters) {
    agree &= operand.dtype() == common && !operand->is_number;
    all_numbers &= operand->is_number;
  }
  if (!agree) common = result_type(voters);
  if (traits & kLogical) common = DType::Bool;
  if (traits & kFloating && !is_floating(common)) common = default_dtype();
  // Arithmetic on numbers alone, as in a derivative's formula, keeps Python's precision.
  if (all_numbers && is_floating(common)) common = DType::Float64;
  EMERY_CHECK(
      common != DType::Bool || !(traits & kRefusesBool), name,
      ": not supported for bool tensors; use ~, ^ or logical_not(), or convert with .long()");

  const ElementKernel& kernel =
      traits & kRounds && !is_floating(common) ? find_kernel("identity") : *kernel_;
  const DType computed =
      common == DType::Bool && kernel.boolean ? DType::Bool : compute_type(common);
  const ElementLoop run = computed == DType::Float32   ? kernel.float32
                          : computed == DType::Float64 ? kernel.float64
                          : computed == DType::Int64   ? kernel.int64
                                                       : kernel.boolean;
  EMERY_CHECK_AS(NotImplemented, run, name, ": not implemented for ", common);
  if (kernel.gives_bool)
    return {{run, computed, DType::Bool, kernel.cycles}, DType::Bool, all_numbers};
  const ColumnLoops& columns = kernel.with_column;
  const ColumnLoop* with_column = computed == DType::Float32 ? columns.float32 : columns.float64;
  if (!is_floating(computed) || !with_column[0]) with_column = nullptr;
  return {{run, computed, computed, kernel.cycles, with_column}, common, all_numbers};
}

unsigned ElementOp::needed_terms(Tensors operands) const {
  unsigned uses = 0;
  for (size_t i = 0; i < operands.size(); ++i) {
    if (requires_grad(operands[i])) uses |= partials_[i].uses;
  }
  return uses;
}

// `originals` has the operands' values from before any write.
void ElementOp::record_result(const Tensor& result, Tensors operands, Tensors originals) const {
  const unsigned uses = needed_terms(operands);
  Tensor saved[kMaxArity + 1];
  size_t count = 0;
  for (size_t i = 0; i < operands.size(); ++i) {
    if (uses >> i & 1) saved[count++] = originals[i];
  }
  if (uses & kResult) saved[count++] = result;
  record(name.c_str(), {result}, operands, {saved, count}, [this, uses](Backward& pass) {
    int next = 0;
    const auto term = [&](Uses which) { return uses & which ? pass.saved(next++) : Tensor(); };
    Terms terms{pass.grad(), term(kX), term(kY), term(kZ), term(kW), term(kResult)};
    const int count = static_cast<int>(pass.node().inputs.size());
    int wanted = 0;
    for (int i = 0; i < count; ++i) wanted += pass.needs(i);
    terms.grad_is_spare =
        wanted == 1 && !grad_enabled() && terms.grad.is_contiguous() && is_sole_owner(terms.grad);
    for (int i = 0; i < count; ++i) {
      if (!pass.needs(i)) continue;
      EMERY_CHECK_AS(NotImplemented, is_step_function_ || partials_[i].formula, "backward: ", name,
                     " has no derivative with respect to its argument ", i + 1);
      pass.set(i, is_step_function_ ? zeros_like(terms.grad) : partials_[i].formula(terms));
    }
  });
}

Tensor ElementOp::apply(Tensors operands, const Tensor& target) const {
  const Typing typing = choose_types(operands);
  const Dims shape = broadcast_all(name.c_str(), operands);
  if (!target) {
    Tensor result = empty_ordered_like(shape, typing.result, operands);
    result->is_number = typing.all_numbers;
    map(typing.loop, result, operands);
    if (is_floating(typing.result) && tracks_any(operands))
      record_result(result, operands, operands);
    return result;
  }

  EMERY_CHECK(shape == target.shape(), name, "_: the result has shape ", shape,
              " and does not fit in place in a tensor of shape ", target.shape());
  EMERY_CHECK(can_store(typing.result, target.dtype()), name, "_: the result type ", typing.result,
              " can't be cast to the tensor's type ", target.dtype());
  const bool tracked = is_floating(target.dtype()) && tracks_any(operands);
  const unsigned uses = tracked ? needed_terms(operands) : 0;
  Tensor originals[kMaxArity];
  for (size_t i = 0; i < operands.size(); ++i) {
    const Tensor& operand = operands[i];
    const bool at_risk =
        uses >> i & 1 ? may_share_memory(operand, target) : is_clobbered_by(operand, target);
    originals[i] = at_risk ? clone(operand) : operand;
  }
  begin_write(name.c_str(), target);
  map(typing.loop, target, {originals, operands.size()});
  if (tracked) record_result(target, operands, {originals, operands.size()});
  return target;
}

Tensor ElementCall::run(const Tensor& target) const {
  Tensor list[kMaxArity];
  size_t count = 0;
  for (; count < kMaxArity && operands[count]; ++count) list[count] = operands[count];
  return op.apply({list, count}, target);
}

}  // namespace emery
