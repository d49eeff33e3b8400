/* /proc and /sys. */
#pragma once

/* Registers the mount kinds "proc", "sys" and "dev". Call it before vfs_start. */
void proc_register(void);
