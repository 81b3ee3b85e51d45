// Each activation's gradient is one fused kernel, itself an op so that it can be differentiated.

#include <cmath>
#include <numbers>

#include "ops/creation.h"
#include "ops/elementwise.h"

namespace emery::op {

using enum ElementOp::Trait;
using enum ElementOp::Uses;
using Terms = const ElementOp::Terms&;

namespace {

Tensor normal_density(const Tensor& x) {
  return exp(-0.5 * square(x)) * (std::numbers::inv_sqrtpi / std::numbers::sqrt2);
}

// The second derivative of x sigmoid(u(x)), given u and its first two derivatives.
Tensor gated_curvature(const Tensor& x, const Tensor& u, const Operand& slope,
                       const Operand& bend) {
  const Tensor gate = sigmoid(u);
  return gate * (1 - gate) * (2 * slope + x * (bend + slope * slope * (1 - 2 * gate)));
}

Tensor gelu_tanh_curvature(const Tensor& x) {
  constexpr double kLinear = 2 * std::numbers::sqrt2 * std::numbers::inv_sqrtpi,
                   kCubic = 0.044715 * kLinear;
  return gated_curvature(x, x * (kLinear + kCubic * square(x)), kLinear + 3 * kCubic * square(x),
                         6 * kCubic * x);
}

const ElementOp relu_backward{
    "relu_backward", 0, {{kY, [](Terms t) { return relu_backward(t.grad, t.y); }}, kFlat}};
const ElementOp relu{
    "relu(input)\n"
    "max(input, 0).",
    kPublic | kRefusesBool,
    {{kResult, [](Terms t) { return t.consume(relu_backward, t.result); }}}};

const ElementOp hardtanh_backward{
    "hardtanh_backward",
    0,
    {{kY | kZ | kW, [](Terms t) { return hardtanh_backward(t.grad, t.y, t.z, t.w); }}, kFlat}};
const ElementOp hardtanh{
    "hardtanh(input, min_val=-1.0, max_val=1.0)",
    kFunctional,
    {{kX | kY | kZ, [](Terms t) { return t.consume(hardtanh_backward, t.x, t.y, t.z); }}},
    "clamp"};

const ElementOp leaky_relu_backward{
    "leaky_relu_backward",
    0,
    {{kY | kZ, [](Terms t) { return leaky_relu_backward(t.grad, t.y, t.z); }},
     kFlat,
     {kX | kY, [](Terms t) { return where(gt(t.y, 0), 0, t.grad * t.x); }}}};
const ElementOp leaky_relu{
    "leaky_relu(input, negative_slope=0.01)",
    kFunctional,
    {{kX | kY, [](Terms t) { return t.consume(leaky_relu_backward, t.x, t.y); }},
     {kX, [](Terms t) { return t.grad * minimum(t.x, 0); }}}};

// A `rising_` form needs parameters for which it never falls. Its result then gives the gradient,
// so that it can work in place without a copy of its input.
const ElementOp rising_hardtanh{
    "rising_hardtanh(input, min_val, max_val)",
    kFunctional,
    {{kY | kZ | kResult, [](Terms t) { return hardtanh_backward(t.grad, t.result, t.y, t.z); }}},
    "clamp"};
const ElementOp rising_leaky_relu{
    "rising_leaky_relu(input, negative_slope)",
    kFunctional,
    {{kY | kResult, [](Terms t) { return t.consume(leaky_relu_backward, t.result, t.y); }}},
    "leaky_relu"};

const ElementOp sigmoid_backward{"sigmoid_backward",
                                 0,
                                 {{kY, [](Terms t) { return sigmoid_backward(t.grad, t.y); }},
                                  {kX | kY, [](Terms t) { return t.grad * t.x * (1 - 2 * t.y); }}}};

const ElementOp tanh_backward{"tanh_backward",
                              0,
                              {{kY, [](Terms t) { return tanh_backward(t.grad, t.y); }},
                               {kX | kY, [](Terms t) { return -2 * t.grad * t.x * t.y; }}}};
const ElementOp tanh{
    "tanh(input)\n"
    "The hyperbolic tangent.",
    kPublic | kFloating,
    {{kResult, [](Terms t) { return t.consume(tanh_backward, t.result); }}}};

const ElementOp elu_backward{
    "elu_backward",
    0,
    {{kY | kZ | kW, [](Terms t) { return elu_backward(t.grad, t.y, t.z, t.w); }},
     {kX | kY | kZ | kW,
      [](Terms t) { return where(gt(t.y, 0), 0, elu_backward(t.grad * t.x, t.y, t.z, t.w)); }}}};
const ElementOp elu{
    "elu(input, alpha=1.0, scale=1.0)",
    kFunctional,
    {{kX | kY | kZ, [](Terms t) { return t.consume(elu_backward, t.x, t.y, t.z); }}}};

const ElementOp rising_elu_backward{
    "rising_elu_backward",
    0,
    {{kY | kZ | kW, [](Terms t) { return rising_elu_backward(t.grad, t.y, t.z, t.w); }},
     {kX | kY, [](Terms t) { return where(gt(t.y, 0), 0, t.grad * t.x); }}}};
const ElementOp rising_elu{
    "rising_elu(input, alpha, scale=1.0)",
    kFunctional,
    {{kY | kZ | kResult,
      [](Terms t) { return t.consume(rising_elu_backward, t.result, t.y, t.z); }}},
    "elu"};

const ElementOp silu_backward{
    "silu_backward",
    0,
    {{kY, [](Terms t) { return silu_backward(t.grad, t.y); }},
     {kX | kY, [](Terms t) { return t.grad * t.x * gated_curvature(t.y, t.y, 1, 0); }}}};
const ElementOp silu{
    "silu(input)", kFunctional, {{kX, [](Terms t) { return t.consume(silu_backward, t.x); }}}};

const ElementOp gelu_backward{
    "gelu_backward",
    0,
    {{kY, [](Terms t) { return gelu_backward(t.grad, t.y); }},
     {kX | kY, [](Terms t) { return t.grad * t.x * normal_density(t.y) * (2 - square(t.y)); }}}};
const ElementOp gelu{
    "gelu(input)", kFunctional, {{kX, [](Terms t) { return t.consume(gelu_backward, t.x); }}}};

const ElementOp gelu_tanh_backward{
    "gelu_tanh_backward",
    0,
    {{kY, [](Terms t) { return gelu_tanh_backward(t.grad, t.y); }},
     {kX | kY, [](Terms t) { return t.grad * t.x * gelu_tanh_curvature(t.y); }}}};
const ElementOp gelu_tanh{"gelu_tanh(input)",
                          kFunctional,
                          {{kX, [](Terms t) { return t.consume(gelu_tanh_backward, t.x); }}}};

const ElementOp softplus_backward{
    "softplus_backward",
    0,
    {{kY | kZ | kW, [](Terms t) { return softplus_backward(t.grad, t.y, t.z, t.w); }},
     {kX | kY | kZ | kW, [](Terms t) {
        const Tensor scaled = t.y * t.z;
        return where(gt(scaled, t.w), 0, sigmoid_backward(t.grad * t.x * t.z, sigmoid(scaled)));
      }}}};
const ElementOp softplus{
    "softplus(input, beta=1.0, threshold=20.0)\n"
    "log(1 + exp(beta * input)) / beta, or the input itself once beta * input passes `threshold`.",
    kFunctional,
    {{kX | kY | kZ, [](Terms t) { return t.consume(softplus_backward, t.x, t.y, t.z); }}}};

const ElementOp logsigmoid{
    "logsigmoid(input)\n"
    "log(sigmoid(input)), without underflow.",
    kFunctional,
    {{kX, [](Terms t) { return t.consume(softplus_backward, t.x, -1, INFINITY); }}}};

const ElementOp mish_backward{
    "mish_backward",
    0,
    {{kY, [](Terms t) { return mish_backward(t.grad, t.y); }},
     {kX | kY, [](Terms t) {
        const Tensor gate = tanh(softplus(t.y, 1, INFINITY)), rate = sigmoid(t.y);
        return tanh_backward(t.grad * t.x * rate, gate) * (2 + t.y * (1 - rate - 2 * gate * rate));
      }}}};
const ElementOp mish{
    "mish(input)", kFunctional, {{kX, [](Terms t) { return t.consume(mish_backward, t.x); }}}};

}  // namespace

const ElementOp sigmoid{
    "sigmoid(input)\n"
    "1 / (1 + exp(-input)).",
    kPublic | kFloating,
    {{kResult, [](Terms t) { return t.consume(sigmoid_backward, t.result); }}}};

}  // namespace emery::op
