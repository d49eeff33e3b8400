file(GLOB sources CONFIGURE_DEPENDS *.c)
add_executable(interpose-oci ${sources})
target_link_libraries(interpose-oci PRIVATE commands Threads::Threads ${CMAKE_DL_LIBS})
# Only the headers: the library is loaded when a scope is needed.
pkg_check_modules(SYSTEMD REQUIRED libsystemd)
target_include_directories(interpose-oci PRIVATE ${SYSTEMD_INCLUDE_DIRS})
set_target_properties(interpose-oci PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${INTERPOSE_BIN_DIR})
install(TARGETS interpose-oci DESTINATION bin)
