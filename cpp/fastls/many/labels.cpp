#include "fastls/many/labels.hpp"

#include <array>
#include <numeric>
#include <optional>

#include "fastls/core/interrupt.hpp"
#include "fastls/core/lanes.hpp"
#include "fastls/core/parallel.hpp"

namespace fastls {
namespace {

using Word = std::uint64_t;

constexpr Word golden_ratio = 0x9E3779B97F4A7C15;
// A label takes about as long as this many flops.
constexpr double flops_per_label = 32;

template <class T>
Word word_at(const char* address) {
  T value;
  std::memcpy(&value, address, sizeof(T));
  return value;
}

/// One to one, and every bit of `word` reaches the high bits, which choose the slot.
Word mix(Word word) { return (word ^ word >> 32) * golden_ratio; }

/// Keys of up to a word have distinct hashes.
Word hash_of(const char* key, Index size) {
  if (size == 8) return mix(word_at<Word>(key));
  if (size == 4) return mix(word_at<std::uint32_t>(key));
  Word hash = 0;
  if (size < 8) {
    for (Index i = 0; i < size; ++i) hash = hash << 8 | word_at<std::uint8_t>(key + i);
    return mix(hash);
  }
  for (Index i = 0; i + 8 < size; i += 8) hash = mix(hash ^ word_at<Word>(key + i));
  return mix(hash ^ word_at<Word>(key + size - 8));
}

/// Of keys longer than a word. A call to memcmp would take longer.
bool are_equal(const char* a, const char* b, Index size) {
  Word differences = word_at<Word>(a + size - 8) ^ word_at<Word>(b + size - 8);
  for (Index i = 0; i + 8 < size; i += 8) differences |= word_at<Word>(a + i) ^ word_at<Word>(b + i);
  return differences == 0;
}

/// Numbers keys as they first appear, by open addressing.
class Dictionary {
 public:
  explicit Dictionary(const LabelBytes& keys) : keys_(keys), slots_(Index{1} << (64 - shift_)) {}

  void prefetch_slot(Word hash) const { prefetch(reinterpret_cast<const char*>(&slots_[hash >> shift_])); }

  Index code_of(Index row, Word hash) {
    const char* key = keys_.data + row * keys_.stride;
    const Index size = keys_.size;
    Word place = hash >> shift_;
    for (; slots_[place].code >= 0; place = next(place)) {
      const Slot& slot = slots_[place];
      if (slot.hash == hash && (size <= 8 || are_equal(key, &long_keys_[slot.code * size], size)))
        return slot.code;
    }
    slots_[place] = {hash, length(first_rows)};
    first_rows.push_back(row);
    if (size > 8) long_keys_.insert(long_keys_.end(), key, key + size);
    if (3 * first_rows.size() > slots_.size()) grow();
    return length(first_rows) - 1;
  }

  Indices first_rows;

 private:
  struct Slot {
    Word hash = 0;
    Index code = -1;
  };

  Word next(Word place) const { return (place + 1) & (slots_.size() - 1); }

  void grow() {
    const Array<Slot> old = std::exchange(slots_, Array<Slot>(2 * slots_.size()));
    --shift_;
    for (const Slot& slot : old) {
      if (slot.code < 0) continue;
      Word place = slot.hash >> shift_;
      while (slots_[place].code >= 0) place = next(place);
      slots_[place] = slot;
    }
  }

