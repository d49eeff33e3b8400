/* Labels in entry.S. */
#pragma once

#include "base.h"

extern const char gate_futex_check[], gate_futex_done[], gate_futex_kicked[], gate_leave_done[];
extern const char gate_restorer[];
extern const char stub_patched_entry[], stub_foreign_gs[], stub_patched_leave[];
extern const char stub_patched_done[];
extern const char stub_copy_access[], stub_copy_faulted[];
extern const char stub_exchange_access[], stub_exchange_faulted[];

void stub_probe(void);
_Noreturn void stub_move_to_stack(void *top);
