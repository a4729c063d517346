/// With L L' = X'X + D at the least penalty, and D^1/2 L'^-1 = U S W', the basis V = L'^-1 W makes both
/// terms diagonal: (X'X + ratio D)^-1 = V (1 + (ratio - 1) S^2)^-1 V'. S is at most 1 in any units, and 0
/// along what is not penalised.
#include <atomic>
#include <numeric>

#include "fastls/core/interrupt.hpp"
#include "fastls/core/products.hpp"
#include "fastls/core/vectors.hpp"
#include "fastls/factor/cholesky.hpp"
#include "fastls/factor/householder.hpp"
#include "fastls/factor/pivoted_qr.hpp"
#include "fastls/factor/svd.hpp"
#include "fastls/iterative/correlations.hpp"
#include "fastls/iterative/ridge_spectrum.hpp"
#include "fastls/reduce/chunks.hpp"

namespace fastls {
namespace {

// A smaller pivot leaves a Gram's coefficients under 9 digits. The others mark dependent columns.
constexpr double doubtful_pivot = 1e-6, gram_noise = 1e-11, triangle_noise = 1e-13;
// A difference from 1 that is smaller has lost half its digits.
constexpr double faint = 1e-8;
// A direction in which X seems to have less of the curvature is null: the share is good only to cond * eps.
constexpr double least_data_share = 1e-2;

/// The lower triangle of X'X, and below it Y'X.
Matrix products_of(const Design& design) {
  Matrix lower = Matrix::zeros(design.features + design.targets, design.features);
  const View square = lower.row_range(0, design.features);
  design.has_gram() ? square.assign(design.gram) : design.products(design.all(), 0, square);
  transpose_into(lower.row_range(design.features, design.targets), design.correlations);
  return lower;
}

/// Stands in for an l2 of 0: it changes no fit, but still picks the shortest of many.
double vanishing_penalty(const Objective& objective) {
  constexpr double vanishing_root = 1e-10;
  double largest = 0;
  for (Index j = 0; j < objective.design.features; ++j) largest = std::max(largest, objective.root_ridge(j));
  return square(vanishing_root * reciprocal_or_0(largest));
}

class TallSpectrum final : public RidgeSpectrum {
 public:
  TallSpectrum(const Objective& objective, double least, bool alone)
      : objective_(objective), design_(objective.design), least_(least), alone_(alone) {
    const Index features = design_.features;
    if (least == 0 && !alone) least_ = least = vanishing_penalty(objective);
    Vector roots(features);
    Indices order(features);
    std::iota(order.begin(), order.end(), 0);
    // A column of zeros is given a penalty, so that it does not look dependent.
    for (Index j = 0; j < features; ++j)
      roots[j] = design_.norm[j] > 0 ? std::min(std::sqrt(least) * objective.root_ridge(j), 1e150) : 1;
    Matrix lower = by_cholesky(roots);
    if (lower.data == nullptr) lower = by_pivoted_qr(roots, order);

    const Index rank = lower.cols;
    const View triangle = lower.row_range(0, rank);
    for (Index j = 0; j < rank; ++j) {
      if (const double shortfall = least_curvature / square(triangle(j, j)); shortfall > 1)
        least_reliable = std::max(least_reliable, least * shortfall);
    }
    if (rank < features) least_reliable = least * max_band_ratio * 2;
    Matrix turned = Matrix::zeros(rank, rank);
    for (Index j = 0; j < rank; ++j) turned(j, j) = alone ? 1 : roots[order[j]];
    values_.assign(rank, 0.0);
    if (!alone) {
      solve_lower_rows(triangle, turned);
      Svd factors = svd(turned);
      values_ = std::move(factors.values);
      transpose_into(turned, factors.v);
    }
    targets_ = Matrix::zeros(rank, design_.targets);
    add_product(targets_, 1, turned, transposed(lower.row_range(features, design_.targets)));
    solve_lower_transposed_rows(triangle, turned);
    basis_ = Matrix::zeros(features, rank);
    for (Index j = 0; j < rank; ++j) {
      for (Index i = 0; i < rank && design_.norm[order[j]] > 0; ++i) basis_(order[j], i) = turned(i, j);
    }
  }

  Matrix coefficients(Index target, const Vector& l2) const override {
    Matrix found = Matrix::zeros(design_.features, length(l2));
    add_product(found, 1, basis_, filters(l2, targets_.column(target)));
    return found;
  }

