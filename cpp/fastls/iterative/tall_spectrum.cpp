/// With L L' = X'X + D at the least penalty, and D^1/2 L'^-1 = U S W', the basis V = L'^-1 W makes both
/// terms diagonal: (X'X + ratio D)^-1 = V (1 + (ratio - 1) S^2)^-1 V'. S is at most 1 in any units, and 0
/// along what is not penalised.
#include <atomic>
#include <numeric>

#include "fastls/core/interrupt.hpp"
#include "fastls/core/products.hpp"
#include "fastls/core/vectors.hpp"
#include "fastls/factor/cholesky.hpp"
#include "fastls/factor/condition.hpp"
#include "fastls/factor/eigensystem.hpp"
#include "fastls/factor/householder.hpp"
#include "fastls/factor/pivoted_qr.hpp"
#include "fastls/factor/svd.hpp"
#include "fastls/iterative/correlations.hpp"
#include "fastls/iterative/ridge_spectrum.hpp"
#include "fastls/reduce/chunks.hpp"

namespace fastls {
namespace {

// A smaller pivot leaves a Gram's coefficients under 9 digits. The other marks dependent columns.
constexpr double doubtful_pivot = 1e-6, triangle_noise = 1e-13;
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
  /// One penalty needs only L. Lone rows need the small values of S to many digits.
  enum class Form { alone, band, exact };

  TallSpectrum(const Objective& objective, double least, double most, Form form)
      : objective_(objective),
        design_(objective.design),
        least_(least),
        form_(form),
        order_(design_.features) {
    const Index features = design_.features;
    if (least == 0 && form != Form::alone) least_ = least = vanishing_penalty(objective);
    Vector roots(features);
    std::iota(order_.begin(), order_.end(), 0);
    // A column of zeros is given a penalty, so that it does not look dependent.
    for (Index j = 0; j < features; ++j)
      roots[j] = design_.norm[j] > 0 ? std::min(std::sqrt(least) * objective.root_ridge(j), 1e150) : 1;
    lower_ = by_cholesky(roots);
    if (lower_.data == nullptr) lower_ = by_pivoted_qr(roots);

    const Index rank = lower_.cols;
    curvature_ = rank == features;
    for (Index j = 0; j < rank; ++j) curvature_ = std::min(curvature_, square(lower_(j, j)));
    if (objective.options.sure_fits_only) {
      // Pivots can overstate it.
      Vector norms(rank);
      for (Index j = 0; j < rank; ++j)
        norms[j] = std::hypot(double(design_.norm[order_[j]] > 0), roots[order_[j]]);
      curvature_ = std::min(curvature_, square(estimate_extremes(lower_, norms.data()).smallest));
    }
    targets_ = Matrix::transpose_of(lower_.row_range(features, design_.targets));
    shares_.assign(rank, 0.0);
    if (form != Form::alone) decompose(roots, most / least);
  }

  Matrix coefficients(const Array<RidgeFit>& fits) const override {
    const Index rank = lower_.cols;
    Matrix filtered(rank, length(fits));
    for (Index c = 0; c < filtered.cols; ++c) {
      std::copy_n(targets_.column(fits[c].target), rank, filtered.column(c));
      filter(fits[c].l2, filtered.column(c));
    }
    if (form_ == Form::alone) return in_columns(Matrix::transpose_of(filtered));
    Matrix found = Matrix::zeros(design_.features, filtered.cols);
    add_product(found, 1, basis_, filtered);
    return found;
  }

  /// At best, the least curvature is all penalty, and grows with it. A sure fit cannot count on that.
  double curvature(double l2) const override {
    return l2 > least_ && !objective_.options.sure_fits_only ? curvature_ * (l2 / least_) : curvature_;
  }

