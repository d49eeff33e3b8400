interpose_library(audit host *.c)
target_link_libraries(audit PUBLIC policy)

pkg_check_modules(PSL REQUIRED IMPORTED_TARGET GLOBAL libpsl)
target_link_libraries(audit PRIVATE PkgConfig::PSL)
