#include "fastls/many/summary_solver.hpp"

#include <cmath>

#include "fastls/solve/graded.hpp"
#include "fastls/solve/ridge_penalty.hpp"
#include "fastls/stream/pooled.hpp"

namespace fastls {
namespace {

// Above these, no difference of two values loses its square to underflow.
constexpr double min_magnitude = 1e-80, min_weight = 1e-60;
// Only forgetting takes a column's squares below this, when the rows in which it varied have faded.
constexpr double faded_squares = 1e-270;
// With stiff weights, a summary is not trusted beyond this.
constexpr double max_stiff_condition = 1e6;

/// Whether the heavy rows' rounding may hide the light ones in a summary.
bool is_stiff(const Table& x, double weight_spread) {
  double noise = factorisation_noise;
  for (Index j = 0; j < x.cols; ++j) noise = std::max(noise, precision_of(x.column(j).dtype));
  return weight_spread > std::max(square(1e-6 / noise), stiff_weight_spread);
}

bool has_scaled_columns(const Coordinates& coordinates) {
  return std::count(coordinates.scale.begin(), coordinates.scale.end(), 1.0) < coordinates.columns();
}

LaneTriangle copy_of(const LaneTriangle& source, const LaneBuffer& storage) {
  std::copy_n(source.entries, LaneTriangle::size(source.features, source.columns), storage.data());
  return {{storage.data(), source.features, source.columns}};
}

}  // namespace

Coordinates summary_coordinates(const Dataset& data, Index targets) {
  const Index features = data.x.cols, columns = 1 + features + targets;
  Coordinates coordinates{true,           1 + features, targets, 1, Vector(columns, 1.0), Vector(columns),
                          Vector(columns)};
  for (Index j = 0; j < features + targets; ++j)
    coordinates.precision[1 + j] =
        precision_of((j < features ? data.x.column(j) : data.y.column(j - features)).dtype);
  return coordinates;
}

SummarySolver::SummarySolver(const Dataset& data, const Coordinates& coordinates, double weight_spread,
                             const Options& options, const LaneResults& results)
    : coordinates_(coordinates),
      options_(options),
      results_(results),
      intercept_(data.intercept),
      stiff_(is_stiff(data.x, weight_spread)),
      may_underflow_(weight_spread * min_weight > 1),
      scaled_(has_scaled_columns(coordinates) || coordinates.weight_scale != 1),
      may_shorten_(!stiff_ && !has_scaled_columns(coordinates) && options.l2 == 0 && !options.cov &&
                   options.method == Method::automatic),
      features_(data.x.cols),
      columns_(features_ + coordinates.targets),
      precisions_(feature_precisions(data.x, options.l2, options.penalty_factor)),
      penalties_(RidgePenalty{options.l2, options.penalty_factor}.diagonal(coordinates)),
      centred_(columns_),
      uncentred_(data.intercept ? 0 : LaneTriangle::size(features_, columns_)),
      adjusted_(LaneTriangle::size(features_, columns_)),
      scratch_(columns_),
      measures_(features_),
      null_space_(features_) {}

Lanes SummarySolver::find_squares(const LaneSummary& summary) {
  const LaneTriangle triangle = summary.triangle();
  Lanes* const squares = centred_.data();
  for (Index k = 0; k < columns_; ++k)
    squares[k] = k < features_ ? triangle.row(k)[k] : triangle.leftovers()[k];
  for (Index j = 0; j < features_; ++j) {
    const Lanes *const u = triangle.row(j), pivot = u[j];
    for (Index k = j + 1; k < columns_; ++k) squares[k] = multiply_add(pivot * u[k], u[k], squares[k]);
  }
  const Lanes total = summary.total_weight();
  Lanes in_range = Lanes::all(min_weight) < total, sum = Lanes::zero();
  for (Index k = 0; k < columns_; ++k) {
    const Lanes largest = summary.magnitudes()[k], mean = summary.means()[k];
    in_range = in_range & (is_zero(largest) | (Lanes::all(min_magnitude) < largest));
    sum += multiply_add(total * mean, mean, squares[k]);
  }
  return in_range & (sum < Lanes::all(max_summary_squares));
}

Lanes SummarySolver::squares_of(const LaneSummary& summary, Index column) const {
  const Lanes mean = summary.means()[column];
  return intercept_ ? centred_[column] : multiply_add(summary.total_weight() * mean, mean, centred_[column]);
}

LaneTriangle SummarySolver::uncentre(const LaneSummary& summary) const {
  if (intercept_) return summary.triangle();
  const LaneTriangle uncentred{{uncentred_.data(), features_, columns_}};
  std::copy_n(summary.means(), columns_, scratch_.data());
  uncentred.absorb(scratch_.data(), summary.total_weight(), 0, summary.triangle().entries);
  return uncentred;
}

LaneTriangle SummarySolver::penalise(const LaneTriangle& plain) const {
  if (penalties_.empty()) return plain;
  const LaneTriangle penalised = copy_of(plain, adjusted_);
  for (Index j = 0; j < features_; ++j) {
    for (Index k = j; k < columns_; ++k) scratch_[k] = Lanes::all(k == j);
    penalised.absorb(scratch_.data(), Lanes::all(penalties_[1 + j]), j);
  }
  return penalised;
}

bool SummarySolver::note_columns(const LaneSummary& summary, const LaneTriangle& factor, Lanes wanted) {
  Lanes deficient = Lanes::zero();
  for (Index j = 0; j < features_; ++j) {
    const Lanes squares = squares_of(summary, j) + Lanes::all(penalties_.empty() ? 0 : penalties_[1 + j]);
    in_range_ = in_range_ & (squares < Lanes::all(max_summary_squares));
    measures_.squares[j] = (Lanes::all(faded_squares) < squares) & squares;
    const Lanes mean = summary.means()[j],
                bound = multiply_add(summary.total_weight() * mean, mean, centred_[j]);
    deficient =
        deficient | null_space_.note_column(j, measures_.squares[j], bound, precisions_[j], factor.row(j)[j]);
  }
  has_dependents_ = deficient & wanted;
  return may_shorten_ && has_dependents_.any();
}

void SummarySolver::solve(const LaneSummary& summary, Lanes wanted, Lanes* record) {
  record[LaneResults::trusted] = has_dependents_ = Lanes::zero();
  if (!wanted.any()) return;
  const Lanes one = Lanes::all(1), total = summary.total_weight(), *const means = summary.means();
  const Lanes* const fitted_means = intercept_ ? means : nullptr;
  in_range_ = find_squares(summary);
  const LaneTriangle plain = plain_ = uncentre(summary);
  LaneTriangle factor = penalise(plain);
  const bool deficient = note_columns(summary, factor, wanted);
  if (deficient) null_space_.deflate(factor = copy_of(factor, adjusted_));

  Lanes rank = Lanes::zero(), centred_score = Lanes::zero();
  for (Index j = 0; j < features_; ++j) {
    if (deficient) measures_.squares[j] = unless(null_space_.is_dependent(j), measures_.squares[j]);
    const Lanes live = is_positive(measures_.squares[j]);
    measures_.inverse_pivots[j] = live & (one / factor.row(j)[j]);
    rank += live & one;
    centred_score = centred_score | unless(is_zero(means[j]), is_zero(centred_[j]));
  }
  const auto [condition, is_clear] = measure(factor, measures_, fitted_means, total, precisions_.data());
  Lanes trusted = wanted & in_range_ & is_clear;
  if (stiff_) trusted = trusted & (condition < Lanes::all(max_stiff_condition));
  if (!penalties_.empty()) trusted = trusted & (condition < Lanes::all(max_ridge_condition));
  if (may_underflow_ || options_.cov || options_.method == Method::qr)
    trusted = trusted & (rank == Lanes::all(double(features_)));
  if (deficient) trusted = trusted & null_space_.find_basis(factor, condition);

  for (Index t = 0; t < results_.targets; ++t) {
    const Index column = features_ + t;
    Lanes *const coef = record + results_.coef(t), offset = means[column];
    for (Index j = features_ - 1; j >= 0; --j) {
      const Lanes* const u = factor.row(j);
      Lanes rest = u[column];
      for (Index k = features_ - 1; k > j; --k) rest = subtract_product(u[k], coef[k], rest);
      coef[j] = is_positive(measures_.squares[j]) & rest;
    }
    if (deficient) trusted = trusted & null_space_.shorten(coef);
    for (Index j = 0; j < features_; ++j) offset = subtract_product(means[j], coef[j], offset);
    record[results_.intercept(t)] = offset;
    record[results_.rss(t)] =
        penalties_.empty() ? factor.leftovers()[column] : residual_squares(plain, coef, column);
    const Lanes squares = squares_of(summary, column);
    results_.score(record, t, Lanes::select(centred_score, centred_[column], squares), squares);
  }
  record[LaneResults::trusted] = trusted & one, record[LaneResults::nobs] = summary.count();
  record[LaneResults::rank] = rank, record[LaneResults::cond] = condition;
  if (options_.cov) {
    invert(factor, measures_, fitted_means, total, record + results_.root());
    results_.measure_root(record);
  }
  if (scaled_) unscale(record);
}

Lanes SummarySolver::has_still_column(const LaneSummary& summary) const {
  Lanes found = Lanes::zero();
  for (Index j = 0; j < features_; ++j) {
    const Lanes noise = summary.means()[j] * Lanes::all(1024 * precisions_[j]), squares = centred_[j];
    found =
        found | ((Lanes::all(faded_squares) < squares) & (squares < summary.total_weight() * noise * noise));
  }
  return found;
}

Lanes SummarySolver::has_faint_pivot(const LaneSummary& summary, double condition) const {
  Lanes found = Lanes::zero();
  for (Index j = 0; j < features_; ++j)
    found = found | (summary.triangle().row(j)[j] * Lanes::all(square(condition)) < centred_[j]);
  return found;
}

Lanes SummarySolver::residual_squares(const LaneTriangle& plain, const Lanes* coef, Index column) const {
  Lanes squares = plain.leftovers()[column];
  for (Index j = 0; j < features_; ++j) {
    const Lanes* const u = plain.row(j);
    Lanes rest = u[column] - coef[j];
    for (Index k = j + 1; k < features_; ++k) rest = subtract_product(u[k], coef[k], rest);
    squares = multiply_add(u[j] * rest, rest, squares);
  }
  return squares;
}

void SummarySolver::unscale(Lanes* record) const {
  const Vector& scale = coordinates_.scale;
  const double weight_root = std::sqrt(coordinates_.weight_scale);
  const auto multiply = [record](Index field, double factor) {
    record[field] = record[field] * Lanes::all(factor);
  };
  for (Index t = 0; t < results_.targets; ++t) {
    const double unit = 1 / scale[1 + features_ + t];
    for (Index j = 0; j < features_; ++j) multiply(results_.coef(t) + j, scale[1 + j] * unit);
    multiply(results_.intercept(t), unit);
    if (options_.cov) multiply(results_.residual_norm(t), unit / weight_root);
    for (int twice = 0; twice < 2; ++twice) multiply(results_.rss(t), unit / weight_root);
  }
  const Index size = results_.fits.parameters;
  for (Index i = 0; i < size && options_.cov; ++i) {
    const double unit = scale[i + !intercept_] * weight_root;
    for (Index j = i; j < size; ++j) multiply(results_.root() + i + j * size, unit);
    multiply(results_.root_norms() + i, unit);
  }
}

Solution SummarySolver::solve_carefully(const LaneSummary& summary, int lane) const {
  Pieces pieces;
  pieces.nobs = Index(lane_of(summary.count(), lane));
  Piece& piece = pieces.bands.emplace_back(Piece{coordinates_, Matrix::zeros(1 + columns_, 2 + features_)});
  const double weight_root = piece.lower(0, 0) = std::sqrt(lane_of(summary.total_weight(), lane));
  const LaneTriangle triangle = summary.triangle();
  for (Index k = 0; k < columns_; ++k) {
    piece.coordinates.shift[1 + k] = lane_of(summary.means()[k], lane);
    piece.lower(1 + k, 0) = weight_root * lane_of(summary.mean_errors()[k], lane);
    if (k >= features_) piece.lower(1 + k, 1 + features_) = std::sqrt(lane_of(triangle.leftovers()[k], lane));
  }
  for (Index j = 0; j < features_; ++j) {
    const Lanes* const u = triangle.row(j);
    const double root = piece.lower(1 + j, 1 + j) = std::sqrt(lane_of(u[j], lane));
    for (Index k = j + 1; k < columns_; ++k) piece.lower(1 + k, 1 + j) = root * lane_of(u[k], lane);
  }
  return solve_pooled(pieces, intercept_, options_);
}

}  // namespace fastls
