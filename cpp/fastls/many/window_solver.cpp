#include "fastls/many/window_solver.hpp"

#include <cmath>

#include "fastls/solve/ridge_penalty.hpp"
#include "fastls/solve/solve.hpp"
#include "fastls/stream/pooled.hpp"

namespace fastls {
namespace {

// Between these, no difference of two values loses its square to underflow, and no sum overflows.
constexpr double min_magnitude = 1e-80, min_weight = 1e-60, max_squares = 1e250;
// Only forgetting takes a column's squares below this, when the rows in which it varied have faded.
constexpr double faded_squares = 1e-270;
// With stiff weights, a summary is not trusted beyond this.
constexpr double stiff_condition = 1e6;
// Weights underflow after this many.
constexpr double max_halflives = 1075;

double lane_of(const Lanes& vector, int lane) { return scalars(&vector)[lane]; }

}  // namespace

WindowSolver::WindowSolver(const RollingPlan& plan, const Options& options, const LaneResults& results)
    : plan_(plan),
      options_(options),
      results_(results),
      features_(plan.data.x.cols),
      columns_(features_ + plan.data.y.cols),
      precisions_(feature_precisions(plan.data.x, options.l2, nullptr)),
      penalties_(RidgePenalty{options.l2}.diagonal(plan.coordinates)),
      centred_(columns_),
      uncentred_(plan.data.intercept ? 0 : LaneTriangle::size(features_, columns_)),
      penalised_(penalties_.empty() ? 0 : LaneTriangle::size(features_, columns_)),
      scratch_(columns_),
      live_(features_),
      measures_(features_) {}

Lanes WindowSolver::find_squares(const LaneSummary& window) {
  const LaneTriangle triangle = window.triangle();
  Lanes* const squares = centred_.data();
  for (Index k = 0; k < columns_; ++k)
    squares[k] = k < features_ ? triangle.row(k)[k] : triangle.leftovers()[k];
  for (Index j = 0; j < features_; ++j) {
    const Lanes *const u = triangle.row(j), pivot = u[j];
    for (Index k = j + 1; k < columns_; ++k) squares[k] = multiply_add(pivot * u[k], u[k], squares[k]);
  }
  const Lanes total = window.total_weight();
  Lanes in_range = Lanes::all(min_weight) < total, sum = Lanes::zero();
  for (Index k = 0; k < columns_; ++k) {
    const Lanes largest = window.magnitudes()[k], mean = window.means()[k];
    in_range = in_range & (is_zero(largest) | (Lanes::all(min_magnitude) < largest));
    sum += multiply_add(total * mean, mean, squares[k]);
  }
  return in_range & (sum < Lanes::all(max_squares));
}

void WindowSolver::solve(const LaneSummary& window, Lanes* record) {
  const Lanes one = Lanes::all(1), total = window.total_weight(), *const means = window.means();
  const Lanes enough = Lanes::all(double(plan_.window.min_rows) - 0.5) < window.count();
  record[LaneResults::trusted] = Lanes::zero();
  if (!enough.any()) return;
  in_range_ = find_squares(window);

  const bool intercept = plan_.data.intercept;
  const auto copy_of = [&](const LaneTriangle& source, const LaneBuffer& storage) {
    std::copy_n(source.entries, LaneTriangle::size(features_, columns_), storage.data());
    return LaneTriangle{{storage.data(), features_, columns_}};
  };
  const LaneTriangle plain = intercept ? window.triangle() : copy_of(window.triangle(), uncentred_);
  if (!intercept) {
    std::copy_n(means, columns_, scratch_.data());
    plain.absorb(scratch_.data(), total);
  }
  const LaneTriangle factor = penalties_.empty() ? plain : copy_of(plain, penalised_);
  for (Index j = 0; j < features_ && !penalties_.empty(); ++j) {
    for (Index k = j; k < columns_; ++k) scratch_[k] = k == j ? one : Lanes::zero();
    factor.absorb(scratch_.data(), Lanes::all(penalties_[1 + j]), j);
  }

  const auto squares_of = [&](Index k) {
    return intercept ? centred_[k] : multiply_add(total * means[k], means[k], centred_[k]);
  };
  Lanes rank = Lanes::zero(), centred_score = Lanes::zero();
  for (Index j = 0; j < features_; ++j) {
    const Lanes squares = squares_of(j) + Lanes::all(penalties_.empty() ? 0 : penalties_[1 + j]);
    const Lanes live = live_[j] = Lanes::all(faded_squares) < squares;
    measures_.squares[j] = live & squares, measures_.inverse_pivots[j] = live & (one / factor.row(j)[j]);
    rank += live & one;
    centred_score = centred_score | unless(is_zero(means[j]), is_zero(centred_[j]));
    in_range_ = in_range_ & (squares < Lanes::all(max_squares));
  }
  const auto [condition, is_clear] =
      measure(factor, measures_, intercept ? means : nullptr, total, precisions_.data());
  Lanes trusted = enough & in_range_ & is_clear;
  if (plan_.is_stiff) trusted = trusted & (condition < Lanes::all(stiff_condition));
  if (plan_.is_stiff || options_.cov) trusted = trusted & (rank == Lanes::all(double(features_)));
  record[LaneResults::trusted] = trusted & one, record[LaneResults::nobs] = window.count();
  record[LaneResults::rank] = rank, record[LaneResults::cond] = condition;

  for (Index t = 0; t < results_.targets; ++t) {
    const Index column = features_ + t;
    Lanes *const coef = record + results_.coef(t), offset = means[column];
    for (Index j = features_ - 1; j >= 0; --j) {
      const Lanes* const u = factor.row(j);
      Lanes rest = u[column];
      for (Index k = features_ - 1; k > j; --k) rest = subtract_product(u[k], coef[k], rest);
      coef[j] = live_[j] & rest;
      offset = subtract_product(means[j], coef[j], offset);
    }
    record[results_.intercept(t)] = offset;
    record[results_.rss(t)] =
        penalties_.empty() ? plain.leftovers()[column] : residual_squares(plain, coef, column);
    const Lanes squares = squares_of(column);
    results_.score(record, t, Lanes::select(centred_score, centred_[column], squares), squares);
  }
  if (options_.cov)
    invert(factor, measures_, intercept ? means : nullptr, total, record + results_.root()),
        results_.measure_root(record);
  if (plan_.is_scaled) unscale(record);
}

Lanes WindowSolver::residual_squares(const LaneTriangle& plain, const Lanes* coef, Index column) const {
  Lanes squares = plain.leftovers()[column];
  for (Index j = 0; j < features_; ++j) {
    const Lanes* const u = plain.row(j);
    Lanes rest = u[column] - coef[j];
    for (Index k = j + 1; k < features_; ++k) rest = subtract_product(u[k], coef[k], rest);
    squares = multiply_add(u[j] * rest, rest, squares);
  }
  return squares;
}

void WindowSolver::unscale(Lanes* record) const {
  const Vector& scale = plan_.coordinates.scale;
  const double weight_root = std::sqrt(plan_.coordinates.weight_scale);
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
    const double unit = scale[i + !plan_.data.intercept] * weight_root;
    for (Index j = i; j < size; ++j) multiply(results_.root() + i + j * size, unit);
    multiply(results_.root_norms() + i, unit);
  }
}

