#include "fastls/many/lane_summary.hpp"

#include "fastls/core/double_double.hpp"
#include "fastls/core/interrupt.hpp"

namespace fastls {
namespace {

// Smaller sums have no reciprocal to speak of, and count as 0.
constexpr double negligible = 1e-290;
// A reflection is applied to this many columns at once.
constexpr int held_columns = 8;
// With more features, a row takes long enough to look for Ctrl-C at each.
constexpr Index quick_features = 64;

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

/// Merges all but the triangles, which then lack the row that this gives. Returns its weight.
Lanes merge_moments(const LaneSummary& into, const LaneSummary& from, Lanes* differences) {
  into.count() += from.count();
  Lanes* const largest = into.magnitudes();
  for (Index j = 0; j < into.columns; ++j) largest[j] = larger(largest[j], from.magnitudes()[j]);
  return move_means<true>(into, from.means(), from.mean_errors(), from.total_weight(), differences);
}

}  // namespace

void LaneTriangle::absorb(Lanes* values, Lanes weight, Index first) const {
  if (features > quick_features) check_interrupt();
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
  const LaneTriangle into = triangle(), from = other.triangle();
  into.absorb(scratch, merge_moments(*this, other, scratch));
  for (Index j = 0; j < features; ++j) {
    const Lanes* const u = from.row(j);
    scratch[j] = Lanes::all(1);
    for (Index k = j + 1; k < columns; ++k) scratch[k] = u[k];
    into.absorb(scratch, u[j], j);
  }
  for (Index k = features; k < columns; ++k) into.leftovers()[k] += from.leftovers()[k];
}

void LaneSummary::reflect_together(const LaneSummary& kept, const LaneSummary& spent, Lanes* scratch) const {
  const LaneTriangle into = triangle(), pivots = kept.triangle(), rest = spent.triangle();
  std::copy(kept.data, pivots.entries, data);
  Lanes *const mean_row = scratch, *const values = mean_row + columns,
               *const weighted = values + features + 1;
  const Lanes one = Lanes::all(1), mean_weight = merge_moments(*this, spent, mean_row);
  for (Index j = 0; j < features; ++j) {
    if (features > quick_features) check_interrupt();
    // Column j has entries in the means' row, and in the first j + 1 rows of the spent triangle.
    const Lanes mean_value = mean_row[j], mean_weighted = mean_weight * mean_value, before = pivots.row(j)[j];
    Lanes squares = multiply_add(mean_weighted, mean_value, before);
    for (Index i = 0; i <= j; ++i) {
      const Lanes* const row = rest.row(i);
      values[i] = i < j ? row[j] : one, weighted[i] = row[i] * values[i];
      squares = multiply_add(weighted[i], values[i], squares);
    }
    const Lanes inverse = reciprocal(into.row(j)[j] = squares), old_share = before * inverse;
    const Lanes cosine = square_root(old_share), divisor = one / (one + cosine);
    for (Index k = j + 1; k < columns; k += held_columns) {
      with_constant<held_columns>(columns - k, [&](auto constant) {
        constexpr int count = constant;
        const auto each_row = [&](auto step) FASTLS_INLINE_LAMBDA {
          Lanes* row = rest.entries + k;
          for (Index i = 0, stride = columns - 1; i <= j; ++i, row += stride--) step(row, i);
        };
        Lanes sums[count];
        FASTLS_UNROLL for (int c = 0; c < count; ++c) sums[c] = mean_weighted * mean_row[k + c];
        each_row([&](const Lanes* row, Index i) FASTLS_INLINE_LAMBDA {
          FASTLS_UNROLL for (int c = 0; c < count; ++c) sums[c] = multiply_add(weighted[i], row[c], sums[c]);
        });
        FASTLS_UNROLL for (int c = 0; c < count; ++c) {
          const Lanes old = pivots.row(j)[k + c],
                      entry = into.row(j)[k + c] = multiply_add(sums[c], inverse, old_share * old);
          sums[c] = multiply_add(cosine, old, entry) * divisor;
          mean_row[k + c] = subtract_product(mean_value, sums[c], mean_row[k + c]);
        }
        each_row([&](Lanes* row, Index i) FASTLS_INLINE_LAMBDA {
          const Lanes value = values[i];
          FASTLS_UNROLL for (int c = 0; c < count; ++c) row[c] = subtract_product(value, sums[c], row[c]);
        });
      });
    }
  }
  for (Index k = features; k < columns; ++k) {
    Lanes squares =
        multiply_add(mean_weight * mean_row[k], mean_row[k], pivots.leftovers()[k] + rest.leftovers()[k]);
    for (Index i = 0; i < features; ++i)
      squares = multiply_add(rest.row(i)[i] * rest.row(i)[k], rest.row(i)[k], squares);
    into.leftovers()[k] = squares;
  }
}

void LaneSummary::decay(Lanes factor) const {
  const auto shrink = [factor](Lanes& sum) { sum = unless(sum < Lanes::all(negligible), sum * factor); };
  const LaneTriangle centred = triangle();
  shrink(total_weight());
  for (Index j = 0; j < features; ++j) shrink(centred.row(j)[j]);
  for (Index k = features; k < columns; ++k) shrink(centred.leftovers()[k]);
}

}  // namespace fastls
