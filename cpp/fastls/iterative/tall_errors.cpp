/// Leave-one-out errors in the p x p form: each row's residual over its slack, which is 1 less its leverage.
#include <atomic>

#include "fastls/core/interrupt.hpp"
#include "fastls/core/products.hpp"
#include "fastls/core/vectors.hpp"
#include "fastls/factor/cholesky.hpp"
#include "fastls/iterative/tall_spectrum.hpp"
#include "fastls/reduce/chunks.hpp"

namespace fastls {
namespace {

// A difference from 1 that is smaller has lost half its digits.
constexpr double faint = 1e-8;
// A difference that is a smaller share of its terms has too few digits to divide by.
constexpr double least_difference = 1e-9;
// A direction in which X seems to have less of the curvature is null: the share is good only to cond * eps.
constexpr double least_data_share = 1e-2;
// However much rounding there may be, a row that least squares leaves more is not taken for lone.
constexpr double max_lone_slack = 1e-12, max_lone_residual = 1e-11;
// With larger pivots, Cholesky is as good as a QR.
constexpr double sure_pivot = 1e-2;

}  // namespace

/// A smaller one may have under 8 digits. Past the caps, too many rows would be in doubt.
double TallSpectrum::least_slack(bool by_gram) const {
  if (by_gram) return std::min(epsilon / curvature_ / faint, 1e-2);
  // A row's rounding along a null direction counts in its leverage as a square.
  const double noise = epsilon / std::sqrt(curvature_);
  return std::max(std::min(noise / faint, 1e-6), std::min(square(noise) / faint, 1e-3));
}

LeaveOneOut TallSpectrum::leave_one_out(const Vector& l2, const Array<double*>& kept) const {
  const Index points = length(l2), rank = lower_.cols, targets = design_.targets, columns = points * targets;
  const Matrix shrinkage(rank, points),
      inverse = form_ == Form::alone ? in_columns(transposed_inverse(lower_), true) : Matrix();
  shrinkage.fill(1);
  for (Index s = 0; s < points; ++s) filter(l2[s], shrinkage.column(s));
  const Design::RowProducts turn = design_.rows_times(form_ == Form::alone ? inverse : basis_);
  const Chunks chunks(design_.rows, 128,
                      2.0 * design_.rows * (rank + 8) * (design_.features + points + columns),
                      design_.rows / 48);
  const bool rough = by_gram_ && curvature_ < sure_pivot;
  const double least = least_slack(rough);
  std::atomic<bool> needs_exact = false;
  const auto summarise = [&](Index chunk) {
    LeaveOneOut found{Array<ErrorSums>(columns), {}};
    const Index step = chunks.stripe_rows(), group = std::min(target_group, columns);
    const Matrix observed(step, targets), ones(step, 1), turned(step, rank), slack(step, points),
        fits(rank, group), residuals(step, group);
    chunks.for_each_range(chunk, [&](Index first, Index count) {
      if (needs_exact) return;
      check_interrupt();
      const auto top = [count](View matrix) { return matrix.row_range(0, count); };
      design_.load({design_.features, targets}, first, top(observed));
      design_.load({design_.ones(), 1}, first, top(ones));
      turn(first, top(turned));
      find_slack(top(slack), top(turned), ones.data, shrinkage);
      Array<LoneRow> lone;
      for (Index i = 0; i < count; ++i) {
        if (slack(i, points - 1) * ones.data[i] * least < 1) continue;
        if (form_ != Form::exact || rough) return void(needs_exact = true);
        for (const Index s : add_if_lone(lone, i, slack, turned, observed, ones.data[i], l2))
          slack(i, s) = 0, found.doubtful.emplace_back(first + i, s);
      }
      for (Index left = 0; left < columns; left += group) {
        const View part = residuals.block(0, 0, count, std::min(group, columns - left));
        for (Index c = 0; c < part.cols; ++c) {
          const Index s = (left + c) / targets, t = (left + c) % targets;
          for (Index k = 0; k < rank; ++k) fits(k, c) = shrinkage(k, s) * targets_(k, t);
          std::copy_n(observed.column(t), count, part.column(c));
        }
        add_product(part, -1, top(turned), fits);
        for (Index c = 0; c < part.cols; ++c) {
          const Index s = (left + c) / targets, t = (left + c) % targets;
          for (const LoneRow& row : lone) {
            if (row.point == s)
              part(row.row, c) =
                  dot(row.shares.data(), targets_.column(t), rank) / (ones.data[row.row] * slack(row.row, s));
          }
          found.sums[left + c].add(part.column(c), slack.column(s), ones.data, count);
          if (!kept.empty()) std::copy_n(part.column(c), count, kept[left + c] + first);
        }
      }
    });
    return found;
  };
  LeaveOneOut found = chunks.reduce(summarise, [&](LeaveOneOut& into, const LeaveOneOut& from) {
    for (Index c = 0; c < columns; ++c) into.sums[c] += from.sums[c];
    into.doubtful.insert(into.doubtful.end(), from.doubtful.begin(), from.doubtful.end());
  });
  if (!needs_exact) return found;
  return TallSpectrum(objective_, least_, l2[0], Form::exact, rough ? infinity : sure_pivot)
      .leave_one_out(l2, kept);
}

/// What takes a residual to its row's error: 1 over the ones times 1 less the leverage, or 0 if it is
/// absent.
void TallSpectrum::find_slack(View slack, View turned, const double* ones, View shrinkage) const {
  const Matrix squared(turned.rows, turned.cols);
  for (Index j = 0; j < turned.cols; ++j) {
    for (Index i = 0; i < turned.rows; ++i) squared(i, j) = square(turned(i, j));
  }
  slack.fill(1);
  add_product(slack, -1, squared, shrinkage);
  for (Index s = 0; s < slack.cols; ++s) {
    for_each_vector(slack.rows, [&](Index i, auto load, auto store) {
      const Lanes one = load(ones + i),
                  left = load(&slack(i, s)) - (design_.intercept ? one * one : Lanes::zero());
      store(&slack(i, s),
            (Lanes::zero() < one) & (Lanes::all(1) / (one * larger(left, Lanes::all(epsilon)))));
    });
  }
}

/// Both are 0 without a penalty, so each is just what the penalty adds, which has no cancellation.
/// Returns the penalties at which neither way can be trusted.
Indices TallSpectrum::add_if_lone(Array<LoneRow>& found, Index i, View slack, View turned, View observed,
                                  double one, const Vector& l2) const {
  const Index rank = basis_.cols;
  Vector row(rank), influence(basis_.rows);
  for (Index k = 0; k < rank; ++k) row[k] = turned(i, k);
  add_product(as_column(influence), 1, basis_, as_column(row));
  const double noise =
      std::min(64 * epsilon * (1 + squared_norm(influence.data(), basis_.rows)), max_lone_slack);
  Indices doubtful;
  for (Index s = 0; s < length(l2); ++s) {
    const double left = 1 / (slack(i, s) * one), ratio = std::max(l2[s] / least_, 1.0);
    if (left > least_slack(false)) continue;
    Vector shares(rank);
    double largest = 0;
    for (Index k = 0; k < rank; ++k) {
      const double penalised = shares_[k];
      // Where the penalty is all of the curvature, X has no part.
      if (1 - penalised <= least_data_share) continue;
      const double factor = penalised / ((1 - penalised) * (1 + (ratio - 1) * penalised));
      shares[k] = row[k] * factor, largest = std::max(largest, factor);
    }
    const double added = dot(shares.data(), row.data(), rank);
    bool is_lone = added > least_difference * largest && left - ratio * added <= noise;
    // A slack too small to see leaves a residual of about its root.
    Vector filtered = row;
    filter(l2[s], filtered.data());
    for (Index t = 0; t < observed.cols && is_lone; ++t) {
      const double* target = targets_.column(t);
      is_lone = std::abs(observed(i, t) - dot(filtered.data(), target, rank) -
                         ratio * dot(shares.data(), target, rank)) <= max_lone_residual;
    }
    if (!is_lone) {
      doubtful.push_back(s);
      continue;
    }
    multiply(shares.data(), 1 / added, rank);
    found.push_back({i, s, std::move(shares)});
  }
  return doubtful;
}

}  // namespace fastls
