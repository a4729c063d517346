#include "fastls/solve/refine.hpp"

#include <cmath>

#include "fastls/core/vectors.hpp"
#include "fastls/factor/cholesky.hpp"
#include "fastls/reduce/residuals.hpp"

namespace fastls {
namespace {

constexpr int max_passes = 40;

// Coefficients down to this share of the largest, in scaled units, get all their digits.
constexpr double smallest_polished = 1e-6;

/// The share of the error that a pass leaves, at most.
double contraction_bound(const Factorization& factorization, bool from_gram, double gram_condition) {
  const Basis& basis = factorization.basis;
  double offset = 1;
  for (Index i = 0; i < basis.rank(); ++i) {
    const ColumnSize& size = factorization.sizes[basis.order[i]];
    offset = std::max(offset, size.norm / size.centred);
  }
  const double condition = offset * basis.extremes.condition();
  return 4 * epsilon * (from_gram ? square(condition) : std::max(condition, square(gram_condition)));
}

}  // namespace

bool refine(const Packer& packer, const Factorization& factorization, Estimates& estimates, bool from_gram,
            double gram_condition) {
  const auto pass = [&](View coefficients, const Index* targets, const double* bounds,
                        const double* penalty) {
    return exact_residuals(packer, coefficients, targets, bounds, penalty);
  };
  return refine(packer.coordinates, pass, factorization, estimates, from_gram, gram_condition);
}

bool refine(const Coordinates& coordinates, const ResidualPass& find_residuals,
            const Factorization& factorization, Estimates& estimates, bool from_gram, double gram_condition) {
  const Basis& basis = factorization.basis;
  const ColumnSizes& sizes = factorization.sizes;
  const Index rank = basis.rank(), first = coordinates.first_feature();
  const Index dependents = from_gram ? estimates.dependents.rows : 0,
              count = dependents + coordinates.targets;
  const Index* targets = basis.order.data() + coordinates.predictors - dependents;
  const double* penalty = factorization.penalty.empty() ? nullptr : factorization.penalty.data();
  const auto entry = [&](Index t, Index j) -> double& {
    return t < dependents ? estimates.dependents(t, j) : estimates.targets(t - dependents, j);
  };

  const double contraction = contraction_bound(factorization, from_gram, gram_condition);
  // Rounding the coefficients to doubles brings back an error of this size.
  const double attainable = square(epsilon * basis.extremes.condition());
  Vector bounds(sizes.size()), step(rank), last_change(count, infinity);
  for (Index j = 0; j < length(bounds); ++j) bounds[j] = sizes[j].bound;
  const Matrix coefficients = Matrix::zeros(coordinates.predictors, count);

  for (int pass = 0; pass < max_passes; ++pass) {
    for (Index t = 0; t < count; ++t) {
      for (Index j = 0; j < rank; ++j) coefficients(basis.order[j], t) = entry(t, j);
    }
    const Residuals residuals = find_residuals(coefficients, targets, bounds.data(), penalty);
    bool finished = true, verified = true;
    for (Index t = 0; t < count; ++t) {
      for (Index j = 0; j < rank; ++j) {
        step[j] = factorization.is_idle(basis.order[j]) ? 0 : residuals.gradient(basis.order[j], t);
      }
      solve_lower(basis.lower, step.data());
      double squares = residuals.squares[t] - squared_norm(step.data(), rank);
      solve_lower_transposed(basis.lower, step.data());

      const ColumnSize& target = sizes[targets[t]];
      double change = 0, largest = target.centred, smallest = infinity, noise = square(target.noise);
      double penalised = penalty != nullptr ? penalty[targets[t]] : 0;
      for (Index j = first; j < rank; ++j) {
        const Index column = basis.order[j];
        const double before = entry(t, j), size = std::abs(before + step[j]) * sizes[column].centred;
        change = std::max(change, std::abs(step[j]) * sizes[column].centred);
        largest = std::max(largest, size), smallest = std::min(smallest, size);
        noise += square(before * sizes[column].noise);
        if (penalty != nullptr) {
          squares -= penalty[column] * step[j] * (2 * before + step[j]);
          penalised += penalty[column] * square(before);
        }
        if (coordinates.intercept) step[0] -= coordinates.shift[column] * step[j];
      }
      const double floor = std::max(4 * epsilon, attainable) * largest;
      const double wanted = t < dependents ? largest : std::max(smallest, smallest_polished * largest);
      // A step leaves rounding in proportion to its size, which the next one amplifies as it does the
      // coefficients'.
      const double inherited = last_change[t] < infinity ? attainable * last_change[t] : 0;
      const bool settled = change <= floor || contraction * change + inherited <=
                                                  std::max(epsilon * wanted, attainable * largest);
      if (!settled && !(change < 0.5 * last_change[t])) return false;
      for (Index j = 0; j < rank; ++j) entry(t, j) += step[j];
      last_change[t] = settled ? infinity : change;
      finished &= settled;
      if (t < dependents) {
        verified &= squares + penalised <= noise / 4;
        // More steps could not take away what is left.
        if (squares > noise + std::max(4 * contraction, 1e-6) * residuals.squares[t]) return false;
      } else {
        estimates.squares[t - dependents] = squares;
      }
    }
    if (finished) return verified;
  }
  return false;
}

}  // namespace fastls
