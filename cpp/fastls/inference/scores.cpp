#include "fastls/inference/scores.hpp"

#include <cmath>

#include "fastls/core/products.hpp"
#include "fastls/core/vectors.hpp"
#include "fastls/factor/cholesky.hpp"
#include "fastls/inference/classical.hpp"
#include "fastls/inference/corrections.hpp"
#include "fastls/solve/graded.hpp"

namespace fastls {

Scores::Scores(const Packer& packer, const Factorization& factorization, const Solution& solution,
               Index target, CovarianceRequest::Kind kind)
    : packer_(packer),
      basis_(factorization.basis),
      target_column_(packer.coordinates.predictors + target),
      kind_(kind),
      coefficients_(packer.coordinates.predictors) {
  const Coordinates& coordinates = packer.coordinates;
  const Index first = coordinates.first_feature();
  const double scale = coordinates.scale[target_column_];
  for (Index j = first; j < coordinates.predictors; ++j) {
    const int exponent = std::ilogb(scale) - std::ilogb(coordinates.scale[j]);
    coefficients_[j] = std::ldexp(solution.coef(j - first, target), exponent);
  }
  if (coordinates.intercept) {
    // From the columns' sums: shifting the user's intercept would cancel where the means are large.
    double sum = basis_.lower(target_column_, 0);
    for (Index i = 1; i < coordinates.predictors; ++i)
      sum -= basis_.lower(i, 0) * coefficients_[basis_.order[i]];
    coefficients_[0] = sum / basis_.lower(0, 0);
  }
  reciprocal_deviation_ =
      std::sqrt(double(solution.nobs - columns())) / (solution.residual_norm[target] * scale);
  const double condition = working_condition(factorization);
  leverage_noise_ = std::min(
      64 * epsilon * (factorization.method == Method::cholesky ? square(condition) : condition), 1e-4);
}

Scores::Workspace Scores::workspace() const {
  return {Matrix(std::min(stripe_rows, packer_.rows()), length(coefficients_) + 1), {}};
}

void Scores::write(Index first, View out, Workspace& workspace) const {
  const Index predictors = length(coefficients_);
  for (Index done = 0; done < out.rows; done += stripe_rows) {
    const Stripe stripe = packer_.stripe(first + done, std::min(stripe_rows, out.rows - done));
    const View design = packer_.pack(stripe, 0, workspace.tile.column_range(0, predictors)),
               residuals = packer_.pack(stripe, target_column_, workspace.tile.column_range(predictors, 1)),
               part = out.row_range(done, stripe.count);
    add_product(residuals, -1, design, {coefficients_.data(), 1, 0});
    multiply(residuals.data, reciprocal_deviation_, residuals.rows);
    // A very heavy row has a leverage of 1, and nothing in its residual but rounding.
    if (adjusts_for_leverage() || packer_.census.weight_spread > stiff_weight_spread)
      divide_by_leverage(design, part, residuals.data, workspace.pinned);
    for (Index j = 0; j < part.cols; ++j) {
      const double *values = design.column(basis_.order[j]), *factors = residuals.data;
      double* scores = part.column(j);
      for_each_vector(part.rows, [=](Index i, auto load, auto store) {
        store(scores + i, load(values + i) * load(factors + i));
      });
    }
  }
}

void Scores::divide_by_leverage(View design, View scratch, double* residuals, Vector& pinned) const {
  for (Index j = 0; j < scratch.cols; ++j)
    std::copy_n(design.column(basis_.order[j]), scratch.rows, scratch.column(j));
  solve_lower_rows(basis_.triangle(), scratch);
  for_each_vector(scratch.rows, [&](Index i, auto load, auto store) {
    Lanes slack = Lanes::all(1);
    for (Index j = 0; j < scratch.cols; ++j) {
      const Lanes value = load(&scratch(i, j));
      slack = subtract_product(value, value, slack);
    }
    const Lanes noise = Lanes::all(leverage_noise_), is_pinned = slack < noise;
    const Lanes adjusted = adjust_for_leverage(kind_, load(residuals + i), slack);
    store(residuals + i, Lanes::select(is_pinned, Lanes::zero(), adjusted));
    if (!adjusts_for_leverage() || !is_pinned.any()) return;
    double slacks[Lanes::width];
    slack.store(slacks);
    for (int lane = 0; lane < Lanes::width; ++lane) {
      for (Index j = 0; j < scratch.cols && slacks[lane] < leverage_noise_; ++j)
        pinned.push_back(scratch(i + lane, j));
    }
  });
}

}  // namespace fastls
