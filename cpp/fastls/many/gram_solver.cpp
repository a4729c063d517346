#include "fastls/many/gram_solver.hpp"

#include "fastls/many/lane_products.hpp"
#include "fastls/reduce/coordinates.hpp"

namespace fastls {
namespace {

// A pass of refinement leaves cond^2 * eps of the error, which must fall below 1 / cond of its start.
constexpr double one_pass_condition = 2e4, two_pass_condition = 4e5;
// Nothing refines a covariance, so a Gram's error of eps * cond^2 stays in it. This keeps 10 digits.
constexpr double covariance_condition = 300;
// Weights outside this range, like unsafe squares, are left to a solver that scales.
constexpr double safe_weight = 1e30;

Lanes is_safe(Lanes squares, double bound = safe_squares) { return is_between(1 / bound, squares, bound); }

}  // namespace

GramSolver::GramSolver(const Dataset& data, const Options& options, const LaneResults& results,
                       LaneTile& tile, Index max_rows)
    : data_(data),
      options_(options),
      results_(results),
      tile_(tile),
      features_(tile_.features),
      precisions_(feature_precisions(data.x, options.l2, options.penalty_factor)),
      gram_((features_ + gram_overhang) * tile_.columns),
      entries_(LaneFactor::size(features_, tile_.columns)),
      means_(tile_.columns),
      totals_(results.targets),
      penalties_(features_),
      gradient_(features_),
      step_(features_),
      scratch_(max_rows),
      factor_{entries_.data(), features_, tile_.columns},
      columns_(features_) {}

void GramSolver::solve(Lanes* record) {
  // Otherwise a bad value spreads to the sums of squares, and shows there.
  trusted_ = data_.drop_missing ? unless(tile_.screen(), every_lane()) : every_lane();
  record[LaneResults::nobs] = count_rows();
  const Lanes centred_score = data_.intercept ? Lanes::zero() : find_constant_feature();
  if (centred_score.any()) {
    for (Index t = 0; t < results_.targets; ++t) totals_[t] = centred_squares(features_ + t);
  }
  prepare_rows();
  lane_gram(tile_.row(0), tile_.rows, features_, tile_.columns, gram_.data());
  const Lanes rank = record[LaneResults::rank] = factorize();

  const Lanes* const means = data_.intercept ? means_.data() : nullptr;
  const auto [condition, is_clear] = measure(factor_, columns_, means, total_weight_, precisions_.data());
  record[LaneResults::cond] = condition;
  trusted_ = trusted_ & is_clear &
             (condition < Lanes::all(options_.cov ? covariance_condition : two_pass_condition));
  if (options_.cov || options_.method == Method::cholesky)
    trusted_ = trusted_ & (rank == Lanes::all(double(features_)));

  for (Index t = 0; t < results_.targets && trusted_.any(); ++t) {
    Lanes* const coef = record + results_.coef(t);
    for (Index j = 0; j < features_; ++j) coef[j] = factor_.row(j)[features_ + t];
    factor_.solve(coef);
    Lanes& rss = record[results_.rss(t)];
    const Lanes squares = refine(t, every_lane(), coef, rss);
    if (const Lanes slow = trusted_ & (Lanes::all(one_pass_condition) < condition); slow.any())
      refine(t, slow, coef, rss);
    trusted_ = trusted_ & (is_safe(squares) | confirm_zero(features_ + t, squares));
    results_.score(record, t, Lanes::select(centred_score, totals_[t], squares), squares);
    if (!data_.intercept) continue;
    Lanes intercept = means_[features_ + t];
    for (Index j = 0; j < features_; ++j) intercept = subtract_product(means_[j], coef[j], intercept);
    record[results_.intercept(t)] = intercept;
  }
  if (options_.cov) {
    invert(factor_, columns_, means, total_weight_, record + results_.root());
    results_.measure_root(record);
  }
  record[LaneResults::trusted] = trusted_ & Lanes::all(1);
}

Lanes GramSolver::count_rows() {
  heaviest_row_ = Lanes::zero();
  if (!tile_.has_weights) return total_weight_ = Lanes::all(double(tile_.rows));
  Lanes count = Lanes::zero(), total = count, heaviest = count;
  for (Index i = 0; i < tile_.rows; ++i) {
    const Lanes weight = tile_.weights[i];
    count += is_positive(weight) & Lanes::all(1), total += weight;
    heaviest_row_ = Lanes::select(heaviest < weight, Lanes::all(double(i)), heaviest_row_);
    heaviest = larger(heaviest, weight);
  }
  total_weight_ = total;
  trusted_ = trusted_ & is_safe(total, safe_weight);
  return count;
}

Lanes GramSolver::anchor(Index column) const {
  if (!tile_.has_weights) return tile_.row(0)[column];
  double values[lane_count];
  for (int lane = 0; lane < lane_count; ++lane)
    values[lane] = scalars(tile_.row(Index(lane_of(heaviest_row_, lane))) + column)[lane];
  return Lanes::load(values);
}

Lanes GramSolver::offset_from(Lanes anchor, Index column) const {
  // Two sums, whose chains overlap.
  Lanes sums[2] = {Lanes::zero(), Lanes::zero()};
  const auto add = [&](Lanes& sum, Index i) {
    sum = multiply_add(tile_.weights[i], tile_.row(i)[column] - anchor, sum);
  };
  Index i = 0;
  for (; i + 1 < tile_.rows; i += 2) add(sums[0], i), add(sums[1], i + 1);
  if (i < tile_.rows) add(sums[0], i);
  return (sums[0] + sums[1]) / total_weight_;
}

Lanes GramSolver::centred_squares(Index column) const {
  const Lanes shift = anchor(column), offset = offset_from(shift, column);
  Lanes squares = Lanes::zero();
  for (Index i = 0; i < tile_.rows; ++i) {
    const Lanes value = (tile_.row(i)[column] - shift) - offset;
    squares = multiply_add(tile_.weights[i] * value, value, squares);
  }
  return squares;
}

Lanes GramSolver::find_constant_feature() const {
  Lanes found = Lanes::zero();
  for (Index j = 0; j < features_; ++j) {
    const Lanes value = anchor(j);
    Lanes constant = unless(is_zero(value) | found, trusted_);
    for (Index first = 0, end = std::min<Index>(4, tile_.rows);; first = end, end = tile_.rows) {
      for (Index i = first; i < end; ++i)
        constant = constant & ((tile_.row(i)[j] == value) | is_zero(tile_.weights[i]));
      if (end == tile_.rows || !constant.any()) break;
    }
    found = found | constant;
  }
  return found;
}

void GramSolver::prepare_rows() {
  const bool weighted = data_.weighted() || (tile_.has_weights && data_.intercept);
  if (!weighted && !data_.intercept) return;
  const Index rows = tile_.rows, columns = tile_.columns;
  Lanes *const anchors = gram_.data(), *const offsets = anchors + columns;
  for (Index j = 0; j < columns; ++j) {
    anchors[j] = data_.intercept ? anchor(j) : Lanes::zero();
    offsets[j] = data_.intercept ? offset_from(anchors[j], j) : Lanes::zero();
    means_[j] = anchors[j] + offsets[j];
  }
  for (Index i = 0; i < rows; ++i) {
    Lanes* const row = tile_.row(i);
    const Lanes root = data_.weighted() ? square_root(tile_.weights[i]) : tile_.weights[i];
    for (Index j = 0; j < columns; ++j) row[j] = ((row[j] - anchors[j]) - offsets[j]) * root;
  }
}

Lanes GramSolver::confirm_zero(Index column, Lanes squares) const {
  Lanes zero = is_zero(squares);
  if (!zero.any()) return zero;
  for (Index i = 0; i < tile_.rows; ++i) zero = zero & is_zero(tile_.row(i)[column]);
  return zero;
}

Lanes GramSolver::factorize() {
  const Index columns = tile_.columns;
  Lanes rank = Lanes::zero();
  for (Index j = 0; j < features_; ++j) {
    Lanes* const products = &gram_[j * columns];
    const double factor = options_.penalty_factor != nullptr ? options_.penalty_factor[j] : 1;
    penalties_[j] = Lanes::all(options_.l2 * factor);
    if (options_.standardize) penalties_[j] = penalties_[j] * (products[j] / total_weight_);
    const Lanes squares = columns_.squares[j] = products[j] += penalties_[j], live = is_positive(squares);
    columns_.inverse_pivots[j] = factor_.eliminate(j, gram_.data(), columns, live);
    const Lanes pivot = factor_.row(j)[j];
    trusted_ =
        trusted_ & ((is_safe(squares) & (squares * Lanes::all(1 / square(two_pass_condition)) < pivot)) |
                    confirm_zero(j, squares));
    rank += live & Lanes::all(1);
  }
  return rank;
}

Lanes GramSolver::refine(Index target, Lanes mask, Lanes* coef, Lanes& rss) {
  const LaneSquares squares =
      lane_residuals(tile_, features_ + target, coef, gradient_.data(), scratch_.data());
  for (Index j = 0; j < features_; ++j)
    step_[j] = gradient_[j] = subtract_product(penalties_[j], coef[j], gradient_[j]);
  factor_.solve_product(step_.data(), columns_.inverse_pivots);
  Lanes left = squares.residual;
  for (Index j = 0; j < features_; ++j) {
    const Lanes next = coef[j] + step_[j];
    left = subtract_product(step_[j], multiply_add(penalties_[j], coef[j] + next, gradient_[j]), left);
    coef[j] = Lanes::select(mask, next, coef[j]);
  }
  rss = Lanes::select(mask, is_positive(left) & left, rss);
  return squares.target;
}

}  // namespace fastls
