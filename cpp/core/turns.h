#pragma once

// How Python threads take turns with a tensor, where the interpreter's lock alone is not enough
// because a LongCall gives it up. Everything here is called holding that lock.

namespace emery {

// Spans one call from Python that may work on tensors.
class TensorCall {
 public:
  TensorCall();
  ~TensorCall();
  TensorCall(const TensorCall&) = delete;
  TensorCall& operator=(const TensorCall&) = delete;
};

// Returns once no other thread is part of the way through a TensorCall's kernels. New calls are
// held back meanwhile, so a stream of overlapping ones cannot keep this waiting.
void wait_for_tensor_calls();

// Makes LongCalls keep the lock, so that no other thread sees or joins a half-finished update.
class Indivisible {
 public:
  Indivisible();
  ~Indivisible();
  Indivisible(const Indivisible&) = delete;
  Indivisible& operator=(const Indivisible&) = delete;
};

}  // namespace emery
