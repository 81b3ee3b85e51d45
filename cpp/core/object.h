#pragma once

#include <cstddef>
#include <utility>

#include "core/allocator.h"

namespace emery {

class Object;

// Is shown an object's strong references, so that Python's collector can find cycles through it.
class Visitor {
 public:
  virtual void object(const Object* target) = 0;  // May be null.
  virtual void python_object(void* target) = 0;

 protected:
  ~Visitor() = default;
};

// The base of everything that C++ and Python share: tensors, storages, graph nodes and hooks.
//
// An object counts its own references until it gets a Python wrapper. From then on the wrapper
// owns it, and each C++ reference is a reference to the wrapper, so the two live and die together.
// Counts are not atomic: the interpreter's lock guards them.
class Object {
 public:
  Object() = default;
  Object(const Object&) = delete;
  Object& operator=(const Object&) = delete;

  void retain() noexcept;
  void release() noexcept;
  long reference_count() const;

  void* wrapper() const { return wrapper_; }
  void hand_over_to(void* wrapper);
  // For the wrapper, as it dies. Long chains are freed without deep recursion.
  void destroy() noexcept;

  virtual void visit_references(Visitor&) const {}

  static void* operator new(size_t bytes) { return allocate(bytes); }
  static void operator delete(void* block, size_t bytes) { deallocate(block, bytes); }

 protected:
  virtual ~Object() = default;
  // Runs as soon as the last reference goes, which may be well before the destructor.
  virtual void withdraw_weak_pointers() {}

 private:
  union {
    long references_ = 0;
    Object* next_to_destroy_;
  };
  void* wrapper_ = nullptr;
};

// A counted reference. T may be incomplete wherever it is not dereferenced.
template <class T>
class Ref {
 public:
  Ref() = default;
  Ref(T* target) : object_(target) {
    if (object_) object_->retain();
  }
  Ref(const Ref& other) : object_(other.object_) {
    if (object_) object_->retain();
  }
  Ref(Ref&& other) noexcept : object_(std::exchange(other.object_, nullptr)) {}
  Ref& operator=(Ref other) noexcept {
    std::swap(object_, other.object_);
    return *this;
  }
  ~Ref() {
    if (object_) object_->release();
  }

  T* get() const { return static_cast<T*>(object_); }
  T* operator->() const { return get(); }
  T& operator*() const { return *get(); }
  Object* object() const { return object_; }
  explicit operator bool() const { return object_ != nullptr; }
  bool is(const Ref& other) const { return object_ == other.object_; }

 private:
  Object* object_ = nullptr;
};

}  // namespace emery
