/// Summaries that no choice of units can overflow, and that merge without subtraction.
#pragma once

#include "fastls/iterative/design.hpp"
#include "fastls/iterative/matrix_vector.hpp"
#include "fastls/reduce/summary.hpp"

namespace fastls {

/// Of the columns of X and then of y, in the user's units.
struct Spreads {
  Spreads() = default;
  /// From each tile column's product with the ones, which must be there, and with itself.
  Spreads(const Coordinates& coordinates, const double* sums, const double* squares, Index nobs);

  Index features = 0, nobs = 0;
  double weight_scale = 1, total_weight = 0;
  Vector anchor, offset;  // The mean is their sum: apart, they keep the digits of a difference of means.
  Vector norm;            // Once centred.
};

/// Takes a product of two centred columns of norm 1 to that of the design's columns.
struct Uncentring {
  Vector kept, added;  // Empty with an intercept.
  double operator()(Index i, Index j, double product) const {
    return kept.empty() ? product : kept[i] * kept[j] * product + added[i] * added[j];
  }
};

/// Sets all that a design knows of single columns.
Uncentring describe(Design& design, const Spreads& spreads, bool intercept);

/// Gives the packer, which has the ones, better scales or shifts if a pass's sums show that it needs
/// them. Then the pass must be repeated. Throws BadValue.
bool adjust(Packer& packer, const double* sums, const Vector& squares, int passes);

struct Correlations : Spreads {
  Correlations() = default;
  /// The Gram must have the ones.
  Correlations(const Coordinates& coordinates, const Gram& gram, Index nobs);

  /// Of the centred columns, with a row for each of X and y and a column for each of X.
  Matrix lower;
};

/// `describe`, and the products of the columns too.
void describe_with_gram(Design& design, const Correlations& summary, bool intercept);

inline Dataset with_ones(Dataset data) {
  data.intercept = true;
  return data;
}

/// Those that count, as positions in the data's table.
Indices present_rows(const Dataset& data, const Census& census);

/// In one pass. Throws BadValue.
Correlations correlations_of(const Dataset& data, const Census& census);

/// Of the rows of both, which must share their weight scale. Either may have none.
Correlations merged(const Correlations& a, const Correlations& b);

}  // namespace fastls
