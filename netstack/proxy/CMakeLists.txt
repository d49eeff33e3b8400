find_package(OpenSSL 3 REQUIRED)
pkg_check_modules(PSL REQUIRED libpsl) # for its header

# Debian 12 ships llhttp as C sources, in node-llhttp; later releases have libllhttp-dev.
pkg_check_modules(LLHTTP QUIET IMPORTED_TARGET GLOBAL libllhttp)
if(LLHTTP_FOUND)
  add_library(llhttp INTERFACE)
  target_link_libraries(llhttp INTERFACE PkgConfig::LLHTTP)
else()
  find_path(LLHTTP_SOURCES llhttp.c PATHS /usr/share/llhttp)
  find_path(LLHTTP_HEADERS llhttp.h PATHS /usr/share/include/llhttp)
  if(NOT LLHTTP_SOURCES OR NOT LLHTTP_HEADERS)
    message(FATAL_ERROR "llhttp is missing: install libllhttp-dev, or node-llhttp on Debian 12")
  endif()
  add_library(llhttp STATIC ${LLHTTP_SOURCES}/llhttp.c ${LLHTTP_SOURCES}/api.c ${LLHTTP_SOURCES}/http.c)
  target_include_directories(llhttp SYSTEM PUBLIC ${LLHTTP_HEADERS})
  target_compile_definitions(llhttp PUBLIC LLHTTP_STRICT_MODE=1)
  target_compile_options(llhttp PRIVATE -w)
  target_link_libraries(llhttp PRIVATE hosted)
endif()

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
list(FILTER sources EXCLUDE REGEX "/main\\.c$")
add_library(proxy STATIC ${sources})
target_link_libraries(proxy PUBLIC proxy_rules launch host_filters llhttp OpenSSL::SSL Threads::Threads
                      PRIVATE sees_proxy)

add_executable(interpose-proxy main.c)
target_link_libraries(interpose-proxy PRIVATE sees_proxy proxy)
set_target_properties(interpose-proxy PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${INTERPOSE_LIBEXEC_DIR})
