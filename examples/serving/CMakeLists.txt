cmake_minimum_required(VERSION 3.16)
project(serving LANGUAGES CXX)

# Inside Ridge's own build, the target is already there.
if(NOT TARGET ridge::ridge)
    find_package(ridge 1.0 REQUIRED)
endif()
find_package(Threads REQUIRED)

add_executable(serving serving.cpp)
set_target_properties(serving PROPERTIES CXX_STANDARD 17 CXX_EXTENSIONS OFF)
target_link_libraries(serving PRIVATE ridge::ridge Threads::Threads)
