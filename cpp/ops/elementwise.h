#pragma once

#include <optional>
#include <string_view>

#include "ops/element_op.h"

namespace emery {

// The ops that other C++ code calls. All of them are in ElementOp::all().
namespace op {
extern const ElementOp add, sub, mul, div, floor_divide, remainder, neg, abs, sign, square, sqrt,
    exp, log, sin, cos, sigmoid, maximum, minimum, where, eq, ne, lt, le, gt, ge, isnan, isfinite,
    logical_not, bitwise_and, bitwise_or, bitwise_xor, bitwise_not, bitwise_left_shift,
    bitwise_right_shift;
}  // namespace op

Tensor operator+(const Operand& a, const Operand& b);
Tensor operator-(const Operand& a, const Operand& b);
Tensor operator*(const Operand& a, const Operand& b);
Tensor operator/(const Operand& a, const Operand& b);
Tensor operator-(const Tensor& a);

// Whether the shapes and all the elements are equal.
bool equal(const Tensor& a, const Tensor& b);

// Ops whose arguments decide which ElementOp runs.
namespace choose {
ElementCall add(const Operand& input, const Operand& other, const Operand& alpha);
ElementCall sub(const Operand& input, const Operand& other, const Operand& alpha);
ElementCall div(const Operand& input, const Operand& other,
                std::optional<std::string_view> rounding_mode);
ElementCall pow(const Operand& input, const Operand& exponent);
ElementCall clamp(const Tensor& input, const Operand& min, const Operand& max);
ElementCall where(const Tensor& condition, const Operand& input, const Operand& other);
ElementCall masked_fill(const Tensor& input, const Tensor& mask, const Operand& value);
}  // namespace choose

}  // namespace emery
