#include "fastls/many/lane_results.hpp"

#include <cmath>

namespace fastls {
namespace {

void store_uncertainty(const LaneResults& results, const double* lane, Index target, Index index) {
  const auto at = [lane](Index field) { return lane[field * lane_count]; };
  const Index size = results.fits.parameters;
  double *const errors = results.fits.errors + index * (size + Uncertainty::extras), *const root =
                                                                                         results.fits.roots +
                                                                                         index * size * size;
  const double freedom = at(LaneResults::nobs) - double(size);
  const double sigma = freedom > 0 ? at(results.residual_norm(target)) / std::sqrt(freedom) : not_a_number;
  for (Index i = 0; i < size; ++i) errors[i] = sigma * at(results.root_norms() + i);
  errors[size + Uncertainty::sigma] = sigma;
  errors[size + Uncertainty::degrees_of_freedom] = at(results.test_freedom());
  errors[size + Uncertainty::rank] = double(size);
  for (Index i = 0; i < size * size; ++i) root[i] = at(results.root() + i);
}

}  // namespace

LaneResults::LaneResults(Fits& destination, Index lane_targets)
    : fits(destination),
      targets(lane_targets),
      size(fits.errors != nullptr ? residual_norm(targets) : root()) {}

void LaneResults::score(Lanes* record, Index target, Lanes total, Lanes squares) const {
  const Lanes residual = record[rss(target)], one = Lanes::all(1);
  const Lanes fitted = unless(Lanes::all(square(64 * epsilon)) * squares < residual, one);
  record[r2(target)] = Lanes::select(is_positive(total), one - residual / total, fitted);
}

void LaneResults::measure_root(Lanes* record) const {
  const Index count = fits.parameters;
  for (Index i = 0; i < count; ++i) {
    Lanes squares = Lanes::zero();
    for (Index j = i; j < count; ++j)
      squares += record[root() + i + j * count] * record[root() + i + j * count];
    record[root_norms() + i] = square_root(squares);
  }
  record[test_freedom()] = record[nobs] - Lanes::all(double(count));
  for (Index t = 0; t < targets; ++t) record[residual_norm(t)] = square_root(record[rss(t)]);
}

void LaneResults::store(const double* lane, Index step, Rows members, const Index* first_targets,
                        Index target_step) const {
  const Index features = fits.features, all_targets = fits.targets;
  const bool has_intercept = fits.parameters > features;
  for (Index i = 0; i < members.count; ++i, lane += step) {
    const auto at = [lane](Index field) { return lane[field * lane_count]; };
    if (at(trusted) == 0) continue;
    for (Index t = 0; t < targets; ++t) {
      const Index member = members[i], target = first_targets[i * target_step] + t,
                  index = fits.index(member, target);
      double* const out = fits.coef_of(member, target);
      // Adding 0 turns -0 into 0.
      for (Index j = 0; j < features; ++j) out[j * all_targets] = at(coef(t) + j) + 0.0;
      if (has_intercept) fits.intercept[index] = at(intercept(t));
      fits.rss[index] = at(rss(t)), fits.r2[index] = at(r2(t)), fits.nobs[index] = Index(at(nobs));
      if (fits.rank != nullptr) fits.rank[index] = Index(at(rank)), fits.cond[index] = at(cond);
      if (fits.errors != nullptr) store_uncertainty(*this, lane, t, index);
    }
  }
}

}  // namespace fastls