  ErrorSums leave_one_out(const Vector& l2, View each) const override {
    const Index points = length(l2), rank = basis_.cols, targets = design_.targets,
                features = design_.features;
    const Index faintest = std::min_element(l2.begin(), l2.end()) - l2.begin();
    const Matrix shrinkage = filters(l2, Vector(rank, 1.0).data());
    Array<Matrix> fits;
    for (Index t = 0; t < targets; ++t) fits.push_back(filters(l2, targets_.column(t)));
    const Chunks chunks(design_.rows, 128, 2.0 * design_.rows * rank * (features + points * (1 + targets)));
    std::atomic<bool> needs_values = false;
    const auto summarise = [&](Index chunk) {
      ErrorSums sums{Matrix::zeros(points, targets), Matrix::zeros(points, targets)};
      const Index step = chunks.stripe_rows(), end = design_.rows * (chunk + 1) / chunks.count();
      const Matrix tile(step, features + targets), ones(step, 1), turned(step, rank), slack(step, points),
          fitted(step, points);
      for (Index first = design_.rows * chunk / chunks.count(); first < end; first += step) {
        check_interrupt();
        const Index count = std::min(step, end - first);
        const auto top = [count](View matrix) { return matrix.row_range(0, count); };
        design_.load({0, features + targets}, first, top(tile));
        design_.load({design_.ones(), 1}, first, top(ones));
        turned.fill(0);
        add_product(top(turned), 1, top(tile).column_range(0, features), basis_);
        find_slack(top(slack), top(turned), ones.data, shrinkage);
        Array<LoneRow> lone;
        for (Index i = 0; i < count; ++i) {
          if (slack(i, faintest) * ones.data[i] * faint < 1) continue;
          alone_ ? void(needs_values = true) : add_if_lone(lone, i, slack, turned, ones.data[i], l2);
        }
        for (Index t = 0; t < targets; ++t) {
          for (Index s = 0; s < points; ++s) std::copy_n(tile.column(features + t), count, fitted.column(s));
          add_product(top(fitted), -1, top(turned), fits[t]);
          for (const LoneRow& row : lone) {
            fitted(row.row, row.point) = dot(row.shares.data(), targets_.column(t), rank) /
                                         (ones.data[row.row] * slack(row.row, row.point));
          }
          add_errors(sums, t, top(fitted), slack);
          for (Index s = 0; s < points && each.cols > 0; ++s)
            std::copy_n(fitted.column(s), count, &each(first, s * targets + t));
        }
      }
      return sums;
    };
    ErrorSums sums = chunks.reduce(summarise, [&](ErrorSums& into, const ErrorSums& from) {
      for (Index t = 0; t < targets; ++t) {
        add_multiple(into.squares.column(t), 1, from.squares.column(t), points);
        add_multiple(into.fourths.column(t), 1, from.fourths.column(t), points);
      }
    });
    return needs_values ? TallSpectrum(objective_, least_, false).leave_one_out(l2, each) : std::move(sums);
  }

 private:
  /// Empty if a pivot is in doubt.
  Matrix by_cholesky(const Vector& roots) const {
    Matrix lower = products_of(design_);
    for (Index j = 0; j < lower.cols; ++j) lower(j, j) += square(roots[j]);
    if (cholesky(lower, Vector(lower.cols, doubtful_pivot).data()) > 0) return {};
    return lower;
  }

  Matrix by_pivoted_qr(const Vector& roots, Indices& order) const {
    constexpr Index step = 256;
    const Index features = design_.features, columns = features + design_.targets;
    const Matrix lower = Matrix::zeros(columns, features), tile(step, columns);
    for (Index j = 0; j < features; ++j) lower(j, j) = roots[j];
    for (Index first = 0; first < design_.rows; first += step) {
      check_interrupt();
      const Index count = std::min(step, design_.rows - first);
      design_.load({0, columns}, first, tile.row_range(0, count));
      tile.row_range(count, step - count).fill(0);
      absorb(lower, tile);
    }
    const PivotedQr qr(Matrix::transpose_of(lower), 0, features, triangle_noise);
    order = qr.order();
    return qr.lower();
  }

  /// For each penalty, `factors` over 1 + (ratio - 1) S^2.
  Matrix filters(const Vector& l2, const double* factors) const {
    Matrix found(basis_.cols, length(l2));
    for (Index s = 0; s < found.cols; ++s) {
      const double excess = l2[s] > least_ ? l2[s] / least_ - 1 : 0;
      for (Index i = 0; i < found.rows; ++i) found(i, s) = factors[i] / (1 + excess * square(values_[i]));
    }
    return found;
  }

