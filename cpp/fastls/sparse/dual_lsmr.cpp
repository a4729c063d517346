#include "fastls/sparse/dual_lsmr.hpp"

#include "fastls/core/vectors.hpp"
#include "fastls/reduce/coordinates.hpp"
#include "fastls/reduce/load.hpp"
#include "fastls/reduce/moments.hpp"
#include "fastls/sparse/fused_pass.hpp"
#include "fastls/sparse/recurrence.hpp"
#include "fastls/sparse/selection.hpp"
#include "fastls/sparse/survey.hpp"

namespace fastls {
namespace {

// The short vectors carry rounding in proportion to the square of this.
constexpr double max_condition = 1e4;

bool is_safe(double size) { return std::isfinite(size) && scale_for_size(size) == 1; }

/// The left sides diag(factors) X w + diag(slack) s, less their part along `factors` if b is free.
struct Equations {
  /// Without a penalty they keep their weights, which settle the conflict between repeated rows.
  Equations(const Array<Sums>& rows, const Vector& weights, double l2, bool free_intercept)
      : factors(rows.size()), slack_squares(rows.size()) {
    double typical = 0;
    for (const Sums& row : rows) typical += row.squares / length(rows);
    for (Index i = 0; i < length(rows); ++i) {
      const double squares = l2 > 0                ? weights[i] * rows[i].squares + l2
                             : rows[i].squares > 0 ? rows[i].squares
                                                   : typical;
      factors[i] = std::sqrt(weights[i] / squares), slack_squares[i] = l2 / squares;
      safe &= is_safe(std::sqrt(squares));
    }
    intercept_share = free_intercept ? 1 / squared_norm(factors.data(), length(rows)) : 0;
  }

  /// Returns the norm of what is left.
  double eliminate_intercept(double* u) const {
    const Index n = length(factors);
    if (intercept_share > 0) add_multiple(u, -intercept_share * dot(u, factors.data(), n), factors.data(), n);
    return std::sqrt(squared_norm(u, n));
  }

  Vector factors, slack_squares;
  double intercept_share;
  bool safe = true;
};

/// One target's vectors, named as in the paper. Those of the right side are short stand-ins.
class DualTrack : public Track {
 public:
  DualTrack(const Equations& equations, const double* y, double* w)
      : equations_(equations),
        n_(length(equations.factors)),
        w_(w),
        u_(n_),
        v_(n_),
        h_(n_),
        h_bar_(n_),
        z_(n_) {
    for (Index i = 0; i < n_; ++i) u_[i] = y[i] * equations.factors[i];
    start_step();
  }

  /// What the pass is to keep of the long v, which it holds without normalising it.
  double keep() const { return converged ? 0 : -beta * reciprocal_or_0(alpha); }

  /// Takes the squared norm of the long v, and X v.
  void finish_step(double squares, double* products, bool is_first) {
    const double *factors = equations_.factors.data(), *slack_squares = equations_.slack_squares.data();
    double *u = u_.data(), *v = v_.data(), *h = h_.data(), *h_bar = h_bar_.data(), *z = z_.data();
    for (Index i = 0; i < n_; ++i) w_[i] = slack_squares[i] * v[i];
    alpha = std::sqrt(squares + dot(w_, v, n_));
    if (is_first) {
      recurrence = {alpha, beta};
    } else {
      update = recurrence.advance(alpha, beta);
      condition = std::max(condition, recurrence.matrix_norm * std::sqrt(h_squares_) / recurrence.rho);
      h_squares_ = 1 + square(update.from_h) * h_squares_;
    }
    const Lanes unit = Lanes::all(reciprocal_or_0(alpha)), size = Lanes::all(alpha);
    const StepInLanes step(update);
    for_each_vector(n_, [&](Index i, auto load, auto store) FASTLS_INLINE_LAMBDA {
      step.take(load(v + i) * unit, v + i, h + i, h_bar + i, z + i, load, store);
      store(u + i, multiply_subtract(multiply_add(load(products + i), load(factors + i), load(w_ + i)), unit,
                                     size * load(u + i)));
    });
  }

  /// Normalises u, and gives the pass what X' is to multiply.
  void start_step() {
    beta = equations_.eliminate_intercept(u_.data());
    const double unit = reciprocal_or_0(beta), size = beta;
    for (Index i = 0; i < n_; ++i) u_[i] *= unit, v_[i] = u_[i] - size * v_[i];
    give(u_);
  }

  void give_answer() {
    equations_.eliminate_intercept(z_.data());
    give(z_);
  }

 private:
  void give(const Vector& values) {
    for (Index i = 0; i < n_; ++i) w_[i] = values[i] * equations_.factors[i];
  }

