#include "fastls/many/lane_null_space.hpp"

#include "fastls/solve/basis.hpp"

namespace fastls {
namespace {

// A pivot is nothing below this share of the noise at which a Basis calls it so.
constexpr double noise_share = 0.25;
// An entry of a null vector is either noise, or this many times more.
constexpr double clear_gap = 1e3;
// Limits on what magnifies rounding: cancellation, and the ratio of norms among columns in one relation.
constexpr double max_shrinkage = 16, max_norm_ratio = 100;

}  // namespace

Lanes LaneNullSpace::note_column(Index j, Lanes column_squares, Lanes bound, double precision,
                                 Lanes pivot) const {
  squares()[j] = column_squares;
  floors()[j] = is_positive(column_squares) &
                multiply_add(Lanes::all(square(noise_share * precision)), bound,
                             Lanes::all(square(noise_share * factorisation_noise)) * column_squares);
  return pivot < floors()[j];
}

void LaneNullSpace::deflate(const LaneTriangle& triangle) const {
  for (Index j = 0; j < features_; ++j) {
    Lanes* const u = triangle.row(j);
    const Lanes mask = dependent()[j] = u[j] < floors()[j];
    if (!mask.any()) continue;
    const LaneBuffer row(triangle.columns);
    for (Index k = j; k < triangle.columns; ++k) row[k] = mask & u[k], u[k] = unless(mask, u[k]);
    triangle.absorb(row.data(), row[j], j + 1);
  }
}

Lanes LaneNullSpace::find_basis(const LaneTriangle& deflated, Lanes condition) const {
  Lanes accurate = every_lane();
  for (Index j = 0; j < features_; ++j) {
    inverse_lengths()[j] = Lanes::zero();
    if (!dependent()[j].any()) continue;
    Lanes* const vector = null_vector(j);
    std::fill_n(vector, j, Lanes::zero());
    vector[j] = dependent()[j] & Lanes::all(1);
    LaneFactor{deflated.entries, j + 1, deflated.columns}.solve(vector);
    // Rounding in the entry of an unrelated column would be magnified by its units.
    const Lanes noise = floors()[j] * condition * condition;
    Lanes all_noise = dependent()[j];
    for (Index i = 0; i < j; ++i) {
      const Lanes part = vector[i] * vector[i] * squares()[i], is_noise = (part < noise) | is_zero(part);
      const Lanes is_real =
          (Lanes::all(square(clear_gap)) * noise < part) &
          is_between(1 / square(max_norm_ratio), squares()[i] / squares()[j], square(max_norm_ratio));
      vector[i] = unless(is_noise, vector[i]);
      accurate = accurate & (is_noise | is_real), all_noise = all_noise & is_noise;
    }
    accurate = unless(all_noise, accurate) & project(vector, j, j + 1);
    project(vector, j, 0);
    inverse_lengths()[j] = dependent()[j] & (Lanes::all(1) / lane_dot(vector, vector, j + 1));
  }
  return accurate;
}

Lanes LaneNullSpace::project(Lanes* x, Index end, Index size) const {
  const Lanes before = lane_dot(x, x, size);
  for (Index j = 0; j < end; ++j) {
    if (!dependent()[j].any()) continue;
    const Lanes *const vector = null_vector(j), multiple = lane_dot(vector, x, j + 1) * inverse_lengths()[j];
    for (Index i = 0; i <= j; ++i) x[i] = subtract_product(multiple, vector[i], x[i]);
  }
  return is_zero(before) | (before < Lanes::all(square(max_shrinkage)) * lane_dot(x, x, size));
}

Lanes LaneNullSpace::shorten(Lanes* coef) const {
  // Coefficients that no relation involves must not hide the cancellation in the others.
  const LaneBuffer involved(2 * features_);
  Lanes* const part = &involved[features_];
  std::fill_n(involved.data(), features_, Lanes::zero());
  for (Index j = 0; j < features_; ++j) {
    if (!dependent()[j].any()) continue;
    for (Index i = 0; i <= j; ++i) involved[i] = involved[i] | is_positive(magnitude(null_vector(j)[i]));
  }
  for (Index i = 0; i < features_; ++i) part[i] = involved[i] & coef[i];
  const Lanes accurate = project(part, features_, features_);
  for (Index i = 0; i < features_; ++i) coef[i] = Lanes::select(involved[i], part[i], coef[i]);
  return accurate;
}

}  // namespace fastls
