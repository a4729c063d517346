#include "fastls/iterative/subproblem.hpp"

#include "fastls/core/vectors.hpp"

namespace fastls {

void Subproblem::admit(const Indices& newcomers, const Indices& vacated) {
  for (Index i = 0; i < length(vacated); ++i) columns[vacated[i]] = newcomers[i];
  columns.insert(columns.end(), newcomers.begin() + length(vacated), newcomers.end());
  penalties.resize(size()), u.resize(size()), products.resize(size());
}

double Subproblem::optimality() const {
  double worst = 0;
  for (Index i = 0; i < size(); ++i) worst = worse(worst, gain(i));
  return worst;
}

bool Subproblem::fits_shrunk() const {
  const auto has_ridge = [](const Penalty& penalty) { return penalty.ridge > 0; };
  return 16 * support() < 15 * max_shrunk_order &&
         std::none_of(penalties.begin(), penalties.end(), has_ridge);
}

double Subproblem::noise() const { return 4 * epsilon * std::sqrt(1 + squared_norm(u.data(), size())); }

double Subproblem::distance_from(const Vector& earlier_u, const Vector& earlier_products) const {
  double squares = 0;
  const double error = harmless_gain();
  for (Index i = 0; i < size(); ++i)
    squares +=
        (u[i] - earlier_u[i]) * (earlier_products[i] - products[i]) + std::abs(u[i] - earlier_u[i]) * error;
  return std::sqrt(squares);
}

double exact_goal(double tol, double squares, const Array<Penalty>& penalties, double ridged_error,
                  double floor) {
  constexpr double usual_residual = 0.03;
  double goal = tol * std::sqrt(squares) / usual_residual;
  for (const Penalty& penalty : penalties) {
    if (penalty.ridge > 0) goal = std::min(goal, ridged_error * penalty.ridge);
  }
  return std::min(tol, std::max(goal, floor));
}

Sparse Subproblem::coefficients() const {
  Sparse found;
  found.support.reserve(size()), found.values.reserve(size());
  for (Index i = 0; i < size(); ++i) found.add(columns[i], u[i]);
  return found;
}

Matrix Subproblem::refresh_from_rows() {
  Matrix residual = objective.residual(coefficients());
  if (size() > 0) objective.design.correlate(subset_of(columns), residual, as_column(products));
  return residual;
}

}  // namespace fastls
