// Training goes in rounds. In each, some shards take one stretch of the corpus apiece and train
// private copies of the rows that they touch; the copies are then merged in order. The number of
// shards and their random streams depend on the problem alone, so the thread count changes nothing.

#include "learn/skipgram.h"

#include <algorithm>
#include <bit>
#include <utility>
#include <vector>

#include "core/host.h"
#include "core/integer.h"
#include "core/parallel.h"
#include "core/scratch.h"
#include "kernels/word_vectors.h"
#include "learn/split_mix.h"

namespace emery {
namespace {

constexpr int kMostShards = 8;
// Shards that go longer without hearing from each other learn measurably less.
constexpr int64_t kStretch = 2048;
// A merge looks at every row, so the stretches of a large vocabulary must be longer to pay for it.
constexpr int64_t kWordsPerItem = 32;
// A small corpus gets fewer shards, so that an epoch has this many rounds.
constexpr int64_t kFewestRounds = 64;
// Fresh negatives for every window would make most of a shard's rows, each copied and merged for
// the sake of one step. So windows take turns with a few sets, which stay in the L2 cache.
constexpr int64_t kNoiseSets = 32, kUsesOfNoiseSet = 8;

class alignas(64) SkipGramShard {
 public:
  SkipGramShard(const SkipGram& problem, float* memory, int64_t stride)
      : problem_(problem),
        memory_(memory),
        stride_(stride),
        places_(2 * problem.words),
        noise_(kNoiseSets * problem.negatives) {
    std::fill_n(memory, stride, 0);
  }

  // Trains on part of the corpus, while the learning rate goes from `rate` to `last_rate`.
  void train(std::span<const int32_t> stretch, SplitMix random, double rate, double last_rate) {
    copies_ = 0;
    subsample(stretch, random);
    const int64_t count = kept_.size();
    const double decay = (rate - last_rate) / std::max<int64_t>(count, 1);
    int64_t windows = 0;
    for (int64_t start = 0, end; start < count; start = end + 1) {
      for (end = start; end < count && kept_[end] >= 0;) ++end;
      for (int64_t centre = start; centre < end && end - start > 1; ++centre, ++windows) {
        if (windows % (kNoiseSets * kUsesOfNoiseSet) == 0) draw_noise(random);
        const int64_t cut = problem_.shrinks_windows ? random.below(problem_.window) : 0;
        const int64_t reach = problem_.window - cut;
        train_window(std::max(start, centre - reach), centre, std::min(end, centre + reach + 1),
                     &noise_[windows % kNoiseSets * problem_.negatives], rate - decay * centre);
      }
    }
  }

  // Gives up the copy of a row, if there is one.
  const float* release(int64_t row) {
    if (!places_[row]) return nullptr;
    return memory_ + std::exchange(places_[row], 0) * stride_;
  }

 private:
  float* copy_of(int64_t row) const { return memory_ + places_[row] * stride_; }

  void fetch(int64_t row) {
    if (places_[row]) return;
    places_[row] = ++copies_;
    float* values = copy_of(row);
    std::fill_n(values + stride_ - WordVectorKernels::kPadding, WordVectorKernels::kPadding, 0);
    std::copy_n(problem_.weights + row * problem_.size, problem_.size, values);
  }

  void subsample(std::span<const int32_t> stretch, SplitMix& random) {
    kept_.resize(stretch.size());
    size_t count = 0;
    for (const int32_t word : stretch) {
      kept_[count] = word;
      count += (word < 0) | (random.uniform() < problem_.keep_chances[std::max(word, 0)]);
    }
    kept_.resize(count);
    for (const int32_t word : kept_) {
      if (word < 0) continue;
      fetch(word);
      fetch(problem_.words + word);
    }
  }

  void draw_noise(SplitMix& random) {
    check_interrupt();
    for (int32_t& word : noise_) {
      // A binary search without branches, so that those of several draws overlap.
      const double draw = random.uniform();
      int64_t first = 0;
      for (int64_t left = problem_.words; left > 1; left -= left / 2) {
        first += (problem_.noise[first + left / 2 - 1] <= draw) * (left / 2);
      }
      word = first;
    }
    for (const int32_t word : noise_) fetch(problem_.words + word);
  }

