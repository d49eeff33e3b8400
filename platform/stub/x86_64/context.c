/* Host signals, and the guest state that only a signal frame or special instructions can reach. */
#include "entry.h"
#include "platform/abi/x86_64/trampoline.h"
#include "platform/abi/x86_64/vector_state.h"
#include "platform/stub/stub.h"

#include <asm/prctl.h>
#include <asm/siginfo.h>
#include <asm/signal.h>
#include <linux/audit.h>

#define FAULT_WAS_FETCH 0x10
#define SECCOMP_SIGNAL_CODE 1

static bool has_base_instructions;
static struct vector_layout layout;

static bool is_between(uint64_t address, const void *start, const void *end)
{
    return address >= (uint64_t)start && address < (uint64_t)end;
}

static void set_base(int which, uint64_t value)
{
    if (!has_base_instructions) {
        while (gate_call(__NR_arch_prctl, which, value, 0, 0, 0, 0) == -EINTR)
            continue;
    } else if (which == ARCH_SET_FS) {
        __asm__ volatile("wrfsbase %0" : : "r"(value));
    } else {
        __asm__ volatile("wrgsbase %0" : : "r"(value));
    }
}

void stub_set_thread_pointer(struct stub_thread *self, uint64_t value)
{
    self->bases.fs = value;
    set_base(ARCH_SET_FS, value);
}

void stub_thread_prepare(struct stub_thread *self)
{
    self->self = self;
    self->frame = NULL;
    self->kicked = false;
    self->slot = &SHARED_AREA->slots[((uint64_t)self - STUB_STACKS) / STUB_STACK_BYTES];
}

static void save_vector_state(void *image)
{
    vector_state_reset(image, &layout);
    __asm__ volatile("xsave64 (%0)"
                     :
                     : "r"(image), "a"((uint32_t)layout.features), "d"(layout.features >> 32)
                     : "memory");
}

int64_t stub_get_context(struct stub_thread *self)
{
    if (has_base_instructions) {
        __asm__ volatile("rdfsbase %0; rdgsbase %1" : "=r"(self->bases.fs), "=r"(self->bases.gs));
        if (self->bases.gs == (uint64_t)self)
            self->bases.gs = 0;
    }
    self->slot->bases = self->bases;
    if (self->frame)
        memcpy(self->slot->data, (void *)self->frame->vector_state, layout.extended_size);
    else
        save_vector_state(self->slot->data);
    return layout.extended_size;
}

static _Noreturn void leave(struct stub_thread *self)
{
    self->frame->registers = self->registers;
    gate_leave(self);
}

void stub_frame_kicked(struct stub_thread *self)
{
    stub_cross(self, EVENT_KICKED);
    leave(self);
}

void stub_set_context(struct stub_thread *self, unsigned parts, const void *image)
{
    /* The context comes first, because what runs after a late kick uses the stack below it. */
    struct {
        struct signal_context context;
        _Alignas(64) unsigned char image[VECTOR_STATE_MAX];
    } own;

    self->registers = self->slot->registers;
    if (!self->frame) {
        /* This is also how a new thread gets its signal stack. */
        own.context = (struct signal_context){
            .flags = SIGNAL_CONTEXT_FLAGS,
            .stack_base = (uint64_t)self + STUB_THREAD_BYTES - STUB_STACK_BYTES,
            .stack_size = STUB_STACK_BYTES - STUB_THREAD_BYTES,
            .vector_state = (uint64_t)own.image,
        };
        if (!(parts & (CONTEXT_VECTOR_STATE | CONTEXT_FRESH_VECTOR_STATE)))
            save_vector_state(own.image);
        self->frame = &own.context;
    }
    self->frame->cs = USER_CODE_SEGMENT;
    self->frame->ss = USER_STACK_SEGMENT;
    if (parts & CONTEXT_VECTOR_STATE)
        memcpy((void *)self->frame->vector_state, image, layout.extended_size);
    else if (parts & CONTEXT_FRESH_VECTOR_STATE)
        vector_state_reset((void *)self->frame->vector_state, &layout);
    if (parts & CONTEXT_BASES) {
        stub_set_thread_pointer(self, self->slot->bases.fs);
        self->bases.gs = self->slot->bases.gs;
        set_base(ARCH_SET_GS, self->bases.gs ? self->bases.gs : (uint64_t)self);
    }
    leave(self);
}

static void note_kick(struct stub_thread *self, uint64_t *at)
{
    self->kicked = true;
    if (is_between(*at, gate_futex_check, gate_futex_done))
        *at = (uint64_t)gate_futex_kicked;
    else if (*at >= (uint64_t)gate_leave && *at < (uint64_t)gate_leave_done)
        *at = (uint64_t)gate_leave;
    else if (is_between(*at, stub_patched_leave, stub_patched_done))
        *at = (uint64_t)stub_patched_leave;
}

