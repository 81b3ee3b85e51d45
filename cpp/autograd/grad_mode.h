#pragma once

namespace emery {

namespace detail {
inline constinit thread_local bool grad_mode = true;
}

// Whether ops on this thread record their history.
inline bool grad_enabled() { return detail::grad_mode; }
inline void set_grad_enabled(bool enabled) { detail::grad_mode = enabled; }

class GradMode {
 public:
  explicit GradMode(bool enabled) : previous_(grad_enabled()) { set_grad_enabled(enabled); }
  ~GradMode() { set_grad_enabled(previous_); }
  GradMode(const GradMode&) = delete;
  GradMode& operator=(const GradMode&) = delete;

 private:
  bool previous_;
};

}  // namespace emery
