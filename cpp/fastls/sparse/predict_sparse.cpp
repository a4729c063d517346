// A product needs no order, and duplicates add up by themselves. So the arrays are read once, as they are,
// and only what proves malformed or not finite is examined.
#include "fastls/sparse/predict_sparse.hpp"

#include <atomic>

#include "fastls/core/vectors.hpp"
#include "fastls/sparse/bundle.hpp"
#include "fastls/sparse/sparse_matrix.hpp"

namespace fastls {
namespace {

using Layout = SparseArrays::Layout;

// Few enough to stay in cache between their check and their use.
constexpr Index block_entries = 1024;

/// Reads an array a part at a time.
template <class T>
class Reader {
 public:
  explicit Reader(const Column& array) : array_(array), in_place_(in_place<T>(array)) {}

  const T* read(Index first, Index count) {
    if (in_place_ != nullptr) return in_place_ + first;
    buffer_.resize(std::max(length(buffer_), count));
    convert(array_, first, count, buffer_.data());
    return buffer_.data();
  }

  /// Null if an index is negative, or reaches the limit.
  const T* read_below(Index limit, Index first, Index count) {
    const T* indices = read(first, count);
    std::uint32_t largest = 0;
    for (Index k = 0; k < count; ++k) largest = std::max(largest, std::uint32_t(indices[k]));
    return count == 0 || largest < limit ? indices : nullptr;
  }

