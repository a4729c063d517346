#include "fastls/iterative/refine_on_rows.hpp"

#include "fastls/core/vectors.hpp"
#include "fastls/factor/cholesky.hpp"
#include "fastls/factor/householder.hpp"
#include "fastls/iterative/face.hpp"

namespace fastls {
namespace {

// A column of norm 1 that the others explain this well is dependent.
constexpr double dependent_pivot = 1e-12;

// The true optimum can have coefficients so large that their rounding alone spoils its optimality. It is
// taken all the same if its objective is lower by this share.
constexpr double least_progress = 1e-7;

class Refinement {
 public:
  explicit Refinement(Subproblem& problem) : problem_(problem), design_(problem.objective.design) {}

  void measure() { residual_ = problem_.refresh_from_rows(); }

  /// Returns whether any coefficient came to a kink or left one.
  bool step(double least_gain, double snap) {
    const Vector start = problem_.u;
    Indices members;
    for (Index i = 0; i < problem_.size(); ++i) {
      if (is_free(i, start[i])) members.push_back(i);
    }
    for (Index i = 0; i < problem_.size(); ++i) {
      if (is_newcomer(i, least_gain)) members.push_back(i);
    }
    Face face;
    Vector solved = factor(std::move(members), face);
    const Index free = drop_dependent(face, solved, [&](Index i) { return is_free(i, start[i]); });
    drop_newcomers_without_gain(face, solved, free);
    drop_dependent(face, solved, [](Index) { return true; });
    Array<Segment> segments;
    Vector slopes;
    for (const Index i : face.members()) slopes.push_back(segments.emplace_back(segment_of(i)).slope);
    solve_lower(face.lower(), slopes.data());
    add_multiple(solved.data(), -1, slopes.data(), face.size());
    double largest_ridge = 0;
    for (const Index i : face.members()) largest_ridge = std::max(largest_ridge, problem_.penalties[i].ridge);
    face.descend(std::move(solved), std::move(segments), problem_.u.data(), snap / (1 + largest_ridge));
    measure();

    for (Index i = 0; i < problem_.size(); ++i) {
      if (start[i] != problem_.u[i] && !(is_free(i, start[i]) && is_free(i, problem_.u[i]))) return true;
    }
    return false;
  }

  double objective() const {
    double total = squared_norm(residual_.data, design_.rows) / 2;
    for (Index i = 0; i < problem_.size(); ++i) total += problem_.penalties[i].value(problem_.u[i]);
    return total;
  }

  bool is_perfect() const {
    return squared_norm(residual_.data, design_.rows) <= square(4 * problem_.noise());
  }

  /// A free coefficient can be one if it was left out of a step as dependent.
  bool has_violators(double least_gain) const {
    const double harmless = problem_.harmless_gain();
    for (Index i = 0; i < problem_.size(); ++i) {
      if (is_newcomer(i, least_gain) || problem_.gain(i) > harmless) return true;
    }
    return false;
  }

 private:
  bool is_newcomer(Index i, double least_gain) const {
    return !is_free(i, problem_.u[i]) && problem_.gain(i) > least_gain &&
           design_.norm[problem_.columns[i]] > 0;
  }
  bool is_free(Index i, double u) const { return u != 0 && !problem_.penalties[i].at_kink(u); }

  Segment segment_of(Index i) const { return {problem_.penalties[i], problem_.u[i], problem_.products[i]}; }

  /// Of the leading members that are `chosen`. Returns how many of them are left.
  template <class Chosen>
  Index drop_dependent(Face& face, Vector& solved, const Chosen& chosen) {
    Index j = 0;
    while (j < face.size() && chosen(face.members()[j])) {
      if (std::abs(face.lower()(j, j)) > dependent_pivot) {
        ++j;
        continue;
      }
      const Index leaver = slide(face, j);
      face.remove(leaver, solved.data());
      j -= leaver < j;
    }
    return j;
  }

