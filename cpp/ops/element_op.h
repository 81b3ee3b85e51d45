#pragma once

// An elementwise op, defined once for its function, method, operator and in-place forms.

#include <array>
#include <vector>

#include "core/tensor.h"
#include "kernels/elementwise.h"
#include "ops/creation.h"

namespace emery {

inline constexpr int kMaxArity = 4;

class ElementOp {
 public:
  enum Trait : unsigned {
    kPublic = 1,      // Python gets emery.op, Tensor.op and Tensor.op_.
    kFunctional = 2,  // Python gets op and op_ for emery.nn.functional.
    kFloating = 4,    // Integers are converted to the default floating type.
    kLogical = 8,     // Everything is converted to bool.
    kRefusesBool = 16,
    kRounds = 32,   // Integers stay as they are.
    kSelects = 64,  // The first operand is a condition, and has no say in the type.
  };

  // The values that a derivative may read: the operands in order, and the result.
  enum Uses : unsigned { kX = 1, kY = 2, kZ = 4, kW = 8, kResult = 16 };
  struct Terms {
    const Tensor& grad;
    Tensor x, y, z, w, result;
    bool grad_is_spare = false;

    // op(grad, others...) as a formula's only use of `grad`, whose memory it may then take.
    template <class... Others>
    Tensor consume(const ElementOp& op, const Others&... others) const {
      return op.apply({grad, Operand(others)...}, grad_is_spare ? grad : Tensor());
    }
  };

  // The gradient for one operand. Only what `uses` names is kept for it.
  struct Partial {
    unsigned uses;
    Tensor (*formula)(const Terms&);
  };

  // `signature` is Python's, such as "lerp(input, end, weight)". The kernel has the op's name
  // unless `kernel` gives another. An op without partials is a step function: its gradient is zero.
  ElementOp(const char* signature, unsigned traits, std::initializer_list<Partial> partials = {},
            const char* kernel = nullptr);

  // With a target, which must be one of the operands, writes into it and returns it.
  Tensor apply(Tensors operands, const Tensor& target = {}) const;

  template <class... Args>
  Tensor operator()(const Args&... operands) const {
    return apply({Operand(operands)...});
  }

  static const std::vector<const ElementOp*>& all();

  const char* const signature;
  const std::string name;
  const unsigned traits;

 private:
  struct Typing;
  Typing choose_types(Tensors operands) const;
  unsigned needed_terms(Tensors operands) const;
  void record_result(const Tensor& result, Tensors operands, Tensors originals) const;

  const char* const kernel_name_;
  mutable const ElementKernel* kernel_ = nullptr;  // Found on first use.
  std::array<Partial, kMaxArity> partials_{};
  const bool is_step_function_;
};

// For an operand in which an op is constant or a step function.
inline constexpr ElementOp::Partial kFlat{
    0, [](const ElementOp::Terms& t) { return zeros_like(t.grad); }};

// A call that has been chosen but not made, so that it can be made in place or not.
struct ElementCall {
  const ElementOp& op;
  std::array<Operand, kMaxArity> operands;

  Tensor run(const Tensor& target = {}) const;
};

}  // namespace emery