  /// What takes a residual to its row's error: 1 over the ones times 1 less the leverage, or 0 if it is
  /// absent.
  void find_slack(View slack, View turned, const double* ones, View shrinkage) const {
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

  /// A row that least squares fits exactly whatever its target, as the only one of its category is. At a
  /// faint penalty, its residual and 1 less its leverage both drown in rounding.
  struct LoneRow {
    Index row, point;
    Vector shares;  // Their product with V'X'y is the ratio of the two.
  };

  /// Both are 0 without a penalty, so each is just what the penalty adds, which has no cancellation.
  void add_if_lone(Array<LoneRow>& found, Index i, View slack, View turned, double one,
                   const Vector& l2) const {
    const Index rank = basis_.cols;
    Vector row(rank), influence(basis_.rows);
    for (Index k = 0; k < rank; ++k) row[k] = turned(i, k);
    add_product(as_column(influence), 1, basis_, as_column(row));
    const double noise = 64 * epsilon * (1 + squared_norm(influence.data(), basis_.rows));
    for (Index s = 0; s < length(l2); ++s) {
      const double left = 1 / (slack(i, s) * one), ratio = std::max(l2[s] / least_, 1.0);
      if (left > faint) continue;
      Vector shares(rank);
      for (Index k = 0; k < rank; ++k) {
        const double penalised = square(values_[k]);
        // Where the penalty is all of the curvature, X has no part.
        if (1 - penalised > least_data_share)
          shares[k] = row[k] * penalised / ((1 - penalised) * (1 + (ratio - 1) * penalised));
      }
      const double added = dot(shares.data(), row.data(), rank);
      if (!(added > 0 && left - ratio * added <= noise)) continue;
      multiply(shares.data(), 1 / added, rank);
      found.push_back({i, s, std::move(shares)});
    }
  }

  /// Turns the residuals into errors.
  static void add_errors(ErrorSums& sums, Index target, View residuals, View slack) {
    for (Index s = 0; s < residuals.cols; ++s) {
      Lanes squares = Lanes::zero(), fourths = squares;
      for_each_vector(residuals.rows, [&](Index i, auto load, auto store) {
        const Lanes error = load(&residuals(i, s)) * load(&slack(i, s)), squared = error * error;
        store(&residuals(i, s), error);
        squares += squared, fourths = multiply_add(squared, squared, fourths);
      });
      sums.squares(s, target) += squares.sum(), sums.fourths(s, target) += fourths.sum();
    }
  }

  const Objective& objective_;
  const Design& design_;
  double least_;
  bool alone_;
  Vector values_;
  Matrix basis_, targets_;  // V, and V'X'Y.
};

}  // namespace

std::unique_ptr<RidgeSpectrum> tall_spectrum(const Objective& objective, double least, bool alone) {
  return std::make_unique<TallSpectrum>(objective, least, alone);
}

Span tall_span(const Objective& objective) {
  Indices penalised;
  for (Index j = 0; j < objective.design.features; ++j) {
    if (objective.root_ridge(j) > 0) penalised.push_back(j);
  }
  // With the largest columns first, the small singular values keep most of their digits.
  std::stable_sort(penalised.begin(), penalised.end(),
                   [&](Index a, Index b) { return objective.root_ridge(a) < objective.root_ridge(b); });
  const Index count = length(penalised);
  if (count == 0) return {};
  Matrix lower = Matrix::zeros(count, count);
  objective.design.products(subset_of(penalised), 0, lower);
  const Index rank = count - cholesky(lower, Vector(count, gram_noise).data(), count);
  const double least_root = objective.root_ridge(penalised[0]);
  double least_pivot = infinity;
  for (Index i = 0; i < count; ++i) {
    const double size = least_root / objective.root_ridge(penalised[i]);
    for (Index j = 0; j < count; ++j) lower(i, j) = j <= i ? lower(i, j) * size : 0;
    if (lower(i, i) > 0) least_pivot = std::min(least_pivot, lower(i, i));
  }
  const Vector values = singular_values(std::move(lower));
  const double smallest = values[rank - 1] > 1e-14 * values[0] ? values[rank - 1] : least_pivot;
  return {square(smallest / least_root), square(values[0] / least_root)};
}

}  // namespace fastls
