#include <algorithm>
#include <cmath>

#include "core/host.h"
#include "core/parallel.h"
#include "learn/terms/terms.h"

namespace emery::terms {
namespace {

constexpr double kCyclesPerCharacter = 12, kCyclesPerTerm = 80;
// Each shard's terms are numbered again on one thread, so shards are few: one for each thread,
// unless they would be too small to repay that, or so large that Ctrl-C would wait.
constexpr double kLeastShardCycles = 1e6, kMostShardCycles = 1e9;
constexpr size_t kTermsBetweenInterrupts = 1 << 16;  // One document may be a whole corpus.

// Appends shards to the first, in order, which numbers the terms as a single pass would.
Corpus merge_shards(std::vector<Corpus>& shards) {
  Corpus whole = std::move(shards.front());
  size_t total = whole.ids.size();
  for (const Corpus& shard : shards) total += shard.ids.size();
  whole.ids.reserve(total);
  for (Corpus& shard : std::span(shards).subspan(1)) {
    const Pieces& terms = shard.table.terms();
    std::vector<int32_t> numbers(terms.size());
    for (int64_t id = 0; id < terms.size(); ++id) numbers[id] = whole.table.number(terms[id]);
    const int64_t offset = std::ssize(whole.ids);
    for (const int32_t id : shard.ids) whole.ids.push_back(numbers[id]);
    for (const int64_t end : std::span(shard.starts).subspan(1))
      whole.starts.push_back(offset + end);
    shard = {};
  }
  return whole;
}

// Calls analyse(i, scratch, shard) to add the terms of each document i, of the given size.
Corpus analyse_in_shards(int64_t documents, FunctionRef<int64_t(int64_t)> size_of,
                         double cycles_per_unit,
                         FunctionRef<void(int64_t, Pieces&, Corpus&)> analyse) {
  std::vector<int64_t> before(documents + 1);
  for (int64_t i = 0; i < documents; ++i) before[i + 1] = before[i] + size_of(i) + 1;
  const double cycles = cycles_per_unit * before.back();
  const double threads =
      std::clamp<double>(std::floor(cycles / kLeastShardCycles), 1, thread_count());
  const double wanted = threads * std::ceil(cycles / threads / kMostShardCycles);
  const auto count = static_cast<int64_t>(std::max(1.0, std::min<double>(wanted, documents)));
  const auto first_of = [&](int64_t shard) {
    if (shard == count) return documents;
    return static_cast<int64_t>(std::ranges::lower_bound(before, before.back() / count * shard) -
                                before.begin());
  };
  std::vector<Corpus> shards(count);
  parallel_for(count, cycles / count, [&](int64_t begin, int64_t end) {
    Pieces scratch;
    for (int64_t index = begin; index < end; ++index) {
      Corpus shard;  // Neighbours in the vector would share cache lines.
      for (int64_t i = first_of(index), last = first_of(index + 1); i < last; ++i) {
        scratch.clear();
        analyse(i, scratch, shard);
        shard.starts.push_back(std::ssize(shard.ids));
      }
      shards[index] = std::move(shard);
    }
  });
  return merge_shards(shards);
}

// Adds every run of pieces of these lengths, less its last `trimmed` bytes, the shortest first.
void add_runs(const Pieces& pieces, Lengths lengths, size_t trimmed, Corpus& corpus) {
  for (int64_t n = lengths.least; n <= std::min(lengths.most, pieces.size()); ++n) {
    for (int64_t first = 0; first + n <= pieces.size(); ++first) {
      const std::string_view run = pieces.run(first, n);
      corpus.ids.push_back(corpus.table.number(run.substr(0, run.size() - trimmed)));
      if (corpus.ids.size() % kTermsBetweenInterrupts == 0) check_interrupt();
    }
  }
}

double cycles_for_runs(Lengths lengths) {
  constexpr int64_t kTypicalPieces = 16;  // A range may be far wider than any document.
  return kCyclesPerTerm * std::min(lengths.most - lengths.least + 1, kTypicalPieces);
}

void add_character(char32_t code, Pieces& pieces) {
  pieces.close(write_utf8(code, pieces.open(kLongestUtf8)));
}

void add_words(const Document& document, int64_t shortest, Signs signs, Pieces& scratch,
               Corpus& corpus) {
  const Alphabet& alphabet = *document.alphabet;
  char* const text = scratch.open(kLongestUtf8 * document.size);
  char *word = text, *end = text;
  int64_t letters = 0;
  // Words are looked up afterwards: a wide load of bytes that were just stored would stall.
  const auto end_word = [&] {
    if (letters >= shortest) scratch.close(word = end);
    end = word;
    letters = 0;
  };
  document.for_each_code([&](char32_t code) {
    const Character character = alphabet[code];
    if (!character.in_word && (signs == Signs::kDropped || character.is_space)) return end_word();
    const bool is_alone = !character.in_word && signs == Signs::kAlone;
    if (is_alone) end_word();
    end = write_utf8(character.code, end);
    ++letters;
    if (is_alone) end_word();
  });
  end_word();
  add_runs(scratch, {1, 1}, 0, corpus);
}

void add_characters(const Document& document, Lengths lengths, Pieces& scratch, Corpus& corpus) {
  int64_t spaces = 0;
  char32_t space = ' ';
  const auto end_spaces = [&] {
    if (spaces > 0) add_character(spaces == 1 ? space : U' ', scratch);
    spaces = 0;
  };
  document.for_each_code([&](char32_t code) {
    const Character character = (*document.alphabet)[code];
    if (character.is_space) {
      space = character.code;
      ++spaces;
    } else {
      end_spaces();
      add_character(character.code, scratch);
    }
  });
  end_spaces();
  add_runs(scratch, lengths, 0, corpus);
}

void add_characters_of_words(const Document& document, Lengths lengths, Pieces& word,
                             Corpus& corpus) {
  const auto end_word = [&] {
    if (word.size() == 0) return;
    add_character(' ', word);
    add_runs(word, {std::min(lengths.least, word.size()), lengths.most}, 0, corpus);
    word.clear();
  };
  document.for_each_code([&](char32_t code) {
    const Character character = (*document.alphabet)[code];
    if (character.is_space) return end_word();
    if (word.size() == 0) add_character(' ', word);
    add_character(character.code, word);
  });
  end_word();
}

}  // namespace

Corpus split_words(std::span<const Document> documents, int64_t shortest, Signs signs) {
  return analyse_in_shards(
      std::ssize(documents), [&](int64_t i) { return documents[i].size; }, kCyclesPerCharacter,
      [&](int64_t i, Pieces& scratch, Corpus& shard) {
        add_words(documents[i], shortest, signs, scratch, shard);
      });
}

Corpus split_characters(std::span<const Document> documents, Lengths lengths, bool within_words) {
  const auto add = within_words ? add_characters_of_words : add_characters;
  return analyse_in_shards(
      std::ssize(documents), [&](int64_t i) { return documents[i].size; }, cycles_for_runs(lengths),
      [&](int64_t i, Pieces& scratch, Corpus& shard) {
        add(documents[i], lengths, scratch, shard);
      });
}

// N-grams are told apart by their text and not by their words' numbers, since a word that a user's
// tokenizer made may itself hold a blank.
Corpus join_words(const Pieces& words, Sequences documents, Lengths lengths) {
  return analyse_in_shards(
      documents.size(), [&](int64_t i) { return std::ssize(documents[i]); },
      cycles_for_runs(lengths),
      [&](int64_t i, Pieces& scratch, Corpus& shard) {
        for (const int32_t id : documents[i]) {
          if (id < 0) continue;
          char* const end = std::ranges::copy(words[id], scratch.open(words[id].size() + 1)).out;
          *end = ' ';
          scratch.close(end + 1);
        }
        add_runs(scratch, lengths, 1, shard);
      });
}

}  // namespace emery::terms
