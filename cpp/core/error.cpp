#include "core/error.h"

#include <cstdio>

namespace emery {

std::string describe(double value) {
  char text[32];
  std::snprintf(text, sizeof text, "%g", value);
  return text;
}

std::string describe(int64_t value) { return std::to_string(value); }

void fail(ErrorKind kind, std::initializer_list<Text> message) {
  std::string text;
  for (const Text& part : message) text += part.str();
  throw Error(kind, text);
}

void fail_in_kernel(ErrorKind kind, const char* message) { throw Error(kind, message); }

}  // namespace emery
