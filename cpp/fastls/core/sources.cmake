set(sources
  interrupt.cpp
  memory.cpp
  parallel.cpp
  products.cpp
  version.cpp
)
set(bindings arrays.cpp module.cpp runtime.cpp)
