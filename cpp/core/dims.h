#pragma once

#include <cstdint>
#include <initializer_list>
#include <string>

namespace emery {

inline constexpr int kMaxDims = 12;

// A shape, strides or a list of axes, held inline.
class Dims {
 public:
  Dims() = default;
  Dims(std::initializer_list<int64_t> values) : Dims(values.begin(), values.end()) {}
  Dims(const int64_t* first, const int64_t* last) {
    for (; first != last; ++first) push_back(*first);
  }
  static Dims filled(int64_t count, int64_t value);

  int size() const { return size_; }
  bool empty() const { return size_ == 0; }
  int64_t& operator[](int64_t index) { return values_[index]; }
  int64_t operator[](int64_t index) const { return values_[index]; }
  int64_t& back() { return values_[size_ - 1]; }
  int64_t back() const { return values_[size_ - 1]; }
  int64_t* begin() { return values_; }
  int64_t* end() { return values_ + size_; }
  const int64_t* begin() const { return values_; }
  const int64_t* end() const { return values_ + size_; }

  void push_back(int64_t value) {
    if (size_ == kMaxDims) [[unlikely]]
      fail_too_many();
    values_[size_++] = value;
  }
  void insert(int index, int64_t value);
  void erase(int index);
  Dims slice(int first, int last) const { return {values_ + first, values_ + last}; }

  int64_t product() const {
    uint64_t product = 1;  // Wraps harmlessly when a later size is zero.
    for (int64_t value : *this) product *= value;
    return static_cast<int64_t>(product);
  }

  bool operator==(const Dims& other) const {
    if (size_ != other.size_) return false;
    for (int i = 0; i < size_; ++i) {
      if (values_[i] != other.values_[i]) return false;
    }
    return true;
  }

 private:
  [[noreturn]] static void fail_too_many();

  int size_ = 0;
  int64_t values_[kMaxDims] = {};
};

std::string describe(const Dims& dims);

Dims contiguous_strides(const Dims& shape);

// Refuses negative sizes and shapes whose byte count would overflow.
void check_shape(const char* op, const Dims& shape);

Dims broadcast_shapes(const char* op, const Dims& a, const Dims& b);
bool broadcasts_to(const Dims& shape, const Dims& target);

// Turns a possibly negative axis into one from 0 to ndim - 1. A scalar counts as having one axis.
int wrap_dim(const char* op, int64_t dim, int ndim);

}  // namespace emery
