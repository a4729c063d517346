// A module of its own, safe on any processor, that tells which of the others can be imported.
#include <Python.h>

#if defined(_M_X64) && !defined(__clang__)
#include <intrin.h>
#endif

namespace {

/// 0 for the baseline, 1 for AVX2 and 2 for AVX-512. The system must save the registers too.
long vector_level() {
#if defined(__x86_64__)
  if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma")) return 0;
  const bool avx512 = __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") &&
                      __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512bw");
  return avx512 ? 2 : 1;
#elif defined(_M_X64)
  const auto has = [](unsigned long long bits, unsigned wanted) { return (bits & wanted) == wanted; };
  constexpr unsigned fma_and_xgetbv = 1u << 12 | 1u << 27, avx2 = 1u << 5;
  constexpr unsigned avx512 = 1u << 16 | 1u << 17 | 1u << 28 | 1u << 30 | 1u << 31;
  int basic[4], extended[4];
  __cpuid(basic, 1);
  __cpuidex(extended, 7, 0);
  if (!has(basic[2], fma_and_xgetbv) || !has(_xgetbv(0), 0x06) || !has(extended[1], avx2)) return 0;
  return has(_xgetbv(0), 0xe6) && has(extended[1], avx512) ? 2 : 1;
#else
  return 0;
#endif
}

PyMethodDef methods[] = {
    {"vector_level", [](PyObject*, PyObject*) { return PyLong_FromLong(vector_level()); }, METH_NOARGS,
     nullptr},
    {}};
PyModuleDef definition = {
    PyModuleDef_HEAD_INIT, "processor", nullptr, 0, methods, nullptr, nullptr, nullptr, nullptr};

}  // namespace

PyMODINIT_FUNC PyInit_processor() { return PyModuleDef_Init(&definition); }
