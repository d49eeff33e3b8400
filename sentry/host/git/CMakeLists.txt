interpose_library(git_process host process.c)
target_link_libraries(git_process PUBLIC support)
