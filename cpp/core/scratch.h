#pragma once

#include <cstddef>
#include <cstdint>

namespace emery {

namespace detail {
void* push_scratch(size_t bytes);
void pop_scratch();
}  // namespace detail

// Uninitialised, 64-byte aligned working memory for the current scope. Each thread reuses its own
// blocks, so they stay in its cache and need no lock. Other threads may use the memory while the
// scope lasts.
template <class T>
class Scratch {
 public:
  [[gnu::always_inline]] explicit Scratch(int64_t count)
      : data_(static_cast<T*>(detail::push_scratch(static_cast<size_t>(count) * sizeof(T)))) {}
  [[gnu::always_inline]] ~Scratch() { detail::pop_scratch(); }
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;

  [[gnu::always_inline]] T* data() const { return data_; }
  [[gnu::always_inline]] T& operator[](int64_t index) const { return data_[index]; }

 private:
  T* data_;
};

}  // namespace emery
