# It runs as a guest, so never with sanitizers, and compiles for itself what it shares.
file(GLOB shared CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/sentry/host/git/*.c)
set(support files.c memory.c message.c path.c text.c)
list(TRANSFORM support PREPEND ${PROJECT_SOURCE_DIR}/sentry/host/support/)
add_executable(interpose-git main.c ${shared} ${support} ${PROJECT_SOURCE_DIR}/platform/wire/errors.c)
target_link_libraries(interpose-git PRIVATE sees_git hardened)
set_target_properties(interpose-git PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${INTERPOSE_LIBEXEC_DIR})
