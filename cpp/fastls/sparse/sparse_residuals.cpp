#include "fastls/sparse/sparse_residuals.hpp"

#include "fastls/core/double_double.hpp"
#include "fastls/core/interrupt.hpp"
#include "fastls/sparse/bundle.hpp"
#include "fastls/sparse/ranges.hpp"

namespace fastls {
namespace {

using Wide = Doubled<Lanes>;

/// An array with `Width` sets in each entry. One set fills all the lanes, and takes the cache of one.
template <int Width>
struct Entries {
  double* data;

  FASTLS_INLINE Lanes get(Index i) const {
    return Width == 1 ? Lanes::all(data[i]) : Lanes::load(data + Width * i);
  }
  FASTLS_INLINE void set(Index i, Lanes value) const {
    Width == 1 ? void(data[i] = packets::pfirst(value.packet)) : value.store(data + Width * i);
  }
  FASTLS_INLINE Wide get_wide(Index i) const { return {get(2 * i), get(2 * i + 1)}; }
  FASTLS_INLINE void set_wide(Index i, Wide value) const {
    set(2 * i, value.high), set(2 * i + 1, value.low);
  }
};

/// In every lane.
Wide sum_of_lanes(Wide value) {
  double high[Lanes::width], low[Lanes::width];
  value.high.store(high), value.low.store(low);
  Doubled<double> sum{};
  for (int k = 0; k < Lanes::width; ++k) sum = sum + Doubled<double>{high[k], low[k]};
  return {Lanes::all(sum.high), Lanes::all(sum.low)};
}

/// With a set of coefficients in each lane.
template <int Width>
class ResidualSweep {
 public:
  ResidualSweep(const WorkingProblem& problem, View coefficients, const Index* targets)
      : problem_(problem),
        count_(coefficients.cols),
        p_(problem.features()),
        first_(problem.feature_column(0)),
        negated_(p_ * Width, 1) {
    const Vector& shift = problem.coordinates.shift;
    constant_ = {across([&](Index t) { return first_ ? -coefficients(0, t) : 0; }), Lanes::zero()};
    for (Index j = first_; j < first_ + p_; ++j) {
      // A feature that is itself the target has a coefficient of -1.
      const Lanes negated = across([&](Index t) { return (targets[t] == j) - coefficients(j, t); });
      Entries<Width>{negated_.data}.set(j - first_, negated);
      bias_ = multiply_add(magnitude(negated), Lanes::all(4 * problem.sizes[j].norm), bias_);
      if (shift[j] != 0) constant_ = constant_ + exact_product(negated, Lanes::all(shift[j]));
    }
    for (Index t = 0; t < count_; ++t) {
      if (targets[t] >= first_ + p_) y_[t] = problem.y.column(targets[t] - first_ - p_);
    }
    constant_ =
        constant_ + Wide{across([&](Index t) { return y_[t] ? shift[targets[t]] : 0; }), Lanes::zero()};
  }

  template <class Entry>
  FASTLS_INLINE Lanes across(const Entry& entry) const {
    if constexpr (Width == 1) return Lanes::all(entry(0));
    double values[Lanes::width] = {};
    for (Index t = 0; t < count_; ++t) values[t] = entry(t);
    return Lanes::load(values);
  }

  /// The sums for each feature, then those of the residuals and of their squares.
  Matrix sums_of(Index first, Index end) const {
    constexpr Index max_rows = 2048;
    const Index max_entries = std::max<Index>(2048, 16 * p_), height = std::min(max_rows, end - first);
    const Compressed x = problem_.x;
    Matrix result = Matrix::zeros(2 * (p_ + 2) * Width, 1);
    const Matrix sum_storage(2 * p_ * Width, 1), block(height * Width, 3);
    const Entries<Width> totals{result.data}, sums{sum_storage.data}, high{block.column(0)},
        low{block.column(1)};
    const std::unique_ptr<std::uint16_t[]> rows(new std::uint16_t[max_entries + p_]);
    for (Index last; first < end; first = last) {
      check_interrupt();
      const Index start = x.starts[first];
      last =
          std::lower_bound(x.starts + first, x.starts + std::min(first + height, end), start + max_entries) -
          x.starts;
      multiply(first, last, high, low, rows.get());
      const auto [total, squares] = weigh(first, last - first, high.data, low.data, block.column(2));
      totals.set_wide(p_, totals.get_wide(p_) + total),
          totals.set_wide(p_ + 1, totals.get_wide(p_ + 1) + squares);

      // Squares below this may have underflowed.
      const Lanes size = Lanes::all(4) * square_root(squares.high + Lanes::all(1e-300));
      const auto bias = [&](Index j) { return size * Lanes::all(problem_.sizes[first_ + j].norm); };
      for (Index j = 0; j < p_; ++j) sums.set_wide(j, {bias(j), Lanes::zero()});
      for (Index k = start, stop = x.starts[last]; k < stop; ++k) {
        const Wide residual{high.get(rows[k - start]), low.get(rows[k - start])},
            before = sums.get_wide(x.positions[k]);
        const Lanes value = Lanes::all(x.values[k]);
        Wide sum{before.high, value * residual.low};
        add_to_biased(sum, value, residual.high);
        sums.set_wide(x.positions[k], {sum.high, before.low + sum.low});
      }
      for (Index j = 0; j < p_; ++j)
        totals.set_wide(j, totals.get_wide(j) + Wide{sums.get(2 * j) - bias(j), sums.get(2 * j + 1)});
    }
    return result;
  }

