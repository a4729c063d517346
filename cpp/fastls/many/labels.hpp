/// Labels to codes, and codes to groups of rows.
#pragma once

#include "fastls/core/table.hpp"

namespace fastls {

/// Labels of `size` bytes each, compared as bytes.
struct LabelBytes {
  const char* data;
  Index count, size, stride;
};

/// Numbers the keys as they first appear, and returns the first row of each.
Indices encode(const LabelBytes& keys, Index* codes);

/// codes[i] <- replacements[codes[i]].
void recode(Index* codes, Index count, const Index* replacements);

/// The rows of each group, in their input order.
class Partition {
 public:
  /// Codes must be below `groups`, and not negative.
  Partition(const Index* codes, Index rows, Index groups);

  Index groups() const { return length(counts_); }
  Rows operator[](Index group) const { return {starts_[group], counts_[group], list_}; }
  /// The groups by falling size.
  Indices largest_first() const;

 private:
  Indices starts_, counts_;
  Matrix storage_;         // Unlike a vector, it is not filled first.
  Index* list_ = nullptr;  // Null if each group's rows are adjacent.
};

}  // namespace fastls
