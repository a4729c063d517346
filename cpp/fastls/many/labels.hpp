/// Labels to codes.
#pragma once

#include "fastls/core/table.hpp"

namespace fastls {

struct Bytes {
  const char* data;
  Index size;
  Index kind = 0;  // The same bytes of another kind are another label.
};

/// Labels that are compared as bytes: `size` each; or from one of the `offsets` to the next; or those that
/// `follow` finds from there.
struct LabelBytes {
  const char* data;
  Index count, size, stride;
  const std::int64_t* offsets = nullptr;
  Bytes (*follow)(const char*) = nullptr;
};

/// The first row of each run of equal keys, or nothing if there are more than `most` runs, or the keys look
/// shuffled.
Indices find_runs(const LabelBytes& keys, Index most);

/// Numbers the keys in no fixed order, and returns a row of each.
Indices encode(const LabelBytes& keys, Index* codes);

/// Numbers integers in rising order, and returns the distinct ones, modulo 2^64. This is several times
/// quicker than `encode`, but returns nothing unless they lie close together.
Array<std::uint64_t> rank_integers(const Column& keys, Index count, Index* codes);

/// Numbers texts in rising order, and returns the place of one of each. They are in UTF-32 if `wide`.
Indices rank_texts(const Array<Bytes>& texts, bool wide, Index* codes);

/// Gives each of `rows` the code of its run.
void spread(const Index* run_codes, const Index* starts, Index runs, Index rows, Index* codes);

/// codes[i] <- replacements[codes[i]].
void recode(Index* codes, Index count, const Index* replacements);

}  // namespace fastls
