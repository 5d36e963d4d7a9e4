# Finds MLIR and its Python bindings, and defines how to build against them.

set(LATHE_ENGINE_ROOT "" CACHE PATH
  "Folder with mlir/{include,lib,_mlir_libs} and llvm/{include,lib}. Default: the one Python imports from.")

find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)

function(lathe_ask_python variable expression)
  execute_process(
    COMMAND "${Python_EXECUTABLE}" -c "from importlib.util import find_spec; print(${expression})"
    OUTPUT_VARIABLE answer OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
  set(${variable} "${answer}" PARENT_SCOPE)
endfunction()

if(LATHE_ENGINE_ROOT)
  set(LATHE_MLIR_DIR "${LATHE_ENGINE_ROOT}/mlir")
  set(LATHE_LLVM_DIR "${LATHE_ENGINE_ROOT}/llvm")
elseif(NOT CMAKE_CXX_COMPILER_ID STREQUAL GNU)
  # MLIR knows a trait by its name as the compiler spells it. With another compiler, no op would have any.
  message(FATAL_ERROR "The engine was built with GCC, so mlir-lathe must be too. Set CXX=g++.")
else()
  lathe_ask_python(LATHE_MLIR_DIR "find_spec('mlir').submodule_search_locations[0]")
  lathe_ask_python(LATHE_LLVM_DIR "find_spec('llvm').submodule_search_locations[0]")
endif()
if(NOT EXISTS "${LATHE_MLIR_DIR}/include/mlir/IR/PatternMatch.h")
  message(FATAL_ERROR "No MLIR headers in ${LATHE_MLIR_DIR}/include. "
    "Install xtc-mlir-dev and xtc-llvm-dev as pinned in pyproject.toml, or set LATHE_ENGINE_ROOT.")
endif()

lathe_ask_python(nanobind_ROOT "__import__('nanobind').cmake_dir()")
find_package(nanobind CONFIG REQUIRED)

set(LATHE_ENGINE_CAPI "${LATHE_MLIR_DIR}/_mlir_libs/libMLIRPythonCAPI.so")

# All of MLIR's C++ is in the bindings' C API library. Linking libMLIR.so too would bring a second set of TypeIDs.
add_library(LatheMLIR INTERFACE)
target_include_directories(LatheMLIR SYSTEM INTERFACE "${LATHE_MLIR_DIR}/include" "${LATHE_LLVM_DIR}/include")
target_link_libraries(LatheMLIR INTERFACE "${LATHE_ENGINE_CAPI}" "${LATHE_LLVM_DIR}/lib/libLLVM.so")
target_compile_features(LatheMLIR INTERFACE cxx_std_17)
# Assertions change the layout of MLIR's classes, so we have them if and only if it does.
file(STRINGS "${LATHE_LLVM_DIR}/include/llvm/Config/abi-breaking.h" has_assertions
  REGEX "^#define LLVM_ENABLE_ABI_BREAKING_CHECKS 1")
target_compile_options(LatheMLIR INTERFACE -Wall $<IF:$<BOOL:${has_assertions}>,-UNDEBUG,-DNDEBUG>)

# We compile a few large files, in which GCC would soon reach its limit and inline no more.
set(CMAKE_CXX_FLAGS_RELEASE "-O3 -fno-plt --param=inline-unit-growth=200")

# A static library that may subclass MLIR's classes, which have no RTTI.
function(lathe_add_engine_library name)
  add_library(${name} STATIC ${ARGN})
  target_link_libraries(${name} PUBLIC LatheMLIR)
  target_compile_options(${name} PRIVATE -fno-rtti -fno-exceptions -fno-semantic-interposition)
  set_target_properties(${name} PROPERTIES POSITION_INDEPENDENT_CODE ON VISIBILITY_INLINES_HIDDEN ON)
endfunction()

# Adds the whole of a static library, linked with only what it declares, to the target `check-layers`.
add_custom_target(check-layers)
function(lathe_check_stands_alone name)
  file(CONFIGURE OUTPUT Nothing.cpp CONTENT "")
  add_library(${name}Alone MODULE EXCLUDE_FROM_ALL "${CMAKE_CURRENT_BINARY_DIR}/Nothing.cpp")
  target_link_libraries(${name}Alone PRIVATE
    "-Wl,--whole-archive,$<TARGET_FILE:${name}>,--no-whole-archive" ${name})
  target_link_options(${name}Alone PRIVATE "LINKER:--no-undefined")
  add_dependencies(check-layers ${name}Alone)
endfunction()

# An extension that shares nanobind's type registry with upstream's bindings.
function(lathe_add_extension name)
  nanobind_add_module(${name} NB_DOMAIN mlir NOMINSIZE NOSTRIP NB_SUPPRESS_WARNINGS ${ARGN})
  target_compile_definitions(${name} PRIVATE MLIR_BINDINGS_PYTHON_DOMAIN=mlir)
  target_link_libraries(${name} PRIVATE "${LATHE_MLIR_DIR}/_mlir_libs/libMLIRPythonSupport-mlir.so" LatheMLIR)
  # Templates that we instantiate stay ours; otherwise the first library to load would lend its copy to the others.
  target_link_options(${name} PRIVATE "LINKER:-Bsymbolic-functions")
  set_target_properties(${name} PROPERTIES INSTALL_RPATH "$ORIGIN/../mlir/_mlir_libs;$ORIGIN/../llvm/lib")
endfunction()

option(LATHE_INCREMENTAL "Compile each folder apart, which makes the first build longer and rebuilds shorter." OFF)

# Compiles all sources as one file, but each of the folders that are named apart.
function(lathe_compile_together target)
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
  get_target_property(sources ${target} SOURCES)
  foreach(source IN LISTS sources)
    cmake_path(GET source PARENT_PATH folder)
    cmake_path(GET folder FILENAME group)
    if(NOT LATHE_INCREMENTAL AND NOT group IN_LIST ARGN)
      set(group main)
    endif()
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${group})
  endforeach()
endfunction()
