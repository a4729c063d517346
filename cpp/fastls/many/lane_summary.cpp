#include "fastls/many/lane_summary.hpp"

#include "fastls/core/double_double.hpp"

namespace fastls {
namespace {

// Smaller sums have no reciprocal to speak of, and count as 0.
constexpr double negligible = 1e-290;

FASTLS_INLINE Lanes reciprocal(Lanes sum) { return (Lanes::all(negligible) < sum) & (Lanes::all(1) / sum); }

/// Moves the means towards a point of some weight, and gives its differences from them before.
/// Returns the weight that those have as a row.
template <bool HasErrors>
FASTLS_INLINE Lanes move_means(const LaneSummary& summary, const Lanes* point, const Lanes* point_errors,
                               Lanes weight, Lanes* differences) {
  const Lanes before = summary.total_weight(), inverse = reciprocal(summary.total_weight() = before + weight);
  // Starting from the heavier of the two, a far point of little weight costs no digits.
  const Lanes heavier = before < weight, step = Lanes::select(heavier, -before, weight) * inverse;
  Lanes *const means = summary.means(), *const errors = summary.mean_errors();
  for (Index j = 0; j < summary.columns; ++j) {
    const Lanes value = point[j], mean = means[j], error = errors[j];
    const Lanes difference = differences[j] = (value - mean) + (HasErrors ? point_errors[j] - error : -error);
    const Lanes start_error =
        HasErrors ? Lanes::select(heavier, point_errors[j], error) : unless(heavier, error);
    const Doubled<Lanes> moved =
        exact_sum(Lanes::select(heavier, value, mean), multiply_add(step, difference, start_error));
    means[j] = moved.high, errors[j] = moved.low;
  }
  return before * inverse * weight;
}

}  // namespace

void LaneTriangle::absorb(Lanes* values, Lanes weight, Index first) const {
  const Lanes one = Lanes::all(1);
  for (Index j = first; j < features; ++j) {
    Lanes* const u = row(j);
    const Lanes value = values[j], weighted = weight * value, before = u[j];
    const Lanes inverse = reciprocal(u[j] = multiply_add(weighted, value, before)), sine = weighted * inverse;
    // A light row adds a correction to U, which rounds less. A heavy one would cancel it, and replaces it.
    const Lanes heavy = before < weighted * value, kept = before * inverse,
                old_share = Lanes::select(heavy, kept, one);
    weight = weight * Lanes::select(is_positive(inverse), kept, one);
    for (Index k = j + 1; k < columns; ++k) {
      const Lanes entry = u[k], old = values[k], rest = values[k] = subtract_product(value, entry, old);
      u[k] = multiply_add(sine, Lanes::select(heavy, old, rest), old_share * entry);
    }
  }
  Lanes* const squares = leftovers();
  for (Index k = features; k < columns; ++k)
    squares[k] = multiply_add(weight * values[k], values[k], squares[k]);
}

void LaneSummary::add(const Lanes* row, Lanes weight, Lanes* scratch) const {
  count() += is_positive(weight) & Lanes::all(1);
  Lanes* const largest = magnitudes();
  for (Index j = 0; j < columns; ++j) largest[j] = larger(largest[j], magnitude(row[j]));
  triangle().absorb(scratch, move_means<false>(*this, row, nullptr, weight, scratch));
}

void LaneSummary::merge(const LaneSummary& other, Lanes* scratch) const {
  count() += other.count();
  Lanes* const largest = magnitudes();
  for (Index j = 0; j < columns; ++j) largest[j] = larger(largest[j], other.magnitudes()[j]);
  const LaneTriangle into = triangle(), from = other.triangle();
  into.absorb(scratch,
              move_means<true>(*this, other.means(), other.mean_errors(), other.total_weight(), scratch));
  for (Index j = 0; j < features; ++j) {
    const Lanes* const u = from.row(j);
    scratch[j] = Lanes::all(1);
    for (Index k = j + 1; k < columns; ++k) scratch[k] = u[k];
    into.absorb(scratch, u[j], j);
  }
  for (Index k = features; k < columns; ++k) into.leftovers()[k] += from.leftovers()[k];
}

void LaneSummary::decay(double factor) const {
  const auto shrink = [factor](Lanes& sum) {
    sum = unless(sum < Lanes::all(negligible), sum * Lanes::all(factor));
  };
  const LaneTriangle centred = triangle();
  shrink(total_weight());
  for (Index j = 0; j < features; ++j) shrink(centred.row(j)[j]);
  for (Index k = features; k < columns; ++k) shrink(centred.leftovers()[k]);
}

}  // namespace fastls
