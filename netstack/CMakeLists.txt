# Part of the confined sentry.
interpose_library(netstack *.c dns/*.c inet/*.c netlink/*.c proc/*.c socket/*.c tcp/*.c udp/*.c
                  unix/*.c)

# Shared by the proxy and interpose, so it links neither OpenSSL nor libpsl.
interpose_library(proxy_rules rules/*.c)
target_link_libraries(proxy_rules PUBLIC ${CMAKE_DL_LIBS})

add_subdirectory(proxy)
