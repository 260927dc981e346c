# For installing bricks and for using it from another CMake project. Working on bricks needs only the Makefile.
cmake_minimum_required(VERSION 3.20)
project(bricks LANGUAGES CXX)

set(BRICKS_ARCH native CACHE STRING "The processor to compile for, as -march takes it")
set(BRICKS_DEPS "${PROJECT_BINARY_DIR}/deps" CACHE PATH "Where missing dependencies are unpacked")
set(MUJOCO_DIR "$ENV{MUJOCO_DIR}" CACHE PATH "A MuJoCo to use instead of the pinned one")
option(BRICKS_CUDA "Use the CUDA toolkit if there is one" ON)
option(BRICKS_CUDNN "Use cuDNN if it is installed" ON)
option(BRICKS_TESTS "Build the tests" OFF)

# ---- Dependencies and generated sources, from the same scripts as the Makefile's ----

set(scripts "${PROJECT_SOURCE_DIR}/scripts")
execute_process(
  COMMAND ${CMAKE_COMMAND} -E env "CXX=${CMAKE_CXX_COMPILER}" "CPPFLAGS=${CMAKE_CXX_FLAGS}"
          "LDFLAGS=${CMAKE_EXE_LINKER_FLAGS}" "MUJOCO_DIR=${MUJOCO_DIR}" "${scripts}/dependencies.sh" "${BRICKS_DEPS}"
  COMMAND_ERROR_IS_FATAL ANY)

set(switches)
foreach(feature CUDA CUDNN)
  if(NOT BRICKS_${feature})
    list(APPEND switches ${feature}=0)
  endif()
endforeach()
execute_process(COMMAND ${CMAKE_COMMAND} -E env ${switches} "${scripts}/cuda-flags.sh"
                OUTPUT_VARIABLE cuda_flags OUTPUT_STRIP_TRAILING_WHITESPACE)

set(generated "${PROJECT_BINARY_DIR}/generated/files.cpp" "${PROJECT_BINARY_DIR}/generated/commit.cpp")
add_custom_target(bricks-generate COMMAND "${scripts}/generate.sh" "${BRICKS_DEPS}" "${PROJECT_BINARY_DIR}/generated"
                  BYPRODUCTS ${generated} VERBATIM)

# ---- Sources, found by folder ----

function(find_sources result)
  list(TRANSFORM ARGN APPEND /*.cpp)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${ARGN})
  set(${result} ${sources} PARENT_SCOPE)
endfunction()

# The words of the Makefile's line `NAME := ...`, less any variables, so that the two builds cannot drift apart.
function(read_from_makefile result name)
  file(STRINGS Makefile line REGEX "^${name} := ")
  string(REGEX REPLACE "^${name} := |\\$\\([A-Z]+\\)" "" line "${line}")
  separate_arguments(line UNIX_COMMAND "${line}")
  set(${result} ${line} PARENT_SCOPE)
endfunction()
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS Makefile scripts/dependencies.sh)

read_from_makefile(library_folders LIBRARY_FOLDERS)
read_from_makefile(libraries LIBRARIES)
find_sources(library_sources ${library_folders})
find_sources(command_sources cli)
find_sources(loop_sources tensor/cpu envs/render)
find_sources(cuda_sources tensor/cuda tests/tensor/cuda)
list(REMOVE_ITEM command_sources "${PROJECT_SOURCE_DIR}/cli/main.cpp")

add_compile_options($<$<NOT:$<CONFIG:Debug>>:-O2> -march=${BRICKS_ARCH} -fopenmp-simd -Wall -Wextra)
set_source_files_properties(${loop_sources} PROPERTIES COMPILE_OPTIONS "-O3;-fno-math-errno;-fno-trapping-math")
set_source_files_properties(${cuda_sources} PROPERTIES COMPILE_FLAGS "${cuda_flags}")

# ---- Targets ----

set(CMAKE_ARCHIVE_OUTPUT_DIRECTORY "$<1:${PROJECT_BINARY_DIR}>")

add_library(bricks STATIC ${library_sources} ${generated})
add_dependencies(bricks bricks-generate)
target_compile_features(bricks PUBLIC cxx_std_20)
target_include_directories(bricks PUBLIC "${PROJECT_SOURCE_DIR}")
target_include_directories(bricks SYSTEM PUBLIC "${BRICKS_DEPS}/include")
target_link_directories(bricks PUBLIC "${BRICKS_DEPS}/lib" "${BRICKS_DEPS}/openblas")
target_link_libraries(bricks PUBLIC ${libraries})

add_library(bricks-cli STATIC ${command_sources})
add_library(bricks::bricks ALIAS bricks-cli)
target_link_libraries(bricks-cli PUBLIC bricks)

add_executable(bricks-command cli/main.cpp)
target_link_libraries(bricks-command PRIVATE bricks-cli)
set_target_properties(bricks-command PROPERTIES OUTPUT_NAME bricks)

add_custom_target(bricks-lpips COMMAND "${scripts}/lpips.sh" "${PROJECT_BINARY_DIR}/lpips.safetensors" VERBATIM)

if(BRICKS_TESTS)
  find_sources(test_sources tests)
  add_executable(bricks-tests ${test_sources})
  target_link_libraries(bricks-tests PRIVATE bricks-cli)
  add_dependencies(bricks-tests bricks-command)
  enable_testing()
  add_test(NAME bricks COMMAND bricks-tests WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}")
endif()

# ---- Installation, by the same script as the Makefile's ----

# The program is linked once more, to look for the unpacked libraries beside itself.
add_executable(bricks-installed cli/main.cpp)
target_link_libraries(bricks-installed PRIVATE bricks-cli)
target_link_options(bricks-installed PRIVATE "LINKER:-rpath-link,${BRICKS_DEPS}/lib:${BRICKS_DEPS}/openblas")
set_target_properties(bricks-installed PROPERTIES OUTPUT_NAME bricks BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH "$ORIGIN"
                                                  RUNTIME_OUTPUT_DIRECTORY "$<1:${PROJECT_BINARY_DIR}/install>")

string(REGEX MATCHALL "(-I|-isystem) *[^ ]+" preprocessor_flags "${CMAKE_CXX_FLAGS}")
list(JOIN preprocessor_flags " " preprocessor_flags)
list(JOIN libraries " " link_flags)
list(JOIN library_folders " " header_folders)
install(CODE "
  set(ENV{BRICKS_DESTINATION} \"\$ENV{DESTDIR}\${CMAKE_INSTALL_PREFIX}\")
  set(ENV{BRICKS_COMPILE_FLAGS} [=[${preprocessor_flags} ]=])
  set(ENV{BRICKS_LINK_FLAGS} [=[${CMAKE_EXE_LINKER_FLAGS} ${link_flags}]=])
  execute_process(COMMAND [=[${scripts}/install.sh]=] [=[${PROJECT_BINARY_DIR}]=] [=[${BRICKS_DEPS}]=]
                          ${header_folders} cli COMMAND_ERROR_IS_FATAL ANY)")
