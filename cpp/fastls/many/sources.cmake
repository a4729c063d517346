set(sources)
set(bindings many.cpp)
