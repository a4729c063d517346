#include "fastls/many/decayed_errors.hpp"

#include <cmath>

#include "fastls/many/history.hpp"

namespace fastls {
namespace {

// A standard error is NaN if rounding could move its square by this share.
constexpr double max_doubt = 1e-3;
// A summary loses entries below this, whose squares underflow.
constexpr double least_entry = 1e-140;

/// The sums of the decay and of its square, over the rows that are present.
template <class Number>
struct DecaySums {
  Number first, second;

  void advance(Number decay, Number present) {
    first = first * decay + present, second = second * (decay * decay) + present;
  }
};

/// For each series, those before each of its segments.
Array<Array<DecaySums<double>>> sums_before_segments(const RollingPlan& plan, const Fits& fits) {
  Array<Array<DecaySums<double>>> starts(plan.series.size());
  parallel_for(length(starts), 32.0 * plan.data.rows.count, [&](Index series) {
    const Rows rows = plan.series[series];
    DecaySums<double> sums{};
    for (Index first = 0, seen = 0; first < rows.count; first += plan.step) {
      starts[series].push_back(sums);
      for (Index i = first; i < std::min(first + plan.step, rows.count); ++i) {
        const Index nobs = fits.nobs[fits.index(rows[i], plan.first_target)];
        sums.advance(plan.decay, nobs > std::exchange(seen, nobs));
      }
    }
  });
  return starts;
}

/// Turns a root F of A^-1 into one of A^-1 B A^-1, in each lane. With R'R = B, that is F times a root of
/// the product of R F with itself.
class RootCorrector {
 public:
  RootCorrector(const RollingPlan& plan, Fits& fits)
      : plan_(plan),
        fits_(fits),
        size_(fits.parameters),
        first_(size_ - fits.features),
        units_(size_),
        root_(size_ * size_),
        products_((fits.features + 1) * size_),
        entries_(LaneTriangle::size(size_, size_)),
        noise_(size_),
        norms_(size_) {
    for (Index i = 0; i < size_; ++i)
      units_[i] = plan.coordinates.scale[i + 1 - first_] * std::sqrt(plan.coordinates.weight_scale);
  }

  /// Of the windows that end at these rows of the table, or at none where that is negative.
  void run(const Index* rows, const LaneSummary& squared, const DecaySums<Lanes>& sums) {
    gather(rows);
    multiply(squared);
    const Lanes trace = mix(squared), residual_weight = sums.first - trace;
    Lanes doubt = Lanes::zero();
    for (Index j = 0; j < size_; ++j) doubt += Lanes::select(is_lost(j), Lanes::zero(), noise_[j]);
    const Lanes known = doubt * sums.first < Lanes::all(square(max_doubt)) * residual_weight;
    const Lanes divisor = Lanes::select(known, residual_weight, Lanes::all(not_a_number));
    const Lanes effective_rows = sums.first * sums.first / sums.second;
    for (int lane = 0; lane < lane_count; ++lane) {
      for (Index t = 0; t < plan_.data.y.cols && rows[lane] >= 0; ++t)
        store(fits_.index(rows[lane], plan_.first_target + t), lane, divisor, effective_rows);
    }
  }

 private:
  double* errors_of(Index fit) const { return fits_.errors + fit * (size_ + Uncertainty::extras); }
  /// 0 for a fit that failed.
  Index rank_of(Index fit) const { return Index(std::fmax(errors_of(fit)[size_ + Uncertainty::rank], 0)); }
  Lanes* column(Index j) const { return &root_[j * size_]; }
  Lanes is_lost(Index j) const { return unless(noise_[j] < Lanes::all(max_doubt), every_lane()); }

  void gather(const Index* rows) const {
    std::fill_n(root_.data(), size_ * size_, Lanes::zero());
    for (int lane = 0; lane < lane_count; ++lane) {
      if (rows[lane] < 0) continue;
      const Index fit = fits_.index(rows[lane], plan_.first_target);
      const double* const root = fits_.roots + fit * size_ * size_;
      for (Index i = 0, end = rank_of(fit) * size_; i < end; ++i) scalars(&root_[i])[lane] = root[i];
    }
  }

  /// Sets the rows of R F, less the roots of their weights, and the square of each column's rounding.
  /// That is large in a direction that only long-faded rows tell apart, where the column is near 0.
  void multiply(const LaneSummary& squared) const {
    const LaneTriangle triangle = squared.triangle();
    const Index features = fits_.features;
    for (Index j = 0; j < size_; ++j) {
      Lanes* const values = norms_.data();
      for (Index i = 0; i < size_; ++i) values[i] = column(j)[i] * Lanes::all(1 / units_[i]);
      Lanes noise = Lanes::zero();
      const auto set = [&](Index row, Lanes weight, Lanes sum, const Lanes* factors, Index from) {
        Lanes terms = magnitude(sum);
        for (Index k = from; k < features; ++k) {
          const Lanes term = factors[k] * values[first_ + k];
          sum += term, terms += magnitude(term);
        }
        products_[row * size_ + j] = sum, noise = multiply_add(weight * terms, terms, noise);
      };
      set(features, squared.total_weight(), first_ ? values[0] : Lanes::zero(), squared.means(), 0);
      for (Index i = 0; i < features; ++i)
        set(i, triangle.row(i)[i], values[first_ + i], triangle.row(i), i + 1);
      noise_[j] = noise * Lanes::all(square(4 * epsilon));
      for (Index i = 0; i < size_; ++i) noise_[j] += values[i] * values[i] * Lanes::all(square(least_entry));
      for (Index i = 0; i <= features; ++i)
        products_[i * size_ + j] = unless(is_lost(j), products_[i * size_ + j]);
    }
  }

