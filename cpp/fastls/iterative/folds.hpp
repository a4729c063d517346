/// The designs that cross-validation needs: of all rows, and of each training and test set.
#pragma once

#include <array>
#include <optional>

#include "fastls/iterative/design.hpp"

namespace fastls {

inline Indices listed(Rows rows) {
  Indices list(rows.count);
  for (Index i = 0; i < rows.count; ++i) list[i] = rows[i];
  return list;
}

/// Rows in rising order. The training set is all the others, unless it is given.
struct Split {
  Indices test;
  std::optional<Indices> training;
};

struct FoldPlan {
  Index contiguous = 0;  // If not 0, this many runs of the rows that are present, in place of `splits`.
  Array<Split> splits;
  bool partition = false;  // Each row is in one test set, and in all the other training sets.
};

/// Designs may refer to this, and are null where no row is present.
class Folds {
 public:
  virtual ~Folds() = default;
  virtual const Design* whole() const = 0;
  virtual Index count() const = 0;
  virtual std::shared_ptr<const Design> training(Index fold) const = 0;
  virtual std::shared_ptr<const Design> test(Index fold) const = 0;
  /// The designs of all the whole design's rows but one, and of that one.
  virtual std::array<std::shared_ptr<const Design>, 2> leaving_out(Index row) const = 0;
};

/// `present` lists the rows that count, or is empty if all `rows` do. Both functions keep a reference to the
/// plan, and throw std::invalid_argument if there are more folds than rows.
std::unique_ptr<Folds> folds_of(DesignOfRows design_of, Index rows, Indices present, const FoldPlan& plan);

struct Reading {
  bool by_gram;    // A partition then takes one pass over X for all its designs.
  bool with_rows;  // The whole design must load the data's own rows.
  bool for_ridge;  // Which makes few passes, and decomposes a matrix with the order of a wide design's rows.
};

/// Throws BadValue.
std::unique_ptr<Folds> dense_folds(const Dataset& data, const FoldPlan& plan, Reading reading);

}  // namespace fastls
