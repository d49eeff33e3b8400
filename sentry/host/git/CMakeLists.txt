# What interpose shares with interpose-git. The rest is part of the commands.
interpose_library(git_state host *.c)
target_link_libraries(git_state PUBLIC support)
