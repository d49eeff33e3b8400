interpose_library(vfs vfs */*.c)
target_link_libraries(vfs PUBLIC vfs_rules)
