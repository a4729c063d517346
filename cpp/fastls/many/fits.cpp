#include "fastls/many/fits.hpp"

namespace fastls {

void Fits::store(Index member, Index target, const Solution& solution, Index from) {
  if (!solution.has_answer()) return store_failure(member, target, solution.status, solution.nobs);
  const Index i = index(member, target);
  double* const out = coef_of(member, target);
  for (Index j = 0; j < features; ++j) out[j * targets] = solution.coef(j, from);
  intercept[i] = solution.intercept[from], rss[i] = solution.rss[from], r2[i] = solution.r2[from];
  nobs[i] = solution.nobs, status[i] = solution.status_of(from);
  if (rank != nullptr) rank[i] = solution.rank, cond[i] = solution.cond;
  if (optimality != nullptr) {
    optimality[i] = solution.optimality.empty() ? 0 : solution.optimality[from];
    n_iter[i] = solution.iterations_of(from);
  }
  if (errors != nullptr) {
    solution.uncertainty.write(from, errors + i * (parameters + Uncertainty::extras),
                               roots + i * parameters * parameters);
  }
  note(solution.method);
}

void Fits::store_failure(Index member, Index target, Status failure, Index rows) {
  const Index i = index(member, target);
  double* const out = coef_of(member, target);
  for (Index j = 0; j < features; ++j) out[j * targets] = not_a_number;
  intercept[i] = rss[i] = r2[i] = not_a_number;
  nobs[i] = rows, status[i] = failure;
  if (rank != nullptr) rank[i] = 0, cond[i] = not_a_number;
  if (optimality != nullptr) optimality[i] = not_a_number, n_iter[i] = 0;
  if (errors != nullptr) {
    const Index count = parameters + Uncertainty::extras;
    std::fill_n(errors + i * count, count, not_a_number);
    std::fill_n(roots + i * parameters * parameters, parameters * parameters, not_a_number);
  }
}

void Fits::note(Method ran) {
  for (Method last = method; last < ran && !method.compare_exchange_weak(last, ran);) {
  }
}

}  // namespace fastls
