/* /proc and /sys. */
#pragma once

struct file;
struct process;

/* Registers the mount kinds "proc", "sys" and "dev". Call it before vfs_start. */
void proc_register(void);

/* The process whose /proc/PID directory is open as file. Fails with -EBADF or -ESRCH. */
int proc_find_process(const struct file *file, struct process **process);
