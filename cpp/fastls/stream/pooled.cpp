#include "fastls/stream/pooled.hpp"

#include <cmath>

#include "fastls/core/vectors.hpp"
#include "fastls/inference/classical.hpp"
#include "fastls/iterative/penalised.hpp"
#include "fastls/iterative/summary_design.hpp"
#include "fastls/solve/graded.hpp"
#include "fastls/solve/ridge_penalty.hpp"

namespace fastls {
namespace {

// With no refinement to follow, bands are solved apart from a far lower condition than in `solve`.
constexpr double max_pooled_condition = 1e3;
// A band with more than this share of the weight is not lost among the others.
constexpr double min_pooled_share = 1e-3;

/// Of X's columns and then the targets, in the user's units. Exactly 0 for a constant.
Vector centred_norms(const Piece& merged) {
  Vector norms(merged.lower.rows - 1);
  for (Index i = 1; i < merged.lower.cols; ++i) {
    for (Index j = i; j < merged.lower.rows; ++j) norms[j - 1] += square(merged.lower(j, i));
  }
  for (Index j = 0; j < length(norms); ++j) norms[j] = std::sqrt(norms[j]) / merged.coordinates.scale[j + 1];
  return norms;
}

/// Leaves out the ones if there is no intercept, and scales so that the penalty stays in range.
Coordinates fit_coordinates(const Piece& merged, bool intercept, const RidgePenalty& penalty) {
  Coordinates coordinates = merged.coordinates;
  if (penalty) {
    const Vector roots = penalty.unscaled_roots(coordinates), magnitudes = column_magnitudes(merged);
    for (Index j = 1; j < coordinates.predictors; ++j) {
      coordinates.scale[j] = scale_for_size(std::max(magnitudes[j], roots[j]));
      coordinates.shift[j] *= coordinates.scale[j] / merged.coordinates.scale[j];
    }
  }
  if (intercept) return coordinates;
  coordinates.intercept = false;
  --coordinates.predictors;
  coordinates.scale.erase(coordinates.scale.begin());
  coordinates.precision.erase(coordinates.precision.begin());
  coordinates.shift.assign(coordinates.columns(), 0.0);
  return coordinates;
}

bool is_stiff(const Pieces& pieces, const Piece& merged) {
  const Piece& lightest = pieces.bands.back();
  double weight = 0;
  for (Index i = 0; i < lightest.lower.cols; ++i) weight += square(lightest.lower(0, i));
  return weight * (merged.coordinates.weight_scale / lightest.coordinates.weight_scale) <
         min_pooled_share * square(merged.lower(0, 0));
}

Array<Band> bands_in(const Coordinates& coordinates, const Pieces& pieces) {
  Array<Band> bands;
  for (const Piece& piece : pieces.bands) {
    Coordinates own = coordinates;
    own.weight_scale = piece.coordinates.weight_scale;
    // Weights this light beside the heaviest count as 0, as they do in `solve`.
    const double share = coordinates.weight_scale / own.weight_scale;
    if (share > 0) bands.push_back({Matrix::transpose_of(lower_in(own, piece)), std::sqrt(share)});
  }
  return bands;
}

/// Whether the heavy rows leave some combination of columns open, or have next to nothing in some column.
bool light_rows_matter(const Array<Band>& bands, const Factorization& weighted) {
  const Basis& basis = weighted.basis;
  if (bands.empty()) return false;
  if (basis.dependents() > 0 || basis.extremes.condition() > max_pooled_condition) return true;
  for (const Band& band : bands) {
    for (Index j = 0; j < basis.predictors(); ++j) {
      if (squared_norm(band.rows.column(j), band.rows.rows) >
          square(max_pooled_condition * weighted.sizes[j].norm))
        return true;
    }
  }
  return false;
}

/// Measured on the unpenalised triangle, since taking the penalty from the total may cancel.
/// The intercept's row, which is fitted exactly, is left out.
Vector residual_squares(const Coordinates& coordinates, const Triangle& triangle, View coefficients) {
  Vector squares = triangle.target_squares;
  const Index predictors = coordinates.predictors;
  for (Index t = 0; t < coordinates.targets; ++t) {
    for (Index i = coordinates.first_feature(); i < predictors; ++i) {
      squares[t] += square(triangle.lower(predictors + t, i) -
                           dot(&triangle.lower(i, i), &coefficients(i, t), predictors - i));
    }
  }
  return squares;
}

Factorization factorize(const Coordinates& coordinates, const Triangle& triangle,
                        const RidgePenalty& penalty) {
  Factorization factorization{Method::qr, penalty.diagonal(coordinates), {}, {}};
  Vector squares = triangle.column_squares();
  Triangle all = triangle.copy();
  if (penalty) {
    add_multiple(squares.data(), 1, factorization.penalty.data(), length(squares));
    all.absorb_penalty(factorization.penalty.data());
  }
  factorization.sizes = column_sizes(coordinates, squares, triangle.lower.data, factorization.penalty);
  factorization.basis = triangle_basis(coordinates, std::move(all), factorization.sizes);
  return factorization;
}

Solution solve_factored(const Coordinates& coordinates, const Triangle& triangle,
                        const Factorization& factorization) {
  const bool penalised = !factorization.penalty.empty();
  if (penalised) {
    if (std::optional<Solution> solution = solve_barely_penalised(coordinates, triangle, factorization))
      return std::move(*solution);
  }
  Estimates estimates = estimate(coordinates, factorization);
  if (penalised)
    estimates.squares =
        residual_squares(coordinates, triangle, factorization.basis.scatter(estimates.targets));
  return to_solution(coordinates, factorization, std::move(estimates));
}

bool has_constant_column(const Piece& merged, const Vector& norms) {
  for (Index j = 1; j < merged.coordinates.predictors; ++j) {
    if (norms[j - 1] == 0 && merged.coordinates.shift[j] != 0) return true;
  }
  return false;
}

}  // namespace

std::unique_ptr<Design> pooled_design(const Pieces& pieces, bool intercept) {
  const Piece merged = merge(pieces.bands);
  std::unique_ptr<Design> design = summary_design(merged.coordinates, triangle_in(merged.coordinates, merged),
                                                  pieces.nobs, square(merged.lower(0, 0)), intercept);
  design->solve_directly = [&pieces, intercept](const Options& options) {
    return solve_pooled(pieces, intercept, options);
  };
  return design;
}

Solution solve_pooled(const Pieces& pieces, bool intercept, const Options& options) {
  if (options.is_iterative()) return solve_penalised(*pooled_design(pieces, intercept), options);
  const Piece merged = merge(pieces.bands);
  const Vector norms = centred_norms(merged);
  Vector deviations = norms;
  multiply(deviations.data(), 1 / std::abs(merged.lower(0, 0)), length(deviations));
  const RidgePenalty penalty{options.l2, options.penalty_factor,
                             options.standardize ? deviations.data() : nullptr};
  const Coordinates coordinates = fit_coordinates(merged, intercept, penalty);
  const Triangle triangle = triangle_in(coordinates, merged);
  const Factorization factorization = factorize(coordinates, triangle, penalty);
  Array<Band> bands = is_stiff(pieces, merged) ? bands_in(coordinates, pieces) : Array<Band>();
  Factorization graded;
  Solution solution =
      light_rows_matter(bands, factorization)
          ? solve_graded(coordinates, std::move(bands), factorization, options.cov ? &graded : nullptr)
          : solve_factored(coordinates, triangle, factorization);
  solution.nobs = pieces.nobs;
  const bool centred = !intercept && has_constant_column(merged, norms);
  score(solution, centred ? Vector(norms.end() - coordinates.targets, norms.end()) : solution.total_norm,
        coordinates.weight_scale);
  if (options.cov) {
    const Factorization& used = graded.sizes.empty() ? factorization : graded;
    solution.uncertainty = solution.rank + intercept == used.basis.rank()
                               ? classical_uncertainty(coordinates, used, solution)
                               : unknown_uncertainty(coordinates.predictors, coordinates.targets);
  }
  return solution;
}

}  // namespace fastls
