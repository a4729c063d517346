#include "fastls/sparse/sparse_design.hpp"

#include "fastls/iterative/matrix_vector.hpp"
#include "fastls/sparse/pair_products.hpp"
#include "fastls/sparse/solve_sparse.hpp"
#include "fastls/sparse/unit_columns.hpp"

namespace fastls {
namespace {

class SparseDesign final : public UnitColumns {
 public:
  SparseDesign(const Compressed& x, const Dataset& data, const Census& census, double l1)
      : UnitColumns(x, data, census) {
    sweeps = true, entries = double(columns_.starts[features] + features);
    const Matrix y(rows, targets);
    load({features, targets}, 0, y);
    correlations = Matrix(features, targets);
    correlate(all(), y, correlations);
    if (!is_worth_a_gram(l1)) return;
    gram = zeros_in_parallel(features, features);
    products(all(), 0, gram);
    mirror(gram);
  }

  void load(Subset set, Index first_row, View out) const override {
    const Index bands = ceil_div(out.rows, band_rows);
    parallel_for(set.count * bands, 16.0 * out.rows * set.count, [&](Index task) {
      const Index j = set[task / bands], first = first_row + task % bands * band_rows,
                  end = std::min(first + band_rows, first_row + out.rows);
      double* target = out.column(task / bands);
      for (Index row = first; row < end; ++row) target[row - first_row] = -offsets_[j] * ones_[row];
      const SparseColumn column = j < features ? columns_.line(j) : full_columns_.line(j - features);
      for (Index k = column.seek(first); k < column.count && column.rows[k] < end; ++k)
        target[column.rows[k] - first_row] += units_[j] * column.values[k];
    });
  }

  void add_combinations(Subset set, View coefficients, View out) const override {
    // Each entry's sum runs over the set in order, however the rows are cut.
    const double work = entries_in(set);
    const Index bands = out.cols == 1 && work > 64.0 * thread_count() * set.count ? thread_count() : 1;
    parallel_for(out.cols * bands, 32 * work * out.cols, [&](Index task) {
      const Index t = task / bands, first = rows * (task % bands) / bands,
                  end = rows * (task % bands + 1) / bands;
      double offset = 0;
      for (Index i = 0; i < set.count; ++i) {
        const double coefficient = coefficients(i, t);
        if (coefficient == 0) continue;
        const SparseColumn column = columns_.line(set[i]);
        const Index from = first > 0 ? column.seek(first) : 0,
                    to = end < rows ? column.seek(end) : column.count;
        add_line(out.column(t), coefficient * units_[set[i]],
                 {column.rows + from, column.values + from, to - from});
        offset += coefficient * offsets_[set[i]];
      }
      for (Index row = first; row < end && offset != 0; ++row) out(row, t) -= offset * ones_[row];
    });
  }

  void correlate(Subset set, View vectors, View out) const override {
    for (Index t = 0; t < vectors.cols; ++t) {
      // It is 0 but for rounding, which the offsets would magnify.
      const double sum = intercept ? dot(ones_, vectors.column(t), rows) : 0;
      parallel_ranges(set.count, ceil_div(set.count, 32), 32 * entries_in(set),
                      [&](Index first, Index count) {
                        for (Index i = first; i < first + count; ++i)
                          out(i, t) = product(set[i], vectors.column(t)) - sum * offsets_[set[i]];
                      });
    }
  }

  /// By rows, so that only entries that meet are multiplied.
  void products(Subset set, Index known, View out) const override {
    const Matrix all_pairs = known > 0 ? zeros_in_parallel(set.count, set.count) : Matrix();
    const View lower = known > 0 ? View(all_pairs) : out;
    add_pair_products(copy_of(set).transposed(), {}, {}, lower);
    for_each_column(out, [&](Index j) {
      for (Index i = std::max(j, known); i < set.count; ++i)
        out(i - known, j) =
            lower(i, j) * units_[set[i]] * units_[set[j]] - offsets_[set[i]] * offsets_[set[j]];
    });
  }

  void add_outer_products(Subset set, const double* weights, View lower) const override {
    // A list may name the ones or a target, which `columns_` lacks.
    if (set.list != nullptr || set.first > 0) return Design::add_outer_products(set, weights, lower);
    double pairs = 0;
    for (Index j = 0; j < set.count; ++j) pairs += square(columns_.line(j).count);
    // A scattered product takes as long as some 30 in a dense tile.
    if (30 * pairs > square(rows) * set.count) return Design::add_outer_products(set, weights, lower);
    Compressed leading = columns_;
    leading.lines = set.count;
    Vector factors(set.count);
    for (Index j = 0; j < set.count; ++j) factors[j] = weights[j] * square(units_[j]);
    add_pair_products(leading, factors, {}, lower);
    // The offsets add `lean ones' + ones lean'`.
    Vector lean(rows);
    double squares = 0;
    for (Index j = 0; j < set.count; ++j) {
      add_line(lean.data(), -weights[j] * offsets_[j] * units_[j], columns_.line(j));
      squares += weights[j] * square(offsets_[j]);
    }
    add_multiple(lean.data(), squares / 2, ones_, rows);
    for (Index j = 0; j < rows && intercept; ++j) {
      add_multiple(&lower(j, j), ones_[j], &lean[j], rows - j);
      add_multiple(&lower(j, j), lean[j], &ones_[j], rows - j);
    }
  }

