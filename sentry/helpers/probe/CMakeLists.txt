# It runs as a guest, so never with sanitizers.
add_executable(interpose-probe probe.c)
target_link_libraries(interpose-probe PRIVATE sees_helper hardened vfs_rules)
set_target_properties(interpose-probe PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${INTERPOSE_LIBEXEC_DIR})
