interpose_library(policy host *.c)
target_link_libraries(policy PUBLIC support vfs_rules)
