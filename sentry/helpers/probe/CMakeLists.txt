# It runs as a guest, so never with sanitizers, and so with its own build of the search.
file(GLOB search CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/platform/wire/secrets/*.c)
add_executable(interpose-probe probe.c ${search} ${PROJECT_SOURCE_DIR}/platform/wire/mask_rules.c)
target_link_libraries(interpose-probe PRIVATE sees_helper hardened)
set_target_properties(interpose-probe PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${INTERPOSE_LIBEXEC_DIR})
