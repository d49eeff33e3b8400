# Part of the confined sentry.
list(TRANSFORM netstack_folders APPEND /*.c OUTPUT_VARIABLE globs)
interpose_library(netstack netstack *.c ${globs})

# Shared by the proxy and interpose, so it links neither OpenSSL nor libpsl.
interpose_library(proxy_rules wire rules/*.c)
target_link_libraries(proxy_rules PUBLIC errors ${CMAKE_DL_LIBS})

add_subdirectory(proxy)
