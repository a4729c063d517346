#include "fastls/sparse/fused_pass.hpp"

#include "fastls/core/interrupt.hpp"
#include "fastls/core/vectors.hpp"
#include "fastls/sparse/bundle.hpp"
#include "fastls/sparse/ranges.hpp"

namespace fastls {
namespace {

using Group = GroupedLines::Group;

/// Side by side, so that a line's second product finds in cache what its first one fetched.
template <class Entry>
struct Slot {
  Entry w, product;
};

// Lines up to this long have code of their own.
constexpr int max_unrolled = 16;

/// What is carried from one group of lines to the next.
template <class Entry>
struct Sweep {
  const Position* positions;
  const double *values, *factors;
  Entry* u;
  Entry offset, keep;
  Slot<Entry>* table;  // If this is null, the next two stand for it.
  const Entry* w;
  Entry* weighted_u;
  Index line;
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
  fetch(sweep.u + i + line_lead);
  const Entry factor = Entry::all(sweep.factors != nullptr ? sweep.factors[i] : 1),
              value = multiply_add(product, factor, sweep.keep * sweep.u[i]), weighted = value * factor;
  sweep.u[i] = value, sweep.sum = sweep.sum + weighted,
  sweep.squares = multiply_add(value, value, sweep.squares);
  return weighted;
}

template <class Entry>
FASTLS_INLINE void advance(Sweep<Entry>& shared, const Sweep<Entry>& sweep, Group group) {
  const Index entries = Index{group.lines} * group.length;
  shared.positions += entries, shared.values += entries, shared.line += group.lines;
  shared.sum = sweep.sum, shared.squares = sweep.squares;
}

/// Holds each line in registers. Unless `Fused`, it leaves the second product for later.
template <int Length, bool Fused, class Entry>
void pass_short_lines(Sweep<Entry>& shared, Group group) {
  Sweep<Entry> sweep = shared;
  Slot<Entry>* const table = sweep.table;
  const Position* positions = sweep.positions;
  const double* values = sweep.values;
  for (Index i = sweep.line, end = i + group.lines; i < end; ++i, positions += Length, values += Length) {
    Entry kept[Length + 1], sums[2] = {sweep.offset};
    Index places[Length + 1];
    for_entries<Length, Entry>(positions, values, [&](int k, Index j, Entry value) FASTLS_INLINE_LAMBDA {
      if (k == 0) fetch(positions + entry_lead);
      if (k % line_doubles == 0) fetch(values + k + entry_lead);
      kept[k] = value, places[k] = j;
      const Entry w = Fused ? table[j].w : sweep.w[j];
      sums[k % 2] = k == 1 ? w * value : multiply_add(w, value, sums[k % 2]);
    });
    const Entry factor = weigh(sweep, i, Length < 2 ? sums[0] : sums[0] + sums[1]);
    if constexpr (Fused) {
      FASTLS_UNROLL for (int k = 0; k < Length; ++k) {
        table[places[k]].product = multiply_add(factor, kept[k], table[places[k]].product);
      }
    } else {
      fetch(sweep.weighted_u + i + line_lead), sweep.weighted_u[i] = factor;
    }
  }
  advance(shared, sweep, group);
}

/// The same for any length. Each line is multiplied as the one before is added, so no step waits for a sum.
template <bool Fused, class Entry>
void pass_long_lines(Sweep<Entry>& shared, Group group) {
  Sweep<Entry> sweep = shared;
  Slot<Entry>* const table = sweep.table;
  const Position* positions = sweep.positions;
  const double* values = sweep.values;
  const Index length = group.length, end = sweep.line + group.lines;
  Index i = sweep.line;
  Entry factor{};
  const auto step = [&](const Position* at, const double* given, auto multiplies,
                        auto adds) FASTLS_INLINE_LAMBDA {
    Entry sums[4] = {sweep.offset};
    const auto take = [&](Index k, auto count) FASTLS_INLINE_LAMBDA {
      if constexpr (multiplies) {
        if (count >= 4) fetch(at + k + entry_lead), fetch(given + k + entry_lead);
        for_entries<count, Entry>(at + k, given + k, [&](int e, Index j, Entry value) FASTLS_INLINE_LAMBDA {
          sums[e % 4] = multiply_add(Fused ? table[j].w : sweep.w[j], value, sums[e % 4]);
        });
      }
      if constexpr (adds && Fused) {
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
    if constexpr (multiplies) {
      factor = weigh(sweep, i, (sums[0] + sums[1]) + (sums[2] + sums[3]));
      if constexpr (!Fused) sweep.weighted_u[i] = factor;
    }
  };
  step(positions, values, std::true_type{}, std::false_type{});
  while (positions += length, values += length, ++i < end)
    step(positions, values, std::true_type{}, std::true_type{});
  step(positions, values, std::false_type{}, std::true_type{});
  advance(shared, sweep, group);
}

template <bool Fused, class Entry, int... Lengths>
void pass_groups(Sweep<Entry>& sweep, const GroupedLines& lines, Index segment,
                 std::integer_sequence<int, Lengths...>) {
  static constexpr void (*by_length[])(Sweep<Entry>&, Group) = {pass_short_lines<Lengths, Fused, Entry>...,
                                                                pass_long_lines<Fused, Entry>};
  lines.for_each_group(segment, [&](Group group) {
    by_length[std::min<Index>(group.length, sizeof...(Lengths))](sweep, group);
  });
}

/// The second product, for one band of the segments from `first` up to `end`.
template <class Entry>
void add_band(const BandedEntries& banded, Index first, Index end, Index band, const Entry* weighted_u,
              Entry* products) {
  std::fill(products + banded.first_position(band), products + banded.first_position(band + 1), Entry{});
  const auto add = [=](const BandedEntries::Entry& entry) FASTLS_INLINE_LAMBDA {
    const auto [line, position] = load_two(entry.place);
    products[position] = multiply_add(weighted_u[line], Entry::all(entry.value), products[position]);
  };
  banded.for_each(first, end, band, add, [=](const BandedEntries::Entry& entry) FASTLS_INLINE_LAMBDA {
    FASTLS_UNROLL for (int k = 0; k < Entry::width; k += 2)
        fetch(weighted_u + entry.line() + line_lead + k / 2);
  });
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
      products_(w_.rows * width_, lines.runs),
      banded_w_(lines.banded ? products_.rows : 0, 1),
      weighted_u_(lines.banded ? u_.rows : 0, 1),
      sums_(lines.segments.count()),
      squares_(lines.segments.count()) {
  const bool reordered = factors_ != nullptr && lines.order;
  if (reordered) factors_ = (ordered_factors_ = Matrix(lines.x.lines, 1)).data;
  lines.segments.for_each([&](Index, Index first, Index end) {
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
  lines_.segments.for_each([&](Index, Index first, Index end) {
    for (Index i = first; i < end; ++i) {
      for (Index t = 0; t < u.cols; ++t) u(lines_.source(i), t) = u_.data[i * width_ + t];
    }
  });
}

template <int Width>
void FusedPass::run_lines(const PerVector& offset, const PerVector& keep) {
  using Entry = Bundle<Width>;
  const auto entries = [](double* values) { return reinterpret_cast<Entry*>(values); };
  const auto pass_segment = [&](Index segment, Slot<Entry>* table) {
    const Index first = lines_.segments.start(segment), place = lines_.x.starts[first];
    Sweep<Entry> sweep{lines_.x.positions + place,
                       lines_.x.values + place,
                       factors_,
                       entries(u_.data),
                       Entry::load(offset.data()),
                       Entry::load(keep.data()),
                       table,
                       entries(banded_w_.data),
                       entries(weighted_u_.data),
                       first};
    const std::make_integer_sequence<int, (Width <= 4 ? max_unrolled : max_unrolled / 2) + 1> lengths{};

    table != nullptr ? pass_groups<true>(sweep, lines_, segment, lengths)
                     : pass_groups<false>(sweep, lines_, segment, lengths);
    sweep.sum.store(sums_[segment].data()), sweep.squares.store(squares_[segment].data());
  };
  const auto spread_w = [w = View(w_)](Index first, Index end, double* storage, auto parts) {
    constexpr int size = decltype(parts)::value * Width;
    for (Index j = first; j < end; ++j) {
      FASTLS_UNROLL for (int t = 0; t < size; ++t) storage[size * j + t] = t < Width ? w(j, t) : 0;
    }
  };
  const Index each = lines_.segments.count() / lines_.runs, positions = w_.rows;
  if (lines_.banded) {
    const Index bands = lines_.banded->bands();
    for_ranges(positions, Width / 2.0, [&](Index first, Index end) {
      spread_w(first, end, banded_w_.data, std::integral_constant<int, 1>{});
    });
    lines_.segments.for_each([&](Index segment, Index, Index) { pass_segment(segment, nullptr); });
    return parallel_for(lines_.runs * bands, infinity, [&](Index task) {
      const Index run = task / bands;
      add_band(*lines_.banded, run * each, (run + 1) * each, task % bands, entries(weighted_u_.data),
               entries(products_.column(run)));
    });
  }
  parallel_for(lines_.runs, infinity, [&](Index run) {
    // A thread reuses the blocks that it freed, so this one is likely in the core's own cache.
    const Matrix storage(2 * Width * positions, 1);
    spread_w(0, positions, storage.data, std::integral_constant<int, 2>{});
    Slot<Entry>* const table = reinterpret_cast<Slot<Entry>*>(storage.data);
    for (Index segment = run * each; segment < (run + 1) * each; ++segment) pass_segment(segment, table);
    double* const products = products_.column(run);
    for (Index j = 0, end = positions; j < end; ++j) table[j].product.store(products + Width * j);
  });
}

PerVector FusedPass::run(const PerVector& keep) {
  check_interrupt();
  const auto negated_means = [&](Index first, Index end) {
    PerVector part{};
    for (Index t = 0; t < vectors_; ++t) part[t] -= dot(&w_(first, t), means_ + first, end - first);
    return part;
  };
  const PerVector offset =
      means_ ? fold_ranges(w_.rows, 0.3 * double(vectors_), negated_means, added) : PerVector{};
  const auto run_with_width = width_ == 1   ? &FusedPass::run_lines<1>
                              : width_ == 2 ? &FusedPass::run_lines<2>
                              : width_ == 4 ? &FusedPass::run_lines<4>
                                            : &FusedPass::run_lines<max_bundle>;
  (this->*run_with_width)(offset, keep);
  for (Index segment = 1; segment < length(sums_); ++segment)
    sums_[0] = added(sums_[0], sums_[segment]), squares_[0] = added(squares_[0], squares_[segment]);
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

void FusedPass::get_products(View out) {
  for_ranges(out.rows, 0.15 * double(width_ * (products_.cols + 1)),
             [&](Index first, Index end) { get_products(first, out.row_range(first, end - first)); });
}

}  // namespace fastls
