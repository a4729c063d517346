#include "fastls/sparse/fused_pass.hpp"

#include "fastls/core/interrupt.hpp"
#include "fastls/core/vectors.hpp"
#include "fastls/sparse/bundle.hpp"

namespace fastls {
namespace {

/// Side by side, so that a line's second product finds in cache what its first one fetched.
template <class Entry>
struct Slot {
  Entry w, product;
};

// Lines up to this long have code of their own.
constexpr int max_unrolled = 16;

/// What a run carries from one group of lines to the next.
template <class Entry>
struct Sweep {
  SparseColumn line(Index i) const {
    return {positions + starts[i], values + starts[i], starts[i + 1] - starts[i]};
  }

  const Index* starts;
  const Position* positions;
  const double *values, *factors;
  Slot<Entry>* table;
  Entry* u;
  Entry offset, keep;
  Entry sum{}, squares{};
};

// How far ahead entries and lines are fetched.
constexpr Index entry_lead = 1024, line_lead = 128;

/// Calls `body(k, position, value)` on Count entries.
template <int Count, class Entry, class Body>
FASTLS_INLINE void for_entries(const Position* positions, const double* values, const Body& body) {
  FASTLS_UNROLL for (int k = 0; k + 1 < Count; k += 2) {
    const auto at = load_two(positions + k);
    const auto two = load_two<Entry::width>(values + k);
    body(k, at[0], two[0]), body(k + 1, at[1], two[1]);
  }
  if (Count % 2 == 1) body(Count - 1, positions[Count - 1], Entry::all(values[Count - 1]));
}

/// Updates u from a line's product with w, and returns the factor with which the line is to be added.
template <class Entry>
FASTLS_INLINE Entry weigh(Sweep<Entry>& sweep, Index i, Entry product) {
  fetch(sweep.u + i + line_lead), fetch(sweep.starts + i + line_lead);
  const Entry factor = Entry::all(sweep.factors != nullptr ? sweep.factors[i] : 1),
              value =
                  multiply_add(product, factor, multiply_add(sweep.offset, factor, sweep.keep * sweep.u[i])),
              weighted = value * factor;
  sweep.u[i] = value, sweep.sum = sweep.sum + weighted,
  sweep.squares = multiply_add(value, value, sweep.squares);
  return weighted;
}

/// Takes the lines from `i` on, each in registers, while they have this length. Returns where it stopped.
template <int Length, class Entry>
Index pass_short_lines(Sweep<Entry>& shared, Index i, Index end) {
  Sweep<Entry> sweep = shared;
  Slot<Entry>* const table = sweep.table;
  const Position* positions = sweep.line(i).rows;
  const double* values = sweep.line(i).values;
  do {
    Entry kept[Length + 1], sums[2] = {};
    Index places[Length + 1];
    for_entries<Length, Entry>(positions, values, [&](int k, Index j, Entry value) FASTLS_INLINE_LAMBDA {
      if (k == 0) fetch(positions + entry_lead);
      if (k % line_doubles == 0) fetch(values + k + entry_lead);
      kept[k] = value, places[k] = j;
      sums[k % 2] = k < 2 ? table[j].w * value : multiply_add(table[j].w, value, sums[k % 2]);
    });
    const Entry factor = weigh(sweep, i, Length < 2 ? sums[0] : sums[0] + sums[1]);
    FASTLS_UNROLL for (int k = 0; k < Length; ++k) {
      table[places[k]].product = multiply_add(factor, kept[k], table[places[k]].product);
    }
    positions += Length, values += Length;
  } while (++i < end && sweep.line(i).count == Length);
  shared.sum = sweep.sum, shared.squares = sweep.squares;
  return i;
}

/// The same for any length. Each line is multiplied as the one before is added, so no step waits for a sum.
template <class Entry>
Index pass_long_lines(Sweep<Entry>& shared, Index i, Index end) {
  Sweep<Entry> sweep = shared;
  Slot<Entry>* const table = sweep.table;
  auto [positions, values, length] = sweep.line(i);
  Entry factor{};
  const auto step = [&, length = length](const Position* at, const double* given, auto multiplies,
                                         auto adds) FASTLS_INLINE_LAMBDA {
    Entry sums[4] = {};
    const auto take = [&](Index k, auto count) FASTLS_INLINE_LAMBDA {
      if constexpr (multiplies) {
        if (count >= 4) fetch(at + k + entry_lead), fetch(given + k + entry_lead);
        for_entries<count, Entry>(at + k, given + k, [&](int e, Index j, Entry value) FASTLS_INLINE_LAMBDA {
          sums[e % 4] = multiply_add(table[j].w, value, sums[e % 4]);
        });
      }
      if constexpr (adds) {
        for_entries<count, Entry>(at + k - length, given + k - length,
                                  [&](int, Index j, Entry value) FASTLS_INLINE_LAMBDA {
                                    table[j].product = multiply_add(factor, value, table[j].product);
                                  });
      }
    };
    Index k = 0;
    for (; k + 8 <= length; k += 8) take(k, std::integral_constant<int, 8>{});
    if (length & 4) take(k, std::integral_constant<int, 4>{}), k += 4;
    if (length & 2) take(k, std::integral_constant<int, 2>{}), k += 2;
    if (length & 1) take(k, std::integral_constant<int, 1>{});
    if constexpr (multiplies) factor = weigh(sweep, i, (sums[0] + sums[1]) + (sums[2] + sums[3]));
  };
  step(positions, values, std::true_type{}, std::false_type{});
  while (positions += length, values += length, ++i < end && sweep.line(i).count == length)
    step(positions, values, std::true_type{}, std::true_type{});
  step(positions, values, std::false_type{}, std::true_type{});
  shared.sum = sweep.sum, shared.squares = sweep.squares;
  return i;
}

template <class Entry, int... Lengths>
void pass_lines(Sweep<Entry>& sweep, Index i, Index end, std::integer_sequence<int, Lengths...>) {
  static constexpr decltype(&pass_long_lines<Entry>) by_length[] = {pass_short_lines<Lengths, Entry>...,
                                                                    pass_long_lines<Entry>};
  while (i < end) i = by_length[std::min<Index>(sweep.line(i).count, sizeof...(Lengths))](sweep, i, end);
}

}  // namespace

FusedPass::FusedPass(const GroupedLines& lines, const Vector& factors, const double* means, Index vectors,
                     View u)
    : lines_(lines),
      factors_(factors.empty() ? nullptr : factors.data()),
      means_(means),
      vectors_(vectors),
      width_(vectors <= 2 ? vectors : round_up(vectors, 4)),
      w_(Matrix::zeros(lines.x.width, width_)),
      u_(lines.x.lines * width_, 1),
      products_(w_.rows * width_, lines.runs.count()),
      sums_(products_.cols),
      squares_(products_.cols) {
  const bool reordered = factors_ != nullptr && !lines.order.empty();
  if (reordered) factors_ = (ordered_factors_ = Matrix(lines.x.lines, 1)).data;
  lines.runs.for_each([&](Index, Index first, Index end) {
    for (Index i = first; i < end && reordered; ++i) ordered_factors_.data[i] = factors[lines.order[i]];
    constexpr Index block = 1024;
    for (; first < end; first += block) {
      const Index last = std::min(first + block, end);
      std::fill(u_.data + first * width_, u_.data + last * width_, 0.0);
      for (Index t = 0; t < u.cols; ++t) {
        for (Index i = first; i < last; ++i) u_.data[i * width_ + t] = u(lines.source(i), t);
      }
    }
  });
}

void FusedPass::get_u(View u) const {
  lines_.runs.for_each([&](Index, Index first, Index end) {
    for (Index i = first; i < end; ++i) {
      for (Index t = 0; t < u.cols; ++t) u(lines_.source(i), t) = u_.data[i * width_ + t];
    }
  });
}

template <int Width>
void FusedPass::run_lines(Index run, const PerVector& offset, const PerVector& keep) {
  using Entry = Bundle<Width>;
  // A thread reuses the blocks that it freed, so this one is likely in the core's own cache.
  const Matrix table(2 * Width * w_.rows, 1);
  double *const storage = table.data, *const products = products_.column(run);
  const View w = w_;
  for (Index j = 0; j < w.rows; ++j) {
    FASTLS_UNROLL for (int t = 0; t < Width; ++t) {
      storage[2 * Width * j + t] = w(j, t), storage[2 * Width * j + Width + t] = 0;
    }
  }
  Sweep<Entry> sweep{lines_.x.starts,
                     lines_.x.positions,
                     lines_.x.values,
                     factors_,
                     reinterpret_cast<Slot<Entry>*>(storage),
                     reinterpret_cast<Entry*>(u_.data),
                     Entry::load(offset.data()),
                     Entry::load(keep.data())};
  pass_lines(sweep, lines_.runs.start(run), lines_.runs.start(run + 1),
             std::make_integer_sequence<int, (Width <= 4 ? max_unrolled + 1 : 0)>{});
  for (Index j = 0; j < w.rows; ++j) sweep.table[j].product.store(products + Width * j);
  sweep.sum.store(sums_[run].data()), sweep.squares.store(squares_[run].data());
}

PerVector FusedPass::run(const PerVector& keep) {
  check_interrupt();
  PerVector offset{};
  for (Index t = 0; t < vectors_ && means_ != nullptr; ++t) offset[t] = -dot(w_.column(t), means_, w_.rows);
  const auto run_with_width = width_ == 1   ? &FusedPass::run_lines<1>
                              : width_ == 2 ? &FusedPass::run_lines<2>
                              : width_ == 4 ? &FusedPass::run_lines<4>
                                            : &FusedPass::run_lines<max_bundle>;
  lines_.runs.for_each([&](Index run, Index, Index) { (this->*run_with_width)(run, offset, keep); });
  for (Index run = 1; run < products_.cols; ++run) {
    for (Index t = 0; t < width_; ++t) sums_[0][t] += sums_[run][t], squares_[0][t] += squares_[run][t];
  }
  return squares_[0];
}

void FusedPass::get_products(Index first, View out) {
  const Index start = first * width_, count = out.rows * width_;
  double* total = width_ == 1 ? out.data : &products_(start, 0);
  if (width_ == 1) std::copy_n(&products_(start, 0), count, total);
  for (Index run = 1; run < products_.cols; ++run) add_multiple(total, 1, &products_(start, run), count);
  if (width_ == 2 && out.cols == 2) {
    for (Index j = 0; j < out.rows; ++j) out(j, 0) = total[2 * j], out(j, 1) = total[2 * j + 1];
  } else if (width_ > 1) {
    transpose_into(out, {total, out.cols, out.rows, width_});
  }
  for (Index t = 0; t < out.cols && means_ != nullptr; ++t)
    add_multiple(out.column(t), -sums_[0][t], means_ + first, out.rows);
}

}  // namespace fastls
