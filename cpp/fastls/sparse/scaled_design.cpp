#include "fastls/sparse/scaled_design.hpp"

#include <atomic>
#include <cmath>

#include "fastls/core/interrupt.hpp"
#include "fastls/core/vectors.hpp"

namespace fastls {
namespace {

template <int Width>
using Bundle = std::conditional_t<Width == 1, double, Eigen::Array<double, Width, 1>>;

template <class Entry>
FASTLS_INLINE Entry bundle_of(const PerVector& values) {
  if constexpr (std::is_same_v<Entry, double>) {
    return values[0];
  } else {
    return Entry(values.data());
  }
}

/// a * b + c.
template <class Entry>
FASTLS_INLINE Entry scaled_sum(const Entry& a, double b, const Entry& c) {
  if constexpr (std::is_same_v<Entry, double> && has_fused_multiply_add) {
    return std::fma(a, b, c);
  } else {
    return a * b + c;
  }
}

template <int Count, class Entry>
FASTLS_INLINE Entry short_product(const Position* positions, const double* values, const Entry* w,
                                  Entry start) {
  constexpr int chains = std::min(Count, 2);
  Entry sums[chains];
  FASTLS_UNROLL for (int k = 0; k < Count; ++k) {
    const Entry& entry = w[positions[k]];
    sums[k % chains] =
        k == 1 ? Entry(entry * values[k]) : scaled_sum(entry, values[k], k == 0 ? start : sums[k % chains]);
  }
  return chains == 1 ? sums[0] : Entry(sums[0] + sums[chains - 1]);
}

template <int Count, class Entry>
FASTLS_INLINE void add_short_row(const Position* positions, const double* values, Entry factor,
                                 Entry* products) {
  // Reading the entries again is cheaper than the spills of keeping them.
  std::atomic_signal_fence(std::memory_order_seq_cst);
  FASTLS_UNROLL for (int k = 0; k < Count; ++k) products[positions[k]] =
      scaled_sum(factor, values[k], products[positions[k]]);
}

template <int... Counts, class Body>
FASTLS_INLINE bool with_count(Index count, std::integer_sequence<int, Counts...>, Body&& body) {
  return ((count == Counts + 1 && (body(std::integral_constant<int, Counts + 1>{}), true)) || ...);
}

template <class Body>
void for_each_bundle(Index total, const Body& body) {
  for (Index first = 0; first < total; first += max_bundle) body(first, std::min(max_bundle, total - first));
}

PerVector all_of(double value) {
  PerVector values;
  values.fill(value);
  return values;
}

}  // namespace

FusedPass::FusedPass(const ScaledDesign& design, Index vectors, View u)
    : design_(design),
      width_(vectors <= 2 ? vectors : max_bundle),
      runs_(design.x, design.problem.features()),
      u_(design.x.lines * width_, 1),
      w_(Matrix::zeros(design.problem.features() * width_, 1)),
      products_(w_.rows, runs_.count()),
      sums_(runs_.count()),
      squares_(runs_.count()) {
  runs_.for_each([&](Index, Index first, Index end) {
    double* part = u_.data + first * width_;
    if (u.cols == 1) return void(std::copy(u.data + first, u.data + end, part));
    if (u.cols < width_) std::fill_n(part, (end - first) * width_, 0.0);
    if (u.cols > 0) transpose_into({part, u.cols, end - first, width_}, u.row_range(first, end - first));
  });
}

void FusedPass::get_u(View u) const { transpose_into(u, {u_.data, u.cols, u.rows, width_}); }

double FusedPass::set_w(Index t, Index first, Index count, const double* values) {
  if (width_ == 1) {
    std::copy_n(values, count, w_.data + first);
  } else {
    for (Index j = 0; j < count; ++j) w_.data[(first + j) * width_ + t] = values[j];
  }
  return design_.problem.coordinates.intercept ? dot(values, design_.means() + first, count) : 0;
}

template <int Width>
void FusedPass::run_rows(Index run, const PerVector& offset, const PerVector& keep) {
  using Entry = Bundle<Width>;
  const Compressed x = design_.x;
  const double* factors = design_.rows.empty() ? nullptr : design_.rows.data();
  const auto* w = reinterpret_cast<const Entry*>(w_.data);
  auto *u = reinterpret_cast<Entry*>(u_.data), *products = reinterpret_cast<Entry*>(products_.column(run));
  std::fill_n(products_.column(run), products_.rows, 0.0);
  const Entry start = -bundle_of<Entry>(offset), kept = bundle_of<Entry>(keep);
  Entry sum = bundle_of<Entry>({}), squares = sum;
  const auto weigh = [&](Index i, const Entry& product) FASTLS_INLINE_LAMBDA -> Entry {
    const double factor = factors != nullptr ? factors[i] : 1;
    const Entry value = scaled_sum(product, factor, Entry(kept * u[i])), weighted = value * factor;
    u[i] = value, sum += weighted, squares += value * value;
    return weighted;
  };
  for (Index i = runs_.start(run), end = runs_.start(run + 1); i < end; ++i) {
    const SparseColumn row = x.line(i);
    // Unrolled, a length that the processor did not foresee costs one branch and not four. While the
    // length stays, each row's sum is under way as the row before is added.
    const auto pass_short_rows = [&](auto count) FASTLS_INLINE_LAMBDA {
      const Position* positions = row.rows;
      const double* values = row.values;
      Entry factor = weigh(i, short_product<count>(positions, values, w, start));
      for (;; ++i, positions += count, values += count) {
        constexpr Index ahead = 512;
        prefetch(reinterpret_cast<const char*>(positions + ahead));
        for (Index k = 0; k < count; k += line_doubles)
          prefetch(reinterpret_cast<const char*>(values + ahead + k));
        if (i + 1 == end || x.starts[i + 2] - x.starts[i + 1] != count) break;
        const Entry next = weigh(i + 1, short_product<count>(positions + count, values + count, w, start));
        add_short_row<count>(positions, values, std::exchange(factor, next), products);
      }
      add_short_row<count>(positions, values, factor, products);
    };
    constexpr int max_unrolled = Width == 1 ? 16 : Width == 2 ? 8 : 0;
    if (!with_count(row.count, std::make_integer_sequence<int, max_unrolled>{}, pass_short_rows))
      add_line(products, weigh(i, line_product(row, w, start)), row);
  }
  std::copy_n(reinterpret_cast<const double*>(&sum), Width, sums_[run].data());
  std::copy_n(reinterpret_cast<const double*>(&squares), Width, squares_[run].data());
}

PerVector FusedPass::run(const PerVector& offset, const PerVector& keep) {
  check_interrupt();
  const auto rows = width_ == 1   ? &FusedPass::run_rows<1>
                    : width_ == 2 ? &FusedPass::run_rows<2>
                                  : &FusedPass::run_rows<max_bundle>;
  runs_.for_each([&](Index run, Index, Index) { (this->*rows)(run, offset, keep); });
  for (Index run = 1; run < runs_.count(); ++run) {
    for (Index t = 0; t < width_; ++t) sums_[0][t] += sums_[run][t], squares_[0][t] += squares_[run][t];
  }
  return squares_[0];
}

void FusedPass::get_products(Index first, View out) {
  const Index start = first * width_, count = out.rows * width_;
  double* total = width_ == 1 ? out.data : &products_(start, 0);
  if (width_ == 1) std::copy_n(&products_(start, 0), count, total);
  for (Index run = 1; run < runs_.count(); ++run) add_multiple(total, 1, &products_(start, run), count);
  if (width_ > 1) transpose_into(out, {total, out.cols, out.rows, width_});
  for (Index t = 0; t < out.cols && design_.problem.coordinates.intercept; ++t)
    add_multiple(out.column(t), -sums_[0][t], design_.means() + first, out.rows);
}

Matrix ScaledDesign::times(View z, View targets) const {
  Matrix result(x.lines, z.cols);
  Vector w(z.rows);
  for_each_bundle(z.cols, [&](Index first, Index count) {
    FusedPass pass(*this, count, targets.cols > 0 ? targets.column_range(first, count) : View{});
    PerVector offset{};
    for (Index t = 0; t < count; ++t) {
      for (Index j = 0; j < z.rows; ++j) w[j] = z(j, first + t) * columns[j];
      offset[t] = pass.set_w(t, 0, z.rows, w.data());
    }
    pass.run(offset, all_of(-1));
    pass.get_u(result.column_range(first, count));
  });
  return result;
}

void ScaledDesign::unscale(View z) const {
  for (Index t = 0; t < z.cols; ++t) {
    for (Index j = 0; j < z.rows; ++j) z(j, t) *= columns[j];
  }
}

Misfit measure_misfit(const ScaledDesign& design, View w, View targets) {
  const WorkingProblem& problem = design.problem;
  Misfit misfit;
  for_each_bundle(w.cols, [&](Index first, Index count) {
    FusedPass pass(design, count, targets.column_range(first, count));
    PerVector offset{};
    for (Index t = 0; t < count; ++t) offset[t] = pass.set_w(t, 0, w.rows, w.column(first + t));
    const PerVector squares = pass.run(offset, all_of(-1));
    const Matrix gradient(w.rows, count);
    pass.get_products(0, gradient);
    for (Index t = 0; t < count; ++t) {
      double worst = 0;
      for (Index j = 0; j < w.rows; ++j) {
        const Index column = problem.feature_column(j);
        const double penalty = problem.penalty.empty() ? 0 : problem.penalty[column],
                     norm = problem.norm[column];
        if (norm > 0) worst = std::max(worst, std::abs(gradient(j, t) + penalty * w(j, first + t)) / norm);
      }
      const double norm = problem.norm[problem.target_column(first + t)];
      misfit.squares.push_back(squares[t]);
      // NaN in a coefficient loses the comparisons above, but shows in the squares.
      misfit.optimality.push_back((norm > 0 ? worst / norm : 0) + 0 * squares[t]);
    }
  });
  return misfit;
}

}  // namespace fastls
