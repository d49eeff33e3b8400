/* What ELF, seccomp and the auxiliary vector call this processor. */
#pragma once

#include <linux/audit.h>

#define CPU_NAME "x86_64"
#define CPU_AUDIT_ARCH AUDIT_ARCH_X86_64
#define CPU_ELF_MACHINE EM_X86_64
#define CPU_ELF_MACHINE_32_BIT EM_386
