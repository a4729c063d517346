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
constexpr int max_unrolled = 16, any_length = max_unrolled + 1;

/// What a run carries from one group of lines to the next.
template <class Entry>
struct Sweep {
  Compressed x;
  const double* factors;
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

/// Takes the lines from `i` on while they have this length, and returns where it stopped.
template <int Length, class Entry>
Index pass_group(Sweep<Entry>& sweep, Index i, Index end) {
  const Index* const starts = sweep.x.starts;
  const Position* positions = sweep.x.positions + starts[i];
  const double *values = sweep.x.values + starts[i], *const factors = sweep.factors;
  Slot<Entry>* const table = sweep.table;
  Entry *const u = sweep.u, sum = sweep.sum, squares = sweep.squares;
  const Entry offset = sweep.offset, keep = sweep.keep;
  const auto weigh = [&](Entry product) FASTLS_INLINE_LAMBDA {
    fetch(u + i + line_lead);
    const Entry factor = Entry::all(factors != nullptr ? factors[i] : 1),
                value = u[i] = multiply_add(product, factor, multiply_add(offset, factor, keep * u[i])),
                weighted = value * factor;
    sum = sum + weighted, squares = multiply_add(value, value, squares);
    return weighted;
  };
  const Index length = Length == any_length ? starts[i + 1] - starts[i] : Length;
  do {
    if constexpr (Length != any_length) {
      // A short line stays in registers.
      Entry kept[Length + 1], sums[2] = {};
      Index places[Length + 1];
      for_entries<Length, Entry>(positions, values, [&](int k, Index j, Entry value) FASTLS_INLINE_LAMBDA {
        if (k == 0) fetch(positions + entry_lead);
        if (k % line_doubles == 0) fetch(values + k + entry_lead);
        kept[k] = value, places[k] = j;
        sums[k % 2] = k < 2 ? table[j].w * value : multiply_add(table[j].w, value, sums[k % 2]);
      });
      const Entry factor = weigh(Length < 2 ? sums[0] : sums[0] + sums[1]);
      FASTLS_UNROLL for (int k = 0; k < Length; ++k) {
        table[places[k]].product = multiply_add(factor, kept[k], table[places[k]].product);
      }
    } else {
      const auto for_each_entry = [&](const auto* stream, const auto& body) FASTLS_INLINE_LAMBDA {
        Index k = 0;
        for (; fetch(stream + k + entry_lead), k + 8 <= length; k += 8)
          for_entries<8, Entry>(positions + k, values + k, body);
        if (length & 4) for_entries<4, Entry>(positions + k, values + k, body), k += 4;
        if (length & 2) for_entries<2, Entry>(positions + k, values + k, body), k += 2;
        if (length & 1) for_entries<1, Entry>(positions + k, values + k, body);
      };
      Entry sums[4] = {};
      for_each_entry(positions, [&](int k, Index j, Entry value) FASTLS_INLINE_LAMBDA {
        sums[k % 4] = multiply_add(table[j].w, value, sums[k % 4]);
      });
      const Entry factor = weigh((sums[0] + sums[1]) + (sums[2] + sums[3]));
      for_each_entry(values, [&](int, Index j, Entry value) FASTLS_INLINE_LAMBDA {
        table[j].product = multiply_add(factor, value, table[j].product);
      });
    }
    positions += length, values += length;
    fetch(starts + i + line_lead);
  } while (++i < end && starts[i + 1] - starts[i] == length);
  sweep.sum = sum, sweep.squares = squares;
  return i;
}

template <class Entry, int... Lengths>
void pass_lines(Sweep<Entry>& sweep, Index i, Index end, std::integer_sequence<int, Lengths...>) {
  static constexpr decltype(&pass_group<0, Entry>) by_length[] = {pass_group<Lengths, Entry>...,
                                                                  pass_group<any_length, Entry>};
  while (i < end) i = by_length[std::min<Index>(sweep.x.line(i).count, sizeof...(Lengths))](sweep, i, end);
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
  // Freed blocks are reused by their thread, so this one is likely in the core's cache, and far from the
  // others'.
  const Matrix table(2 * Width * w_.rows, 1);
  double *const storage = table.data, *const products = products_.column(run);
  const View w = w_;
  for (Index j = 0; j < w.rows; ++j) {
    FASTLS_UNROLL for (int t = 0; t < Width; ++t) {
      storage[2 * Width * j + t] = w(j, t), storage[2 * Width * j + Width + t] = 0;
    }
  }
  Sweep<Entry> sweep{lines_.x,
                     factors_,
                     reinterpret_cast<Slot<Entry>*>(storage),
                     reinterpret_cast<Entry*>(u_.data),
                     Entry::load(offset.data()),
                     Entry::load(keep.data())};
  pass_lines(sweep, lines_.runs.start(run), lines_.runs.start(run + 1),
             std::make_integer_sequence<int, (Width <= 4 ? any_length : 0)>{});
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