  LeaveOneOut leave_one_out(const Vector& l2, const Array<double*>& kept) const override {
    const Index points = length(l2), rank = lower_.cols, targets = design_.targets,
                columns = points * targets;
    const Matrix shrinkage(rank, points),
        inverse = form_ == Form::alone ? placed(inverse_transposed(lower_)) : Matrix();
    shrinkage.fill(1);
    for (Index s = 0; s < points; ++s) filter(l2[s], shrinkage.column(s));
    const Design::RowProducts turn = design_.rows_times(form_ == Form::alone ? inverse : basis_);
    const Chunks chunks(design_.rows, 128,
                        2.0 * design_.rows * (rank + 8) * (design_.features + points + columns),
                        design_.rows / 48);
    std::atomic<bool> needs_exact = false;
    const auto summarise = [&](Index chunk) {
      LeaveOneOut found{Array<ErrorSums>(columns), {}};
      const Index step = chunks.stripe_rows(), end = design_.rows * (chunk + 1) / chunks.count(),
                  group = std::min(target_group, columns);
      const Matrix observed(step, targets), ones(step, 1), turned(step, rank), slack(step, points),
          fits(rank, group), residuals(step, group);
      for (Index first = design_.rows * chunk / chunks.count(); first < end && !needs_exact; first += step) {
        check_interrupt();
        const Index count = std::min(step, end - first);
        const auto top = [count](View matrix) { return matrix.row_range(0, count); };
        design_.load({design_.features, targets}, first, top(observed));
        design_.load({design_.ones(), 1}, first, top(ones));
        turn(first, top(turned));
        find_slack(top(slack), top(turned), ones.data, shrinkage);
        Array<LoneRow> lone;
        for (Index i = 0; i < count; ++i) {
          if (slack(i, points - 1) * ones.data[i] * faint < 1) continue;
          if (form_ != Form::exact) return needs_exact = true, found;
          for (const Index s : add_if_lone(lone, i, slack, turned, ones.data[i], l2))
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
                part(row.row, c) = dot(row.shares.data(), targets_.column(t), rank) /
                                   (ones.data[row.row] * slack(row.row, s));
            }
            found.sums[left + c].add(part.column(c), slack.column(s), ones.data, count);
            if (!kept.empty()) std::copy_n(part.column(c), count, kept[left + c] + first);
          }
        }
      }
      return found;
    };
    LeaveOneOut found = chunks.reduce(summarise, [&](LeaveOneOut& into, const LeaveOneOut& from) {
      for (Index c = 0; c < columns; ++c) into.sums[c] += from.sums[c];
      into.doubtful.insert(into.doubtful.end(), from.doubtful.begin(), from.doubtful.end());
    });
    return needs_exact ? TallSpectrum(objective_, least_, l2[0], Form::exact).leave_one_out(l2, kept)
                       : std::move(found);
  }

 private:
  void decompose(const Vector& roots, double ratio) {
    const Index rank = lower_.cols;
    Matrix scaled = inverse_transposed(lower_), turn;
    double largest = 0;
    for (Index j = 0; j < rank; ++j) {
      for (Index i = 0; i <= j; ++i) scaled(i, j) *= roots[order_[i]];
      if (design_.norm[order_[j]] == 0) scaled(j, j) = 0;
      largest = std::max(largest, squared_norm(scaled.column(j), j + 1));
    }
    // From its own eigenvalues, S^2 is good only to epsilon times the largest, which the ratio magnifies.
    if (form_ == Form::band && largest * ratio <= std::sqrt(max_band_ratio)) {
      Matrix squared = Matrix::zeros(rank, rank);
      add_gram(squared, scaled), mirror(squared);
      Eigensystem found = eigensystem(std::move(squared));
      for (Index k = 0; k < rank; ++k) shares_[k] = std::max(found.values[k], 0.0);
      turn = std::move(found.vectors);
    } else {
      const FactoredSvd found(std::move(scaled), false);
      for (Index k = 0; k < rank; ++k) shares_[k] = square(found.values[k]);
      turn = found.v.range(0, rank), form_ = Form::exact;
    }
    const Matrix unturned = std::exchange(targets_, Matrix::zeros(rank, design_.targets));
    add_dots_in_parallel(targets_, turn, unturned);
    basis_ = in_columns(Matrix::transpose_of(turn));
  }

  /// L'^-1 times each row, as a column in the design's order.
  Matrix in_columns(Matrix rows) const {
    solve_lower_transposed_rows(lower_.row_range(0, lower_.cols), rows);
    return placed(Matrix::transpose_of(rows));
  }

  /// Puts the rows, which are in pivot order, in the design's.
  Matrix placed(Matrix pivoted) const {
    Matrix found = Matrix::zeros(design_.features, pivoted.cols);
    for (Index c = 0; c < found.cols; ++c) {
      for (Index j = 0; j < pivoted.rows; ++j)
        found(order_[j], c) = design_.norm[order_[j]] > 0 ? pivoted(j, c) : 0;
    }
    return found;
  }

  /// Empty if a pivot is in doubt.
  Matrix by_cholesky(const Vector& roots) const {
    Matrix lower = products_of(design_);
    for (Index j = 0; j < lower.cols; ++j) lower(j, j) += square(roots[j]);
    if (cholesky(lower, Vector(lower.cols, doubtful_pivot).data()) > 0) return {};
    return lower;
  }

  Matrix by_pivoted_qr(const Vector& roots) {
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
    order_ = qr.order();
    return qr.lower();
  }

  /// Divides by 1 + (ratio - 1) S^2.
  void filter(double l2, double* values) const {
    const double excess = l2 > least_ ? l2 / least_ - 1 : 0;
    for (Index k = 0; k < lower_.cols; ++k) values[k] /= 1 + excess * shares_[k];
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
  /// Returns the penalties at which neither way can be trusted.
  Indices add_if_lone(Array<LoneRow>& found, Index i, View slack, View turned, double one,
                      const Vector& l2) const {
    const Index rank = basis_.cols;
    Vector row(rank), influence(basis_.rows);
    for (Index k = 0; k < rank; ++k) row[k] = turned(i, k);
    add_product(as_column(influence), 1, basis_, as_column(row));
    const double noise = 64 * epsilon * (1 + squared_norm(influence.data(), basis_.rows));
    Indices doubtful;
    for (Index s = 0; s < length(l2); ++s) {
      const double left = 1 / (slack(i, s) * one), ratio = std::max(l2[s] / least_, 1.0);
      if (left > faint) continue;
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
      if (!(added > least_difference * largest && left - ratio * added <= noise)) {
        if (left < least_difference) doubtful.push_back(s);
        continue;
      }
      multiply(shares.data(), 1 / added, rank);
      found.push_back({i, s, std::move(shares)});
    }
    return doubtful;
  }

  const Objective& objective_;
  const Design& design_;
  double least_, curvature_;
  Form form_;
  Indices order_;  // Of L's rows.
  Vector shares_;  // S^2: the penalty's share of the curvature.
  Matrix lower_;
  Matrix basis_, targets_;  // V unless the penalty is alone, and V'X'Y.
};

}  // namespace

std::unique_ptr<RidgeSpectrum> tall_spectrum(const Objective& objective, double least, double most) {
  using Form = TallSpectrum::Form;
  return std::make_unique<TallSpectrum>(objective, least, most, least == most ? Form::alone : Form::band);
}

}  // namespace fastls
