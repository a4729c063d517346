set(sources
  basis.cpp
  cutoff.cpp
  deflation.cpp
  direct.cpp
  dual.cpp
  dual_factoring.cpp
  factorization.cpp
  graded.cpp
  minimum_norm.cpp
  refine.cpp
  solution.cpp
  solve.cpp
  tall.cpp
  wide.cpp
  wide_form.cpp
)
set(bindings fields.cpp options.cpp solve.cpp)
