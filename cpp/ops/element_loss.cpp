// The terms of losses that would take many passes if composed. Operands are (input, target, ...).

#include "ops/elementwise.h"

namespace emery::op {
namespace {

using enum ElementOp::Trait;
using enum ElementOp::Uses;
using Terms = const ElementOp::Terms&;

constexpr unsigned kXYZ = kX | kY | kZ, kYZW = kY | kZ | kW, kXYZW = kX | kYZW;

Tensor huber_curvature(Terms t) { return where(lt(abs(t.y - t.z), t.w), t.grad * t.x, 0); }

const ElementOp huber_backward{
    "huber_backward",
    0,
    {{kYZW, [](Terms t) { return huber_backward(t.grad, t.y, t.z, t.w); }},
     {kXYZW, huber_curvature},
     {kXYZW, [](Terms t) { return -huber_curvature(t); }}}};
const ElementOp huber{"huber(input, target, delta)",
                      kFunctional,
                      {{kXYZ, [](Terms t) { return huber_backward(t.grad, t.x, t.y, t.z); }},
                       {kXYZ, [](Terms t) { return huber_backward(t.grad, t.y, t.x, t.z); }}}};

const ElementOp bce_backward{
    "bce_backward",
    0,
    {{kY | kZ, [](Terms t) { return bce_backward(t.grad, t.y, t.z); }},
     {kXYZ,
      [](Terms t) {
        const Tensor spread = maximum(t.y * (1 - t.y), 1e-12);
        return t.grad * t.x * (square(t.y - t.z) + t.z * (1 - t.z)) / square(spread);
      }},
     {kX | kY, [](Terms t) { return -t.grad * t.x / maximum(t.y * (1 - t.y), 1e-12); }}}};
// Cross-entropy is linear in the target, so a difference of two values is that derivative.
const ElementOp bce{"bce(input, target)",
                    kFunctional,
                    {{kX | kY, [](Terms t) { return bce_backward(t.grad, t.x, t.y); }},
                     {kX, [](Terms t) { return t.grad * (bce(t.x, 1) - bce(t.x, 0)); }}}};

const ElementOp logit_bce_backward{
    "logit_bce_backward",
    0,
    {{kYZW, [](Terms t) { return logit_bce_backward(t.grad, t.y, t.z, t.w); }},
     {kXYZW,
      [](Terms t) { return t.grad * t.x * sigmoid(t.y) * sigmoid(-t.y) * (1 + t.z * (t.w - 1)); }},
     {kX | kY | kW, [](Terms t) { return -t.grad * t.x * (sigmoid(t.y) + t.w * sigmoid(-t.y)); }},
     {kXYZ, [](Terms t) { return -t.grad * t.x * t.z * sigmoid(-t.y); }}}};
const ElementOp logit_bce{
    "logit_bce(input, target, pos_weight)",
    kFunctional,
    {{kXYZ, [](Terms t) { return logit_bce_backward(t.grad, t.x, t.y, t.z); }},
     {kX | kZ, [](Terms t) { return t.grad * (logit_bce(t.x, 1, t.z) - logit_bce(t.x, 0, t.z)); }},
     {kX | kY, [](Terms t) { return t.grad * t.y * logit_bce(t.x, 1, 1); }}}};

const ElementOp divergence{"divergence(input, target)",
                           kFunctional,
                           {{kY, [](Terms t) { return -t.grad * t.y; }},
                            {kX | kY, [](Terms t) { return t.grad * (log(t.y) + 1 - t.x); }}}};

}  // namespace
}  // namespace emery::op
