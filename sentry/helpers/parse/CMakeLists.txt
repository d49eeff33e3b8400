pkg_check_modules(JANSSON REQUIRED IMPORTED_TARGET GLOBAL jansson)
set(parsers json.c manifest.c passwords.c reply.c toml.c)

# It confines itself to a few calls, which a sanitizer's runtime would not keep to. So it compiles
# for itself the parts of the support library that make none.
set(support memory.c text.c value.c)
list(TRANSFORM support PREPEND ${PROJECT_SOURCE_DIR}/sentry/host/support/)
add_executable(interpose-parse main.c ${parsers} ${support})
target_link_libraries(interpose-parse PRIVATE sees_parser hardened host_filters PkgConfig::JANSSON)
set_target_properties(interpose-parse PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${INTERPOSE_LIBEXEC_DIR})

# The same code under the sanitizers, for tests.
interpose_library(parsers parser ${parsers})
target_link_libraries(parsers PUBLIC support PRIVATE PkgConfig::JANSSON)
set_target_properties(parsers PROPERTIES EXCLUDE_FROM_ALL ON)
