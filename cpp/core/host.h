#pragma once

namespace emery {

// What the core needs from the interpreter that embeds it. The bindings fill this in; without
// Python every entry stays null.
//
// The interpreter's lock guards all tensors, graph nodes and the allocator. It is given up only
// inside a LongCall, whose code must therefore work on plain pointers.
struct Host {
  void* (*unlock)();
  void (*lock)(void* token);
  void (*raise_pending_signals)();  // Throws on Ctrl-C. Called holding the lock.
  void (*retain)(void* wrapper);
  void (*release)(void* wrapper);
  long (*count_references)(void* wrapper);
};

extern Host host;

// Lets other Python threads run for its lifetime. Nested ones do nothing.
class LongCall {
 public:
  explicit LongCall(bool enable = true);
  ~LongCall();
  LongCall(const LongCall&) = delete;
  LongCall& operator=(const LongCall&) = delete;

 private:
  bool outermost_;
};

// Throws if the user pressed Ctrl-C. Cheap enough to call every few microseconds; acts only on
// the thread that opened a LongCall.
void check_interrupt();

}  // namespace emery
