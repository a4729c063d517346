#include "fastls/many/labels.hpp"

#include <atomic>
#include <thread>

#include "fastls/core/lanes.hpp"
#include "fastls/core/parallel.hpp"

namespace fastls {
namespace {

using Word = std::uint64_t;

constexpr Word golden_ratio = 0x9E3779B97F4A7C15;
// A label takes about as long as this many flops.
constexpr double flops_per_label = 32;
constexpr Index rows_per_task = 16 * 1024;

template <class T>
Word word_at(const char* address) {
  T value;
  std::memcpy(&value, address, sizeof(T));
  return value;
}

/// One to one, and every bit of `word` reaches the high bits, which choose the slot.
Word mix(Word word) { return (word ^ word >> 32) * golden_ratio; }

struct Key : Bytes {
  /// All the bytes of a key of up to a word.
  FASTLS_INLINE Word word() const {
    if (size == 8) return word_at<Word>(data);
    if (size >= 4) return word_at<std::uint32_t>(data) | word_at<std::uint32_t>(data + size - 4) << 32;
    Word bytes = 0;
    for (Index i = 0; i < size; ++i) bytes = bytes << 8 | word_at<std::uint8_t>(data + i);
    return bytes;
  }
  /// Distinct among keys of one size, up to a word.
  FASTLS_INLINE Word hash() const {
    if (size <= 8) return mix(size == 4 ? word_at<std::uint32_t>(data) : word());
    Word hash = 0;
    for (Index i = 0; i + 8 < size; i += 8) hash = mix(hash ^ word_at<Word>(data + i));
    return mix(hash ^ word_at<Word>(data + size - 8));
  }
  /// A call to memcmp would take longer.
  FASTLS_INLINE bool operator==(const Key& other) const {
    if (size != other.size || kind != other.kind) return false;
    if (size <= 8) return word() == other.word();
    Word differences = word_at<Word>(data + size - 8) ^ word_at<Word>(other.data + size - 8);
    for (Index i = 0; i + 8 < size; i += 8)
      differences |= word_at<Word>(data + i) ^ word_at<Word>(other.data + i);
    return differences == 0;
  }
};

/// Calls `body` with a function from a row to its key. That of the usual size is known to the compiler.
template <class Body>
void with_keys(const LabelBytes keys, const Body& body) {
  if (keys.offsets != nullptr)
    return body([=](Index i) {
      return Key{{keys.data + keys.offsets[i], Index(keys.offsets[i + 1] - keys.offsets[i])}};
    });
  if (keys.follow != nullptr)
    return body([=](Index i) { return Key{keys.follow(keys.data + i * keys.stride)}; });
  if (keys.size == 8) return body([=](Index i) { return Key{{keys.data + i * keys.stride, 8}}; });
  body([=](Index i) { return Key{{keys.data + i * keys.stride, keys.size}}; });
}

/// Numbers keys by open addressing. All threads share it, so that there is nothing to merge.
class Dictionary {
 public:
  /// Keys are looked up this many at a time, once their slots have been fetched.
  static constexpr Index batch = 64;

  /// Each of the tasks may add a batch after it has seen room. Even then a quarter of the slots are vacant.
  explicit Dictionary(Index tasks) : spare_(batch * tasks) { resize(2 * spare_); }

  bool has_room() const { return count_.load(std::memory_order_relaxed) < room_; }
  /// While no thread looks anything up.
  void resize(Index room) {
    for (room_ = 1, shift_ = 63; room_ < room; room_ *= 2) --shift_;
    entries_.resize(room_ + spare_);
    for (const Slot& slot : std::exchange(slots_, Array<Slot>(2 * room_))) {
      if (slot.code == vacant) continue;
      Word place = slot.hash >> shift_;
      while (slots_[place].code != vacant) place = next(place);
      slots_[place].hash = slot.hash, slots_[place].code.store(slot.code, std::memory_order_relaxed);
    }
  }
  Index count() const { return count_; }
  Index row_of(Index code) const { return entries_[code].row; }

  void prefetch_slot(Word hash) const { prefetch(reinterpret_cast<const char*>(&slots_[hash >> shift_])); }

  /// Unless it is `checked`, this may be the code of another key with the same hash.
  FASTLS_INLINE Index code_of(Index row, Key key, Word hash, bool checked) {
    for (Word place = hash >> shift_;; place = next(place)) {
      Slot& slot = slots_[place];
      Index code = slot.code.load(std::memory_order_acquire);
      if (code < 0) code = claim(slot, row, key, hash);
      if (slot.hash == hash && (!checked || key_of(code) == key)) return code;
    }
  }
  const Key& key_of(Index code) const { return entries_[code].key; }

 private:
  static constexpr Index vacant = -1, claimed = -2;
  struct Slot {
    Word hash = 0;
    std::atomic<Index> code{vacant};
  };
  struct Entry {
    Key key;
    Index row;
  };

  Word next(Word place) const { return (place + 1) & (2 * room_ - 1); }

