#include "core/scratch.h"

#include <vector>

#include "core/allocator.h"

namespace emery {
namespace {

#ifdef EMERY_SANITIZE
constexpr size_t kKeptBytes = 0;  // A reused, larger block would hide overruns.
#else
constexpr size_t kKeptBytes = 64 << 20;
#endif

// One block for each depth of nesting, grown to the largest request at that depth.
class ScratchStack {
 public:
  ~ScratchStack() {
    for (Block& block : blocks_) release(block);
  }

  void* push(size_t bytes) {
    if (depth_ == blocks_.size()) blocks_.emplace_back();
    Block& block = blocks_[depth_];
    if (!block.data || block.bytes < bytes) {
      release(block);
      block = {system_allocate(bytes), bytes};
      held_ += bytes;
    }
    ++depth_;
    return block.data;
  }

  void pop() {
    --depth_;
    if (held_ > kKeptBytes) release(blocks_[depth_]);
  }

 private:
  struct Block {
    void* data = nullptr;
    size_t bytes = 0;
  };

  void release(Block& block) {
    if (block.data) system_free(block.data, block.bytes);
    held_ -= block.bytes;
    block = {};
  }

  std::vector<Block> blocks_;
  size_t depth_ = 0, held_ = 0;
};

thread_local ScratchStack stack;

}  // namespace

void* detail::push_scratch(size_t bytes) { return stack.push(bytes); }
void detail::pop_scratch() { stack.pop(); }

}  // namespace emery
