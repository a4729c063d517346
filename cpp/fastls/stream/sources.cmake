set(sources bands.cpp factored.cpp piece.cpp pooled.cpp target_products.cpp)
set(bindings stream.cpp)