  // The words from `first` to `end` learn to tell the one at `centre` from the negatives.
  void train_window(int64_t first, int64_t centre, int64_t end, const int32_t* negatives,
                    float rate) {
    constexpr int kTargets = WordVectorKernels::kTargets;
    const int64_t count = end - first - 1;
    if (std::ssize(contexts_) < count) contexts_.resize(count);
    for (int64_t i = 0; i < count; ++i) {
      contexts_[i] = copy_of(kept_[first + i + (first + i >= centre)]);
    }
    const int32_t* const last = negatives + problem_.negatives;
    for (bool has_centre = true; negatives < last; has_centre = false) {
      float* targets[kTargets];
      std::fill_n(targets, kTargets, memory_);
      int used = 0;
      const auto add_target = [&](int32_t word) {
        targets[used++] = copy_of(problem_.words + word);
      };
      if (has_centre) add_target(kept_[centre]);
      for (; negatives < last && used < kTargets; ++negatives) {
        if (*negatives != kept_[centre]) add_target(*negatives);
      }
      kernels_.train_window(contexts_.data(), count, targets, used, has_centre, rate,
                            problem_.size);
    }
  }

  const SkipGram& problem_;
  const WordVectorKernels& kernels_ = kernels<WordVectorKernels>();
  float* memory_;
  int64_t stride_;
  uint32_t copies_ = 0;
  std::vector<uint32_t> places_;  // Of each row in `memory_`. Place 0 holds zeros, and means none.
  std::vector<int32_t> noise_, kept_;
  std::vector<float*> contexts_;
};

void merge_shards(const SkipGram& problem, std::span<SkipGramShard> shards, int64_t row) {
  const float* copies[kMostShards];
  int count = 0;
  for (SkipGramShard& shard : shards) {
    if (const float* copy = shard.release(row)) copies[count++] = copy;
  }
  if (count == 0) return;
  kernels<WordVectorKernels>().merge_copies(problem.weights + row * problem.size, copies, count,
                                            problem.size);
}

}  // namespace

void train_skipgram(const SkipGram& problem, FunctionRef<void(int64_t)> report) {
  const int64_t length = problem.corpus.size(), rows = 2 * problem.words;
  const int64_t longest = std::max(kStretch, problem.words / kWordsPerItem);
  const int64_t shard_count =
      std::bit_floor(std::clamp<uint64_t>(length / (longest * kFewestRounds), 1, kMostShards));
  const int64_t rounds = divide_up(length, longest * shard_count);
  const int64_t stretches = rounds * shard_count;

  const int64_t stride = round_up(problem.size, int64_t{WordVectorKernels::kPadding});
  const int64_t draws = (longest / kUsesOfNoiseSet + kNoiseSets) * problem.negatives;
  const int64_t room = (1 + std::min(rows, 2 * longest + draws)) * stride;
  const Scratch<float> memory(shard_count * room);
  std::vector<SkipGramShard> shards;
  for (int64_t i = 0; i < shard_count; ++i) shards.emplace_back(problem, &memory[i * room], stride);

  const auto start_of = [&](int64_t stretch) {
    return stretch * (length / stretches) + std::min(stretch, length % stretches);
  };
  const auto rate_at = [&](double step) {
    const double done = step / stretches / problem.epochs;
    return problem.first_rate + (problem.last_rate - problem.first_rate) * done;
  };
  const double cycles = (problem.negatives + 1.0) * (problem.size + 50) * start_of(1);
  for (int64_t epoch = 0; epoch < problem.epochs; ++epoch) {
    for (int64_t first = 0; first < stretches; first += shard_count) {
      parallel_for(shard_count, cycles, [&](int64_t shard, int64_t end) {
        for (; shard < end; ++shard) {
          const int64_t stretch = first + shard, step = epoch * stretches + stretch;
          const int64_t start = start_of(stretch);
          shards[shard].train(problem.corpus.subspan(start, start_of(stretch + 1) - start),
                              SplitMix((problem.seed << 32) + step), rate_at(step),
                              rate_at(step + 1));
        }
      });
      parallel_for(rows, shard_count * problem.size / 2.0, [&](int64_t row, int64_t end) {
        for (; row < end; ++row) merge_shards(problem, shards, row);
      });
      report(start_of(first + shard_count) - start_of(first));
    }
  }
}

}  // namespace emery
