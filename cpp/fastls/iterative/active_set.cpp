/// The subproblem on a Gram. Coordinate descent finds roughly which coefficients are free. Then each
/// round frees those that violate the KKT conditions most, and steps to the minimum over all the free.
/// The objective falls in every round, so no support comes twice.
#include <numeric>

#include "fastls/core/vectors.hpp"
#include "fastls/factor/cholesky.hpp"
#include "fastls/iterative/coarse_sweeps.hpp"
#include "fastls/iterative/face.hpp"
#include "fastls/iterative/matrix_vector.hpp"
#include "fastls/iterative/refine_on_rows.hpp"
#include "fastls/iterative/subproblem.hpp"

namespace fastls {
namespace {

// Below these, a Gram gives coefficients to fewer than 9 digits, or hides rows of small weight.
constexpr double doubtful_pivot = 1e-7, doubtful_squares = 1e-8;

// Up to this size, a few Newton steps take less time than sweeps would.
constexpr Index max_unswept = 24;

// With a stale factor, steps that meet a kink need not lower the objective, so they could go on for ever.
constexpr Index max_stale_rounds = 6;
// Its first step may miss by this share, since another follows.
constexpr double rough_share = 3e-2;

class GramSubproblem final : public Subproblem {
 public:
  explicit GramSubproblem(const Objective& of) : Subproblem(of) {
    if (!of.design.has_gram()) return;
    Indices all(of.design.features);
    std::iota(all.begin(), all.end(), 0);
    Subproblem::admit(all, {});
    gram_ = of.design.gram;
  }

  void admit(const Indices& newcomers, const Indices& vacated) override {
    if (newcomers.empty()) return;
    const Index before = size(), added = length(newcomers);
    Array<char> kept(before, true);
    for (const Index place : vacated) kept[place] = false;
    face_.retain(kept, penalties.data());
    Subproblem::admit(newcomers, vacated);
    if (size() > storage_.cols) {
      const Index capacity = std::min(with_headroom(size()), objective.design.features);
      Matrix larger(capacity, capacity);
      for_each_column(gram_, [&](Index j) { std::copy_n(gram_.column(j), before, larger.column(j)); });
      storage_ = std::move(larger);
    }
    gram_ = storage_.block(0, 0, size(), size());

    Indices places, set;
    for (Index i = 0; i < before; ++i) {
      if (kept[i]) places.push_back(i);
    }
    const Index known = length(places);
    places.insert(places.end(), vacated.begin(), vacated.end());
    for (Index i = before; i < size(); ++i) places.push_back(i);
    for (const Index place : places) set.push_back(columns[place]);
    require_squares(size(), objective.options.method == Method::admm ? 2 : 1);
    const Matrix found(added, size());
    for_each_column(found, [&](Index j) { std::fill_n(found.column(j), added, 0.0); });
    objective.design.products(subset_of(set), known, found);
    scatter(found, places);
    shift_ = 0;
  }

  void refresh() override {
    Sparse nonzero;
    nonzero.support.reserve(size()), nonzero.values.reserve(size());
    for (Index i = 0; i < size(); ++i) products[i] = linear(i), nonzero.add(i, u[i]);
    subtract_columns(products.data(), gram_, nonzero);
  }

  void approach(double goal, Tally& tally) override {
    if (size() > max_unswept && optimality() > goal && !tally.spent())
      sweep_coarsely(*this, gram_, goal, tally);
  }

  void finish(double goal, bool exact, Tally& tally) override {
    if (tally.spent() || (!exact && optimality() <= goal)) return;
    free_all_between_kinks();
    double reached = optimality(), best = infinity;
    for (Index round = 0, stalls = 0; stalls < 3 && !tally.spent(); ++round) {
      if (round == max_stale_rounds && face_.is_stale(penalties.data()))
        face_.clear(), free_all_between_kinks();
      // After a change of penalty, most violations vanish once the free coefficients have followed it.
      const Vector start = u;
      const double blur = 16 * std::max(noise(), reached);
      const bool changed = take_newton_steps(start, round > 0 || face_.size() == 0, goal);
      // A forced pivot can send the coefficients so far that their rounding hides more than was gained.
      const bool astray = !(noise() <= blur);
      if (astray) u = start, refresh(), face_.clear();
      tally.record(reached = optimality());
      if (astray) break;
      const bool inexact = round == 0 || (changed && reached > std::max(goal / 4, noise()));
      if (inexact && face_.is_stale(penalties.data())) continue;
      if (reached <= goal || !(reached < infinity)) break;
      stalls = reached < best / 2 || (changed && reached > 16 * noise()) ? 0 : stalls + 1;
      best = std::min(best, reached);
    }
    if (exact && (!tally.spent() || optimality() <= goal) && is_doubtful()) {
      refine_on_rows(*this, goal);
      tally.amend(optimality());
    }
  }

  bool is_on_gram() const override { return true; }

  double coherence() const override {
    const Index step = ceil_div(size(), 32);
    double sum = 0;
    for (Index j = 0; j < size(); j += step) {
      for (Index i = 0; i < size(); ++i) sum += i != j ? std::abs(gram_(i, j)) : 0;
    }
    return sum / double(size() * ceil_div(size(), step));
  }