 private:
  /// Leaves the rows' products with the coefficients, and each entry's row among them.
  void multiply(Index first, Index end, Entries<Width> high, Entries<Width> low, std::uint16_t* rows) const {
    const Compressed x = problem_.x;
    const Entries<Width> negated{negated_.data};
    const double* const weights = problem_.weights.empty() ? nullptr : problem_.weights.data();
    for (Index i = first; i < end; ++i) {
      const SparseColumn row = x.line(i);
      fetch_after(row);
      const Lanes bias = weights ? bias_ * Lanes::all(1 / std::sqrt(weights[i])) : bias_;
      Wide sum{bias, Lanes::zero()};
      for (Index k = 0; k < row.count; ++k)
        add_to_biased(sum, negated.get(row.rows[k]), Lanes::all(row.values[k])),
            *rows++ = std::uint16_t(i - first);
      high.set(i - first, sum.high - bias), low.set(i - first, sum.low);
    }
  }

  /// Turns those products into weighted residuals, and returns their sum and squares. `y` is for scratch.
  std::array<Wide, 2> weigh(Index first, Index count, double* high, double* low, double* y) const {
    std::fill_n(y, count * Width, 0.0);
    for (Index t = 0; t < count_; ++t) {
      for (Index i = 0; i < count && y_[t] != nullptr; ++i) y[i * Width + t] = y_[t][first + i];
    }
    const double* const weights = problem_.weights.empty() ? nullptr : problem_.weights.data() + first;
    const Wide constant = constant_, zero{Lanes::zero(), Lanes::zero()};
    Wide total = zero, squares = zero;
    // The lanes hold several sets of one row, or one set of several rows.
    for_each_vector(count * Width, [&](Index i, auto load, auto store) FASTLS_INLINE_LAMBDA {
      const Lanes present = Lanes::indices() < Lanes::all(double(count * Width - i));
      const Wide sum = (constant + Wide{load(y + i), Lanes::zero()}) + Wide{load(high + i), load(low + i)},
                 residual = exact_sum(present & sum.high, present & sum.low);
      Wide weighted = residual;
      if (weights != nullptr) {
        const Lanes weight = Width == 1 ? load(weights + i) : Lanes::all(weights[i / Width]);
        weighted = exact_product(residual.high, weight);
        weighted.low = multiply_add(residual.low, weight, weighted.low);
      }
      store(high + i, weighted.high), store(low + i, weighted.low);
      total = total + weighted, squares = squares + Wide{weighted.high * residual.high, Lanes::zero()};
    });
    return {Width == 1 ? sum_of_lanes(total) : total, Width == 1 ? sum_of_lanes(squares) : squares};
  }

  const WorkingProblem& problem_;
  const Index count_, p_, first_;
  const Matrix negated_;
  Wide constant_;
  Lanes bias_ = Lanes::zero();  // Bounds 4 times the terms of a row of weight 1.
  const double* y_[Width] = {};
};

template <int Width>
void sweep(const WorkingProblem& problem, View coefficients, const Index* targets, const double* penalty,
           View gradient, double* squares) {
  const Index p = problem.features(), first = problem.feature_column(0);
  const ResidualSweep<Width> rows(problem, coefficients, targets);
  const LineRuns runs(problem.x, Width * p / 2);
  Array<Matrix> parts(runs.count());
  runs.for_each([&](Index run, Index begin, Index end) { parts[run] = rows.sums_of(begin, end); });
  for_each_index(p + 2, 2.0 * double(runs.count()), [&](Index j) {
    Wide sum{Lanes::zero(), Lanes::zero()};
    for (const Matrix& part : parts) sum = sum + Entries<Width>{part.data}.get_wide(j);
    if (j < p && penalty != nullptr) {
      const Lanes coefficient = rows.across([&](Index t) { return coefficients(first + j, t); });
      sum = sum + exact_product(Lanes::all(-penalty[first + j]), coefficient);
    }
    double values[Lanes::width];
    (sum.high + sum.low).store(values);
    for (Index t = 0; t < coefficients.cols; ++t) {
      if (j < p + first) gradient(j < p ? first + j : 0, t) = values[t];
      if (j == p + 1) squares[t] = values[t];
    }
  });
}

}  // namespace

Residuals sparse_residuals(const WorkingProblem& problem, View coefficients, const Index* targets,
                           const double* penalty) {
  Residuals residuals{Matrix(coefficients.rows, coefficients.cols), Vector(coefficients.cols)};
  for (Index t = 0; t < coefficients.cols; t += Lanes::width) {
    const Index count = std::min<Index>(Lanes::width, coefficients.cols - t);
    (count == 1 ? sweep<1> : sweep<Lanes::width>)(problem, coefficients.column_range(t, count), targets + t,
                                                  penalty, residuals.gradient.column_range(t, count),
                                                  &residuals.squares[t]);
  }
  return residuals;
}

}  // namespace fastls
