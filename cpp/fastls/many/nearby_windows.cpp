#include "fastls/many/nearby_windows.hpp"

namespace fastls {
namespace {

// I + ZZ' loses as many digits as the rows' leverages have, and the core's condition must stand for all.
constexpr double max_leverage = 64;
// Products are taken in tiles of this many rows or windows, by `across` columns.
constexpr int down = 4, across = vector_registers >= 32 ? 4 : 2;

/// sums[a][b] -= left(k, a) * right(k, b), for each k in [first, end).
template <int Count, class Left, class Right>
FASTLS_INLINE void subtract_products(Lanes (&sums)[Count][down], Index first, Index end, const Left& left,
                                     const Right& right) {
  for (Index k = first; k < end; ++k) {
    Lanes values[down];
    FASTLS_UNROLL for (int b = 0; b < down; ++b) values[b] = in_register(right(k, b));
    FASTLS_UNROLL for (int a = 0; a < Count; ++a) {
      const Lanes factor = in_register(left(k, a));
      FASTLS_UNROLL for (int b = 0; b < down; ++b) sums[a][b] =
          subtract_product(factor, values[b], sums[a][b]);
    }
  }
}

template <int Count, class Body>
FASTLS_INLINE void for_each_entry(Lanes (&sums)[Count][down], const Body& body) {
  FASTLS_UNROLL for (int a = 0; a < Count; ++a) {
    FASTLS_UNROLL for (int b = 0; b < down; ++b) body(sums[a][b], a, b);
  }
}

}  // namespace

Index NearbyWindows::most_windows(Index features) { return features < 8 ? 0 : features < 32 ? 8 : 16; }

NearbyWindows::NearbyWindows(const Dataset& data, const LaneResults& results)
    : results_(results),
      intercept_(data.intercept),
      features_(data.x.cols),
      columns_(features_ + results.targets),
      step_(columns_ + 1),
      capacity_(2 * round_up(most_windows(features_), down)),
      rows_(capacity_ * step_),
      weights_(capacity_),
      roots_(features_),
      products_(capacity_ * capacity_),
      gram_(capacity_ * (capacity_ + results.targets)),
      entries_(capacity_ * (capacity_ + results.targets)),
      multipliers_(results.targets * capacity_ * capacity_ / 2),
      totals_(results.targets * capacity_),
      records_((capacity_ / 2 + 1) * results.size) {
  std::fill_n(records_.data(), (capacity_ / 2 + 1) * results.size, Lanes::zero());
}

void NearbyWindows::append(const LaneTile& tile, Index first, Index count) {
  for (Index i = first; i < first + count; ++i, ++count_) {
    weights_[count_] = i < tile.rows ? tile.weights[i] : Lanes::zero();
    i < tile.rows ? std::copy_n(tile.row(i), columns_, row(count_))
                  : std::fill_n(row(count_), columns_, Lanes::zero());
  }
}

bool NearbyWindows::solve(const LaneSummary& core, Index leaving, Index min_rows, SummarySolver& solver) {
  leaving_ = leaving, windows_ = std::exchange(count_, 0) - leaving + 1;
  const Lanes wanted = count_rows(core.count(), min_rows);
  if (!wanted.any()) return true;
  Lanes* const shared = record_of(capacity_ / 2);
  solver.solve(core, wanted, shared);
  // The condition of a core with few rows to spare is far above the windows'.
  const Lanes is_full = (Lanes::all(double(features_ + windows_)) < core.count()) &
                        is_positive(shared[LaneResults::trusted]) &
                        (shared[LaneResults::rank] == Lanes::all(double(features_)));
  declined_ = Lanes::zero();
  for (Index w = 0; w < windows_; ++w) doubt_window(w, unless(is_full, every_lane()));
  if (!is_full.any()) return false;
  const LaneFactor factor = solver.plain_triangle();
  find_totals(core, solver), whiten(core, factor), find_products();
  for (Index w = 0; w < windows_; ++w) {
    Lanes* const record = record_of(w);
    record[LaneResults::rank] = shared[LaneResults::rank],
    record[LaneResults::cond] = shared[LaneResults::cond];
    std::copy_n(shared + results_.rss(0), results_.targets, record + results_.rss(0));
    solve_window(w);
  }
  for (Index t = 0; t < results_.targets; ++t) find_coefficients(core, factor, t);
  return !is_positive(declined_).any();
}

Lanes NearbyWindows::count_rows(Lanes count, Index min_rows) {
  const auto presence = [&](Index i) { return is_positive(weights_[i]) & Lanes::all(1); };
  Lanes wanted = Lanes::zero();
  for (Index i = 0; i < leaving_; ++i) count += presence(i);
  for (Index w = 0; w < windows_; ++w) {
    if (w > 0) count += presence(end_of(w) - 1);
    if (w > 0 && w <= leaving_) count = count - presence(w - 1);
    const Lanes enough = Lanes::all(double(min_rows) - 0.5) < count;
    record_of(w)[LaneResults::nobs] = count, record_of(w)[LaneResults::trusted] = enough & Lanes::all(1);
    wanted = wanted | enough;
  }
  return wanted;
}

void NearbyWindows::doubt_window(Index window, Lanes mask) {
  Lanes& trusted = record_of(window)[LaneResults::trusted];
  declined_ += mask & trusted, trusted = unless(mask, trusted);
}

void NearbyWindows::doubt_row(Index i, Lanes mask) {
  for (Index w = 0; w < windows_; ++w) {
    if (start_of(w) <= i && i < end_of(w)) doubt_window(w, mask);
  }
}

void NearbyWindows::find_totals(const LaneSummary& core, const SummarySolver& solver) {
  const Index count = end_of(windows_ - 1);
  const Lanes total = core.total_weight(), *const means = core.means();
  Lanes is_centred = intercept_ ? every_lane() : Lanes::zero();
  for (Index j = 0; j < features_ && !intercept_; ++j) {
    const Lanes constant = is_zero(solver.centred_squares(j));
    if (!constant.any()) continue;
    is_centred = is_centred | constant;
    for (Index i = 0; i < count; ++i) {
      if (const Lanes differs = unless(row(i)[j] == means[j], constant & is_positive(weights_[i]));
          differs.any())
        doubt_row(i, differs);
    }
  }
  for (Index k = features_; k < columns_; ++k) {
    const Lanes varies = is_positive(solver.centred_squares(k));
    for (Index w = 0; w < windows_; ++w) {
      Lanes weight = total, sum = Lanes::zero(), squares = solver.centred_squares(k);
      for (Index i = start_of(w); i < end_of(w); ++i) {
        const Lanes difference = (row(i)[k] - means[k]) - core.mean_errors()[k],
                    weighted = weights_[i] * difference;
        weight += weights_[i], sum += weighted, squares = multiply_add(weighted, difference, squares);
      }
      const Lanes move = sum / weight, mean = means[k] + move;
      squares = subtract_product(move, sum, squares) + unless(is_centred, weight * mean * mean);
      totals_[(k - features_) * capacity_ + w] = squares;
      doubt_window(w, unless(varies & is_between(0, squares, max_summary_squares), every_lane()));
    }
  }
}

void NearbyWindows::whiten(const LaneSummary& core, const LaneFactor& factor) {
  const Index count = end_of(windows_ - 1), step = step_;
  const Lanes mean_share = intercept_ ? Lanes::all(1) / square_root(core.total_weight()) : Lanes::zero();
  for (Index j = 0; j < features_; ++j) roots_[j] = Lanes::all(1) / square_root(factor.row(j)[j]);
  std::fill(row(count), row(round_up(count, down)), Lanes::zero());
  for (Index top = 0; top < count; top += down) {
    Lanes* const z = row(top);
    const Index height = std::min<Index>(down, count - top);
    for (Index b = 0; b < height; ++b) {
      const Lanes root = square_root(weights_[top + b]);
      for (Index k = 0; k < columns_; ++k) {
        Lanes& value = z[b * step + k];
        value = (intercept_ ? (value - core.means()[k]) - core.mean_errors()[k] : value) * root;
      }
      z[b * step + columns_] = root * mean_share;
    }
    for (Index left = 0; left < columns_; left += across) {
      with_constant<across>(columns_ - left, [&](auto width) FASTLS_INLINE_LAMBDA {
        Lanes sums[width][down];
        for_each_entry(sums, [&](Lanes& sum, int a, int b) { sum = z[b * step + left + a]; });
        subtract_products(
            sums, 0, std::min(left, features_), [&](Index j, int a) { return factor.row(j)[left + a]; },
            [&](Index j, int b) { return z[b * step + j]; });
        for_each_entry(sums, [&](Lanes& sum, int a, int b) FASTLS_INLINE_LAMBDA {
          FASTLS_UNROLL for (int c = 0; c < a; ++c) {
            if (left + c < features_) sum = subtract_product(factor.row(left + c)[left + a], sums[c][b], sum);
          }
          z[b * step + left + a] = sum;
        });
      });
    }
    for (Index b = 0; b < height; ++b) {
      for (Index j = 0; j < features_; ++j) z[b * step + j] = z[b * step + j] * roots_[j];
    }
  }
}

void NearbyWindows::find_products() {
  const Index count = end_of(windows_ - 1), step = step_;
  for (Index top = 0; top < count; top += down) {
    const Lanes* const upper = row(top);
    for (Index left = top; left < std::min(count, top + down + windows_ - 2); left += across) {
      const Lanes* const lower = row(left);
      Lanes sums[across][down];
      for_each_entry(sums, [&](Lanes& sum, int a, int b) {
        sum = -(lower[a * step + columns_] * upper[b * step + columns_]);
      });
      subtract_products(
          sums, 0, features_, [&](Index j, int a) { return lower[a * step + j]; },
          [&](Index j, int b) { return upper[b * step + j]; });
      for_each_entry(sums,
                     [&](Lanes sum, int a, int b) { products_[(top + b) * capacity_ + left + a] = -sum; });
    }
  }
  for (Index i = 0; i < count; ++i) {
    Lanes& leverage = products_[i * capacity_ + i];
    if (const Lanes is_far = unless(leverage < Lanes::all(max_leverage), every_lane()); is_far.any()) {
      doubt_row(i, is_far);
      for (Index j = 0; j < step; ++j) row(i)[j] = unless(is_far, row(i)[j]);
    }
    leverage += Lanes::all(1);
  }
}

void NearbyWindows::solve_window(Index window) {
  const Index first = start_of(window), size = end_of(window) - first, targets = results_.targets;
  const LaneFactor factor{entries_.data(), size, size + targets};
  for (Index i = 0; i < size; ++i) {
    Lanes* const products = &gram_[i * factor.columns];
    for (Index k = i; k < size; ++k) products[k] = products_[(first + i) * capacity_ + first + k];
    for (Index t = 0; t < targets; ++t) products[size + t] = row(first + i)[features_ + t];
    factor.eliminate(i, gram_.data(), factor.columns, every_lane());
  }
  Lanes* const record = record_of(window);
  for (Index t = 0; t < targets; ++t) {
    Lanes *const multipliers = &multipliers_[(t * capacity_ / 2 + window) * capacity_],
                 &rss = record[results_.rss(t)];
    std::fill_n(multipliers, capacity_, Lanes::zero());
    for (Index i = 0; i < size; ++i) {
      const Lanes value = multipliers[first + i] = factor.row(i)[size + t];
      rss = multiply_add(factor.row(i)[i] * value, value, rss);
    }
    factor.solve(multipliers + first);
    results_.score(record, t, totals_[t * capacity_ + window], Lanes::zero());
  }
}

void NearbyWindows::find_coefficients(const LaneSummary& core, const LaneFactor& factor, Index target) {
  const Index column = features_ + target, size = results_.size, step = step_, capacity = capacity_;
  Lanes* const all_multipliers = &multipliers_[target * capacity * capacity / 2];
  std::fill(all_multipliers + windows_ * capacity, all_multipliers + round_up(windows_, down) * capacity,
            Lanes::zero());
  for (Index top = 0; top < windows_; top += down) {
    const Index last = std::min(top + down, windows_) - 1;
    const Lanes *const multipliers = all_multipliers + top * capacity, *const z = row(0);
    Lanes* const coef = record_of(top) + results_.coef(target);
    for (Index end = features_; end > 0; end -= across) {
      with_constant<across>(end, [&](auto width) FASTLS_INLINE_LAMBDA {
        // Entry a is that of the feature j - a.
        const Index j = end - 1;
        Lanes sums[width][down];
        for_each_entry(sums, [](Lanes& sum, int, int) { sum = Lanes::zero(); });
        subtract_products(
            sums, start_of(top), end_of(last), [&](Index i, int a) { return z[i * step + j - a]; },
            [&](Index i, int b) { return multipliers[b * capacity + i]; });
        for_each_entry(sums, [&](Lanes& sum, int a, int) {
          sum = subtract_product(sum, roots_[j - a], factor.row(j - a)[column]);
        });
        subtract_products(
            sums, end, features_, [&](Index k, int a) { return factor.row(j - a)[k]; },
            [&](Index k, int b) { return coef[b * size + k]; });
        for_each_entry(sums, [&](Lanes& sum, int a, int b) FASTLS_INLINE_LAMBDA {
          FASTLS_UNROLL for (int c = 0; c < a; ++c) sum =
              subtract_product(factor.row(j - a)[j - c], sums[c][b], sum);
          coef[b * size + j - a] = sum;
        });
      });
    }
    for (Index w = top; w <= last && intercept_; ++w) {
      Lanes move = Lanes::zero();
      for (Index i = start_of(w); i < end_of(w); ++i)
        move = multiply_add(row(i)[columns_], all_multipliers[w * capacity + i], move);
      record_of(w)[results_.intercept(target)] =
          core.means()[column] + move / square_root(core.total_weight()) -
          lane_dot(core.means(), record_of(w) + results_.coef(target), features_);
    }
  }
}

}  // namespace fastls
