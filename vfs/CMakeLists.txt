# What the sentry and the programs outside it must agree on. It makes no host calls.
set(rule_sources mask_rules.c overlay_format.c)
interpose_library(vfs_rules ${rule_sources})

file(GLOB vfs_sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.c)
list(REMOVE_ITEM vfs_sources ${rule_sources})
add_library(vfs STATIC ${vfs_sources})
target_link_libraries(vfs PUBLIC hosted vfs_rules)
