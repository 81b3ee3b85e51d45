#include "core/object.h"

#include "core/host.h"

namespace emery {
namespace {

constexpr int kDeepestDestruction = 32;
int destruction_depth = 0;
Object* postponed = nullptr;

}  // namespace

void Object::retain() noexcept {
  ++references_;
  if (wrapper_) host.retain(wrapper_);
}

void Object::release() noexcept {
  --references_;
  if (wrapper_) return host.release(wrapper_);
  if (references_ == 0) destroy();
}

// All of Python's references count as one.
long Object::reference_count() const {
  return references_ + (wrapper_ && host.count_references(wrapper_) > references_);
}

void Object::hand_over_to(void* wrapper) {
  wrapper_ = wrapper;
  for (long i = 0; i < references_; ++i) host.retain(wrapper);
}

void Object::destroy() noexcept {
  wrapper_ = nullptr;
  withdraw_weak_pointers();
  if (destruction_depth >= kDeepestDestruction) {
    next_to_destroy_ = std::exchange(postponed, this);
    return;
  }
  ++destruction_depth;
  delete this;
  while (destruction_depth == 1 && postponed) {
    delete std::exchange(postponed, postponed->next_to_destroy_);
  }
  --destruction_depth;
}

}  // namespace emery