  RowProducts rows_times(View factors) const override {
    if (8 * entries > double(rows) * features) return Design::rows_times(factors);

    // A column for each of X's, and a last one for what the offsets take away.
    const auto turned = std::make_shared<Matrix>(Matrix::zeros(factors.cols, features + 1));
    transpose_into(*turned, factors);
    for (Index j = 0; j < features; ++j) {
      add_multiple(turned->column(features), -offsets_[j], turned->column(j), factors.cols);
      multiply(turned->column(j), units_[j], factors.cols);
    }
    return [this, turned, by_rows = columns_.transposed()](Index first_row, View out) {
      const Matrix found(out.cols, line_doubles);
      for (Index top = 0; top < out.rows; top += line_doubles) {
        const View part = found.column_range(0, std::min(line_doubles, out.rows - top));
        for (Index i = 0; i < part.cols; ++i) {
          const SparseColumn row = by_rows.line(first_row + top + i);
          const Lanes one = Lanes::all(ones_[first_row + top + i]);
          for_each_vector(out.cols, [&](Index c, auto load, auto store) {
            Lanes sum = one * load(&(*turned)(c, features));
            for (Index k = 0; k < row.count; ++k)
              sum = multiply_add(Lanes::all(row.values[k]), load(&(*turned)(c, row.rows[k])), sum);
            store(&part(c, i), sum);
          });
        }
        transpose_into(out.row_range(top, part.cols), part);
      }
    };
  }

  void sweep(Subset set, const Penalty* penalties, double* u, double* residual) const override {
    // The true residual is `residual + pending * ones`, which has no part along the ones.
    double pending = 0;
    for (Index i = 0; i < set.count; ++i) {
      const double offset = offsets_[set[i]];
      const double next = penalties[i].minimiser(product(set[i], residual) + u[i] + pending * offset);
      if (next == u[i]) continue;
      add_line(residual, (u[i] - next) * units_[set[i]], columns_.line(set[i]));
      pending += (next - u[i]) * offset;
      u[i] = next;
    }
    if (pending != 0) add_multiple(residual, pending, ones_, rows);
  }

  void add_row_squares(Subset set, const double* weights, double* sums) const override {
    double squares = 0;
    for (Index i = 0; i < set.count; ++i) {
      const SparseColumn column = columns_.line(set[i]);
      for (Index k = 0; k < column.count; ++k)
        sums[column.rows[k]] += weights[i] * square(units_[set[i]] * column.values[k]);
      squares += weights[i] * square(offsets_[set[i]]);
    }
    for (Index row = 0; row < rows; ++row) sums[row] += squares * square(ones_[row]);
  }

 private:
  double product(Index j, const double* vector) const {
    return units_[j] * line_product(columns_.line(j), vector, 0.0);
  }

  Compressed copy_of(Subset set) const {
    if (set.list == nullptr && set.count == features) return columns_;
    Indices lengths(set.count);
    for (Index i = 0; i < set.count; ++i) lengths[i] = columns_.line(set[i]).count;
    const Compressed chosen = Compressed::with_lengths(lengths, rows);
    parallel_ranges(set.count, ceil_div(set.count, 32), 16.0 * chosen.entries(),
                    [&](Index first, Index count) {
                      for (Index i = first; i < first + count; ++i) {
                        const SparseColumn column = columns_.line(set[i]);
                        std::copy_n(column.rows, column.count, chosen.positions + chosen.starts[i]);
                        std::copy_n(column.values, column.count, chosen.values + chosen.starts[i]);
                      }
                    });
    return chosen;
  }

  /// It is if it takes no more memory than X, and a good part of the columns may enter.
  bool is_worth_a_gram(double l1) const {
    constexpr double max_order = 3000, max_row_length = 64, always_cheap = 256 * 256;
    if (features == 0 || features > max_order || square(features) > std::max(2 * entries, always_cheap) ||
        entries > max_row_length * rows)
      return false;
    Index candidates = 0;
    for (Index t = 0; t < targets; ++t) {
      for (Index j = 0; j < features; ++j)
        candidates += 2 * std::abs(correlations(j, t)) * norm[j] * norm[features + t] >= l1 * weight_scale;
    }
    return 3 * candidates > features;
  }

  double entries_in(Subset set) const {
    if (set.list == nullptr)
      return double(columns_.starts[set.first + set.count] - columns_.starts[set.first]);
    Index total = 0;
    for (Index i = 0; i < set.count; ++i) total += columns_.line(set[i]).count;
    return double(total);
  }
};

/// The other rows are given a weight of 0.
Solution solve_on_rows(const SparseMatrix& x, Dataset data, const Options& options) {
  if (data.rows.list == nullptr) return solve_sparse(x, data, options);
  Vector weights(x.rows);
  for (Index i = 0; i < data.rows.count; ++i)
    weights[data.rows[i]] = data.weighted() ? data.weights[data.rows[i]] : 1;
  data.rows = {0, x.rows}, data.weights = Table::of(as_column(weights)).column(0);
  return solve_sparse(x, data, options);
}

}  // namespace

DesignOfRows sparse_designs(const SparseMatrix& x, const Dataset& data, double least_l1) {
  const Compressed& columns = x.by_columns();
  std::atomic<bool> finite{true};
  parallel_ranges(columns.entries(), 1 << 16, 16.0 * columns.entries(), [&](Index first, Index count) {
    if (!(squared_norm(columns.values + first, count) < infinity)) finite = false;
  });
  if (!finite) x.check_finite();
  find_missing(data);
  return [&x, &data, least_l1](const Indices* rows) -> std::unique_ptr<Design> {
    Dataset part = data;
    if (rows != nullptr) part.rows = {0, length(*rows), rows->data()};
    const Census census(part);
    if (census.present == 0) return nullptr;
    auto design = std::make_unique<SparseDesign>(x.by_columns(), part, census, least_l1);
    design->solve_directly = [&x, part](const Options& options) { return solve_on_rows(x, part, options); };
    return design;
  };
}

}  // namespace fastls
