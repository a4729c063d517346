#include "bindings/arrays.hpp"

#include "fastls/reduce/load.hpp"

namespace fastls::bindings {
namespace {

using NumPy = py::detail::npy_api;

Table table_of(py::handle array) {
  if (const std::optional<Table> table = try_table(array)) return *table;
  throw py::type_error("expected a real array of 1 or 2 dimensions in native byte order");
}

}  // namespace

std::optional<Dtype> dtype_of(const py::array& array) {
  const auto* description = py::detail::array_descriptor_proxy(py::detail::array_proxy(array.ptr())->descr);
  if (description->byteorder != '=' && description->byteorder != '|') return {};
  if (description->type_num == NumPy::NPY_DOUBLE_) return Dtype::float64;
  if (description->type_num == NumPy::NPY_FLOAT_) return Dtype::float32;
  const bool is_signed = description->kind == 'i';
  if (!is_signed && description->kind != 'u' && description->kind != 'b') return {};
  switch (array.itemsize()) {
    case 1:
      return is_signed ? Dtype::int8 : Dtype::uint8;
    case 2:
      return is_signed ? Dtype::int16 : Dtype::uint16;
    case 4:
      return is_signed ? Dtype::int32 : Dtype::uint32;
    default:
      return is_signed ? Dtype::int64 : Dtype::uint64;
  }
}

std::optional<Table> try_table(py::handle source) {
  if (Py_TYPE(source.ptr()) != NumPy::get().PyArray_Type_) return {};
  const auto array = py::reinterpret_borrow<py::array>(source);
  const std::optional<Dtype> dtype = dtype_of(array);
  if (!dtype || array.ndim() < 1 || array.ndim() > 2) return {};
  const bool flat = array.ndim() == 1;
  return Table{static_cast<const char*>(array.data()),
               array.shape()[0],
               flat ? 1 : array.shape()[1],
               array.strides()[0],
               flat ? 0 : array.strides()[1],
               *dtype};
}

TableArgument::TableArgument(py::handle source) {
  if (!py::isinstance<py::tuple>(source)) {
    table_ = table_of(source);
    return;
  }
  for (const py::handle item : source) {
    const bool whole = py::isinstance<py::array>(item);
    const Table column = whole ? table_of(item) : join(item.attr("parts"));
    if (!columns_.empty() && column.rows != table_.rows) throw py::value_error("columns differ in length");
    table_.rows = column.rows;
    columns_.push_back(column.column(0));
    if (!whole)
      columns_.back().parts = parts_.back().data(), columns_.back().part_count = length(parts_.back());
  }
  table_.cols = length(columns_);
  table_.columns = columns_.data();
}

/// Notes the parts, and returns the first as if it had the rows of all.
Table TableArgument::join(py::handle arrays) {
  Array<ColumnPart>& parts = parts_.emplace_back();
  Table joined = table_of(arrays[py::int_(0)]);
  joined.rows = 0;
  for (const py::handle item : arrays) {
    const Table next = table_of(item);
    if (next.dtype != joined.dtype || next.row_stride != joined.row_stride)
      throw py::value_error("parts differ");
    parts.push_back({next.data, joined.rows, joined.rows + next.rows});
    joined.rows += next.rows;
  }
  return joined;
}

DatasetArgument::DatasetArgument(py::handle x, py::handle y, py::handle weights, bool intercept,
                                 bool drop_missing)
    : x_(x), y_(y), data_{*x_, *y_, {0, (*x_).rows}, {}, intercept, drop_missing} {
  const Table weight_table = weights.is_none() ? data_.y : table_of(weights);
  if (data_.y.rows != data_.x.rows || weight_table.rows != data_.x.rows)
    throw py::value_error("arrays differ in rows");
  if (!weights.is_none()) data_.weights = weight_table.column(0);
}

Matrix to_matrix(py::handle array) {
  const Table table = table_of(array);
  Matrix matrix(table.rows, table.cols);
  load_block(table, {0, table.rows}, matrix);
  return matrix;
}

py::array new_array(std::initializer_list<Index> shape) {
  // py::array's constructors allocate vectors for the shape and strides, which shows in a small fit.
  const NumPy& numpy = NumPy::get();
  PyObject* array = numpy.PyArray_NewFromDescr_(
      numpy.PyArray_Type_, numpy.PyArray_DescrFromType_(NumPy::NPY_DOUBLE_), int(shape.size()),
      reinterpret_cast<const Py_intptr_t*>(shape.begin()), nullptr, nullptr, 0, nullptr);
  if (array == nullptr) throw py::error_already_set();
  return py::reinterpret_steal<py::array>(array);
}

py::array to_array(View values, bool flat) {
  py::array array = flat ? new_array({values.rows}) : new_array({values.rows, values.cols});
  transpose_into({static_cast<double*>(array.mutable_data()), values.cols, values.rows, values.cols}, values);
  return array;
}

py::array read_only(py::array array) {
  py::detail::array_proxy(array.ptr())->flags &= ~NumPy::NPY_ARRAY_WRITEABLE_;
  return array;
}

}  // namespace fastls::bindings
