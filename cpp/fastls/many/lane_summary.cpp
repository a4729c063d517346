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

FASTLS_INLINE LaneTriangle or_else(const Lanes* entries, const LaneTriangle& other) {
  return {{entries != nullptr ? const_cast<Lanes*>(entries) : other.entries, other.features, other.columns}};
}

/// The rows of a reflection stay in the first-level cache.
Index reflected_rows(Index columns) {
  return std::clamp<Index>(4096 / (columns * lane_count), 4, max_reflected_rows);
}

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

/// Takes all of a row but what the triangle needs: its `differences`, whose weight it returns.
FASTLS_INLINE Lanes add_moments(const LaneSummary& summary, const Lanes* row, Lanes weight,
                                Lanes* differences) {
  summary.count() += is_positive(weight) & Lanes::all(1);
  Lanes* const largest = summary.magnitudes();
  for (Index j = 0; j < summary.columns; ++j) largest[j] = larger(largest[j], magnitude(row[j]));
  return move_means<false>(summary, row, nullptr, weight, differences);
}

}  // namespace

void LaneTriangle::absorb(Lanes* values, Lanes weight, Index first, const Lanes* base) const {
  if (features > quick_features) check_interrupt();
  const LaneTriangle old = or_else(base, *this);
  const Lanes one = Lanes::all(1);
  for (Index j = first; j < features; ++j) {
    Lanes* const u = row(j);
    const Lanes *const was = old.row(j), value = values[j], weighted = weight * value, before = was[j];
    const Lanes inverse = reciprocal(u[j] = multiply_add(weighted, value, before)), sine = weighted * inverse;
    // A light row adds a correction to U, which rounds less. A heavy one would cancel it, and replaces it.
    const Lanes heavy = before < weighted * value, kept = before * inverse,
                old_share = Lanes::select(heavy, kept, one);
    weight = weight * Lanes::select(is_positive(inverse), kept, one);
    for (Index k = j + 1; k < columns; ++k) {
      const Lanes entry = was[k], given = values[k], rest = values[k] = subtract_product(value, entry, given);
      u[k] = multiply_add(sine, Lanes::select(heavy, given, rest), old_share * entry);
    }
  }
  for (Index k = features; k < columns; ++k)
    leftovers()[k] = multiply_add(weight * values[k], values[k], old.leftovers()[k]);
}

void LaneTriangle::reflect(Lanes* rows, const Lanes* weights, Index count, Index first,
                           const Lanes* base) const {
  if (features > quick_features) check_interrupt();
  const LaneTriangle old = or_else(base, *this);
  const Lanes one = Lanes::all(1);
  Lanes weighted[max_reflected_rows];
  for (Index j = first; j < features; ++j) {
    Lanes* const u = row(j);
    const Lanes* const was = old.row(j);
    Lanes squares = was[j];
    for (Index i = 0; i < count; ++i) {
      const Lanes value = rows[i * columns + j];
      squares = multiply_add(weighted[i] = weights[i] * value, value, squares);
    }
    const Lanes inverse = reciprocal(squares), old_share = was[j] * inverse;
    u[j] = squares;
    const Lanes cosine = square_root(old_share), divisor = one / (one + cosine);
    for (Index k = j + 1; k < columns; k += held_columns) {
      with_constant<held_columns>(columns - k, [&](auto constant) FASTLS_INLINE_LAMBDA {
        constexpr int held = constant;
        Lanes sums[held];
        FASTLS_UNROLL for (int c = 0; c < held; ++c) sums[c] = Lanes::zero();
        for (Index i = 0; i < count; ++i) {
          const Lanes *const part = rows + i * columns + k, factor = weighted[i];
          FASTLS_UNROLL for (int c = 0; c < held; ++c) sums[c] = multiply_add(factor, part[c], sums[c]);
        }
        FASTLS_UNROLL for (int c = 0; c < held; ++c) {
          const Lanes before = was[k + c],
                      entry = u[k + c] = multiply_add(sums[c], inverse, old_share * before);
          sums[c] = multiply_add(cosine, before, entry) * divisor;
        }
        for (Index i = 0; i < count; ++i) {
          Lanes *const part = rows + i * columns + k, value = rows[i * columns + j];
          FASTLS_UNROLL for (int c = 0; c < held; ++c) part[c] = subtract_product(value, sums[c], part[c]);
        }
      });
    }
  }
  for (Index k = features; k < columns; ++k) {
    Lanes squares = old.leftovers()[k];
    for (Index i = 0; i < count; ++i)
      squares = multiply_add(weights[i] * rows[i * columns + k], rows[i * columns + k], squares);
    leftovers()[k] = squares;
  }
}

void LaneSummary::add(const Lanes* row, Lanes weight, Lanes* scratch) const {
  triangle().absorb(scratch, add_moments(*this, row, weight, scratch));
}

void LaneSummary::extend(const LaneSummary& base, const Lanes* rows, const Lanes* weights, Index count,
                         bool even, Lanes* scratch) const {
  if (base.data != data) std::copy_n(base.data, count > 0 ? triangle().entries - data : size(), data);
  const Index step = even && count > 1 ? reflected_rows(columns) : 1;
  const Lanes* start = base.triangle().entries;
  Lanes shares[max_reflected_rows];
  for (Index first = 0; first < count; first += step, start = nullptr) {
    const Index size = std::min(step, count - first);
    for (Index i = 0; i < size; ++i)
      shares[i] = add_moments(*this, rows + (first + i) * columns, weights[first + i], scratch + i * columns);
    step == 1 ? triangle().absorb(scratch, *shares, 0, start)
              : triangle().reflect(scratch, shares, size, 0, start);
  }
}

void LaneSummary::merge(const LaneSummary& other, bool even, Lanes* scratch) const {
  const LaneTriangle into = triangle(), from = other.triangle();
  count() += other.count();
  for (Index j = 0; j < columns; ++j) magnitudes()[j] = larger(magnitudes()[j], other.magnitudes()[j]);
  into.absorb(scratch,
              move_means<true>(*this, other.means(), other.mean_errors(), other.total_weight(), scratch));
  const Index step = even && features > 2 * held_columns ? reflected_rows(columns) : 1;
  Lanes pivots[max_reflected_rows];
  for (Index first = 0; first < features; first += step) {
    const Index size = std::min(step, features - first);
    for (Index i = 0, j = first; i < size; ++i, ++j) {
      const Lanes* const u = from.row(j);
      for (Index k = first; k < columns; ++k) scratch[i * columns + k] = k > j ? u[k] : Lanes::all(k == j);
      pivots[i] = u[j];
    }
    step == 1 ? into.absorb(scratch, *pivots, first) : into.reflect(scratch, pivots, size, first);
  }
  for (Index k = features; k < columns; ++k) into.leftovers()[k] += from.leftovers()[k];
}

void LaneSummary::decay(Lanes factor) const {
  const auto shrink = [factor](Lanes& sum) { sum = unless(sum < Lanes::all(negligible), sum * factor); };
  const LaneTriangle centred = triangle();
  shrink(total_weight());
  for (Index j = 0; j < features; ++j) shrink(centred.row(j)[j]);
  for (Index k = features; k < columns; ++k) shrink(centred.leftovers()[k]);
}

}  // namespace fastls
