# Shared by interpose, which writes the records, and the sentry, which reads them.
interpose_library(launch wire wire/launch.c)
# For interpose and the proxy.
interpose_library(errors wire wire/errors.c)
# What the sentry and the programs outside it must agree on. It makes no host calls.
interpose_library(vfs_rules wire wire/mask_rules.c wire/overlay_format.c
  wire/secrets/scope.c wire/secrets/search.c wire/secrets/settings.c wire/secrets/shapes.c)

pkg_check_modules(SECCOMP REQUIRED IMPORTED_TARGET libseccomp)
interpose_library(host_calls wire filter/host_calls.c)
add_executable(generate_filters filter/generate_filters.c)
target_link_libraries(generate_filters PRIVATE sees_wire host_calls PkgConfig::SECCOMP)
add_custom_command(OUTPUT filters.c DEPENDS generate_filters
                   COMMAND ${CMAKE_COMMAND} -E env ASAN_OPTIONS=detect_leaks=0
                           $<TARGET_FILE:generate_filters> filters.c)
add_library(host_filters STATIC filters.c)
target_link_libraries(host_filters PUBLIC hardened PRIVATE sees_wire)

# The stub has no libc and must leave the guest's vector registers alone.
file(GLOB stub_sources CONFIGURE_DEPENDS stub/*.c stub/x86_64/*.c stub/x86_64/*.S)
add_executable(interpose-stub ${stub_sources})
target_link_libraries(interpose-stub PRIVATE sees_stub)
target_compile_options(interpose-stub PRIVATE -O2 -ffreestanding -fPIE -fvisibility=hidden
  -fno-stack-protector -fno-jump-tables -fcf-protection=none -mgeneral-regs-only -U_FORTIFY_SOURCE)
target_link_options(interpose-stub PRIVATE -nostdlib -static -no-pie
  LINKER:-T,${CMAKE_CURRENT_SOURCE_DIR}/stub/stub.ld,--build-id=none,--no-relax)
set_target_properties(interpose-stub PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${INTERPOSE_LIBEXEC_DIR}
                      LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/stub/stub.ld)

pkg_check_modules(CAPSTONE REQUIRED capstone)
interpose_library(patch_plan platform patch/x86_64/*.c)
target_link_libraries(patch_plan PUBLIC ${CAPSTONE_LIBRARIES})

interpose_library(platform platform *.c confine/*.c guest/*.c sched/*.c sched/x86_64/*.S)
target_link_libraries(platform PUBLIC launch host_filters patch_plan Threads::Threads)
