set(sources bands.cpp factored.cpp piece.cpp pooled.cpp)
set(bindings stream.cpp)