/* Returns false unless the signal came from the stub's own work, and has been dealt with. */
static bool absorb(struct stub_thread *self, int signal, struct signal_context *frame)
{
    uint64_t *at = &frame->registers.rip;
    if (*at - STUB_BASE >= STUB_TEXT_BYTES)
        return false;

    if (signal == KICK_SIGNAL) {
        note_kick(self, at);
    } else if (*at == (uint64_t)stub_copy_access) {
        *at = (uint64_t)stub_copy_faulted;
    } else if (*at == (uint64_t)stub_exchange_access) {
        *at = (uint64_t)stub_exchange_faulted;
    } else if (*at == (uint64_t)stub_probe) {
        layout = *vector_state_layout((void *)frame->vector_state);
        *at += 2;
    } else {
        return false;
    }
    return true;
}

static void serve_trap(struct stub_thread *self, const siginfo_t *info)
{
    bool native = info->si_arch == AUDIT_ARCH_X86_64 && !(info->si_syscall & __X32_SYSCALL_BIT);
    self->registers.rax = info->si_syscall;
    if (native || info->si_syscall < 0)
        stub_call(self, EVENT_TRAPPED_CALL);
    else
        stub_cross(self, EVENT_FOREIGN_CALL);
}

static void on_signal(int signal, siginfo_t *info, struct signal_context *frame)
{
    struct stub_thread *self = stub_thread_at(((uint64_t)frame - STUB_STACKS) / STUB_STACK_BYTES);
    /* The host leaves alignment checking on for a handler. */
    if (frame->registers.flags & FLAG_ALIGNMENT_CHECK)
        __asm__ volatile("lea -128(%%rsp), %%rsp; push $0; popfq; lea 128(%%rsp), %%rsp"
                         :
                         :
                         : "cc");
    if (absorb(self, signal, frame))
        return;

    self->frame = frame;
    self->registers = frame->registers;
    uint64_t *at = &self->registers.rip;
    bool is_step = signal == SIGTRAP && info->si_code == TRAP_TRACE;
    const struct trampoline *trampoline =
        signal == SIGSYS ? NULL : (void *)stub_find_trampoline(*at);
    if (trampoline)
        *at = trampoline_origin_of(trampoline, *at);
    /* A guest that single-steps would be put back before the patch's jump, again and again. */
    if (trampoline && is_step && *at == trampoline->origin)
        return;

    if (signal == SIGSYS && info->si_code == SECCOMP_SIGNAL_CODE) {
        serve_trap(self, info);
    } else if (signal == KICK_SIGNAL) {
        stub_cross(self, EVENT_KICKED);
    } else if (*at == (uint64_t)(is_step ? stub_patched_entry : stub_foreign_gs)) {
        *at = self->registers.rcx = self->registers.r11;
        self->registers.r11 = self->registers.flags;
        stub_call(self, EVENT_PATCHED_CALL);
    } else if (signal != SIGSEGV || !(frame->error_code & FAULT_WAS_FETCH) ||
               !stub_patch_intervened(self)) {
        self->slot->fault = (struct fault){signal, info->si_code, (uint64_t)info->si_addr,
                                           frame->error_code, frame->trap_number};
        stub_cross(self, EVENT_FAULT);
    }
    leave(self);
}

void stub_install_handlers(void)
{
    static const int signals[] = {SIGSYS, SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, KICK_SIGNAL};
    for (size_t i = 0; i < ARRAY_SIZE(signals); i++) {
        /* No SA_RESTART, so that a kick ends a futex wait. Only kicks must not nest. */
        uint64_t flags = SA_SIGINFO | SA_ONSTACK | SA_RESTORER;
        uint64_t action[] = {(uint64_t)on_signal,
                             flags | (signals[i] == KICK_SIGNAL ? 0 : SA_NODEFER),
                             (uint64_t)gate_restorer, 0};
        if (cpu_syscall(__NR_rt_sigaction, signals[i], (long)action, 0, 8, 0, 0) < 0)
            __builtin_trap();
    }
}

void stub_learn_cpu(uint64_t hardware2)
{
    has_base_instructions = hardware2 & HWCAP2_HAS_FSGSBASE;
    stub_probe();
    if (layout.magic != VECTOR_MAGIC || layout.extended_size > VECTOR_STATE_MAX)
        cpu_syscall(__NR_exit_group, TEMPLATE_UNSUPPORTED_CPU, 0, 0, 0, 0, 0);
}
