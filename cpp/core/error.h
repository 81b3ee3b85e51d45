#pragma once

#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <stdexcept>
#include <string>
#include <string_view>

namespace emery {

// The Python exception that an error becomes.
enum class ErrorKind { Runtime, Value, Type, Index, Memory, NotImplemented };

class Error : public std::runtime_error {
 public:
  Error(ErrorKind kind, const std::string& message) : std::runtime_error(message), kind(kind) {}
  ErrorKind kind;
};

std::string describe(double value);
std::string describe(int64_t value);
inline std::string describe(std::string_view text) { return std::string(text); }
template <std::integral T>
std::string describe(T value) {
  return describe(static_cast<int64_t>(value));
}

// One part of a message: anything with a `describe` overload. It only points at its value, so a
// check that passes formats nothing and its call site stays small.
class Text {
 public:
  Text(const char* text)
      : value_(text),
        format_([](const void* p) { return std::string(static_cast<const char*>(p)); }) {}
  template <class T>
  Text(const T& value)
      : value_(&value),
        format_([](const void* p) { return describe(*static_cast<const T*>(p)); }) {}
  std::string str() const { return format_(value_); }

 private:
  const void* value_;
  std::string (*format_)(const void*);
};

[[noreturn, gnu::cold]] void fail(ErrorKind kind, std::initializer_list<Text> message);

// For kernels, which must not instantiate Text: see kernels/dispatch.h.
[[noreturn, gnu::cold]] void fail_in_kernel(ErrorKind kind, const char* message);

}  // namespace emery

#define EMERY_FAIL(kind, ...) ::emery::fail(::emery::ErrorKind::kind, {__VA_ARGS__})

#define EMERY_CHECK_AS(kind, condition, ...) \
  do {                                       \
    if (!(condition)) [[unlikely]]           \
      EMERY_FAIL(kind, __VA_ARGS__);         \
  } while (false)

#define EMERY_CHECK(condition, ...) EMERY_CHECK_AS(Runtime, condition, __VA_ARGS__)
