/// NumPy arrays in, as views, and out.
#pragma once

#include <pybind11/numpy.h>

#include <optional>

#include "fastls/core/table.hpp"

namespace fastls::bindings {

namespace py = pybind11;

/// Nothing if the kernels cannot read the array's dtype.
std::optional<Dtype> dtype_of(const py::array& array);

/// Of an ndarray of 1 or 2 dimensions; 1 makes a column. Nothing for anything else, subclasses included.
std::optional<Table> try_table(py::handle array);

/// A view of such an array, or of a tuple of 1-D ones or `Parts` as columns, which Python keeps alive.
class TableArgument {
 public:
  explicit TableArgument(py::handle source);
  TableArgument(const TableArgument&) = delete;
  const Table& operator*() const { return table_; }

 private:
  Table join(py::handle arrays);

  Array<Column> columns_;
  Array<Array<ColumnPart>> parts_;
  Table table_;
};

/// A dataset over all the rows. `weights` may be None.
class DatasetArgument {
 public:
  DatasetArgument(py::handle x, py::handle y, py::handle weights, bool intercept, bool drop_missing);
  const Dataset& operator*() const { return data_; }

 private:
  TableArgument x_, y_;
  Dataset data_;
};

/// A copy, as doubles, of a 1-D or 2-D array.
Matrix to_matrix(py::handle array);

/// A new C-ordered array, not initialised.
py::array new_array(std::initializer_list<Index> shape);

/// A C-ordered copy; 1-D if `flat`, for a single column.
py::array to_array(View values, bool flat = false);

py::array read_only(py::array array);

/// Of what is known to be an array.
inline bool is_flat(py::handle array) { return py::reinterpret_borrow<py::array>(array).ndim() == 1; }

}  // namespace fastls::bindings
