#include "kernels/random.h"

#include "core/parallel.h"
#include "kernels/math.h"
#include "kernels/threefry.h"

namespace emery::EMERY_ISA {
namespace {

constexpr int64_t kChunkBytes = 4096;

// Calls use(words, first, length) for the chunks from `begin` to `end`. `words` holds whole blocks.
template <class Word, class Use>
void use_chunks(RandomStream stream, int64_t count, int64_t begin, int64_t end, const Use& use) {
  constexpr int64_t kChunk = kChunkBytes / sizeof(Word),
                    kBlock = RandomStream::kBlockBytes / sizeof(Word);
  alignas(64) Word words[kChunk];
  for (int64_t first = begin * kChunk; first < end * kChunk; first += kChunk) {
    const int64_t length = min(kChunk, count - first);
    random_blocks(stream, first / kBlock, divide_up(length, kBlock), words);
    use(words, first, length);
  }
}

template <class Word, class Use>
void in_parallel(RandomStream stream, int64_t count, double cycles_per_word, const Use& use) {
  constexpr int64_t kChunk = kChunkBytes / sizeof(Word);
  parallel_for(
      divide_up(count, kChunk), cycles_per_word * min(count, kChunk),
      [&](int64_t begin, int64_t end) { use_chunks<Word>(stream, count, begin, end, use); });
}

// A multiple of the machine epsilon in [0, 1).
template <class T>
EMERY_INLINE T unit_interval(math::Bits<T> word) {
  return math::from_bits<T>(math::to_bits(T{1}) |
                            word >> (8 * sizeof(T) - math::kMantissaBits<T>)) -
         1;
}

template <class T>
void uniform(RandomStream stream, T* output, int64_t count, double low, double high) {
  const T start = static_cast<T>(low), end = static_cast<T>(high), width = end - start;
  in_parallel<math::Bits<T>>(
      stream, count, sizeof(T) * 0.4,
      [=](const math::Bits<T>* words, int64_t first, int64_t length) {
#pragma omp simd
        for (int64_t i = 0; i < length; ++i) {
          const T value = start + width * unit_interval<T>(words[i]);
          output[first + i] = value < end ? value : start;  // Rounding can reach the open end.
        }
      });
}

// Box and Muller's method. The two halves of a block give the radii and the angles.
template <class T>
void normal(RandomStream stream, T* output, int64_t count, double mean, double deviation) {
  constexpr int kPairs = RandomStream::kBlockBytes / sizeof(T) / 2;
  const T centre = static_cast<T>(mean), scale = static_cast<T>(deviation);
  in_parallel<math::Bits<T>>(
      stream, count, sizeof(T), [=](const math::Bits<T>* words, int64_t first, int64_t length) {
        for (int64_t done = 0; done < length; done += 2 * kPairs, words += 2 * kPairs) {
          T values[2 * kPairs];
#pragma omp simd
          for (int i = 0; i < kPairs; ++i) {
            // In single precision all 31 bits count, so that the tails reach 6.6 deviations.
            const T positive = math::kSingle<T>
                                   ? (static_cast<int32_t>(words[i] >> 1) + T{0.5}) * T{0x1p-31}
                                   : 1 - unit_interval<T>(words[i]);
            const T radius = scale * std::sqrt(-2 * math::log(positive));
            const T angle = std::numbers::pi_v<T> * (unit_interval<T>(words[kPairs + i]) - T{0.5});
            const T cosine = math::small_sine(std::numbers::pi_v<T> / 2 - std::abs(angle));
            values[i] = centre + radius * math::small_sine(angle);
            values[kPairs + i] = centre + radius * (words[kPairs + i] & 1 ? cosine : -cosine);
          }
          __builtin_memcpy(output + first + done, values,
                           min<int64_t>(2 * kPairs, length - done) * sizeof(T));
        }
      });
}

template <class T>
void dropout(RandomStream stream, const T* input, T* output, int64_t count, double probability) {
  const int32_t threshold = keep_threshold(probability);
  const T scale = probability < 1 ? static_cast<T>(1 / (1 - probability)) : 0;
  in_parallel<uint16_t>(
      stream, count, 1, [=](const uint16_t* words, int64_t first, int64_t length) {
        const T kept = scale;  // A capture that is read under a condition stops vectorisation.
#pragma omp simd
        for (int64_t i = 0; i < length; ++i)
          output[first + i] = input[first + i] * (words[i] >= threshold ? kept : 0);
      });
}

uint64_t below(uint64_t range, uint64_t word) {
  return static_cast<unsigned __int128>(word) * range >> 64;
}

void integers(RandomStream stream, int64_t* output, int64_t count, int64_t low, uint64_t range) {
  in_parallel<uint64_t>(stream, count, 4,
                        [=](const uint64_t* words, int64_t first, int64_t length) {
                          for (int64_t i = 0; i < length; ++i)
                            output[first + i] = low + below(range, words[i]);
                        });
}

// Fisher and Yates's shuffle, which builds the permutation as it goes.
void permutation(RandomStream stream, int64_t* output, int64_t count) {
  parallel_for(1, 8.0 * count, [=](int64_t, int64_t) {
    use_chunks<uint64_t>(stream, count, 0, divide_up(count, kChunkBytes / 8),
                         [=](const uint64_t* words, int64_t first, int64_t length) {
                           for (int64_t i = first; i < first + length; ++i) {
                             const int64_t other = below(i + 1, words[i - first]);
                             output[i] = output[other];
                             output[other] = i;
                           }
                         });
  });
}

template <class T>
constexpr RandomKernels<T> kTable{uniform<T>, normal<T>, dropout<T>};

}  // namespace

EMERY_EXPORT_REAL(RandomKernels, kTable)
EMERY_EXPORT(RandomIntegerKernels, {integers, permutation})

}  // namespace emery::EMERY_ISA
