#include "fastls/iterative/objective.hpp"

#include <numeric>

#include "fastls/core/vectors.hpp"
#include "fastls/iterative/matrix_vector.hpp"

namespace fastls {
namespace {

// A sum of squares that is less than this share of its terms has under 9 correct digits.
constexpr double max_cancellation = 1e-7;

}  // namespace

Objective::Objective(const Design& of_design, const Options& with_options, Index of_target)
    : design(of_design),
      options(with_options),
      target(of_target),
      unit(design.norm[design.features + target]),
      shares_(design.features),
      root_shares_(design.features),
      total_norm_(unit) {
  const Index features = design.features;
  const double root_scale = std::sqrt(design.weight_scale);
  bool has_constant = false;
  for (Index j = 0; j < features; ++j) {
    if (design.norm[j] == 0) continue;
    const double size = (options.standardize ? design.deviation[j] : 1) / design.norm[j] * root_scale;
    const double factor = options.penalty_factor != nullptr ? options.penalty_factor[j] : 1;
    shares_[j] = factor * size, root_shares_[j] = factor == 1 ? size : std::sqrt(factor) * size;
    has_constant |= design.deviation[j] == 0;
  }
  if (has_constant) total_norm_ = design.deviation[features + target] * std::sqrt(design.total_weight);
  if (unit == 0) {
    // Only bounds, or the start, can keep the fit from being 0.
    const double* init = options.init_of(target);
    for (Index j = 0; j < features; ++j)
      unit = std::max(unit, design.norm[j] * std::abs(user_bound(j, init != nullptr ? init[j] : 0)));
    if (unit == 0) unit = 1;
  }
  if (options.lower == nullptr) return;
  lower_.resize(features), upper_.resize(features);
  for (Index j = 0; j < features; ++j) {
    if (design.norm[j] == 0) continue;
    lower_[j] = options.lower[j] * design.norm[j] / unit,
    upper_[j] = options.upper[j] * design.norm[j] / unit;
  }
}

Objective::Level Objective::level(Strength strength) const {
  constexpr double largest = std::numeric_limits<double>::max();
  return {std::min(strength.l1 / unit * std::sqrt(design.weight_scale) / 2, largest), std::sqrt(strength.l2)};
}

double Objective::l1_for(Index column, double threshold) const {
  return shares_[column] > 0 ? 2 * threshold / shares_[column] * (unit / std::sqrt(design.weight_scale)) : 0;
}

double Objective::user_bound(Index column, double value) const {
  return options.lower != nullptr ? std::clamp(value, options.lower[column], options.upper[column]) : value;
}

Sparse Objective::from_user(const double* coef) const {
  Sparse u;
  if (coef == nullptr && options.lower == nullptr) return u;
  for (Index j = 0; j < design.features; ++j)
    u.add(j, user_bound(j, coef != nullptr ? coef[j] : 0) * design.norm[j] / unit);
  return u;
}

Sparse Objective::from_user(const Sparse& coef) const {
  Sparse u;
  u.support.reserve(coef.support.size()), u.values.reserve(coef.support.size());
  for (Index i = 0; i < length(coef.support); ++i)
    u.add(coef.support[i], coef.values[i] * design.norm[coef.support[i]] / unit);
  return u;
}

Point Objective::to_user(const Sparse& u, double squares) const {
  Point point;
  point.coef.support.reserve(u.support.size()), point.coef.values.reserve(u.support.size());
  for (Index i = 0; i < length(u.support); ++i) {
    const Index j = u.support[i];
    double value = user_bound(j, u.values[i] * unit / design.norm[j]);
    // A coefficient at its bound is the user's own number.
    if (!lower_.empty() && u.values[i] == lower_[j]) value = options.lower[j];
    if (!lower_.empty() && u.values[i] == upper_[j]) value = options.upper[j];
    point.coef.add(j, value);
  }
  for (Index j = 0; j < length(lower_); ++j) {
    if (design.norm[j] == 0) point.coef.add(j, user_bound(j, 0));
  }
  if (design.intercept) {
    point.intercept = design.mean[design.features + target];
    for (Index i = 0; i < length(point.coef.support); ++i)
      point.intercept -= point.coef.values[i] * design.mean[point.coef.support[i]];
  }
  point.residual_norm = std::sqrt(std::max(squares, 0.0)) * unit;
  point.rss = square(point.residual_norm / std::sqrt(design.weight_scale));
  point.r2 = r2_of(point.residual_norm, total_norm_, design.norm[design.features + target]);
  return point;
}

Matrix Objective::residual(Sparse u) const {
  Matrix result(design.rows, 1);
  design.load({design.features + target, 1}, 0, result);
  multiply(u.values.data(), -1, length(u.values));
  if (!u.support.empty()) design.add_combinations(subset_of(u.support), as_column(u.values), result);
  return result;
}

Matrix Objective::residuals(const Array<const Sparse*>& sets) const {
  // Many columns are read sooner in the data's order, or all together.
  if (sets.size() == 1 && 8 * length(sets[0]->support) < design.features) return residual(*sets[0]);
  Indices used, place(design.features, -1);
  for (const Sparse* u : sets) {
    for (const Index j : u->support) place[j] = 0;
  }
  for (Index j = 0; j < design.features; ++j) {
    if (place[j] == 0) place[j] = length(used), used.push_back(j);
  }
  // Picking columns out of rows takes several times as long as reading them.
  if (!design.sweeps && 4 * length(used) > 3 * design.features) {
    used.resize(design.features), std::iota(used.begin(), used.end(), 0);
    place = used;
  }
  Matrix negated = Matrix::zeros(length(used), length(sets)), result(design.rows, length(sets));
  design.load({design.features + target, 1}, 0, result.column_range(0, 1));
  for (Index s = 0; s < length(sets); ++s) {
    if (s > 0) std::copy_n(result.data, result.rows, result.column(s));
    for (Index i = 0; i < length(sets[s]->support); ++i)
      negated(place[sets[s]->support[i]], s) = -sets[s]->values[i];
  }
  if (!used.empty())
    design.add_combinations(length(used) == design.features ? design.all() : subset_of(used), negated,
                            result);
  return result;
}

double Objective::squares_from_products(const Sparse& u, const double* products) const {
  double squares = target_squares(), terms = squares;
  for (Index i = 0; i < length(u.support); ++i) {
    squares -= u.values[i] * (design.correlations(u.support[i], target) + products[u.support[i]]);
    terms += square(u.values[i]);
  }
  return squares >= max_cancellation * terms ? squares : squared_norm(residuals({&u}).data, design.rows);
}

Evaluation Objective::evaluate(const Array<const Sparse*>& sets, bool with_products) const {
  const Index count = length(sets);
  Evaluation result{Matrix(design.features, with_products || design.has_gram() ? count : 0), Vector(count)};
  if (design.has_gram() || (count == 1 && sets[0]->support.empty() && with_products)) {
    for (Index s = 0; s < count; ++s) {
      double* products = result.products.column(s);
      std::copy_n(design.correlations.column(target), design.features, products);
      subtract_columns(products, {design.gram.data, design.features, 0, design.gram.stride}, *sets[s]);
      result.squares[s] = squares_from_products(*sets[s], products);
    }
    return result;
  }
  const Matrix found = residuals(sets);
  for (Index s = 0; s < count; ++s) result.squares[s] = squared_norm(found.column(s), found.rows);
  if (with_products) design.correlate(design.all(), found, result.products);
  return result;
}

double Objective::optimality(const Sparse& u, const double* products, Level at) const {
  Vector dense(design.features);
  for (Index i = 0; i < length(u.support); ++i) dense[u.support[i]] = u.values[i];
  double worst = 0;
  for (Index j = 0; j < design.features; ++j)
    worst = worse(worst, penalty(j, at).gain(dense[j], products[j]));
  return worst;
}

Solution to_solution(const Design& design, const Array<Point>& points, const Array<Vector>& histories) {
  Solution solution;
  solution.nobs = design.nobs;
  solution.coef = Matrix::zeros(design.features, design.targets);
  for (Index t = 0; t < design.targets; ++t) {
    const Point& point = points[t];
    for (Index i = 0; i < length(point.coef.support); ++i)
      solution.coef(point.coef.support[i], t) = point.coef.values[i];
    solution.intercept.push_back(point.intercept), solution.residual_norm.push_back(point.residual_norm);
    solution.total_norm.push_back(design.norm[design.features + t]);
    solution.rss.push_back(point.rss), solution.r2.push_back(point.r2);
    solution.optimality.push_back(point.optimality), solution.n_iter.push_back(point.n_iter);
    solution.statuses.push_back(point.status);
    if (point.status != Status::ok) solution.status = point.status;
  }
  Index longest = 0;
  for (const Vector& history : histories) longest = std::max(longest, length(history));
  if (!histories.empty()) solution.history = Matrix(longest, design.targets);
  for (Index t = 0; t < length(histories); ++t) {
    double* end = std::copy(histories[t].begin(), histories[t].end(), solution.history.column(t));
    std::fill(end, solution.history.column(t) + longest,
              histories[t].empty() ? points[t].optimality : histories[t].back());
  }
  return solution;
}

}  // namespace fastls
