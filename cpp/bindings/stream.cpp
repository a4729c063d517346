#include "bindings/fields.hpp"
#include "bindings/iterative.hpp"
#include "bindings/options.hpp"
#include "bindings/runtime.hpp"
#include "fastls/stream/factored.hpp"
#include "fastls/stream/pooled.hpp"
#include "fastls/stream/waiting_rows.hpp"

namespace fastls::bindings {
namespace {

// In Python a piece is its weight scale and one array: the scales, shifts and precisions, then the rows.
constexpr Index header_rows = 3;

py::tuple to_python(const Piece& piece) {
  const Coordinates& coordinates = piece.coordinates;
  const Index columns = coordinates.columns();
  py::array array = new_array({header_rows + piece.lower.cols, columns});
  double* out = static_cast<double*>(array.mutable_data());
  for (const Vector* row : {&coordinates.scale, &coordinates.shift, &coordinates.precision})
    out = std::copy(row->begin(), row->end(), out);
  View{out, columns, piece.lower.cols, columns}.assign(piece.lower);
  return py::make_tuple(coordinates.weight_scale, array);
}

Piece piece_from(const py::tuple& piece, Index targets) {
  auto array = piece[1].cast<py::array_t<double, py::array::c_style>>();
  if (array.ndim() != 2 || array.shape(0) <= header_rows || targets < 0 || array.shape(1) <= targets)
    throw py::value_error("malformed summary");
  const Index columns = array.shape(1);
  const View all{const_cast<double*>(array.data()), columns, array.shape(0), columns};
  const auto header = [&](Index i) { return Vector(all.column(i), all.column(i + 1)); };
  return {{true, columns - targets, targets, piece[0].cast<double>(), header(0), header(1), header(2)},
          Matrix::copy_of(all.column_range(header_rows, all.cols - header_rows))};
}

Array<Piece> list_from(py::handle items, Index targets) {
  Array<Piece> pieces;
  for (const py::handle item : items) {
    pieces.push_back(piece_from(item.cast<py::tuple>(), targets));
    if (pieces.back().lower.rows != pieces[0].lower.rows) throw py::value_error("malformed summary");
  }
  if (pieces.empty()) throw py::value_error("empty summary");
  return pieces;
}

double entries_of(const Array<Piece>& pieces) { return square(double(pieces[0].lower.rows)); }

py::tuple summarise(py::handle x, py::handle y, py::handle weights) {
  const DatasetArgument data(x, y, weights, true, false);
  const Pieces pieces = run_released(bindings::entries_of(*data), [&] { return pieces_of(*data); });
  py::list bands;
  for (const Piece& piece : pieces.bands) bands.append(to_python(piece));
  return py::make_tuple(bands, pieces.nobs);
}

/// `like` has X's number of columns, whether y is flat, and whether each of the two may be float32.
Index append_rows(const py::array_t<double, py::array::f_style>& buffer, Index filled, const py::tuple& like,
                  py::handle x, py::handle y, py::handle weights) {
  const auto fits = [&](const std::optional<Table>& table, Index rows, Index cols, bool may_be_float32) {
    return table && table->rows == rows && table->cols == cols &&
           (table->dtype != Dtype::float32 || may_be_float32);
  };

  const auto flag = [&](int i) { return like[i].ptr() == Py_True; };
  const std::optional<Table> features = try_table(x), targets = try_table(y), factors = try_table(weights);
  const Index rows = features ? features->rows : 0, cols = like[0].cast<Index>();
  const View all{const_cast<double*>(buffer.data()), buffer.shape(0), buffer.shape(1), buffer.shape(0)};
  // A chunk that would fill the buffer gains nothing by a copy.
  if (rows == 0 || 2 * rows > all.rows || filled + rows + line_doubles > all.rows ||
      !fits(features, rows, cols, flag(2)) || !fits(targets, rows, all.cols - cols - 1, flag(3)) ||
      is_flat(y) != flag(1) || !(weights.is_none() || (fits(factors, rows, 1, true) && is_flat(weights))))
    return 0;
  const Dataset chunk{*features, *targets, {0, rows}, factors ? factors->column(0) : Column{}};
  return copy_valid_rows(chunk, all.row_range(filled, rows)) ? rows : 0;
}

py::tuple merge_pieces(py::handle items, Index targets) {
  const Array<Piece> pieces = list_from(items, targets);
  return to_python(run_released(entries_of(pieces), [&] { return merge(pieces); }));
}

/// Of an accumulator's `(pieces, targets, nobs)`, which it copies.
Pieces pieces_from(const py::tuple& summary) {
  return {list_from(summary[0], summary[1].cast<Index>()), summary[2].cast<Index>()};
}

py::dict summary_path(const py::tuple& summary, bool intercept, const py::dict& request) {
  const Pieces pieces = pieces_from(summary);
  return run_path([&](const Indices*) { return pooled_design(pieces, intercept); }, request);
}

py::dict solve_summary(const py::tuple& summary, bool intercept, const py::dict& settings, bool flat) {
  const Pieces pieces = pieces_from(summary);
  const Options options = options_from(settings);
  // Iterations can be many however small the summary.
  const double entries = options.is_iterative() ? infinity : entries_of(pieces.bands);
  return fields_of(run_released(entries, [&] { return solve_pooled(pieces, intercept, options); }), flat);
}

/// Keeps the arrays that it reads alive.
class FactoredArrays {
 public:
  FactoredArrays(py::object x, py::object weights, bool intercept, double l2, py::object no_targets)
      : arrays_(py::make_tuple(x, weights)),
        design_(x, no_targets, weights, intercept, false),
        factored_(run_released(entries(), [&] { return Factored(*design_, l2); })) {}

  Index nobs() const { return factored_.nobs(); }

  py::dict solve(py::handle y, bool flat) const { return fit(*TableArgument(y), flat); }

  py::object solve_plain(py::handle y) const {
    const std::optional<Table> targets = try_table(y);
    if (!targets || targets->rows != (*design_).x.rows) return py::none();
    return fit(*targets, py::reinterpret_borrow<py::array>(y).ndim() == 1);
  }

 private:
  py::dict fit(const Table& y, bool flat) const {
    if (y.rows != (*design_).x.rows || nobs() == 0) throw py::value_error("arrays differ in rows");
    return fields_of(run_released(entries() + double(y.rows) * y.cols, [&] { return factored_.solve(y); }),
                     flat);
  }

  double entries() const { return bindings::entries_of(*design_); }

  py::tuple arrays_;
  DatasetArgument design_;
  Factored factored_;
};

}  // namespace

void bind_stream(py::module_& module) {
  module.def("summarise", summarise);
  module.def("append_rows", append_rows);
  module.def("merge_pieces", merge_pieces);
  module.def("solve_summary", solve_summary);
  module.def("summary_path", summary_path);
  py::class_<FactoredArrays>(module, "Factored", py::module_local())
      .def(py::init<py::object, py::object, bool, double, py::object>())
      .def_property_readonly("nobs", &FactoredArrays::nobs)
      .def("solve_plain", &FactoredArrays::solve_plain)
      .def("solve", &FactoredArrays::solve);
}

}  // namespace fastls::bindings