  void solve_shifted(double rho, double* x) override {
    if (rho != shift_) {
      shifted_ = Matrix::copy_of(gram_);
      // Rounding can make a singular Gram indefinite by this much.
      for (Index i = 0; i < size(); ++i) shifted_(i, i) += std::max(rho, 1e-10);
      cholesky(shifted_, Vector(size()).data());
      shift_ = rho;
    }
    substitute_forward(shifted_, x);
    substitute_backward(shifted_, x);
  }

 private:
  double linear(Index i) const { return objective.design.correlations(columns[i], objective.target); }
  bool is_between_kinks(Index i) const { return u[i] != 0 && !penalties[i].at_kink(u[i]); }

  /// `found` has the lower trapezoid of the last of `places` against all of them.
  void scatter(View found, const Indices& places) {
    const Index added = found.rows, known = size() - added;
    for_each_column(found, [&](Index j) {
      double* column = gram_.column(places[j]);
      for (Index i = std::max<Index>(j - known, 0); i < added; ++i) column[places[known + i]] = found(i, j);
    });
    parallel_ranges(added, line_doubles, 16.0 * added * size(), [&](Index first, Index count) {
      for (Index j = 0; j < known + first + count; ++j) {
        for (Index i = std::max(first, j - known + 1); i < first + count; ++i)
          gram_(places[j], places[known + i]) = found(i, j);
      }
    });
  }

  Array<char> membership() const {
    Array<char> is_member(size());
    for (const Index i : face_.members()) is_member[i] = true;
    return is_member;
  }

  void free_all_between_kinks() {
    Array<char> wanted(size());
    for (Index i = 0; i < size(); ++i) wanted[i] = is_between_kinks(i);
    face_.retain(wanted, penalties.data());
    for (const Index i : face_.members()) wanted[i] = false;
    Indices newcomers;
    newcomers.reserve(size());
    for (Index i = 0; i < size(); ++i) {
      if (wanted[i]) newcomers.push_back(i);
    }
    // Small coefficients are the likeliest to leave, which is cheap at the end of the factor.
    std::sort(newcomers.begin(), newcomers.end(),
              [&](Index a, Index b) { return std::abs(u[a]) > std::abs(u[b]); });
    face_.add(newcomers, gram_, penalties.data(), false);
  }

  void free_violators(double goal) {
    const Array<char> is_member = membership();
    const double least_gain = std::max(goal / 4, noise());
    Array<std::pair<double, Index>> violators;
    violators.reserve(size());
    bool has_ridge = false;
    for (Index i = 0; i < size(); ++i) {
      if (is_member[i] || !(gain(i) > least_gain)) continue;
      violators.emplace_back(-gain(i), i);
      has_ridge |= penalties[i].ridge > 0;
    }
    const Index rank_left = has_ridge ? size() : std::max<Index>(objective.design.nobs - face_.size(), 1);
    const Index count = std::min({length(violators), rank_left, max_unswept + face_.size() / 2});
    std::partial_sort(violators.begin(), violators.begin() + count, violators.end());
    Indices newcomers(count);
    for (Index i = 0; i < count; ++i) newcomers[i] = violators[i].second;
    face_.add(newcomers, gram_, penalties.data(), true);
  }

  /// Returns whether the free coefficients are now others.
  bool take_newton_steps(const Vector& start, bool with_violators, double goal) {
    const Indices before = face_.members();
    if (with_violators) free_violators(goal);
    Vector solved(face_.size());
    Array<Segment> segments;
    segments.reserve(face_.size());
    for (Index position = 0; position < face_.size(); ++position) {
      const Index i = face_.members()[position];
      const Segment& segment = segments.emplace_back(penalties[i], u[i], products[i]);
      solved[position] = products[i] - penalties[i].ridge * u[i] - segment.slope;
    }
    substitute_forward(face_.lower(), solved.data());
    if (face_.is_stale(penalties.data())) {
      const double needed = with_violators ? std::max(goal / 16, noise()) / optimality() : 1;
      face_.correct(solved, penalties.data(), std::min(needed, rough_share));
    }
    face_.descend(std::move(solved), std::move(segments), u.data(), snap(goal));
    refresh();
    bool changed = before != face_.members();
    for (Index i = 0; i < size() && !changed; ++i) changed = u[i] != start[i] && penalties[i].at_kink(u[i]);
    return changed;
  }

  bool is_doubtful() const {
    double squares = objective.target_squares(), terms = squares;
    Index between = 0;
    const double least_gain = harmless_gain();
    for (Index i = 0; i < size(); ++i) {
      squares -= u[i] * (linear(i) + products[i]), terms += square(u[i]);
      between += is_between_kinks(i);
      if (!is_between_kinks(i) && gain(i) > least_gain) return true;
    }
    return squares < doubtful_squares * terms || between > face_.size() ||
           face_.weakest_pivot() < doubtful_pivot;
  }

  Matrix storage_;
  View gram_;
  Face face_;
  Matrix shifted_;
  double shift_ = 0;
};

}  // namespace

std::unique_ptr<Subproblem> gram_subproblem(const Objective& objective) {
  return std::make_unique<GramSubproblem>(objective);
}

}  // namespace fastls
