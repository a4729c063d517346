set(sources
  cholesky.cpp
  condition.cpp
  householder.cpp
  pivoted_qr.cpp
  singular_values.cpp
  svd.cpp
)
