cmake_minimum_required(VERSION 3.20)
project(fastls LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)

find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
find_package(pybind11 CONFIG REQUIRED)
find_package(Threads REQUIRED)

find_package(Eigen3 5 CONFIG QUIET)
if(Eigen3_FOUND)
  message(STATUS "Eigen ${Eigen3_VERSION} from ${Eigen3_DIR}")
else()
  execute_process(
    COMMAND "${Python_EXECUTABLE}" -c
            "import importlib.util as u; print(u.find_spec('eigency').submodule_search_locations[0])"
    OUTPUT_VARIABLE eigency OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
  file(TO_CMAKE_PATH "${eigency}/eigen" eigen_headers)
  add_library(Eigen3::Eigen INTERFACE IMPORTED)
  target_include_directories(Eigen3::Eigen INTERFACE "${eigen_headers}")
  message(STATUS "Eigen from ${eigen_headers}")
endif()

set(processor "${CMAKE_SYSTEM_PROCESSOR}")
if(CMAKE_OSX_ARCHITECTURES)
  set(processor "${CMAKE_OSX_ARCHITECTURES}")
endif()
if(processor MATCHES "^(x86_64|AMD64|amd64)$")
  set(FASTLS_ISAS "baseline;avx2;avx512" CACHE STRING "The instruction sets to build a module for")
else()
  set(FASTLS_ISAS "baseline" CACHE STRING "The instruction sets to build a module for")
endif()
set(FASTLS_SANITIZE "" CACHE STRING "Sanitizers to build with, as for -fsanitize")

if(MSVC)
  add_compile_options(/W3 /fp:precise /bigobj)
  set(avx2_flags /arch:AVX2)
  set(avx512_flags /arch:AVX512)
else()
  # Contraction would break the error-free sums.
  add_compile_options(-Wall -Wextra -Wno-missing-field-initializers -ffp-contract=off -fno-math-errno)
  set(avx2_flags -mavx2 -mfma)
  set(avx512_flags ${avx2_flags} -mavx512f -mavx512dq -mavx512vl -mavx512bw)
endif()
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  add_compile_options(-Wno-ignored-attributes -Wno-psabi)
  # GCC 12 warns of the undefined vectors in its own AVX-512 headers.
  list(APPEND avx512_flags -Wno-maybe-uninitialized -Wno-uninitialized)
endif()
if(FASTLS_SANITIZE)
  add_compile_options(-fsanitize=${FASTLS_SANITIZE} -fno-sanitize-recover=all -g1 -DFASTLS_SANITIZE)
  add_link_options(-fsanitize=${FASTLS_SANITIZE})
endif()

include_directories(cpp)
set(kernel_sources)
set(binding_sources)
# Each folder's sources.cmake sets `sources`, and `bindings` to the files in cpp/bindings that expose them.
foreach(folder core factor reduce solve iterative many inference stream sparse)
  set(bindings)
  include(cpp/fastls/${folder}/sources.cmake)
  list(TRANSFORM sources PREPEND cpp/fastls/${folder}/)
  list(TRANSFORM bindings PREPEND cpp/bindings/)
  list(APPEND kernel_sources ${sources})
  list(APPEND binding_sources ${bindings})
endforeach()

# The bindings see no Eigen and no vectors, so one baseline build of them serves every module.
add_library(bindings OBJECT ${binding_sources})
target_link_libraries(bindings PRIVATE pybind11::headers Python::Module)
target_precompile_headers(bindings PRIVATE <pybind11/numpy.h>)
# CMake counts the precompiled header among the objects.
set(binding_objects "$<FILTER:$<TARGET_OBJECTS:bindings>,EXCLUDE,[.][gp]ch$>")

# A module for each instruction set: within one, the linker could pick AVX code for an old processor.
foreach(isa IN LISTS FASTLS_ISAS)
  Python_add_library(${isa} MODULE WITH_SOABI ${kernel_sources})
  target_compile_options(${isa} PRIVATE ${${isa}_flags})
  target_compile_definitions(${isa} PRIVATE EIGEN_DONT_PARALLELIZE)
  target_precompile_headers(${isa} PRIVATE <Eigen/Core> <chrono> <memory> <numeric> <optional> <thread>)
  target_link_libraries(${isa} PRIVATE ${binding_objects} Eigen3::Eigen Threads::Threads)
  add_dependencies(${isa} bindings)
  set_target_properties(${isa} PROPERTIES OUTPUT_NAME kernels LIBRARY_OUTPUT_DIRECTORY ${isa})
  install(TARGETS ${isa} LIBRARY DESTINATION fastls/_core/${isa})
endforeach()

Python_add_library(processor MODULE WITH_SOABI cpp/bindings/processor.cpp)
install(TARGETS processor LIBRARY DESTINATION fastls/_core)
