# A CTest gate. In a real project, `app` is your own add_executable() or add_library() target.
cmake_minimum_required(VERSION 3.20)
project(gate NONE)

add_executable(app IMPORTED)
set_target_properties(app PROPERTIES IMPORTED_LOCATION "${APP}")

enable_testing()
find_package(Internalize REQUIRED)
internalize_check(app OPTIONS --require-arch gfx90a)
