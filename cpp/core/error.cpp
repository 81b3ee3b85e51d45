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

}  // namespace emery