 private:
  const Column array_;
  const T* const in_place_;
  Array<T> buffer_ = Array<T>(1);
};

/// Calls `body(first_line, lines, starts, entries)` on the lines of a compressed layout, a few at a time.
/// Returns false if they are malformed.
template <class Body>
bool for_each_block(const SparseArrays& x, Index first, Index end, const Body& body) {
  Reader<Index> outer(x.outer);
  Reader<Position> positions(x.positions);
  Reader<double> values(x.values);
  for (const Index step = ceil_div(block_entries, x.stored / std::max<Index>(x.lines(), 1) + 1); first < end;
       first += step) {
    const Index lines = std::min(step, end - first), *starts = outer.read(first, lines + 1);
    Index faults = (first == 0 ? starts[0] != 0 : starts[0] < 0) + (starts[lines] > x.stored);
    for (Index i = 0; i < lines; ++i) faults += starts[i + 1] < starts[i];
    if (faults > 0) return false;
    const Index count = starts[lines] - starts[0];
    const Position* checked = positions.read_below(x.width(), starts[0], count);
    if (checked == nullptr) return false;
    body(first, lines, starts, SparseColumn{checked, values.read(starts[0], count), count});
  }
  return true;
}

/// Takes all the products, then sums each row as whole vectors: no branch depends on a short row's length.
void multiply_rows(Index rows, const Index* starts, SparseColumn entries, const double* coef,
                   double intercept, Vector& storage, double* out) {
  const Index span = round_up(std::min<Index>(entries.count / rows * 3 / 2 + 1, 48), Lanes::width);
  storage.resize(std::max(length(storage), entries.count + span + Lanes::width));
  double* terms = storage.data();
  Index k = 0;
  for (; k + line_doubles <= entries.count; k += line_doubles) {
    fetch(entries.rows + k + 2 * block_entries), fetch(entries.values + k + block_entries);
    FASTLS_UNROLL for (Index e = k; e < k + line_doubles; e += 2) {
      const auto [a, b] = load_two(entries.rows + e);
      const double pair[] = {coef[a], coef[b]};
      (Bundle<2>::load(pair) * Bundle<2>::load(entries.values + e)).store(terms + e);
    }
  }
  for (; k < entries.count; ++k) terms[k] = coef[entries.rows[k]] * entries.values[k];
  const auto partial_sums = [&](Index i) FASTLS_INLINE_LAMBDA {
    const Index count = starts[i + 1] - starts[i];
    const double* row = terms + (starts[i] - starts[0]);
    Lanes sum = Lanes::zero(), left = Lanes::all(double(count));
    for (Index e = 0, end = std::max(count, span); e < end; e += Lanes::width) {
      sum += (Lanes::indices() < left) & Lanes::load(row + e);
      left = left - Lanes::all(Lanes::width);
    }
    return sum;
  };
  // The last few go the same way, so that a row's bits do not depend on its place.
  for (Index i = 0; i < rows; i += 4) {
    double sums[] = {intercept, intercept, intercept, intercept};
    const auto sums_of = [&](Index r)
                             FASTLS_INLINE_LAMBDA { return partial_sums(std::min(i + r, rows - 1)); };
    add_four_sums(sums, sums_of(0), sums_of(1), sums_of(2), sums_of(3));
    i + 4 <= rows ? std::copy_n(sums, 4, out + i) : std::copy_n(sums, rows - i, out + i);
  }
}

bool is_finite(const double* values, Index count) { return squared_norm(values, count) < infinity; }

/// `coef` has a column for each feature. Like the next, returns whether all was well formed and finite.
bool predict_by_rows(const SparseArrays& x, View coef, const double* intercept, double* out) {
  const Index targets = coef.rows;
  std::atomic<bool> clean{true};
  const double flops = 16.0 * (x.stored + x.rows) * ceil_div(targets, Lanes::width);
  parallel_ranges(
      x.rows, flops < min_parallel_flops ? x.rows : ceil_div(x.rows, 4 * thread_count()), flops,
      [&](Index begin, Index size) {
        Vector storage;
        const auto multiply = [&](Index first, Index rows, const Index* starts, SparseColumn entries) {
          if (targets == 1)
            multiply_rows(rows, starts, entries, coef.data, intercept[0], storage, out + first);
          for (Index i = 0; i < rows && targets != 1; ++i) {
            for_each_vector(targets, [&](Index t, auto load, auto store) FASTLS_INLINE_LAMBDA {
              Lanes sum = load(intercept + t);
              for (Index k = starts[i] - starts[0]; k < starts[i + 1] - starts[0]; ++k)
                sum = multiply_add(Lanes::all(entries.values[k]), load(&coef(t, entries.rows[k])), sum);
              store(out + (first + i) * targets + t, sum);
            });
          }
          if (!is_finite(out + first * targets, rows * targets)) clean = false;
        };
        if (!for_each_block(x, begin, begin + size, multiply)) clean = false;
      });
  return clean;
}

/// Adds the part from `begin` to `end` of the columns or, for coordinates, of the entries.
bool scatter(const SparseArrays& x, Index begin, Index end, View coef, double* out) {
  const Index targets = coef.rows;
  // `col_of(k)` gives an entry's column.
  const auto add = [=](const Position* rows, const double* values, Index count, const auto& col_of) {
    for (Index k = 0; k < count && targets != 1; ++k)
      add_multiple(out + rows[k] * targets, values[k], coef.column(col_of(k)), targets);
    for (Index first = 0; first < count && targets == 1; first += line_doubles) {
      fetch(rows + first + 2 * block_entries), fetch(values + first + block_entries);
      for (Index k = first; k < std::min(first + line_doubles, count); ++k)
        out[rows[k]] += values[k] * coef.data[col_of(k)];
    }
  };
  if (x.layout == Layout::by_columns) {
    return for_each_block(x, begin, end,
                          [&](Index first, Index cols, const Index* starts, SparseColumn entries) {
                            for (Index j = 0; j < cols; ++j) {
                              const Index k = starts[j] - starts[0];
                              add(entries.rows + k, entries.values + k, starts[j + 1] - starts[j],
                                  [col = first + j](Index) { return col; });
                            }
                          });
  }
  Reader<Position> rows(x.outer), cols(x.positions);
  Reader<double> values(x.values);
  for (; begin < end; begin += block_entries) {
    const Index count = std::min(block_entries, end - begin);
    const Position *row = rows.read_below(x.rows, begin, count), *col = cols.read_below(x.cols, begin, count);
    if (row == nullptr || col == nullptr) return false;
    add(row, values.read(begin, count), count,
        [col](Index k) { return fetch(col + k + block_entries), col[k]; });
  }
  return true;
}

bool predict_by_scattering(const SparseArrays& x, View coef, const double* intercept, double* out) {
  const Index targets = coef.rows, size = x.rows * targets, parts = run_count(x.stored, 4 * x.rows);
  const Index total = x.layout == Layout::by_columns ? x.cols : x.stored;
  const Matrix partial(size, parts - 1);
  std::atomic<bool> clean{true};
  parallel_for(parts, infinity, [&](Index part) {
    double* sums = part == 0 ? out : partial.column(part - 1);
    std::fill_n(sums, size, 0.0);
    if (!scatter(x, total * part / parts, total * (part + 1) / parts, coef, sums)) clean = false;
  });
  parallel_ranges(x.rows, 16 * block_entries, 8.0 * size * parts, [&](Index first, Index rows) {
    double* sums = out + first * targets;
    for (Index part = 0; part < partial.cols; ++part)
      add_multiple(sums, 1, &partial(first * targets, part), rows * targets);
    for (Index t = 0; t < targets; ++t) {
      for (Index i = 0; i < rows && intercept[t] != 0; ++i) sums[i * targets + t] += intercept[t];
    }
    if (!is_finite(sums, rows * targets)) clean = false;
  });
  return clean;
}

}  // namespace

void predict(const SparseArrays& x, View coef, const double* intercept, bool nan_allowed, double* out) {
  if (x.logical) return predict(SparseMatrix(x).arrays(), coef, intercept, nan_allowed, out);
  if (!(x.layout == Layout::by_rows ? predict_by_rows : predict_by_scattering)(x, coef, intercept, out))
    SparseMatrix(x).check_finite(nan_allowed);
}

}  // namespace fastls
