#pragma once

#include <type_traits>

namespace emery {

template <class Signature>
class FunctionRef;

// A non-owning reference to a callable, for passing lambdas across translation units.
template <class Result, class... Args>
class FunctionRef<Result(Args...)> {
 public:
  template <class F>
    requires(!std::is_same_v<F, FunctionRef> && std::is_invocable_v<const F&, Args...>)
  FunctionRef(const F& callable)
      : callable_(&callable), call_([](const void* p, Args... args) -> Result {
          return (*static_cast<const F*>(p))(static_cast<Args&&>(args)...);
        }) {}

  [[gnu::always_inline]] Result operator()(Args... args) const {
    return call_(callable_, static_cast<Args&&>(args)...);
  }

 private:
  const void* callable_;
  Result (*call_)(const void*, Args...);
};

}  // namespace emery
