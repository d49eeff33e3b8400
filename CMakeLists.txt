cmake_minimum_required(VERSION 3.18)
project(interpose VERSION 0.1.0 LANGUAGES C ASM)

option(INTERPOSE_SANITIZE "Build with ASan and UBSan" OFF)
option(INTERPOSE_FUZZ "Build the fuzz targets, with Clang; implies the sanitizers" OFF)
option(INTERPOSE_WERROR "Treat warnings as errors" OFF)
set(INTERPOSE_TESTS AUTO CACHE STRING "Build the tests and benchmarks: ON, OFF, or AUTO if possible")

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "" FORCE)
endif()
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_EXTENSIONS ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)

# The build tree has the layout of an installation, so interpose finds its other programs the same
# way in both: in ../libexec/interpose, from its own file.
set(INTERPOSE_LIBEXEC libexec/interpose)
set(INTERPOSE_BIN_DIR ${PROJECT_BINARY_DIR}/bin)
set(INTERPOSE_LIBEXEC_DIR ${PROJECT_BINARY_DIR}/${INTERPOSE_LIBEXEC})

add_compile_definitions(_GNU_SOURCE)
add_compile_options(-Wall -Wextra -Wshadow -Wundef -Wvla -Wformat=2 -Wstrict-prototypes
                    -Wmissing-prototypes -Wpointer-arith -Wimplicit-fallthrough)
if(INTERPOSE_WERROR)
  add_compile_options(-Werror)
endif()

add_library(hardened INTERFACE)
target_compile_definitions(hardened INTERFACE INTERPOSE_VERSION="${PROJECT_VERSION}")
target_compile_options(hardened INTERFACE -fPIE -fstack-protector-strong -fstack-clash-protection)
target_link_options(hardened INTERFACE -pie LINKER:-z,relro,-z,now,-z,noexecstack,--as-needed)
if(INTERPOSE_FUZZ)
  set(INTERPOSE_SANITIZE ON)
  target_compile_options(hardened INTERFACE -fsanitize=fuzzer-no-link)
endif()
if(NOT INTERPOSE_SANITIZE)
  target_compile_options(hardened INTERFACE
    "$<$<NOT:$<CONFIG:Debug>>:-U_FORTIFY_SOURCE;-D_FORTIFY_SOURCE=2>")
endif()

# Everything but the stub and the guest programs links this.
add_library(hosted INTERFACE)
target_link_libraries(hosted INTERFACE hardened)
if(INTERPOSE_SANITIZE)
  target_compile_definitions(hosted INTERFACE INTERPOSE_SANITIZE)
  target_compile_options(hosted INTERFACE -fsanitize=address,undefined -fno-sanitize-recover=all
                                          -fno-omit-frame-pointer)
  target_link_options(hosted INTERFACE -fsanitize=address,undefined)
endif()

# include_path(NAME PATH...): the target sees_NAME, with which only these headers and folders can be
# included. It is a tree of symlinks in the build directory, so a wrong include fails to compile.
function(include_path name)
  set(top ${PROJECT_BINARY_DIR}/include/${name})
  file(REMOVE_RECURSE ${top})
  foreach(path include/base.h ${ARGN})
    string(REGEX REPLACE "^include/" "" link ${path})
    get_filename_component(folder ${top}/${link} DIRECTORY)
    file(MAKE_DIRECTORY ${folder})
    file(CREATE_LINK ${PROJECT_SOURCE_DIR}/${path} ${top}/${link} SYMBOLIC)
  endforeach()
  add_library(sees_${name} INTERFACE)
  target_include_directories(sees_${name} INTERFACE ${top})
endfunction()

set(wire include/errors.h include/list.h include/wire)
set(platform platform/abi platform/confine platform/filter platform/guest platform/patch
             platform/sched platform/host_call.h platform/platform.h)
set(netstack_folders dns inet netlink proc socket tcp udp unix)
list(TRANSFORM netstack_folders PREPEND netstack/ OUTPUT_VARIABLE netstack)

include_path(wire ${wire} platform/filter platform/abi)
include_path(stub platform/abi platform/stub)
include_path(platform ${wire} include/kernel ${platform})
include_path(vfs ${wire} include/kernel vfs)
include_path(netstack ${wire} include/kernel ${netstack})
include_path(kernel ${wire} include/kernel ${platform} sentry/fastpath sentry/kernel sentry/mm
             sentry/proc sentry/syscalls)
include_path(proxy ${wire} platform/filter netstack/proxy netstack/rules)
include_path(helper ${wire} platform/abi platform/filter sentry/helpers)
include_path(git ${wire} include/host sentry/host/git)
include_path(parser ${wire} include/host platform/filter)
include_path(host ${wire} include/host platform/abi platform/filter sentry/host
             sentry/helpers/probe/probe.h sentry/syscalls/table)

# For tests, which may look anywhere.
add_library(sees_all INTERFACE)
target_include_directories(sees_all INTERFACE include ${PROJECT_SOURCE_DIR})

# interpose_library(NAME INCLUDE-PATH GLOB...): a static library of the matching files.
function(interpose_library name path)
  file(GLOB sources CONFIGURE_DEPENDS ${ARGN})
  add_library(${name} STATIC ${sources})
  target_link_libraries(${name} PUBLIC hosted PRIVATE sees_${path})
endfunction()

foreach(folder platform vfs netstack sentry)
  add_subdirectory(${folder})
endforeach()

if(INTERPOSE_TESTS)
  pkg_check_modules(CHECK QUIET IMPORTED_TARGET check)
  # The system's Python, which has the modules that the system's packages installed.
  find_program(INTERPOSE_PYTHON python3 HINTS /usr/bin)
  set(needed "Check and Python 3 (Debian: check, python3), which tests/run installs")
  if(CHECK_FOUND AND INTERPOSE_PYTHON)
    enable_testing()
    add_subdirectory(tests)
    add_subdirectory(bench)
  elseif(INTERPOSE_TESTS STREQUAL AUTO)
    message(STATUS "Building without the tests: they need ${needed}")
  else()
    message(FATAL_ERROR "INTERPOSE_TESTS is ${INTERPOSE_TESTS}, but the tests need ${needed}")
  endif()
endif()

install(DIRECTORY docs/ DESTINATION share/doc/interpose)

# cpack makes the .deb. The libraries named here are loaded on demand, so dpkg cannot see them.
set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The interpose project")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "sandbox for coding agents")
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION "Runs a command on a user-space kernel. Writes go to an overlay for review,
secrets are hidden, and the network reaches only what is allowed.")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_DEPENDS "libpsl5, libsystemd0")
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS ca-certificates)
set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ
                                                GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
include(CPack)
