# The Python package: for a wheel, or else as build/python/ridge, for the tests.
if(SKBUILD)
    set(required REQUIRED)
elseif(NOT Python_EXECUTABLE)
    set(Python_EXECUTABLE ${RIDGE_PYTHON})
endif()
find_package(Python 3.11 ${required} COMPONENTS Interpreter Development.Module NumPy)
if(NOT Python_FOUND)
    message(STATUS "The Python package is left out: it needs python3-dev (3.11 or later) and python3-numpy")
    return()
endif()

set(package ${CMAKE_CURRENT_BINARY_DIR}/ridge)
file(GLOB sources CONFIGURE_DEPENDS src/*.c)
add_library(ridge_python MODULE ${sources})
# NumPy comes first, since Debian has a link to its own, older numpy among Python's headers.
target_link_libraries(ridge_python PRIVATE ridge_static Python::NumPy Python::Module)
# The process may hold another Ridge, so this one exports nothing but its entry point.
target_link_options(ridge_python PRIVATE LINKER:--exclude-libs,ALL)
set_target_properties(ridge_python PROPERTIES PREFIX "" OUTPUT_NAME _core SUFFIX .abi3.so
                      LIBRARY_OUTPUT_DIRECTORY ${package})

if(SKBUILD)
    install(TARGETS ridge_python ridge_cli DESTINATION ridge)
    install(DIRECTORY ${PROJECT_BINARY_DIR}/plugins DESTINATION ridge OPTIONAL)
    return()
endif()

file(MAKE_DIRECTORY ${package})
file(GLOB modules CONFIGURE_DEPENDS ridge/*.py ridge/*.pyi ridge/py.typed ridge/_judge ridge/torch)
foreach(file ${modules} ${PROJECT_BINARY_DIR}/ridge ${PROJECT_BINARY_DIR}/plugins)
    cmake_path(GET file FILENAME name)
    file(CREATE_LINK ${file} ${package}/${name} SYMBOLIC)
endforeach()

# `ridge judge` runs the package from beside the plugins (cli/judge.c).
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/plugins)
add_dependencies(ridge_cli ridge_python)
install(DIRECTORY ridge DESTINATION ${CMAKE_INSTALL_LIBDIR}/ridge/python PATTERN __pycache__ EXCLUDE)
install(TARGETS ridge_python DESTINATION ${CMAKE_INSTALL_LIBDIR}/ridge/python/ridge)

add_test(NAME python COMMAND ${Python_EXECUTABLE} -m pytest -q ${CMAKE_CURRENT_SOURCE_DIR}/tests)
set_tests_properties(python PROPERTIES ENVIRONMENT "PYTHONPATH=${CMAKE_CURRENT_BINARY_DIR};PYTHONDONTWRITEBYTECODE=1")
