# Shared by interpose, which writes the records, and the sentry, which reads them.
interpose_library(launch launch.c)

pkg_check_modules(SECCOMP REQUIRED IMPORTED_TARGET libseccomp)
interpose_library(host_calls host_calls.c)
add_executable(generate_filters generate_filters.c)
target_link_libraries(generate_filters PRIVATE host_calls PkgConfig::SECCOMP)
add_custom_command(OUTPUT filters.c DEPENDS generate_filters
                   COMMAND ${CMAKE_COMMAND} -E env ASAN_OPTIONS=detect_leaks=0
                           $<TARGET_FILE:generate_filters> filters.c)
add_library(host_filters STATIC filters.c)
target_link_libraries(host_filters PUBLIC hosted)
