# It confines itself to a few calls, which a sanitizer's runtime would not keep to.
pkg_check_modules(UNWIND REQUIRED IMPORTED_TARGET libunwind-generic)
add_executable(interpose-unwind image.c main.c remote.c walk.c)
target_link_libraries(interpose-unwind PRIVATE sees_helper hardened host_filters PkgConfig::UNWIND ${CMAKE_DL_LIBS})
set_target_properties(interpose-unwind PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${INTERPOSE_LIBEXEC_DIR})