  /// Sets the new root and the norms of its rows, and returns trace(A^-1 B).
  Lanes mix(const LaneSummary& squared) const {
    const LaneTriangle mixer{{entries_.data(), size_, size_}};
    std::fill_n(mixer.entries, LaneTriangle::size(size_, size_), Lanes::zero());
    for (Index i = 0; i < fits_.features; ++i)
      mixer.absorb(&products_[i * size_], squared.triangle().row(i)[i]);
    mixer.absorb(&products_[fits_.features * size_], squared.total_weight());
    Lanes trace = Lanes::zero();
    for (Index j = 0; j < size_; ++j) {
      Lanes* const u = mixer.row(j);
      trace += u[j], u[j] = square_root(u[j]);
      for (Index k = j + 1; k < size_; ++k) u[k] = u[k] * u[j], trace = multiply_add(u[k], u[k], trace);
    }
    for (Index i = 0; i < size_; ++i) {
      Lanes squares = Lanes::zero(), doubt = squares;
      const Lanes inverse_unit = Lanes::all(1 / units_[i]);
      for (Index j = 0; j < size_; ++j) {
        const Lanes old = column(j)[i] * inverse_unit;
        doubt = multiply_add(old * old, Lanes::select(is_lost(j), Lanes::all(1), noise_[j]), doubt);
        Lanes sum = Lanes::zero();
        for (Index k = j; k < size_; ++k) sum = multiply_add(mixer.row(j)[k], column(k)[i], sum);
        column(j)[i] = sum, sum = sum * inverse_unit;
        squares = multiply_add(sum, sum, squares);
      }
      norms_[i] = Lanes::select(doubt < Lanes::all(max_doubt) * squares,
                                square_root(squares) * Lanes::all(units_[i]), Lanes::all(not_a_number));
    }
    return trace;
  }

  void store(Index fit, int lane, Lanes divisor, Lanes effective_rows) const {
    double *const errors = errors_of(fit), *const root = fits_.roots + fit * size_ * size_;
    double &sigma = errors[size_ + Uncertainty::sigma],
           &freedom = errors[size_ + Uncertainty::degrees_of_freedom];
    if (!(freedom > 0)) return;
    sigma *= std::sqrt(freedom / lane_of(divisor, lane));
    freedom = std::fmax(std::round(lane_of(effective_rows, lane) * freedom / double(fits_.nobs[fit])), 1);
    for (Index i = 0; i < size_; ++i) {
      if (!std::isnan(errors[i])) errors[i] = sigma * scalars(&norms_[i])[lane];
    }
    for (Index i = 0, end = rank_of(fit) * size_; i < end; ++i) root[i] = scalars(&root_[i])[lane];
  }

  const RollingPlan& plan_;
  Fits& fits_;
  const Index size_, first_;
  Vector units_;  // Of the root's rows, against the plan's coordinates.
  const LaneBuffer root_, products_, entries_, noise_, norms_;
};

}  // namespace

void correct_for_decay(const RollingPlan& plan, Fits& fits) {
  RollingPlan twice = plan;
  twice.window.halflife /= 2, twice.decay = square(plan.decay);
  const History history(twice);
  const auto starts = sums_before_segments(plan, fits);
  const Index size = plan.summary_size();
  plan.for_each_batch([&] {
    return [&, corrector = RootCorrector(plan, fits), tile = LaneTile(plan.data, plan.data.y.cols, plan.step),
            storage = LaneBuffer(3 * size)](const Segment* segments) mutable {
      const LaneSummary squared{storage.data(), tile.features, tile.columns},
          spare{&storage[size], tile.features, tile.columns};
      Lanes* const scratch = &storage[2 * size];
      history.recall(segments, squared, spare, scratch);
      plan.load(tile, segments, 0, plan.step);
      double firsts[lane_count], seconds[lane_count];
      for (int lane = 0; lane < lane_count; ++lane) {
        const DecaySums<double> start = starts[segments[lane].series][segments[lane].level];
        firsts[lane] = start.first, seconds[lane] = start.second;
      }
      DecaySums<Lanes> sums{Lanes::load(firsts), Lanes::load(seconds)};
      for (Index i = 0; i < tile.rows; ++i) {
        squared.decay(Lanes::all(twice.decay));
        squared.add(tile.row(i), tile.weights[i], scratch);
        sums.advance(Lanes::all(plan.decay), is_positive(tile.weights[i]) & Lanes::all(1));
        Index rows[lane_count];
        for (int lane = 0; lane < lane_count; ++lane)
          rows[lane] = i < segments[lane].count ? plan.row_of(segments[lane], i) : -1;
        corrector.run(rows, squared, sums);
      }
    };
  });
}

}  // namespace fastls
