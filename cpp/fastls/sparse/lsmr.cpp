#include "fastls/sparse/lsmr.hpp"

#include <cmath>

#include "fastls/core/vectors.hpp"
#include "fastls/sparse/ranges.hpp"

namespace fastls {
namespace {

/// For a bundle of targets.
class Search {
 public:
  Search(const ScaledDesign& design, View targets, View probe, View z)
      : design_(design),
        probe_(probe),
        p_(z.rows),
        count_(z.cols),
        pass_(design.pass(count_, targets)),
        z_(z),
        v_(p_, count_),
        h_(p_, count_),
        h_bar_(p_, count_),
        u_damped_(length(design.damping), count_),
        noise_(p_, 1) {
    for_ranges(p_, double(1 + count_), [&](Index first, Index end) {
      for (const View vectors : std::initializer_list<View>{v_, h_, h_bar_, u_damped_}) {
        if (vectors.rows > 0) vectors.row_range(first, end - first).fill(0);
      }
      for (Index j = first; j < end; ++j)
        noise_.data[j] = design.problem.sizes[design.problem.feature_column(j)].noise * design.columns[j];
    });
    pass_.w().column_range(targets.cols, probe.cols).assign(probe);
  }

  /// Fills in the result for the targets from `first` on.
  void run(const LsmrLimits& limits, LsmrResult& result, Index first) {
    // Damping bounds the singular values that the search can miss. The bound is seldom reached, least of all
    // by columns in the user's units.
    const double leniency = limits.may_ease ? 16 : 3;
    const auto damping = [&](Index j) { return design_.columns[j] > 0 ? design_.damping[j] : infinity; };
    const double least_damping = is_damped() ? fold_indices(p_, 1, infinity, damping, smaller_of) : 0;
    PerVector keep = for_all_vectors(1);
    bidiagonalise(keep);
    for (Track& track : tracks_) track.recurrence = {track.alpha, track.beta};
    for (Index step = 0; result.dependent < 0; ++step) {
      for (Index t = 0; t < count_; ++t) keep[t] = -tracks_[t].alpha * reciprocal_or_0(tracks_[t].beta);
      update(keep);
      if (probe_.cols > 0 && !result.full_rank && has_recovered_probe())
        result.full_rank = result.converged[first + count_ - 1] = tracks_[count_ - 1].converged = true;
      bool finished = true, hopeless = false;
      for (Index t = 0; t < count_; ++t) {
        Track& track = tracks_[t];
        if (track.converged) continue;
        const double hidden_condition =
            result.full_rank ? result.condition : track.recurrence.matrix_norm / (leniency * least_damping);
        track.judge(limits, hidden_condition);
        if (track.converged && hidden_condition < infinity) {
          track.magnification = magnification(t), track.excess = infinity;
          track.judge(limits, hidden_condition);
        }
        result.residual_norms[first + t] = track.recurrence.residual_norm;
        result.gradient_norms[first + t] = std::abs(track.recurrence.zeta_bar);
        result.steps[first + t] = step, result.converged[first + t] = track.converged;

        finished &= track.converged;
        hopeless |= track.forecast_failure(step, limits.steps);
      }
      if (finished || step >= limits.steps || (hopeless && limits.hasty)) return;

      bidiagonalise(keep);
      for (Index t = 0; t < count_; ++t) {
        Track& track = tracks_[t];
        if (track.converged) continue;
        track.update = track.recurrence.advance(track.alpha, track.beta);
        // B takes h to a vector of norm rho.
        const double rho = track.recurrence.rho;
        track.condition =
            std::max(track.condition, track.recurrence.matrix_norm * std::sqrt(sums_[h_squares][t]) / rho);
        result.condition = std::max(result.condition, track.condition);
        track.noise_share += sums_[noise_squares][t] / square(rho);
        if (limits.watch_noise && track.noise_share > 1) result.dependent = noisiest_column(t);
      }
    }
  }

 private:
  enum { damped_squares, h_squares, noise_squares, v_squares, sum_count };
  using Sums = std::array<PerVector, sum_count>;

  bool is_damped() const { return u_damped_.rows > 0; }

  /// Totals what `body(first, buffer, sums)` adds for ranges of the columns, each as long as its buffer.
  template <class Body>
  Sums sum_over_columns(double cost, const Body& body) const {
    const auto sum = [&](Index first, Index end) {
      constexpr Index step = 512;
      const Matrix buffer(step, count_);
      Sums sums{};
      for (; first < end; first += step) body(first, buffer.row_range(0, std::min(step, end - first)), sums);
      return sums;
    };
    return fold_ranges(p_, cost * double(count_), sum, [](Sums total, const Sums& part) {
      for (int i = 0; i < sum_count; ++i) total[i] = added(total[i], part[i]);
      return total;
    });
  }

