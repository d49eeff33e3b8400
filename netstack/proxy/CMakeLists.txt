# Shared with interpose, so it links neither OpenSSL nor libpsl.
interpose_library(proxy_rules rules/*.c)
target_link_libraries(proxy_rules PUBLIC ${CMAKE_DL_LIBS})
