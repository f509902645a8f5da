# What `cmake --install` puts where. Nothing installed names the prefix, so the tree can be moved.
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

set(templates ${CMAKE_CURRENT_LIST_DIR}/install)
set(staged ${PROJECT_BINARY_DIR}/staged)
set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/ridge)

# The installed command is in bin, and its plugins are beside the library (src/core/plugin.c).
file(RELATIVE_PATH bin_to_lib ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
set_property(SOURCE src/core/plugin.c APPEND PROPERTY COMPILE_DEFINITIONS RIDGE_BIN_TO_LIB="${bin_to_lib}")

# The static library that users get is one object in which only ridge_* is global, so that no name from
# inside can clash with one of theirs.
add_custom_command(OUTPUT ridge.o
                   COMMAND ${CMAKE_LINKER} -r -o ridge.o $<TARGET_OBJECTS:ridge_objects>
                   COMMAND ${CMAKE_OBJCOPY} --localize-hidden ridge.o
                   DEPENDS ridge_objects $<TARGET_OBJECTS:ridge_objects> COMMAND_EXPAND_LISTS VERBATIM)
add_library(ridge_sealed STATIC ridge.o)
set_target_properties(ridge_sealed PROPERTIES OUTPUT_NAME ridge EXPORT_NAME static LINKER_LANGUAGE C
                      ARCHIVE_OUTPUT_DIRECTORY ${staged})

# By name, since the machine that links may keep them elsewhere.
set(dependency_names ${ridge_dependencies})
list(TRANSFORM dependency_names REPLACE "^.*/lib([^/]+)\\.(so|a)$" "\\1")
list(TRANSFORM dependency_names REPLACE "^Threads::Threads$" pthread)
target_link_libraries(ridge_sealed INTERFACE "$<BUILD_INTERFACE:${ridge_dependencies}>"
                      "$<INSTALL_INTERFACE:${dependency_names}>")

foreach(library ridge ridge_sealed)
    target_include_directories(${library} INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
                               $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
endforeach()
add_library(ridge::ridge ALIAS ridge)
add_library(ridge::static ALIAS ridge_sealed)

# A wheel has a layout of its own (python/CMakeLists.txt).
if(SKBUILD)
    return()
endif()

set_target_properties(ridge_main PROPERTIES EXPORT_NAME main INSTALL_RPATH $ORIGIN)
install(TARGETS ridge ridge_sealed ridge_main EXPORT ridge-targets)
install(TARGETS ridge_cli)
install(DIRECTORY include/ridge TYPE INCLUDE)
install(DIRECTORY ${PROJECT_BINARY_DIR}/plugins DESTINATION ${CMAKE_INSTALL_LIBDIR}/ridge OPTIONAL)
install(FILES LICENSE TYPE DOC)
install(DIRECTORY docs/ TYPE DOC)

install(EXPORT ridge-targets NAMESPACE ridge:: FILE ridge-config.cmake DESTINATION ${package_folder})
write_basic_package_version_file(${staged}/ridge-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${staged}/ridge-config-version.cmake DESTINATION ${package_folder})

file(RELATIVE_PATH lib_to_include ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
list(JOIN dependency_names " -l" private_libraries)
foreach(name ridge ridge-main)
    configure_file(${templates}/${name}.pc.in ${staged}/${name}.pc @ONLY)
    install(FILES ${staged}/${name}.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
endforeach()

if(NOT CMAKE_CROSSCOMPILING)
    add_custom_command(OUTPUT ${staged}/ridge.1
                       COMMAND ${CMAKE_COMMAND} -Dprogram=$<TARGET_FILE:ridge_cli> -Dversion=${PROJECT_VERSION}
                               -Doutput=${staged}/ridge.1 -P ${templates}/manual.cmake
                       DEPENDS ridge_cli ${templates}/manual.cmake ${templates}/ridge.1.in VERBATIM)
    add_custom_target(manual ALL DEPENDS ${staged}/ridge.1)
    install(FILES ${staged}/ridge.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
endif()
