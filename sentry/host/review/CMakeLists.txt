# review_core needs only libc, because every run uses it for its summary.
file(GLOB library_sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} merge/*.c
     report/*.c)
list(APPEND library_sources refine.c)
file(GLOB_RECURSE core_sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.c)
list(REMOVE_ITEM core_sources ${library_sources})
add_library(review_core STATIC ${core_sources})
target_link_libraries(review_core PUBLIC sees_host hosted git_state support vfs_rules)

pkg_check_modules(REVIEW REQUIRED IMPORTED_TARGET GLOBAL libgit2)
add_library(review STATIC ${library_sources})
target_link_libraries(review PUBLIC review_core PRIVATE PkgConfig::REVIEW)
# Our own git_* functions must not take the place of libgit2's within that library.
target_link_options(review INTERFACE LINKER:--exclude-libs,ALL)
