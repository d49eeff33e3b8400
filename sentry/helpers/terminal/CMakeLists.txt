set(sources scanner.c sequences.c strings.c restore.c)

# It confines itself to a few calls, which a sanitizer's runtime would not keep to.
add_executable(interpose-terminal main.c ${sources})
target_link_libraries(interpose-terminal PRIVATE sees_helper hardened host_filters)
set_target_properties(interpose-terminal PROPERTIES
                      RUNTIME_OUTPUT_DIRECTORY ${INTERPOSE_LIBEXEC_DIR})

# The same code under the sanitizers, for tests.
interpose_library(terminal_filter helper ${sources})
set_target_properties(terminal_filter PROPERTIES EXCLUDE_FROM_ALL ON)
