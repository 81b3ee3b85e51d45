#pragma once

// Turns a generic lambda on scalars into an ElementKernel.

#include <type_traits>
#include <utility>

#include "kernels/elementwise.h"
#include "kernels/simd.h"

namespace emery::EMERY_ISA {

enum Domain { kReal = 1, kInteger = 2, kBoolean = 4, kNumber = kReal | kInteger, kAny = 7 };

template <class F, class T, class... Args>
consteval int arity() {
  if constexpr (std::is_invocable_v<F, Args...>) {
    return sizeof...(Args);
  } else {
    return arity<F, T, T, Args...>();
  }
}

template <class F, class T, int... Input>
[[gnu::flatten]] void element_loop(void* output, const void* const* inputs, int64_t count) {
  const T* const from[] = {static_cast<const T*>(inputs[Input])...};
  using Result = decltype(F{}(from[Input][0]...));
  auto* to = static_cast<std::conditional_t<std::is_same_v<Result, bool>, uint8_t, T>*>(output);
#pragma omp simd
  for (int64_t i = 0; i < count; ++i) to[i] = F{}(from[Input][i]...);
}

template <class F, class T, int Column>
[[gnu::flatten]] void column_loop(char* const* operands, const int64_t* steps, int64_t rows,
                                  int64_t columns) {
  constexpr int kFixed = 1 + Column, kMoving = 2 - Column;
  char *output = operands[0], *moving = operands[kMoving], *fixed = operands[kFixed];
  const int64_t output_step = steps[0], moving_step = steps[kMoving], fixed_step = steps[kFixed];
  for (; rows > 0; --rows, output += output_step, moving += moving_step, fixed += fixed_step) {
    T* const to = reinterpret_cast<T*>(output);
    const T *const from = reinterpret_cast<T*>(moving), value = *reinterpret_cast<T*>(fixed);
#pragma omp simd simdlen(2 * kLanes<T>)
    for (int64_t i = 0; i < columns; ++i)
      to[i] = Column == 0 ? F{}(value, from[i]) : F{}(from[i], value);
  }
}

// Uses `Quick` if `IsEasy` holds for all the elements, and otherwise `General`, which need not be
// vectorisable and may throw.
template <class IsEasy, class Quick, class General, class T, int... Input>
[[gnu::flatten]] void guarded_loop(void* output, const void* const* inputs, int64_t count) {
  const T* const from[] = {static_cast<const T*>(inputs[Input])...};
  std::conditional_t<sizeof(T) == 4, int32_t, int64_t> any_hard = 0;
#pragma omp simd reduction(| : any_hard)
  for (int64_t i = 0; i < count; ++i) any_hard |= IsEasy{}(from[Input][i]...) ? 0 : 1;
  if (!any_hard) return element_loop<Quick, T, Input...>(output, inputs, count);
  for (int64_t i = 0; i < count; ++i) static_cast<T*>(output)[i] = General{}(from[Input][i]...);
}

// For a function of two arguments that is not vectorisable or may throw.
template <class F, class T>
void scalar_loop(void* output, const void* const* inputs, int64_t count) {
  const T *x = static_cast<const T*>(inputs[0]), *y = static_cast<const T*>(inputs[1]);
  for (int64_t i = 0; i < count; ++i) static_cast<T*>(output)[i] = F{}(x[i], y[i]);
}

template <bool Exists, class F, class T>
consteval ElementLoop loop_for() {
  if constexpr (Exists) {
    return []<int... Input>(std::integer_sequence<int, Input...>) {
      return element_loop<F, T, Input...>;
    }(std::make_integer_sequence<int, arity<F, T>()>{});
  } else {
    return nullptr;
  }
}

template <int Types, class F>
consteval ElementKernel kernel(const char* name, float cycles, F, bool gives_bool = false) {
  return {name,
          cycles,
          gives_bool,
          loop_for<(Types & kReal) != 0, F, float>(),
          loop_for<(Types & kReal) != 0, F, double>(),
          loop_for<(Types & kInteger) != 0, F, int64_t>(),
          loop_for<(Types & kBoolean) != 0, F, uint8_t>()};
}

template <int Types, class F>
consteval ElementKernel kernel_with_columns(const char* name, float cycles, F function) {
  ElementKernel result = kernel<Types>(name, cycles, function);
  result.with_column = {{column_loop<F, float, 0>, column_loop<F, float, 1>},
                        {column_loop<F, double, 0>, column_loop<F, double, 1>}};
  return result;
}

template <int Types, class F>
consteval ElementKernel predicate(const char* name, F function) {
  return kernel<Types>(name, 0.3f, function, true);
}

}  // namespace emery::EMERY_ISA