  const Equations& equations_;
  const Index n_;
  double* const w_;
  Vector u_, v_, h_, h_bar_, z_;
  double h_squares_ = 1;  // Of the long h.
};

/// Writes the coefficients of a bundle of targets, and X times those. Returns false if it gave up.
bool search(const GroupedLines& columns, const Equations& equations, const LsmrLimits& limits, View y,
            View coef, View fitted, Index* steps) {
  FusedPass pass(columns, {}, nullptr, y.cols);
  Array<DualTrack> tracks;
  for (Index t = 0; t < y.cols; ++t) tracks.emplace_back(equations, y.column(t), pass.w().column(t));
  const auto is_converged = [](const Track& track) { return track.converged; };
  for (Index step = 0; !std::all_of(tracks.begin(), tracks.end(), is_converged); ++step) {
    PerVector keep{};
    for (Index t = 0; t < y.cols; ++t) keep[t] = tracks[t].keep();
    const PerVector squares = pass.run(keep);
    pass.get_products(0, fitted);
    parallel_for(y.cols, 32.0 * y.rows * y.cols, [&](Index t) {
      DualTrack& track = tracks[t];
      if (track.converged) return;
      track.finish_step(squares[t], fitted.column(t), step == 0);
      track.judge(limits);
      track.converged ? track.give_answer() : track.start_step();
      steps[t] = step;
    });
    for (DualTrack& track : tracks) {
      if (!(track.condition <= max_condition && std::isfinite(track.alpha))) return false;
      if (!track.converged && (step >= limits.steps || track.forecast_failure(step, limits.steps)))
        return false;
    }
  }
  pass.run({});
  pass.get_u(coef), pass.get_products(0, fitted);
  return true;
}

/// The largest gradient, over its column's norm. Gives a constant column its exact coefficient of 0.
double worst_gradient(const GroupedLines& columns, const Selection& selection, const Vector& weights,
                      bool intercept, double l2, const double* weighted_residuals, double* coef) {
  Vector worst(columns.runs.count());
  columns.runs.for_each([&](Index run, Index first, Index end) {
    double largest = 0;
    for (Index j = first; j < end; ++j) {
      const SparseColumn column = columns.x.line(j);
      double& coefficient = coef[columns.source(j)];
      double gradient = -l2 * coefficient, sum = 0, squares = 0;
      for (Index k = 0; k < column.count; ++k) {
        const double value = column.values[k], weighted = weights[column.rows[k]] * value;
        gradient += weighted_residuals[column.rows[k]] * value, sum += weighted, squares += weighted * value;
      }
      if (intercept) squares -= square(sum) / selection.total_weight;
      if (intercept && column.count >= selection.count) {
        const Spread spread = spread_of(column, selection);
        squares = square(spread.deviation / spread.scale) * selection.total_weight;
        if (spread.deviation == 0) coefficient = 0;
      }
      if (squares > 0 && square(gradient) > largest * squares) largest = square(gradient) / squares;
    }
    worst[run] = largest;
  });
  return std::sqrt(*std::max_element(worst.begin(), worst.end()));
}

}  // namespace

std::optional<Solution> solve_by_dual_lsmr(const Compressed& all_columns, const Dataset& data,
                                           const Census& census, const Options& options, Index steps) {
  const Index n = all_columns.width, targets = data.y.cols;
  Array<Position> kept;
  Indices starts{0};
  kept.reserve(std::min(all_columns.lines, all_columns.entries())), starts.reserve(kept.capacity() + 1);
  for (Index j = 0; j < all_columns.lines; ++j) {
    if (all_columns.line(j).count > 0)
      kept.push_back(Position(j)), starts.push_back(all_columns.starts[j + 1]);
  }
  if (length(kept) <= n) return {};
  const GroupedLines columns({length(kept), n, starts.data(), all_columns.positions, all_columns.values});

  Vector weights(n);
  for (Index i = 0; i < n; ++i) weights[i] = census.weight(data, i);
  const double l2 = options.l2 * census.weight_scale;
  const Equations equations(survey(columns.x, {}), weights, l2, data.intercept);
  if (!equations.safe) return {};
  Moments moments = column_moments(data, census);
  Solution solution;
  for (Index t = 0; t < targets; ++t) {
    const double size = std::hypot(moments.deviation[t], data.intercept ? 0 : moments.mean[t]);
    if (!is_safe(size)) return {};
    solution.total_norm.push_back(size * std::sqrt(census.total_weight));
  }
  solution.intercept = data.intercept ? moments.mean : Vector(targets);
  solution.coef = Matrix::zeros(all_columns.lines, targets), solution.n_iter.resize(targets);
  solution.method = Method::lsmr, solution.statuses.assign(targets, Status::ok);

  const Selection selection(data, census);
  LsmrLimits limits{steps, true};
  limits.may_ease = true;
  for (Index first = 0; first < targets; first += max_bundle) {
    const Index count = std::min(max_bundle, targets - first);
    const Matrix y(n, count), fitted(n, count), coef(length(kept), count);
    load_block(data.y.column_range(first, count), data.rows, y, nullptr, &solution.intercept[first]);
    if (!search(columns, equations, limits, y, coef, fitted, &solution.n_iter[first])) return {};
    for (Index t = 0; t < count; ++t) {
      double *residuals = y.column(t), *weighted = fitted.column(t);
      add_multiple(residuals, -1, fitted.column(t), n);
      const double rest = data.intercept ? dot(residuals, weights.data(), n) / census.total_weight : 0;
      for (Index i = 0; i < n; ++i) weighted[i] = weights[i] * (residuals[i] -= rest);
      solution.intercept[first + t] += rest;
      solution.residual_norm.push_back(std::sqrt(dot(residuals, weighted, n)));
      solution.optimality.push_back(
          worst_gradient(columns, selection, weights, data.intercept, l2, weighted, coef.column(t)) *
          reciprocal_or_0(solution.total_norm[first + t]));
      if (!(solution.optimality.back() <= options.tol && std::isfinite(solution.residual_norm.back())))
        return {};
      for (Index j = 0; j < coef.rows; ++j) solution.coef(kept[j], first + t) = coef(j, t);
    }
  }
  return solution;
}

}  // namespace fastls