  /// The member at `last` depends on those before it, so they can move together and leave the fit as it is.
  /// If that lowers the penalty they do, until one meets a kink. Returns its position, or else `last`.
  Index slide(const Face& face, Index last) {
    const View lower = face.lower();
    const Indices& members = face.members();
    Vector step(last + 1, 1.0);
    for (Index j = 0; j < last; ++j) step[j] = -lower(last, j);
    solve_lower_transposed(lower.block(0, 0, last, last), step.data());
    double slope = 0, steepest = 0, weakest = 1;
    for (Index j = 0; j <= last; ++j) {
      const double own = segment_of(members[j]).slope;
      slope += own * step[j], steepest = std::max(steepest, std::abs(own));
      if (j < last) weakest = std::min(weakest, std::abs(lower(j, j)));
    }
    const double rounding = 64 * epsilon / weakest * std::sqrt(squared_norm(step.data(), last + 1));
    if (!(std::abs(slope) > rounding * steepest)) return last;
    multiply(step.data(), slope > 0 ? -1 : 1, last + 1);
    Index blocker = last;
    double distance = infinity;
    for (Index j = last; j >= 0; --j) {
      const double room = segment_of(members[j]).end(step[j]) - problem_.u[members[j]];
      if (std::abs(room) < distance * std::abs(step[j]) && std::abs(step[j]) > rounding)
        distance = std::abs(room / step[j]), blocker = j;
    }
    for (Index j = 0; j <= last && distance < infinity; ++j) {
      const Segment segment = segment_of(members[j]);
      double& value = problem_.u[members[j]];
      value = j == blocker ? segment.end(step[j])
                           : std::clamp(value + distance * step[j], segment.low, segment.high);
    }
    return blocker;
  }

  /// The factor's last rows give each newcomer's gain once the `free` coefficients have settled. Unlike a
  /// product with the residual, that keeps its digits when the column is nearly dependent.
  void drop_newcomers_without_gain(Face& face, Vector& solved, Index free) const {
    const View lower = face.lower();
    Vector slopes(free), pulls(face.size());
    for (Index j = 0; j < free; ++j) slopes[j] = segment_of(face.members()[j]).slope;
    solve_lower(lower.block(0, 0, free, free), slopes.data());
    for (Index j = 0; j < face.size(); ++j)
      add_multiple(&pulls[j], j < free ? slopes[j] : solved[j], &lower(j, j), face.size() - j);
    for (Index j = face.size() - 1; j >= free; --j) {
      const Index i = face.members()[j];
      const Segment segment = segment_of(i);
      if (problem_.u[i] == segment.end(pulls[j] - segment.slope)) face.remove(j, solved.data());
    }
  }

  /// Gives the face its members, and returns the residual's coordinates in their basis.
  Vector factor(Indices members, Face& face) const {
    const Index count = length(members);
    if (count == 0) return {};
    Indices set;
    const Matrix lower = Matrix::zeros(count + 1, count);
    for (Index j = 0; j < count; ++j) {
      set.push_back(problem_.columns[members[j]]);
      lower(j, j) = std::sqrt(problem_.penalties[members[j]].ridge);
      lower(count, j) = -lower(j, j) * problem_.u[members[j]];
    }
    constexpr Index stripe = 256;
    const Matrix storage(stripe, count + 1);
    for (Index first = 0; first < design_.rows; first += stripe) {
      const View tile = storage.row_range(0, std::min(stripe, design_.rows - first));
      design_.load(subset_of(set), first, tile.column_range(0, count));
      std::copy_n(residual_.data + first, tile.rows, tile.column(count));
      const View padded = storage.row_range(0, round_up(tile.rows, line_doubles));
      padded.row_range(tile.rows, padded.rows - tile.rows).fill(0);
      absorb(lower, padded);
    }
    Vector solved(count);
    for (Index j = 0; j < count; ++j) solved[j] = lower(count, j);
    face.adopt(std::move(members), lower.row_range(0, count));
    return solved;
  }

  Subproblem& problem_;
  const Design& design_;
  Matrix residual_;
};

}  // namespace

void refine_on_rows(Subproblem& problem, double goal) {
  const Design& design = problem.objective.design;
  const double dense_entries = double(design.rows) * double(problem.coefficients().support.size());
  if (problem.size() == 0 || dense_entries > std::max(design.entries, negligible_entries)) return;
  Refinement refinement(problem);
  refinement.measure();
  const Vector start = problem.u, start_products = problem.products;
  const double before = problem.optimality(), first_objective = refinement.objective();
  refinement.step(infinity, problem.snap(goal));
  // Where rounding hides a gain's sign, only a step can tell. Such steps may go in circles, so only a few
  // may fail to lower the objective.
  constexpr Index max_idle_rounds = 8, max_extra_rounds = 200;
  double lowest = refinement.objective();
  for (Index round = 0, idle = 0; round < max_extra_rounds + problem.size(); ++round) {
    const double least_gain = (idle < max_idle_rounds && !refinement.is_perfect() ? -4 : 4) * problem.noise();
    if (!refinement.has_violators(least_gain) || !refinement.step(least_gain, problem.snap(goal))) break;
    idle += !(refinement.objective() < (1 - least_progress) * lowest);
    lowest = std::min(lowest, refinement.objective());
  }
  const bool better = refinement.objective() < (1 - least_progress) * first_objective - square(goal);
  if (!better && !(problem.optimality() <= std::max(goal, before)))
    problem.u = start, problem.products = start_products;
}

}  // namespace fastls
