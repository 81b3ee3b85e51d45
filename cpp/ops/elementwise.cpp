#include "ops/elementwise.h"

#include <cstring>
#include <numbers>

#include "ops/creation.h"

namespace emery {
namespace op {

using enum ElementOp::Trait;
using enum ElementOp::Uses;
using Terms = const ElementOp::Terms&;

constexpr ElementOp::Partial kUnchanged{0, [](Terms t) { return t.grad; }};
constexpr ElementOp::Partial kNone{};

// Arithmetic.

const ElementOp add{"add", 0, {kUnchanged, kUnchanged}};
const ElementOp sub{"sub", kRefusesBool, {kUnchanged, {0, [](Terms t) { return -t.grad; }}}};
const ElementOp add_scaled{
    "add", 0, {kUnchanged, {kZ, [](Terms t) { return t.grad * t.z; }}}, "add_scaled"};
const ElementOp mul{
    "mul(input, other)\ninput * other.",
    kPublic,
    {{kY, [](Terms t) { return t.grad * t.y; }}, {kX, [](Terms t) { return t.grad * t.x; }}}};
const ElementOp div{"div",
                    kFloating,
                    {{kY, [](Terms t) { return t.grad / t.y; }},
                     {kX | kY, [](Terms t) { return -t.grad * (t.x / t.y / t.y); }}}};
const ElementOp trunc_divide{"div", 0, {}, "trunc_divide"};
const ElementOp floor_divide{"floor_divide(input, other)\ninput / other, rounded down.", kPublic};
const ElementOp remainder{
    "remainder(input, other)\nWhat floor division leaves, with the sign of `other`.",
    kPublic,
    {kUnchanged, {kX | kY, [](Terms t) { return -t.grad * floor_divide(t.x, t.y); }}}};
const ElementOp fmod{
    "fmod(input, other)\nWhat truncating division leaves, with the sign of `input`.",
    kPublic,
    {kUnchanged, {kX | kY, [](Terms t) { return -t.grad * trunc_divide(t.x, t.y); }}}};
const ElementOp addcmul{
    "addcmul(input, tensor1, tensor2, *, value=1)\ninput + value * tensor1 * tensor2.",
    kPublic,
    {kUnchanged,
     {kZ | kW, [](Terms t) { return t.grad * t.z * t.w; }},
     {kY | kW, [](Terms t) { return t.grad * t.y * t.w; }}}};
const ElementOp addcdiv{
    "addcdiv(input, tensor1, tensor2, *, value=1)\ninput + value * tensor1 / tensor2.",
    kPublic,
    {kUnchanged,
     {kZ | kW, [](Terms t) { return t.grad * t.w / t.z; }},
     {kY | kZ | kW, [](Terms t) { return -t.grad * t.w * (t.y / t.z / t.z); }}}};
const ElementOp lerp{"lerp(input, end, weight)\ninput + weight * (end - input).",
                     kPublic,
                     {{kZ, [](Terms t) { return t.grad * (1 - t.z); }},
                      {kZ, [](Terms t) { return t.grad * t.z; }},
                      {kX | kY, [](Terms t) { return t.grad * (t.y - t.x); }}}};
const ElementOp neg{
    "neg(input)\n-input.", kPublic | kRefusesBool, {{0, [](Terms t) { return -t.grad; }}}};
const ElementOp abs{"abs(input)\nThe absolute value.",
                    kPublic | kRefusesBool,
                    {{kX, [](Terms t) { return t.grad * sign(t.x); }}}};
const ElementOp sign{"sign(input)\n-1, 0 or 1, by the element's sign.", kPublic};
const ElementOp floor{"floor(input)\nRounds down.", kPublic | kRounds};
const ElementOp ceil{"ceil(input)\nRounds up.", kPublic | kRounds};
const ElementOp trunc{"trunc(input)\nRounds towards zero.", kPublic | kRounds};
const ElementOp round{"round_half_even(input)", kFunctional | kRounds, {}, "round"};
const ElementOp round_to_fraction{"round_to_fraction(input, parts)", kFunctional | kFloating};
const ElementOp frac{
    "frac(input)\nThe fractional part, with the input's sign.", kPublic, {kUnchanged}};

// Powers, logarithms and angles.

const ElementOp square{
    "square(input)\ninput * input.", kPublic, {{kX, [](Terms t) { return 2 * t.grad * t.x; }}}};
const ElementOp cube{"pow", 0, {{kX, [](Terms t) { return 3 * t.grad * square(t.x); }}}, "cube"};
const ElementOp fourth_power{
    "pow", 0, {{kX, [](Terms t) { return 4 * t.grad * cube(t.x); }}}, "fourth_power"};
const ElementOp zeroth_power{"pow", 0, {}, "one"};
const ElementOp reciprocal{"reciprocal(input)\n1 / input.",
                           kPublic | kFloating,
                           {{kResult, [](Terms t) { return -t.grad * square(t.result); }}}};
const ElementOp sqrt{"sqrt(input)\nThe square root.",
                     kPublic | kFloating,
                     {{kResult, [](Terms t) { return t.grad / (2 * t.result); }}}};
const ElementOp rsqrt{"rsqrt(input)\n1 / sqrt(input).",
                      kPublic | kFloating,
                      {{kResult, [](Terms t) { return -0.5 * t.grad * cube(t.result); }}}};
const ElementOp pow{"pow",
                    0,
                    {{kX | kY,
                      [](Terms t) {
                        const Tensor slope = t.y * choose::pow(t.x, t.y - 1).run();
                        return t.grad * where(eq(t.y, 0), 0, slope);
                      }},
                     {kX | kY | kResult, [](Terms t) {
                        const Tensor flat = bitwise_and(eq(t.x, 0), ge(t.y, 0));
                        return t.grad * where(flat, 0, t.result * log(cast(t.x, t.result.dtype())));
                      }}}};
const ElementOp exp{"exp(input)\ne to the power of each element.",
                    kPublic | kFloating,
                    {{kResult, [](Terms t) { return t.grad * t.result; }}}};
const ElementOp exp2{"exp2(input)\n2 to the power of each element.",
                     kPublic | kFloating,
                     {{kResult, [](Terms t) { return t.grad * t.result * std::numbers::ln2; }}}};
const ElementOp expm1{"expm1(input)\nexp(input) - 1, accurate near zero.",
                      kPublic | kFloating,
                      {{kResult, [](Terms t) { return t.grad * (t.result + 1); }}}};
const ElementOp log{"log(input)\nThe natural logarithm.",
                    kPublic | kFloating,
                    {{kX, [](Terms t) { return t.grad / t.x; }}}};
const ElementOp log2{"log2(input)\nThe logarithm to base 2.",
                     kPublic | kFloating,
                     {{kX, [](Terms t) { return t.grad / (t.x * std::numbers::ln2); }}}};
const ElementOp log10{"log10(input)\nThe logarithm to base 10.",
                      kPublic | kFloating,
                      {{kX, [](Terms t) { return t.grad / (t.x * std::numbers::ln10); }}}};
const ElementOp log1p{"log1p(input)\nlog(1 + input), accurate near zero.",
                      kPublic | kFloating,
                      {{kX, [](Terms t) { return t.grad / (t.x + 1); }}}};
const ElementOp sin{"sin(input)\nThe sine of an angle in radians.",
                    kPublic | kFloating,
                    {{kX, [](Terms t) { return t.grad * cos(t.x); }}}};
const ElementOp cos{"cos(input)\nThe cosine of an angle in radians.",
                    kPublic | kFloating,
                    {{kX, [](Terms t) { return -t.grad * sin(t.x); }}}};
const ElementOp tan{"tan(input)\nThe tangent of an angle in radians.",
                    kPublic | kFloating,
                    {{kResult, [](Terms t) { return t.grad * (1 + square(t.result)); }}}};
const ElementOp hypot{"hypot(input, other)\nsqrt(input * input + other * other).",
                      kPublic | kFloating,
                      {{kX | kResult, [](Terms t) { return t.grad * (t.x / t.result); }},
                       {kY | kResult, [](Terms t) { return t.grad * (t.y / t.result); }}}};
// The slope of an angle counts as zero at the origin.
Tensor over_squared_radius(const Tensor& numerator, Terms t) {
  const Tensor squared = square(t.x) + square(t.y);
  return numerator / (squared + eq(squared, 0));
}
const ElementOp atan2{"atan2(input, other)\nThe angle of the point (other, input), from -pi to pi.",
                      kPublic | kFloating,
                      {{kX | kY, [](Terms t) { return over_squared_radius(t.grad * t.y, t); }},
                       {kX | kY, [](Terms t) { return over_squared_radius(-t.grad * t.x, t); }}}};
const ElementOp asin{"asin(input)\nThe inverse sine.",
                     kPublic | kFloating,
                     {{kX, [](Terms t) { return t.grad * rsqrt(1 - square(t.x)); }}}};
const ElementOp acos{"acos(input)\nThe inverse cosine.",
                     kPublic | kFloating,
                     {{kX, [](Terms t) { return -t.grad * rsqrt(1 - square(t.x)); }}}};
const ElementOp atanh{"atanh(input)\nThe inverse hyperbolic tangent.",
                      kPublic | kFloating,
                      {{kX, [](Terms t) { return t.grad / (1 - square(t.x)); }}}};
extern const ElementOp cosh;
const ElementOp sinh{"sinh(input)\nThe hyperbolic sine.",
                     kPublic | kFloating,
                     {{kX, [](Terms t) { return t.grad * cosh(t.x); }}}};
const ElementOp cosh{"cosh(input)\nThe hyperbolic cosine.",
                     kPublic | kFloating,
                     {{kX, [](Terms t) { return t.grad * sinh(t.x); }}}};
const ElementOp logaddexp{
    "logaddexp(input, other)\nlog(exp(input) + exp(other)), without overflow.",
    kPublic | kFloating,
    {{kX | kY, [](Terms t) { return t.grad * sigmoid(t.x - t.y); }},
     {kX | kY, [](Terms t) { return t.grad * sigmoid(t.y - t.x); }}}};
const ElementOp xlogy{
    "xlogy(input, other)\ninput * log(other), where 0 * log(0) is 0.",
    kPublic | kFloating,
    {{kX | kY,
      [](Terms t) { return where(bitwise_and(eq(t.x, 0), le(t.y, 0)), 0, xlogy(t.grad, t.y)); }},
     {kX | kY, [](Terms t) { return t.grad * t.x / t.y; }}}};
const ElementOp erf{
    "erf(input)\nThe error function.",
    kPublic | kFloating,
    {{kX, [](Terms t) { return 2 * std::numbers::inv_sqrtpi * t.grad * exp(-square(t.x)); }}}};
const ElementOp erfinv{"erfinv(input)\nThe inverse of the error function.",
                       kPublic | kFloating,
                       {{kResult, [](Terms t) {
                           return 0.5 / std::numbers::inv_sqrtpi * t.grad * exp(square(t.result));
                         }}}};
const ElementOp logit{"clamped_logit(input, low, high)",
                      kFunctional | kFloating,
                      {{kX | kY | kZ,
                        [](Terms t) {
                          const Tensor is_clamped = bitwise_or(lt(t.x, t.y), gt(t.x, t.z));
                          return where(is_clamped, 0, t.grad) /
                                 where(is_clamped, 1, t.x * (1 - t.x));
                        }}},
                      "logit"};

// Choices.

const ElementOp maximum_backward{
    "maximum_backward",
    0,
    {{kY | kZ, [](Terms t) { return maximum_backward(t.grad, t.y, t.z); }}, kFlat, kFlat}};
const ElementOp maximum{"maximum(input, other)\nThe larger of each pair of elements.",
                        kPublic,
                        {{kX | kY, [](Terms t) { return maximum_backward(t.grad, t.x, t.y); }},
                         {kX | kY, [](Terms t) { return maximum_backward(t.grad, t.y, t.x); }}}};
const ElementOp minimum{"minimum(input, other)\nThe smaller of each pair of elements.",
                        kPublic,
                        {{kX | kY, [](Terms t) { return maximum_backward(t.grad, t.y, t.x); }},
                         {kX | kY, [](Terms t) { return maximum_backward(t.grad, t.x, t.y); }}}};
const ElementOp clamp_min{"clamp_min(input, min)\nRaises the elements below `min` to it.",
                          kPublic,
                          {{kX | kY, [](Terms t) { return where(ge(t.x, t.y), t.grad, 0); }},
                           {kX | kY, [](Terms t) { return where(lt(t.x, t.y), t.grad, 0); }}},
                          "maximum"};
const ElementOp clamp_max{"clamp_max(input, max)\nLowers the elements above `max` to it.",
                          kPublic,
                          {{kX | kY, [](Terms t) { return where(le(t.x, t.y), t.grad, 0); }},
                           {kX | kY, [](Terms t) { return where(gt(t.x, t.y), t.grad, 0); }}},
                          "minimum"};
const ElementOp clamp_backward{
    "clamp_backward",
    0,
    {{kY | kZ | kW, [](Terms t) { return clamp_backward(t.grad, t.y, t.z, t.w); }},
     kFlat,
     kFlat,
     kFlat}};
const ElementOp clamp{
    "clamp",
    0,
    {{kX | kY | kZ, [](Terms t) { return clamp_backward(t.grad, t.x, t.y, t.z); }},
     {kX | kY | kZ,
      [](Terms t) { return where(bitwise_and(lt(t.x, t.y), lt(t.y, t.z)), t.grad, 0); }},
     {kX | kY | kZ,
      [](Terms t) { return where(bitwise_or(gt(t.x, t.z), lt(t.z, t.y)), t.grad, 0); }}}};
const ElementOp where{"where",
                      kSelects,
                      {kNone,
                       {kX, [](Terms t) { return where(t.x, t.grad, 0); }},
                       {kX, [](Terms t) { return where(t.x, 0, t.grad); }}}};
const ElementOp nan_to_num{"replace_non_finite(input, nan, posinf, neginf)",
                           kFunctional,
                           {{kX, [](Terms t) { return where(isfinite(t.x), t.grad, 0); }}},
                           "nan_to_num"};
const ElementOp heaviside{
    "heaviside(input, values)\n0 below zero, 1 above it, and `values` at zero.", kPublic};

// Comparisons and logic.

const ElementOp eq{"eq(input, other)\ninput == other.", kPublic};
const ElementOp ne{"ne(input, other)\ninput != other.", kPublic};
const ElementOp lt{"lt(input, other)\ninput < other.", kPublic};
const ElementOp le{"le(input, other)\ninput <= other.", kPublic};
const ElementOp gt{"gt(input, other)\ninput > other.", kPublic};
const ElementOp ge{"ge(input, other)\ninput >= other.", kPublic};
const ElementOp isnan{"isnan(input)\nWhich elements are NaN.", kPublic};
const ElementOp isinf{"isinf(input)\nWhich elements are infinite.", kPublic};
const ElementOp isfinite{"isfinite(input)\nWhich elements are neither infinite nor NaN.", kPublic};
const ElementOp isclose{"isclose(input, other, rtol, atol)", kFunctional | kFloating};
const ElementOp logical_not{"logical_not(input)\nWhere the element is zero.", kPublic | kLogical};
const ElementOp logical_and{"logical_and(input, other)\nWhere neither element is zero.",
                            kPublic | kLogical,
                            {},
                            "bitwise_and"};
const ElementOp logical_or{"logical_or(input, other)\nWhere at least one element is not zero.",
                           kPublic | kLogical,
                           {},
                           "bitwise_or"};
const ElementOp logical_xor{"logical_xor(input, other)\nWhere exactly one element is not zero.",
                            kPublic | kLogical,
                            {},
                            "bitwise_xor"};
const ElementOp bitwise_not{"bitwise_not(input)\n~input.", kPublic};
const ElementOp bitwise_and{"bitwise_and(input, other)\ninput & other.", kPublic};
const ElementOp bitwise_or{"bitwise_or(input, other)\ninput | other.", kPublic};
const ElementOp bitwise_xor{"bitwise_xor(input, other)\ninput ^ other.", kPublic};
const ElementOp bitwise_left_shift{"bitwise_left_shift(input, other)\ninput << other.", kPublic};
const ElementOp bitwise_right_shift{"bitwise_right_shift(input, other)\ninput >> other.", kPublic};

}  // namespace op

Tensor operator+(const Operand& a, const Operand& b) { return op::add(a, b); }
Tensor operator-(const Operand& a, const Operand& b) { return op::sub(a, b); }
Tensor operator*(const Operand& a, const Operand& b) { return op::mul(a, b); }
Tensor operator/(const Operand& a, const Operand& b) { return op::div(a, b); }
Tensor operator-(const Tensor& a) { return op::neg(a); }

bool equal(const Tensor& a, const Tensor& b) {
  if (a.shape() != b.shape()) return false;
  const auto all_equal = [](const Tensor& x, const Tensor& y) {
    const Tensor same = packed(op::eq(x, y));
    return std::memchr(same.data(), 0, same.numel()) == nullptr;
  };
  // Tensors that differ mostly do so from the start.
  static constexpr int64_t kSample = 64;
  const auto first_few = [](const Tensor& x) {
    return x.alias({std::min(kSample, x.size(-1))}, {x.stride(-1)});
  };
  return (a.numel() < 16 * kSample || all_equal(first_few(a), first_few(b))) && all_equal(a, b);
}

namespace choose {

ElementCall add(const Operand& input, const Operand& other, const Operand& alpha) {
  if (item<double>(alpha) == 1) return {op::add, {input, other}};
  return {op::add_scaled, {input, other, alpha}};
}

ElementCall sub(const Operand& input, const Operand& other, const Operand& alpha) {
  if (item<double>(alpha) == 1) return {op::sub, {input, other}};
  return {op::add_scaled, {input, other, -alpha}};
}

ElementCall div(const Operand& input, const Operand& other,
                std::optional<std::string_view> rounding_mode) {
  if (!rounding_mode) return {op::div, {input, other}};
  EMERY_CHECK(rounding_mode == "floor" || rounding_mode == "trunc",
              "div: rounding_mode must be None, 'floor' or 'trunc', but is '", *rounding_mode, "'");
  return {rounding_mode == "floor" ? op::floor_divide : op::trunc_divide, {input, other}};
}

ElementCall pow(const Operand& input, const Operand& exponent) {
  if (!exponent->is_number) return {op::pow, {input, exponent}};
  const double power = item<double>(exponent);
  if (!is_floating(input.dtype())) {
    EMERY_CHECK(power >= 0 || is_floating(exponent.dtype()),
                "pow: integers cannot be raised to the negative power ", power,
                "; convert with .float()");
    const bool keeps_type = !is_floating(exponent.dtype()) && input.dtype() != DType::Bool;
    if (power != 2 || !keeps_type) return {op::pow, {input, exponent}};
  }
  if (power == 0) return {op::zeroth_power, {input}};
  if (power == 1) return {op::mul, {input, 1}};
  if (power == 2) return {op::square, {input}};
  if (power == 3) return {op::cube, {input}};
  if (power == 4) return {op::fourth_power, {input}};
  if (power == 0.5) return {op::sqrt, {input}};
  if (power == -0.5) return {op::rsqrt, {input}};
  if (power == -1) return {op::reciprocal, {input}};
  return {op::pow, {input, exponent}};
}

ElementCall clamp(const Tensor& input, const Operand& min, const Operand& max) {
  EMERY_CHECK(min || max, "clamp: at least one of min and max must be given");
  if (!max) return {op::clamp_min, {input, min}};
  if (!min) return {op::clamp_max, {input, max}};
  return {op::clamp, {input, min, max}};
}

ElementCall where(const Tensor& condition, const Operand& input, const Operand& other) {
  EMERY_CHECK(condition.dtype() == DType::Bool,
              "where: the condition must be a bool tensor, but is ", condition.dtype());
  return {op::where, {condition, input, other}};
}

ElementCall masked_fill(const Tensor& input, const Tensor& mask, const Operand& value) {
  EMERY_CHECK(mask.dtype() == DType::Bool, "masked_fill: the mask must be a bool tensor, but is ",
              mask.dtype());
  EMERY_CHECK(
      value.ndim() == 0,
      "masked_fill: the value must be a number or a tensor with no dimensions, but has shape ",
      value.shape());
  check_fits("masked_fill", value, input.dtype());
  return {op::where, {mask, cast(value, input.dtype()), input}};
}

}  // namespace choose
}  // namespace emery