  const LabelBytes keys_;
  int shift_ = 56;
  Array<Slot> slots_;
  Array<char> long_keys_;
};

Dictionary encode_range(const LabelBytes& keys, Index first, Index end, Index* codes) {
  constexpr Index step = 64;
  Dictionary dictionary(keys);
  for (Index start = first; start < end; start += step) {
    if ((start - first) % (1024 * step) == 0) check_interrupt();
    const Index count = std::min(step, end - start);
    Word hashes[step];
    for (Index i = 0; i < count; ++i) {
      hashes[i] = hash_of(keys.data + (start + i) * keys.stride, keys.size);
      dictionary.prefetch_slot(hashes[i]);
    }
    for (Index i = 0; i < count; ++i) codes[start + i] = dictionary.code_of(start + i, hashes[i]);
  }
  return dictionary;
}

}  // namespace

Indices encode(const LabelBytes& keys, Index* codes) {
  constexpr Index min_share = 32 * 1024, max_shares = 8;
  const Index shares =
      std::clamp<Index>(keys.count / min_share, 1, std::min<Index>(thread_count(), max_shares));
  const auto start = [&](Index share) { return keys.count * share / shares; };
  std::array<std::optional<Dictionary>, max_shares> parts;
  parallel_for(shares, flops_per_label * keys.count, [&](Index share) {
    parts[share].emplace(encode_range(keys, start(share), start(share + 1), codes));
  });
  for (Index share = 1; share < shares; ++share) {
    check_interrupt();
    Indices& merged = parts[share]->first_rows;
    for (Index& row : merged) row = parts[0]->code_of(row, hash_of(keys.data + row * keys.stride, keys.size));
    recode(codes + start(share), start(share + 1) - start(share), merged.data());
  }
  return std::move(parts[0]->first_rows);
}

void recode(Index* codes, Index count, const Index* replacements) {
  parallel_ranges(count, 64 * 1024, flops_per_label * count, [=](Index first, Index size) {
    for (Index i = first; i < first + size; ++i) codes[i] = replacements[codes[i]];
  });
}

Partition::Partition(const Index* codes, Index rows, Index groups) : starts_(groups), counts_(groups) {
  Index row = 0;
  while (row < rows && counts_[codes[row]] == 0) {
    const Index group = codes[row];
    starts_[group] = row;
    while (row < rows && codes[row] == group) ++row;
    counts_[group] = row - starts_[group];
  }
  if (row == rows) return;

  // A counting sort. Each share of the rows has its own cursor in each group.
  const Index shares = std::clamp<Index>(rows / (4 * groups), 1, thread_count());
  const auto for_each_row = [&](auto action) {
    parallel_for(shares, flops_per_label * rows, [&](Index share) {
      for (Index i = rows * share / shares, end = rows * (share + 1) / shares; i < end; ++i)
        action(i, share * groups + codes[i]);
    });
  };
  Indices cursors(shares * groups);
  for_each_row([counts = cursors.data()](Index, Index cursor) { ++counts[cursor]; });
  for (Index group = 0, next = 0; group < groups; ++group) {
    starts_[group] = next;
    for (Index share = 0; share < shares; ++share)
      next += std::exchange(cursors[share * groups + group], next);
    counts_[group] = next - starts_[group];
  }
  static_assert(sizeof(Index) <= sizeof(double));
  storage_ = Matrix(rows, 1);
  list_ = reinterpret_cast<Index*>(storage_.data);
  for_each_row([list = list_, next = cursors.data()](Index i, Index cursor) { list[next[cursor]++] = i; });
}

Indices Partition::largest_first() const {
  // Small groups can be millions, so they are sorted by counting.
  const Index sizes = std::min<Index>(groups(), 4096);
  Indices order(groups());
  if (std::is_sorted(counts_.rbegin(), counts_.rend())) {
    std::iota(order.begin(), order.end(), 0);
    return order;
  }
  Indices classes(groups());
  for (Index group = 0; group < groups(); ++group) classes[group] = sizes - std::min(counts_[group], sizes);
  const Partition by_size(classes.data(), groups(), sizes + 1);
  for (Index size_class = 0, next = 0; size_class <= sizes; ++size_class) {
    const Rows equals = by_size[size_class];
    for (Index i = 0; i < equals.count; ++i) order[next++] = equals[i];
  }
  std::stable_sort(order.begin(), order.begin() + by_size[0].count,
                   [&](Index a, Index b) { return counts_[a] > counts_[b]; });
  return order;
}

}  // namespace fastls
