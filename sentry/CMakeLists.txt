# The confined kernel. host/ and helpers/ hold other programs.

# The names of the calls that have no row, for the closing summary.
execute_process(COMMAND ${CMAKE_C_COMPILER} -E -dM -include asm/unistd.h -x c /dev/null
                OUTPUT_VARIABLE macros)
string(REGEX MATCHALL "__NR_[a-z0-9_]+" names "${macros}")
list(TRANSFORM names REPLACE "__NR_(.+)" "[__NR_\\1] = \"\\1\",\n")
string(JOIN "" names ${names})
file(CONFIGURE OUTPUT syscall_names.inc CONTENT "${names}")

interpose_library(kernel kernel kernel/*/*.c kernel/*/x86_64/*.c mm/*.c proc/*.c proc/x86_64/*.c
                  syscalls/*.c syscalls/*/*.c fastpath/*.c)
target_include_directories(kernel PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(kernel PUBLIC netstack vfs platform)

add_executable(interpose-sentry kernel/main.c)
target_link_libraries(interpose-sentry PRIVATE sees_kernel kernel)
set_target_properties(interpose-sentry PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${INTERPOSE_LIBEXEC_DIR})

add_subdirectory(helpers/git)
add_subdirectory(helpers/parse)
add_subdirectory(helpers/probe)
add_subdirectory(helpers/terminal)
add_subdirectory(helpers/unwind)
add_subdirectory(host)
