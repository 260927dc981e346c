# The examples as a project of their own, built against an installed bricks.
cmake_minimum_required(VERSION 3.20)
project(examples LANGUAGES CXX)

find_package(bricks REQUIRED)
foreach(name autograd regression environment policy world_model)
  add_executable(${name} ${name}.cpp)
  target_link_libraries(${name} PRIVATE bricks::bricks)
endforeach()