  /// u <- B v + keep u and v <- B'u / beta - beta v, of norms beta and alpha. Neither is normalised.
  void bidiagonalise(const PerVector& keep) {
    const PerVector squares = pass_.run(keep);
    for (Index t = 0; t < count_; ++t) tracks_[t].beta = std::sqrt(squares[t] + sums_[damped_squares][t]);
    const double cost = 0.4 + 0.1 * double(design_.problem.grouped_rows().runs);
    const Sums sums = sum_over_columns(cost, [&](Index first, View products, Sums& part) {
      pass_.get_products(first, products);
      const double *factors = design_.columns.data() + first,
                   *damping = is_damped() ? design_.damping.data() + first : nullptr;
      for (Index t = 0; t < count_; ++t) {
        if (tracks_[t].converged) continue;
        const Lanes beta = Lanes::all(tracks_[t].beta), unit = Lanes::all(reciprocal_or_0(tracks_[t].beta));
        double *v = &v_(first, t), *product = products.column(t),
               *below = damping ? &u_damped_(first, t) : nullptr;
        for_each_vector(products.rows, [&](Index j, auto load, auto store) FASTLS_INLINE_LAMBDA {
          Lanes sum = load(product + j) * load(factors + j);
          if (damping != nullptr) sum = multiply_add(load(below + j), load(damping + j), sum);
          store(v + j, multiply_subtract(sum, unit, beta * load(v + j)));
        });
        part[v_squares][t] += squared_norm(v, products.rows);
      }
    });
    for (Index t = 0; t < count_; ++t) tracks_[t].alpha = std::sqrt(sums[v_squares][t]);
  }

  /// Normalises v, takes the step, and does the part of the next product that needs no X.
  void update(const PerVector& keep) {
    sums_ = sum_over_columns(0.7, [&](Index first, View buffer, Sums& part) {
      const double *factors = design_.columns.data() + first, *noise = noise_.data + first;
      const double* damping = is_damped() ? design_.damping.data() + first : nullptr;
      for (Index t = 0; t < count_; ++t) {
        if (tracks_[t].converged) continue;
        const StepInLanes step(tracks_[t].update);
        const Lanes unit = Lanes::all(reciprocal_or_0(tracks_[t].alpha)), kept = Lanes::all(keep[t]);
        double *v = &v_(first, t), *h = &h_(first, t), *h_bar = &h_bar_(first, t), *z = &z_(first, t),
               *w = &pass_.w()(first, t);
        double* below = damping != nullptr ? &u_damped_(first, t) : nullptr;
        Lanes noises = Lanes::zero();
        for_each_vector(buffer.rows, [&](Index j, auto load, auto store) FASTLS_INLINE_LAMBDA {
          const Lanes next_v = load(v + j) * unit,
                      blur = step.take(next_v, v + j, h + j, h_bar + j, z + j, load, store) * load(noise + j);
          store(w + j, next_v * load(factors + j));
          if (damping != nullptr)
            store(below + j, multiply_add(next_v, load(damping + j), kept * load(below + j)));
          noises = multiply_add(blur, blur, noises);
        });

        part[h_squares][t] += squared_norm(h, buffer.rows), part[noise_squares][t] += noises.sum();
        if (damping != nullptr) part[damped_squares][t] += squared_norm(below, buffer.rows);
      }
    });
  }

  bool has_recovered_probe() const {
    // A probe has less than this along a given direction about once in as many times.
    constexpr double unseen = 1e-6;
    const Index t = count_ - 1;
    if (!(tracks_[t].recurrence.residual_norm < unseen * tracks_[t].recurrence.matrix_norm)) return false;
    const double* norms = &design_.problem.norm[design_.problem.feature_column(0)];
    const auto miss = [&](Index j) {
      return square((z_(j, t) * design_.columns[j] - probe_(j, 0)) * norms[j]);
    };
    return fold_indices(p_, 1, 0.0, miss) < square(unseen);
  }

  /// Errors fall on all the scaled columns alike, also on small ones that should get next to nothing.
  double magnification(Index t) const {
    const double* scales = &design_.problem.coordinates.scale[design_.problem.feature_column(0)];
    const auto size = [&](Index j) { return design_.columns[j] * scales[j]; };
    const double unit = 1 / fold_indices(p_, 1, 0.0, size, larger_of),
                 units = fold_indices(p_, 1, 0.0, [&](Index j) { return square(size(j) * unit); }),
                 coefficients =
                     fold_indices(p_, 1, 0.0, [&](Index j) { return square(size(j) * unit * z_(j, t)); });
    const Recurrence& sizes = tracks_[t].recurrence;
    return std::max(1.0, std::sqrt(units / (p_ * coefficients)) * sizes.target_norm / sizes.matrix_norm);
  }

  Index noisiest_column(Index t) const {
    Index noisiest = 0;
    for (Index j = 1; j < p_; ++j) {
      if (std::abs(h_(j, t)) * noise_.data[j] > std::abs(h_(noisiest, t)) * noise_.data[noisiest])
        noisiest = j;
    }
    return noisiest;
  }

  const ScaledDesign& design_;
  const View probe_;
  const Index p_, count_;
  FusedPass pass_;
  const View z_;
  const Matrix v_, h_, h_bar_, u_damped_, noise_;
  std::array<Track, max_bundle> tracks_;
  Sums sums_{};
};

}  // namespace

LsmrResult lsmr(const ScaledDesign& design, View targets, const LsmrLimits& limits, View probe) {
  const Index total = targets.cols + probe.cols;
  LsmrResult result{Matrix::zeros(design.problem.features(), total), Indices(total), Array<bool>(total),
                    Vector(total), Vector(total)};
  // From the last, since what the probe shows lets the others stop sooner.
  for (Index end = total; end > 0 && result.dependent < 0; end -= max_bundle) {
    if (limits.hasty && std::count(result.converged.begin(), result.converged.end(), true) < total - end)
      break;
    const Index first = std::max<Index>(end - max_bundle, 0);
    Search(design, targets.column_range(first, std::min(end, targets.cols) - first),
           end == total ? probe : View{}, result.z.column_range(first, end - first))
        .run(limits, result, first);
  }
  return result;
}

}  // namespace fastls
