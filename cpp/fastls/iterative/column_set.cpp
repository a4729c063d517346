#include "fastls/iterative/column_set.hpp"

#include <atomic>

#include "fastls/core/parallel.hpp"

namespace fastls {
namespace {

// The set has room for this many columns beside the support, or for as many again.
constexpr Index min_spare = 64;
// A column within this share of its threshold is likely to cross it.
constexpr double margin = 0.1;

Index columns_per_task(const Design& design) { return std::max<Index>(512, ceil_div(design.features, 64)); }

}  // namespace

ColumnSet::ColumnSet(const Objective& objective, bool single)
    : objective_(objective),
      design_(objective.design),
      single_(single),
      problem_(gram_subproblem(objective)) {
  if (!design_.has_gram()) place_.assign(design_.features, -1), promise_.assign(design_.features, -infinity);
}

void ColumnSet::set_penalties(Objective::Level level) {
  for (Index i = 0; i < problem_->size(); ++i)
    problem_->penalties[i] = objective_.penalty(problem_->columns[i], level);
}

void ColumnSet::spread(const Sparse& u) {
  std::fill(problem_->u.begin(), problem_->u.end(), 0.0);
  for (Index i = 0; i < length(u.support); ++i)
    problem_->u[place_.empty() ? u.support[i] : place_[u.support[i]]] = u.values[i];
}

bool ColumnSet::widen(Objective::Level level) {
  // A triangle has two rows more than features.
  if (design_.features < design_.nobs - 1 || design_.features + 2 < design_.rows) return false;
  // A small support is quick to refine on its rows, which keeps two more digits.
  const double faint = outgrown_ || 2 * support_ > design_.rows ? 1e-9 : 1e-11;
  Index hidden = 0, penalised = 0;
  for (const Penalty& penalty : problem_->penalties)
    hidden += penalty.threshold > 0 && penalty.threshold + penalty.ridge < faint,
        penalised += penalty.threshold + penalty.ridge > 0;
  if (2 * hidden <= penalised || shrinking_ || std::exchange(widened_, true)) return false;
  Indices all = problem_->columns;
  for (Index j = 0; j < length(place_); ++j) {
    if (place_[j] < 0 && design_.norm[j] > 0) place_[j] = length(all), all.push_back(j);
  }
  const Sparse u = problem_->coefficients();
  problem_ = dual_subproblem(objective_), outgrown_ = true;
  problem_->admit(all, {});
  set_penalties(level), spread(u), problem_->refresh();
  return true;
}

bool ColumnSet::change_form() {
  if ((shrinking_ = problem_->must_shrink())) return false;
  std::unique_ptr<Subproblem> next = problem_->successor();
  if (next == nullptr) return false;
  if (next->size() == 0) next->admit(problem_->columns, {});
  next->penalties = problem_->penalties, next->u = problem_->u;
  problem_ = std::move(next), problem_->refresh();
  sweeps_failed_ = true, outgrown_ = !problem_->is_on_gram();
  return true;
}

Outsiders ColumnSet::survey(Objective::Level level, const double* products) {
  const Index step = columns_per_task(design_);
  const double least = objective_.options.tol / 2;
  Array<Outsiders> parts(ceil_div(design_.features, step));
  promising_.resize(parts.size());
  parallel_ranges(design_.features, step, 64.0 * design_.features, [&](Index first, Index count) {
    Outsiders found;
    for (Index j = first; j < first + count; ++j) {
      if (std::abs(products[j]) < (1 - margin) * objective_.threshold(j, level)) continue;
      const Penalty penalty = objective_.penalty(j, level);
      const double gain = penalty.gain(0, products[j]);
      if (gain > -margin * penalty.threshold && design_.norm[j] > 0) {
        if (promise_[j] == -infinity) promising_[first / step].push_back(j);
        promise_[j] = std::max(promise_[j], gain);
      }
      if (place_[j] < 0) found.count += gain > least, found.violation = worse(found.violation, gain);
    }
    parts[first / step] = found;
  });
  Outsiders all;
  for (const Outsiders& part : parts) all = {all.count + part.count, worse(all.violation, part.violation)};
  return all;
}

void ColumnSet::forget_promises() {
  for (Indices& part : promising_) {
    for (const Index j : part) promise_[j] = -infinity;
    part.clear();
  }
}

Indices ColumnSet::doubtful(Objective::Level level, const double* products, double drift, Index limit) const {
  const Index step = columns_per_task(design_);
  Array<Indices> parts(ceil_div(design_.features, step));
  std::atomic<Index> total{0};
  parallel_ranges(design_.features, step, 64.0 * design_.features, [&](Index first, Index count) {
    if (total > limit) return;
    Indices& found = parts[first / step];
    for (Index j = first; j < first + count; ++j) {
      if (std::abs(products[j]) + drift < objective_.threshold(j, level)) continue;
      if (place_[j] < 0 && design_.norm[j] > 0 &&
          !(objective_.penalty(j, level).gain(0, products[j]) < -drift))
        found.push_back(j);
    }
    total += length(found);
  });
  Indices all;
  for (const Indices& part : parts) all.insert(all.end(), part.begin(), part.end());
  return all;
}

bool ColumnSet::is_nearly_all(Index size) const {
  const bool tall = !design_.sweeps && design_.features <= design_.rows;
  return tall && single_ && 10 * size > 9 * design_.features;
}

Indices ColumnSet::most_promising(Index room, bool only_violators_count) const {
  Array<std::pair<double, Index>> found;
  Index violators = 0;
  for (const Indices& part : promising_) {
    for (const Index j : part) {
      if (promise_[j] < infinity) found.emplace_back(-promise_[j], j), violators += found.back().first < 0;
    }
  }
  // Few violators show that the answer is near, and will not draw in many of those that are close.
  if (only_violators_count) room = std::min(room, min_spare + 2 * violators);
  Indices best(std::min(room, length(found)));
  const auto end = found.begin() + length(best);
  // A heap turns most of a long list away with one comparison.
  16 * room < length(found) ? std::partial_sort(found.begin(), end, found.end())
                            : std::nth_element(found.begin(), end, found.end());
  for (Index i = 0; i < length(best); ++i) best[i] = found[i].second;
  return best;
}

void ColumnSet::choose(const Array<const Sparse*>& used, Objective::Level level) {
  Indices wanted;
  const auto want = [&](Index j) {
    if (promise_[j] < infinity) promise_[j] = infinity, wanted.push_back(j);
  };
  if (problem_->size() == 0 && !design_.likely.empty()) {
    forget_promises();
    for (const Index j : design_.likely) want(j);
  }
  for (const Sparse* u : used) {
    for (const Index j : u->support) want(j);
  }
  support_ = length(wanted);
  Index room = std::max(min_spare, is_crowded(support_) ? 3 * support_ : support_);
  if (std::exchange(shrinking_, false)) start_anew(gram_subproblem(objective_)), sweeps_failed_ = true;
  if (design_.sweeps && is_rescued() && level.root_ridge == 0)
    room = std::max(min_spare, shrunk_order(support_) - support_);
  const bool all_free = level.threshold == 0 && objective_.options.lower == nullptr;
  if (is_nearly_all(support_ + room) && is_nearly_all(support_ + length(most_promising(room, false)))) {
    room = design_.features;
    for (Index j = 0; j < design_.features; ++j) {
      if (design_.norm[j] > 0) want(j);
    }
  }
  for (const Index j : most_promising(all_free ? design_.features : room, single_ && !all_free)) want(j);
  if (!outgrown_ && outgrows_gram(wanted, all_free, level))
    start_anew(design_.sweeps ? sweeping_subproblem(objective_) : dual_subproblem(objective_));
  admit(wanted, support_ + room);
  for (const Index j : wanted) promise_[j] = -infinity;
  forget_promises();
}

void ColumnSet::start_anew(std::unique_ptr<Subproblem> empty) {
  problem_ = std::move(empty), outgrown_ = !problem_->is_on_gram();
  std::fill(place_.begin(), place_.end(), -1);
}

void ColumnSet::admit(const Indices& wanted, Index capacity) {
  Indices newcomers, vacated;
  for (const Index j : wanted) {
    if (place_[j] < 0) newcomers.push_back(j);
  }
  std::sort(newcomers.begin(), newcomers.end());
  const Index excess = std::min(problem_->size() + length(newcomers) - capacity, length(newcomers));
  for (Index i = 0; i < problem_->size() && length(vacated) < excess; ++i) {
    if (promise_[problem_->columns[i]] < infinity) vacated.push_back(i), place_[problem_->columns[i]] = -1;
  }
  problem_->admit(newcomers, vacated);
  for (Index i = 0; i < problem_->size(); ++i) place_[problem_->columns[i]] = i;
}

bool ColumnSet::has_ridges(Subset set, Objective::Level level, double least) const {
  Index weak = 0;
  for (Index i = 0; i < set.count; ++i) weak += objective_.penalty(set[i], level).ridge < least;
  return 8 * weak < set.count;
}

bool ColumnSet::outgrows_gram(const Indices& wanted, bool all_free, Objective::Level level) const {
  constexpr Index min_limit = 256, sparse_limit = 512, ridged_limit = 192;
  const Index support = all_free ? length(wanted) : support_;
  if (design_.sweeps && sweeps_failed_)
    return length(wanted) > (level.root_ridge > 0 ? max_sparse_order : max_shrunk_order);
  // A set that grows fast is about to be mostly in use.
  if (design_.sweeps) return (length(wanted) > 3 * support ? 3 * support : support) > sparse_limit;
  if (support > std::max(2 * design_.rows, min_limit)) return true;
  // Along a path the factor of a Gram is cheap to keep up, and the ridge will weaken.
  const Index expected = single_ ? std::min(length(wanted), 3 * support) : support;
  // A ridge keeps the dual well conditioned.
  constexpr double some_ridge = 0.01;
  return support > ridged_limit && 2 * expected > 3 * design_.rows &&
         has_ridges(subset_of(wanted), level, some_ridge);
}

}  // namespace fastls