void WindowSolver::settle(const LaneSummary& window, int lane, Rows series, Index end) {
  Fits& fits = results_.fits;
  const Index rows = Index(lane_of(window.count(), lane)), first = plan_.first_target;
  const bool forgotten = plan_.decay < 1 && lane_of(window.total_weight(), lane) == 0;
  if (rows < plan_.window.min_rows || forgotten) {
    for (Index t = 0; t < results_.targets; ++t)
      fits.store_failure(series[end], first + t, Status::no_rows, rows);
    return;
  }
  const bool summarised = !plan_.is_stiff && lane_of(in_range_, lane) != 0;
  Solution solution = summarised ? solve_summary(window, lane) : solve_rows(series, end);
  solution.nobs = rows;
  for (Index t = 0; t < results_.targets; ++t) fits.store(series[end], first + t, solution, t);
}

Solution WindowSolver::solve_summary(const LaneSummary& window, int lane) {
  Pieces pieces;
  pieces.nobs = Index(lane_of(window.count(), lane));
  Piece& piece =
      pieces.bands.emplace_back(Piece{plan_.coordinates, Matrix::zeros(1 + columns_, 2 + features_)});
  const double weight_root = piece.lower(0, 0) = std::sqrt(lane_of(window.total_weight(), lane));
  const LaneTriangle triangle = window.triangle();
  for (Index k = 0; k < columns_; ++k) {
    piece.coordinates.shift[1 + k] = lane_of(window.means()[k], lane);
    piece.lower(1 + k, 0) = weight_root * lane_of(window.mean_errors()[k], lane);
    if (k >= features_) piece.lower(1 + k, 1 + features_) = std::sqrt(lane_of(triangle.leftovers()[k], lane));
  }
  for (Index j = 0; j < features_; ++j) {
    const Lanes* const u = triangle.row(j);
    const double root = piece.lower(1 + j, 1 + j) = std::sqrt(lane_of(u[j], lane));
    for (Index k = j + 1; k < columns_; ++k) piece.lower(1 + k, 1 + j) = root * lane_of(u[k], lane);
  }
  return solve_pooled(pieces, plan_.data.intercept, options_);
}

Solution WindowSolver::solve_rows(Rows series, Index end) {
  const Window& window = plan_.window;
  const double reach = window.length > 0 ? double(window.length) : max_halflives * window.halflife + 1;
  const Index count = Index(std::min(reach, double(end + 1)));
  Dataset data = plan_.data;
  data.rows = series.range(end + 1 - count, count);
  if (plan_.decay < 1) {
    if (weights_.data == nullptr) weights_ = Matrix(data.x.rows, 1);
    for (Index i = 0; i < count; ++i) {
      const Index row = data.rows[i];
      weights_.data[row] =
          (data.weighted() ? data.weights[row] : 1) * std::exp2(double(i + 1 - count) / window.halflife);
    }
    data.weights = Table::of(weights_).column(0);
  }
  return fastls::solve(data, options_);
}

}  // namespace fastls
