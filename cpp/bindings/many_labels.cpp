#include "bindings/arrays.hpp"
#include "bindings/runtime.hpp"
#include "fastls/many/labels.hpp"

namespace fastls::bindings {
namespace {

using Codes = py::array_t<Index, py::array::c_style>;

LabelBytes bytes_of(const py::array& labels) {
  return {static_cast<const char*>(labels.data()), labels.shape(0), labels.itemsize(), labels.strides(0)};
}

Codes find_label_runs(const py::array& labels) {
  const LabelBytes keys = bytes_of(labels);
  const Indices runs = run_released(double(keys.count), [&] { return find_runs(keys, keys.count / 2); });
  return Codes(length(runs), runs.data());
}

PyObject* object_at(const char* address) {
  PyObject* object;
  std::memcpy(&object, address, sizeof(object));
  return object;
}

/// The characters of a str, and otherwise the object's address. It only reads, so any thread may call it
/// while this one holds the GIL.
Bytes text_or_address(const char* address) {
  PyObject* const object = object_at(address);
  if (object == nullptr || !PyUnicode_CheckExact(object) || !PyUnicode_IS_COMPACT(object))
    return {address, sizeof(object)};
  const Index width = PyUnicode_KIND(object);
  return {static_cast<const char*>(PyUnicode_DATA(object)), width * PyUnicode_GET_LENGTH(object), width};
}

py::tuple encode_bytes(const LabelBytes& keys) {
  Codes codes(keys.count);
  Index* out = codes.mutable_data();
  const Indices rows =
      run_released(keys.follow != nullptr ? 0 : double(keys.count), [&] { return encode(keys, out); });
  return py::make_tuple(codes, Codes(length(rows), rows.data()));
}

py::tuple encode_labels(const py::array& labels) { return encode_bytes(bytes_of(labels)); }

py::tuple encode_text(const py::array& bytes, const py::array_t<std::int64_t, py::array::c_style>& offsets) {
  return encode_bytes({static_cast<const char*>(bytes.data()), offsets.size() - 1, 0, 0, offsets.data()});
}

py::tuple encode_strings(const py::array& labels) {
  LabelBytes keys = bytes_of(labels);
  keys.follow = text_or_address;
  return encode_bytes(keys);
}

/// Of an array of Python objects, by their own hash and equality.
py::tuple encode_objects(const py::array& labels) {
  Codes codes(labels.shape(0));
  Indices rows;
  const py::dict known;
  for (Index row = 0; row < codes.size(); ++row) {
    if (row % 4096 == 0 && PyErr_CheckSignals() != 0) throw py::error_already_set();
    PyObject* const label = object_at(static_cast<const char*>(labels.data()) + row * labels.strides(0));
    const PyObject* const code = PyDict_GetItemWithError(known.ptr(), label);
    if (code == nullptr) {
      if (PyErr_Occurred() != nullptr) throw py::error_already_set();
      known[label] = length(rows);
      rows.push_back(row);
    }
    codes.mutable_data()[row] =
        code != nullptr ? PyLong_AsSsize_t(const_cast<PyObject*>(code)) : length(rows) - 1;
  }
  return py::make_tuple(codes, Codes(length(rows), rows.data()));
}

py::tuple rank_labels(const py::array& labels) {
  Codes codes(labels.shape(0));
  const Column keys{static_cast<const char*>(labels.data()), labels.strides(0), dtype_of(labels).value()};
  Index *const out = codes.mutable_data(), count = codes.size();
  const auto values = run_released(double(count), [&] { return rank_integers(keys, count, out); });
  return py::make_tuple(py::array_t<std::uint64_t>(length(values), values.data()), codes);
}

py::object rank_text_labels(const py::array& labels) {
  const LabelBytes keys = bytes_of(labels);
  const char kind = labels.dtype().kind();
  Array<Bytes> texts(keys.count);
  for (Index i = 0; i < keys.count; ++i) {
    Bytes& text = texts[i] = {keys.data + i * keys.stride, keys.size};
    if (kind != 'O') continue;
    PyObject* const object = object_at(text.data);
    text.data = PyUnicode_CheckExact(object) ? PyUnicode_AsUTF8AndSize(object, &text.size) : nullptr;
    if (text.data == nullptr) return PyErr_Clear(), py::none();
  }
  Codes codes(keys.count);
  const Indices places = rank_texts(texts, kind == 'U', codes.mutable_data());
  return py::make_tuple(Codes(length(places), places.data()), codes);
}

Codes spread_codes(const Codes& run_codes, const Codes& starts, Index rows) {
  Codes codes(rows);
  Index* const out = codes.mutable_data();
  run_released(double(rows), [&] { spread(run_codes.data(), starts.data(), starts.size(), rows, out); });
  return codes;
}

void recode_labels(Codes codes, const Codes& replacements) {
  Index* values = codes.mutable_data();
  const Index count = codes.size();
  run_released(double(count), [&] { recode(values, count, replacements.data()); });
}

}  // namespace

void bind_labels(py::module_& module) {
  module.def("find_runs", find_label_runs);
  module.def("encode_labels", encode_labels);
  module.def("encode_text", encode_text);
  module.def("encode_strings", encode_strings);
  module.def("rank_text", rank_text_labels);
  module.def("encode_objects", encode_objects);
  module.def("rank_integers", rank_labels);
  module.def("spread_codes", spread_codes);
  module.def("recode_labels", recode_labels);
}

}  // namespace fastls::bindings