  /// Returns the slot's code, which is for another key if another thread came first.
  Index claim(Slot& slot, Index row, Key key, Word hash) {
    Index code = vacant;
    if (slot.code.compare_exchange_strong(code, claimed)) {
      entries_[code = count_++] = {key, row}, slot.hash = hash;
      slot.code.store(code, std::memory_order_release);
    }
    for (; code == claimed; code = slot.code) std::this_thread::yield();
    return code;
  }

  const Index spare_;
  int shift_;
  Index room_;
  Array<Slot> slots_;
  Array<Entry> entries_;
  alignas(cache_line) std::atomic<Index> count_{0};
};

/// Returns the row at which it stopped, which is `end` unless the dictionary is full.
template <class KeyOf>
Index encode_range(Dictionary& dictionary, const KeyOf key_of, bool hash_is_key, Index first, Index end,
                   Index* codes) {
  while (first < end && dictionary.has_room()) {
    const Index count = std::min(Dictionary::batch, end - first);
    Word hashes[Dictionary::batch];
    for (Index i = 0; i < count; ++i) {
      const Key key = key_of(first + i);
      prefetch(key.data + 4096), dictionary.prefetch_slot(hashes[i] = key.hash());
    }
    Index* const found = codes + first;
    for (Index i = 0; i < count; ++i)
      found[i] = dictionary.code_of(first + i, key_of(first + i), hashes[i], false);
    // Loops of their own let the misses overlap.
    for (Index i = 0; i < count && !hash_is_key; ++i) {
      const Key& known = dictionary.key_of(found[i]);
      prefetch(known.data), prefetch(known.data + known.size);
    }
    for (Index i = 0; i < count && !hash_is_key; ++i) {
      if (const Key key = key_of(first + i); !(dictionary.key_of(found[i]) == key))
        found[i] = dictionary.code_of(first + i, key, hashes[i], true);
    }
    first += count;
  }
  return first;
}

}  // namespace

Indices find_runs(const LabelBytes& keys, Index most) {
  Array<Indices> parts(ceil_div(keys.count, rows_per_task));
  std::atomic<Index> total{0};
  parallel_ranges(keys.count, rows_per_task, flops_per_label * keys.count, [&](Index first, Index count) {
    constexpr Index step = 1024;
    Indices& part = parts[first / rows_per_task];
    for (Index start = first, end = first + count; start < end && total <= most; start += step) {
      with_keys(keys, [&](const auto key_of) {
        Index starts[step], found = start == 0;
        starts[0] = 0;
        for (Index i = start + found, last = std::min(start + step, end); i < last; ++i)
          starts[found] = i, found += !(key_of(i) == key_of(i - 1));
        part.insert(part.end(), starts, starts + found);
        // Where every row starts a run, the keys are most likely shuffled. Where one returns, they are.
        bool shuffled = found == step;
        for (Index i = 2; i < std::min<Index>(found, 16); ++i)
          shuffled |= key_of(starts[i]) == key_of(starts[i - 2]);
        total += shuffled ? most + 1 : found;
      });
    }
  });
  Indices runs;
  if (total > most) return runs;
  runs.reserve(total);
  for (const Indices& part : parts) runs.insert(runs.end(), part.begin(), part.end());
  return runs;
}

Indices encode(const LabelBytes& keys, Index* codes) {
  const bool hash_is_key = keys.offsets == nullptr && keys.follow == nullptr && keys.size <= 8;
  Indices cursors(ceil_div(keys.count, rows_per_task));
  for (Index task = 0; task < length(cursors); ++task) cursors[task] = task * rows_per_task;
  Dictionary dictionary(length(cursors));
  for (;; dictionary.resize(std::min(2 * dictionary.count(), keys.count) + 1)) {
    parallel_for(length(cursors), flops_per_label * keys.count, [&](Index task) {
      const Index end = std::min((task + 1) * rows_per_task, keys.count);
      with_keys(keys, [&](const auto key_of) {
        cursors[task] = encode_range(dictionary, key_of, hash_is_key, cursors[task], end, codes);
      });
    });
    if (dictionary.has_room()) break;
  }
  Indices rows(dictionary.count());
  for (Index code = 0; code < length(rows); ++code) rows[code] = dictionary.row_of(code);
  return rows;
}

void spread(const Index* run_codes, const Index* starts, Index runs, Index rows, Index* codes) {
  parallel_ranges(rows, rows_per_task, flops_per_label * rows, [=](Index first, Index count) {
    Index run = std::upper_bound(starts, starts + runs, first) - starts - 1;
    for (Index row = first, end = first + count; row < end; ++run) {
      for (const Index stop = run + 1 < runs ? std::min(starts[run + 1], end) : end; row < stop; ++row)
        codes[row] = run_codes[run];
    }
  });
}

void recode(Index* codes, Index count, const Index* replacements) {
  parallel_ranges(count, 64 * 1024, flops_per_label * count, [=](Index first, Index size) {
    for (Index i = first; i < first + size; ++i) codes[i] = replacements[codes[i]];
  });
}

}  // namespace fastls
