#include <bitset>
#include <numeric>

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
template <class T, class Stride>
Array<Word> rank_keys(const char* data, Stride stride, Index count, Index* codes) {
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
  const Word range = Word(*std::max_element(highs.begin(), highs.end())) - least;
  const Index words = Index(range / 64) + 1;
  if (words > count / 4 + 1) return {};

  // Threads that marked the same words would take each other's cache lines.
  const Index step = round_up(words, line_doubles) + line_doubles,
              shares =
                  std::clamp<Index>(std::min(tasks, count / (8 * step)), 1, std::max(thread_count(), 32));
  Array<Word> marks(shares * step);
  parallel_for(shares, flops, [&, least, words, key, count](Index share) {
    Word* const own = &marks[share * step];
    const Index first = count * share / shares, end = count * (share + 1) / shares;
    // Stores to one word would wait for each other.
    Word only = 0;
    for (Index i = first; i < end && words == 1; ++i) only |= Word(1) << (Word(key(i)) - least);
    own[0] = only;
    for (Index i = first; i < end && words > 1; ++i) {
      const Word place = Word(key(i)) - least;
      own[place / 64] |= Word(1) << place % 64;
    }
  });
  const auto for_each_word = [&](const auto& body) {
    parallel_ranges(words, 64, 256.0 * words, [&](Index first, Index size) {
      for (Index w = first; w < first + size; ++w) body(w);
    });
  };
  Indices before(words + 1);
  for_each_word([&](Index w) {
    for (Index share = 1; share < shares; ++share) marks[w] |= marks[share * step + w];
    before[w + 1] = bits_in(marks[w]);
  });
  std::partial_sum(before.begin(), before.end(), before.begin());
  parallel_ranges(count, rows_per_task, flops, [&, least, key, codes](Index first, Index size) {
    if (Word(before[words]) == range + 1) {
      for (Index i = first; i < first + size; ++i) codes[i] = Index(Word(key(i)) - least);
      return;
    }
    for (Index i = first; i < first + size; ++i) {
      const Word place = Word(key(i)) - least;
      codes[i] = before[place / 64] + bits_in(marks[place / 64] & ((Word(1) << place % 64) - 1));
    }
  });
  Array<Word> values(before[words]);
  for_each_word([&, least](Index w) {
    Word* next = values.data() + before[w];
    for (Word rest = marks[w]; rest != 0; rest &= rest - 1)
      *next++ = least + 64 * w + bits_in(~rest & (rest - 1));
  });
  return values;
}

/// Sorts texts whose characters are of type T, mostly by a word that each gets.
template <class T>
Indices rank_characters(const Array<Bytes>& texts, Index* codes) {
  const auto size_of = [&](Index text) { return texts[text].size / Index(sizeof(T)); };
  // 0 past the end.
  const auto at = [&](Index text, Index i) {
    return i < size_of(text) ? Word(read<T>(texts[text].data + i * sizeof(T))) + 1 : 0;
  };
  const auto agreement = [&](Index a, Index b, Index i, Index most) {
    for (most = std::min(most, size_of(a)); i < most && at(a, i) == at(b, i);) ++i;
    return i;
  };
  const Index count = length(texts), step = std::max<Index>(ceil_div(count, 32), 256);
  const double flops = 8 * flops_per_label * count;
  Indices agreed(ceil_div(count, step));
  parallel_ranges(count, step, flops, [&](Index first, Index size) {
    Index most = size_of(0);
    for (Index text = first; text < first + size; ++text) most = agreement(0, text, 0, most);
    agreed[first / step] = most;
  });
  const Index shared = *std::min_element(agreed.begin(), agreed.end());

  struct Entry {
    Word start;  // A byte for each character after those that all share, up to the first that does not fit.
    Index text;
  };
  const auto precedes = [&](const Entry& a, const Entry& b) {
    if (a.start != b.start) return a.start < b.start;
    const Index i = agreement(a.text, b.text, shared, size_of(b.text));
    return at(a.text, i) < at(b.text, i);
  };
  Array<Entry> entries(count);
  parallel_ranges(count, step, 8 * flops, [&](Index first, Index size) {
    for (Index text = first; text < first + size; ++text) {
      Word start = 0, byte = 0;
      for (Index i = shared; i < shared + 8; ++i)
        start = start << 8 | (byte = byte < 255 ? std::min<Word>(at(text, i), 255) : 255);
      entries[text] = {start, text};
    }
    std::sort(&entries[first], &entries[first] + size, precedes);
  });
  for (Index half = step; half < count; half *= 2) {
    parallel_ranges(count, 2 * half, flops, [&](Index first, Index size) {
      std::inplace_merge(&entries[first], &entries[first] + std::min(half, size), &entries[first] + size,
                         precedes);
    });
  }
  Indices places;
  for (Index i = 0; i < count; ++i) {
    if (i == 0 || precedes(entries[i - 1], entries[i])) places.push_back(entries[i].text);
    codes[entries[i].text] = length(places) - 1;
  }
  return places;
}

}  // namespace

Indices rank_texts(const Array<Bytes>& texts, bool wide, Index* codes) {
  if (texts.empty()) return {};
  return wide ? rank_characters<std::uint32_t>(texts, codes) : rank_characters<std::uint8_t>(texts, codes);
}

Array<Word> rank_integers(const Column& keys, Index count, Index* codes) {
  return visit(keys.dtype, [&](auto zero) -> Array<Word> {
    if constexpr (std::is_integral_v<decltype(zero)>) {
      using T = decltype(zero);
      // A stride that the compiler knows lets it use vectors.
      if (count > 0 && keys.stride == sizeof(T))
        return rank_keys<T>(keys.data, std::integral_constant<Index, sizeof(T)>{}, count, codes);
      if (count > 0) return rank_keys<T>(keys.data, keys.stride, count, codes);
    }
    return {};
  });
}

}  // namespace fastls
