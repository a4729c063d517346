#include "fastls/sparse/null_space.hpp"

#include <cmath>
#include <iterator>

#include "fastls/core/vectors.hpp"
#include "fastls/factor/cholesky.hpp"
#include "fastls/factor/pivoted_qr.hpp"
#include "fastls/sparse/light_rows.hpp"
#include "fastls/sparse/user_units.hpp"

namespace fastls {
namespace {

// Past this many null vectors, projecting by LSMR is cheaper than finding them all.
constexpr Index max_probes = 33;

// Past this, a probe keeps too much of the weak directions, and is solved a second time.
constexpr double max_single_probe_condition = 1e3;

// LSMR gives up on a design that has more columns than this which depend on others only through rounding.
constexpr Index max_set_aside = 16;

}  // namespace

/// LSMR's tolerance also lets through a weak direction that is real. Solving for the vector's image once
/// more removes its error, and leaves the image of such a direction standing out from the columns' noise.
bool NullSpace::is_null_to_rounding(View vector) const {
  const Indices involved = involved_in(vector);
  if (involved.empty() || !set_aside_.empty()) return true;
  double noise = 0;
  for (const Index j : involved) {
    const double share = problem().sizes[problem().feature_column(j)].noise * design_.columns[j];
    noise = std::max(noise, share * std::abs(vector(j, 0)));
  }
  // Rounding in the product itself grows with the number of columns.
  noise = 2 * std::max(noise, 1e-15 * std::sqrt(length(involved)));
  const Matrix image = design_.times(vector);
  const double size = std::sqrt(squared_norm(image.data, image.rows));
  if (size <= noise) return true;
  LsmrLimits limits = limits_;
  limits.enough_residual = noise / 2;
  const LsmrResult error = lsmr(design_, image, limits);
  return error.dependent >= 0 || (error.residual_norms[0] <= noise && error.condition < 1e3 * condition_);
}

LsmrResult NullSpace::shortest_fit(View targets) {
  // The first probe shares the targets' passes.
  const Index count = targets.cols;
  Matrix null = random_probes(1);
  const Matrix unscaled = Matrix::copy_of(null);
  design_.unscale(unscaled);
  LsmrResult result = solve_independent(targets, unscaled);
  add_multiple(null.data, -1, result.z.column(count), null.rows);
  const bool probed = !result.full_rank && result.converged[count] &&
                      (!is_ill_conditioned() || keep_null_part(null)) && is_null_to_rounding(null);
  result.converged.resize(count), result.steps.resize(count);
  result.z = Matrix::copy_of(result.z.column_range(0, count));
  design_.unscale(result.z);
  if (!result.full_rank && !(probed && shorten(result, std::move(null))))
    result.converged.assign(count, false);
  return result;
}

void NullSpace::shorten_ridge(LsmrResult& result) {
  limits_.steps =
      std::min(limits_.steps, 4 * *std::max_element(result.steps.begin(), result.steps.end()) + 32);
  limits_.hasty = true;
  // A probe that is slower than that met small singular values, which the penalty does act on.
  std::optional<Matrix> nulls = probe(1);
  if (!nulls || !set_aside_.empty()) return;
  // Once the null vectors are out, they no longer count in the condition.
  const double damped_condition = std::exchange(result.condition, std::min(result.condition, condition_));
  if (!shorten(result, std::move(*nulls))) result.condition = damped_condition;
}

/// On the scaled columns, less those that are found to depend on others through rounding alone.
LsmrResult NullSpace::solve_independent(View right_sides, View probe) {
  for (;;) {
    ScaledDesign design = design_;
    for (const Index j : set_aside_) design.columns[j] = 0;
    LsmrResult result = lsmr(design, right_sides, limits_, probe);
    condition_ = std::max(condition_, result.condition);
    null_noise_ = std::max(
        null_noise_,
        limits_.tolerance * std::max(1e3 * std::min(condition_, max_single_probe_condition), condition_));
    if (result.dependent < 0 || length(set_aside_) == max_set_aside) return result;
    set_aside_.push_back(result.dependent);
    const Index column = problem().feature_column(result.dependent);
    null_noise_ = std::max(null_noise_, 4 * problem().sizes[column].noise / problem().norm[column]);
  }
}

/// No entry is near 0, so no column goes unprobed.
Matrix NullSpace::random_probes(Index count) {
  Matrix probes = Matrix::zeros(problem().features(), count);
  for (Index t = 0; t < count; ++t) {
    for (const Index j : features_) {
      const double uniform = double(random_() >> 11) * 0x1p-52 - 1;
      probes(j, t) = uniform + std::copysign(0.5, uniform);
    }
  }
  return probes;
}

bool NullSpace::is_ill_conditioned() const { return condition_ > max_single_probe_condition; }

/// The null part of a vector is what LSMR cannot recover of it from its image.
bool NullSpace::keep_null_part(View vectors) {
  const LsmrResult result = solve_independent(design_.times(vectors));
  for (Index t = 0; t < vectors.cols; ++t)
    add_multiple(vectors.column(t), -1, result.z.column(t), vectors.rows);
  return result.all_converged();
}

/// Random null vectors of the scaled columns.
std::optional<Matrix> NullSpace::probe(Index count) {
  Matrix probes = random_probes(count);
  if (!keep_null_part(probes) || (is_ill_conditioned() && !keep_null_part(probes))) return {};
  return probes;
}

/// The features that have a part in some of the null vectors.
Indices NullSpace::involved_in(View nulls) const {
  Indices involved;
  for (const Index j : features_) {
    double largest = 0;
    for (Index t = 0; t < nulls.cols; ++t) largest = std::max(largest, std::abs(nulls(j, t)));
    if (largest > null_noise_) involved.push_back(j);
  }
  return involved;
}

/// Takes the null space out of the coefficients, given a first random vector of it. Returns whether it
/// could.
bool NullSpace::shorten(LsmrResult& result, Matrix nulls) {
  Indices involved = involved_in(nulls);
  if (involved.empty()) return true;
  // Their part in a null vector is lost in its noise. The projection by LSMR needs neither it nor the
  // weights.
  const Indices light = light_features(problem()), seen = std::exchange(involved, {});
  std::set_union(seen.begin(), seen.end(), light.begin(), light.end(), std::back_inserter(involved));
  // Each dimension of the null space keeps about 1 of a probe's squares.
  const bool many = !light.empty() || length(involved) > problem().rows() + max_probes ||
                    squared_norm(nulls.data, nulls.rows) > 1.25 * max_probes;
  while (!many && nulls.cols < max_probes) {
    const std::optional<Matrix> more = probe(max_bundle);
    if (!more) return false;
    Matrix all(nulls.rows, nulls.cols + more->cols);
    all.column_range(0, nulls.cols).assign(nulls), all.column_range(nulls.cols, more->cols).assign(*more);
    nulls = std::move(all), involved = involved_in(nulls);
    Matrix rows(nulls.cols, length(involved));
    for (Index i = 0; i < rows.cols; ++i) {
      for (Index t = 0; t < rows.rows; ++t) rows(t, i) = nulls(involved[i], t);
    }
    const PivotedQr echelon(std::move(rows), 0, length(involved), 8 * null_noise_);
    if (echelon.rank() < nulls.cols) return project_out(echelon, involved, result.z), true;
  }
  LsmrLimits limits = limits_;
  if (!set_aside_.empty()) limits.tolerance = null_noise_;
  const LsmrResult projected = project_on_row_space(problem(), involved, result.z, limits);
  if (!projected.all_converged()) return false;
  for (Index t = 0; t < result.z.cols; ++t) {
    for (const Index j : involved) result.z(j, t) = projected.z(j, t);
    result.steps[t] += projected.steps[t];
  }
  result.condition = std::max(result.condition, projected.condition);
  return true;
}

/// In echelon form each null vector has only the columns that it needs, and its noise can be zeroed.
/// Left in, that would tie tiny columns, whose coefficients are huge, to unrelated ones.
void NullSpace::project_out(const PivotedQr& echelon, const Indices& involved, View w) const {
  const Index nullity = echelon.rank(), count = length(involved);
  const auto feature = [&](Index i) { return involved[echelon.order()[i]]; };
  const auto unit = [&](Index i) {
    return problem().coordinates.scale[problem().feature_column(feature(i))];
  };
  const Matrix lower = echelon.lower();
  Matrix span = Matrix::copy_of(lower);
  solve_lower_transposed_rows(lower.row_range(0, nullity), span);
  for (Index d = 0; d < nullity; ++d) {
    const double noise = null_noise_ / std::min(std::abs(lower(nullity - 1, nullity - 1)), 1.0);
    double largest = 0;
    for (Index i = 0; i < count; ++i) {
      span(i, d) = std::abs(span(i, d)) > noise ? span(i, d) * design_.columns[feature(i)] * unit(i) : 0;
      largest = std::max(largest, std::abs(span(i, d)));
    }
    multiply(span.column(d), 1 / largest, count);
  }
  const PivotedQr qr(std::move(span), 0, nullity, 0);
  Vector shortest(count);
  for (Index t = 0; t < w.cols; ++t) {
    for (Index i = 0; i < count; ++i) shortest[i] = w(feature(i), t) * unit(i);
    qr.apply_q_transposed(shortest.data());
    std::fill_n(shortest.begin(), qr.rank(), 0.0);
    qr.apply_q(shortest.data());
    for (Index i = 0; i < count; ++i) w(feature(i), t) = shortest[i] / unit(i);
  }
}

}  // namespace fastls
