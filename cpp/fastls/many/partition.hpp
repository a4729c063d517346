/// Codes to groups of rows.
#pragma once

#include "fastls/core/table.hpp"

namespace fastls {

/// The rows of each group, in their input order.
class Partition {
 public:
  /// Codes must be below `groups`, and not negative.
  Partition(const Index* codes, Index rows, Index groups);
  /// Of groups that are a run each: the one numbered codes[i] starts at the row starts[i].
  Partition(const Index* codes, const Index* starts, Index rows, Index groups);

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
