# An ordinary Linux program, built without sanitizers. bench/run copies it into a workspace.
add_executable(bench_calls calls.c)
target_link_libraries(bench_calls PRIVATE Threads::Threads)
