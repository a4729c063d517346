#include <bitset>

#include "fastls/core/parallel.hpp"
#include "fastls/many/labels.hpp"

namespace fastls {
namespace {

using Word = std::uint64_t;

// A label takes about as long as this many flops in each pass.
constexpr double flops_per_label = 16;
constexpr Index rows_per_task = 16 * 1024;

Index bits_in(Word word) { return Index(std::bitset<64>(word).count()); }

/// Marks the keys in a bit for each integer of their range. A key's code is the number of marks before its
/// own.
template <class T>
Array<Word> rank_keys(const char* data, Index stride, Index count, Index* codes) {
  const auto key = [=](Index i) {
    T value;
    std::memcpy(&value, data + i * stride, sizeof(T));
    return value;
  };
  const double flops = flops_per_label * count;
  const Index tasks = ceil_div(count, rows_per_task);
  Array<T> lows(tasks), highs(tasks);
  parallel_ranges(count, rows_per_task, flops, [&](Index first, Index size) {
    T low = key(first), high = low;
    for (Index i = first; i < first + size; ++i) low = std::min(low, key(i)), high = std::max(high, key(i));
    lows[first / rows_per_task] = low, highs[first / rows_per_task] = high;
  });
  const Word least = Word(*std::min_element(lows.begin(), lows.end()));
  const Index words = Index((Word(*std::max_element(highs.begin(), highs.end())) - least) / 64) + 1;
  if (words > count / 4 + 1) return {};

  // Threads that marked the same words would take each other's cache lines.
  const Index step = round_up(words, line_doubles) + line_doubles,
              shares = std::clamp<Index>(std::min(tasks, count / (2 * step)), 1, thread_count());
  Array<Word> marks(shares * step);
  parallel_for(shares, flops, [&](Index share) {
    Word* const own = &marks[share * step];
    for (Index i = count * share / shares, end = count * (share + 1) / shares; i < end; ++i) {
      const Word place = Word(key(i)) - least, bit = Word(1) << place % 64;
      if ((own[place / 64] & bit) == 0) own[place / 64] |= bit;
    }
  });
  Indices before(words + 1);
  for (Index w = 0; w < words; ++w) {
    for (Index share = 1; share < shares; ++share) marks[w] |= marks[share * step + w];
    before[w + 1] = before[w] + bits_in(marks[w]);
  }
  parallel_ranges(count, rows_per_task, flops, [&, least](Index first, Index size) {
    for (Index i = first; i < first + size; ++i) {
      const Word place = Word(key(i)) - least;
      codes[i] = before[place / 64] + bits_in(marks[place / 64] & ((Word(1) << place % 64) - 1));
    }
  });
  Array<Word> values(before[words]);
  for (Index w = 0, next = 0; w < words; ++w) {
    for (Word rest = marks[w]; rest != 0; rest &= rest - 1)
      values[next++] = least + 64 * w + bits_in(~rest & (rest - 1));
  }
  return values;
}

}  // namespace

Array<Word> rank_integers(const Column& keys, Index count, Index* codes) {
  return visit(keys.dtype, [&](auto zero) -> Array<Word> {
    if constexpr (std::is_integral_v<decltype(zero)>) {
      if (count > 0) return rank_keys<decltype(zero)>(keys.data, keys.stride, count, codes);
    }
    return {};
  });
}

}  // namespace fastls
