/* A crossing to the sentry: sending a call's inputs ahead, and obeying what comes back. */
#include "platform/abi/guest_calls.h"
#include "stub.h"

#define STRING_AHEAD_BYTES 4096
#define STRING_STEP_BYTES 128
#define STRINGS_SPAN_BYTES (8 * KIB)

struct sender {
    struct slot *slot;
    size_t used;
};

static size_t send_range(struct sender *sender, uint64_t address, uint64_t length)
{
    struct slot *slot = sender->slot;
    length = MIN(length, SEND_AHEAD_BYTES - sender->used);
    if (!address || !length || slot->window_count == SLOT_WINDOWS)
        return 0;
    length -= stub_copy(slot->data + sender->used, (const void *)address, length);
    slot->windows[slot->window_count++] = (struct window){address, sender->used, length};
    sender->used += length;
    return length;
}

static bool has_nul(const unsigned char *bytes, size_t length)
{
    size_t i = 0;
    for (uint64_t word; i + sizeof(word) <= length; i += sizeof(word)) {
        __builtin_memcpy(&word, bytes + i, sizeof(word));
        if (zero_bytes_of(word))
            return true;
    }
    while (i < length && bytes[i])
        i++;
    return i < length;
}

/* Reads in steps that stop at each page's end, so that a short string never causes a fault. */
size_t stub_copy_string(unsigned char *to, uint64_t address, size_t size)
{
    size_t length = 0;
    for (bool more = true; more && length < size;) {
        size_t step = MIN(STRING_STEP_BYTES, PAGE_BYTES - (address + length) % PAGE_BYTES);
        step = MIN(step, size - length);
        size_t copied = step - stub_copy(to + length, (const void *)(address + length), step);
        more = copied == step && !has_nul(to + length, copied);
        length += copied;
    }
    return length;
}

static void send_string(struct sender *sender, uint64_t address)
{
    struct slot *slot = sender->slot;
    if (!address || slot->window_count == SLOT_WINDOWS ||
        sender->used + STRING_AHEAD_BYTES > SEND_AHEAD_BYTES)
        return;
    size_t length = stub_copy_string(slot->data + sender->used, address, STRING_AHEAD_BYTES);
    slot->windows[slot->window_count++] = (struct window){address, sender->used, length};
    sender->used += length;
}

static void send_vectors(struct sender *sender, uint64_t address, uint64_t count)
{
    uint64_t vector[2];
    const unsigned char *copy = sender->slot->data + sender->used;
    count = send_range(sender, address, MIN(count, 1024) * sizeof(vector)) / sizeof(vector);
    for (size_t i = 0; i < count && sender->slot->window_count < SLOT_WINDOWS; i++) {
        __builtin_memcpy(vector, copy + i * sizeof(vector), sizeof(vector));
        send_range(sender, vector[0], vector[1]);
    }
}

/* Sends the array to the end of its page, and the strings if they lie close together. */
static void send_strings(struct sender *sender, uint64_t address)
{
    const unsigned char *copy = sender->slot->data + sender->used;
    size_t length = send_range(sender, address, PAGE_BYTES - address % PAGE_BYTES);
    uint64_t lowest = UINT64_MAX;
    uint64_t highest = 0;
    for (uint64_t at = 0, string; at + sizeof(string) <= length; at += sizeof(string)) {
        __builtin_memcpy(&string, copy + at, sizeof(string));
        if (!string)
            break;
        lowest = MIN(lowest, string);
        highest = MAX(highest, string);
    }
    if (highest && highest - lowest < STRINGS_SPAN_BYTES)
        send_range(sender, lowest, page_down(highest) + PAGE_BYTES - lowest);
}

static void send_ahead(struct slot *slot, uint64_t number, const uint64_t arguments[6])
{
    struct sender sender = {slot, 0};
    if (number >= SYSCALL_NUMBERS)
        return;
    for (int i = 0; i < 6; i++) {
        unsigned what = PUBLISHED->send_ahead[number][i];
        uint64_t next = i < 5 ? arguments[i + 1] : 0;
        if (what == AHEAD_STRING)
            send_string(&sender, arguments[i]);
        else if (what == AHEAD_STRINGS)
            send_strings(&sender, arguments[i]);
        else if (what == AHEAD_VECTORS)
            send_vectors(&sender, arguments[i], next);
        else if (what == AHEAD_WORDS)
            send_range(&sender, arguments[i], (uint32_t)next * sizeof(uint64_t));
        else if (what)
            send_range(&sender, arguments[i], what == AHEAD_BYTES ? next : what);
    }
}

static bool make_writes(const struct slot *slot)
{
    bool whole = true;
    for (unsigned i = 0; i < slot->write_count; i++) {
        const struct window *write = &slot->writes[i];
        whole &= !stub_copy((void *)write->address, slot->data + write->offset, write->length);
    }
    return whole;
}

static int64_t clone_thread(uint64_t index)
{
    struct stub_thread *child = stub_thread_at(index);
    stub_thread_prepare(child);
    long result;
    do
        result = gate_clone_thread(GUEST_THREAD_FLAGS, child);
    while (result == -EINTR);
    return result;
}

/* For the commands that end in EVENT_DONE. */
static int64_t carry_out(struct stub_thread *self, const struct slot *slot)
{
    const uint64_t *operands = slot->operands;
    switch (slot->command) {
    case COMMAND_GET_CONTEXT:
        return stub_get_context(self);
    case COMMAND_BATCH:
        return stub_run_batch(self->slot, operands);
    case COMMAND_FUTEX: {
        long result = gate_futex(self, operands);
        self->kicked = false;
        return result;
    }
    case COMMAND_CLONE_THREAD:
        return clone_thread(operands[0]);
    case COMMAND_EXIT:
        return gate_call(__NR_exit, 0, 0, 0, 0, 0, 0);
    case COMMAND_COPY_IN:
        return operands[1] -
               stub_copy(self->slot->data + operands[2], (void *)operands[0], operands[1]);
    case COMMAND_COPY_OUT:
        return operands[1] - stub_copy((void *)operands[0], slot->data + operands[2], operands[1]);
    case COMMAND_COMPARE_EXCHANGE:
        return stub_compare_exchange(operands[0], operands[1], operands[2]);
    default:
        return -ENOSYS;
    }
}

static void converse(struct stub_thread *self, enum slot_event event)
{
    struct slot *slot = self->slot;
    for (;;) {
        /* The sentry looks at the signals before it answers, whatever the event. */
        self->kicked = false;
        slot->event = event;
        if (event != EVENT_DONE)
            slot->registers = self->registers;
        stub_post_and_wait(slot);

        bool written = make_writes(slot);
        if (slot->command == COMMAND_RETURN) {
            *registers_result(&self->registers) = written ? slot->result : -EFAULT;
            return;
        }
        if (slot->command == COMMAND_SET_CONTEXT) {
            if (written)
                stub_set_context(self, slot->operands[0], slot->data + slot->operands[1]);
            event = EVENT_LOST_WRITE;
        } else if (slot->command == COMMAND_FORK) {
            int64_t result = stub_fork(slot->operands[0]);
            slot->result = result;
            event = result == 0 ? EVENT_READY : EVENT_DONE;
        } else {
            slot->result = carry_out(self, slot);
            event = EVENT_DONE;
        }
    }
}

void stub_cross(struct stub_thread *self, enum slot_event event)
{
    self->slot->window_count = 0;
    converse(self, event);
}

/*
 * Only the sentry patches, so it has to hear of a site that keeps trapping although its calls need
 * no crossing. Such traps are counted here, and every so often one of them crosses with the count.
 */
static uint32_t *unseen_traps_at(uint64_t site)
{
    static struct {
        uint32_t site, traps;
    } sites[128];

    unsigned index = site * 0x9e3779b97f4a7c15 >> 57;
    if (sites[index].site != (uint32_t)site) {
        sites[index].site = site;
        sites[index].traps = MIN(sites[index].traps, TRAPS_BEFORE_PATCH - 1);
    }
    return &sites[index].traps;
}

static bool serve_alone(struct stub_thread *self, bool trapped, struct lookup *lookup, long number,
                        const uint64_t arguments[6])
{
    uint32_t *traps = NULL;
    if (trapped && PUBLISHED->patching)
        traps = unseen_traps_at(*registers_program_counter(&self->registers));
    if (traps && self->slot->trap_count <= SHARED_AREA->traps_to_report)
        return false;
    uint32_t count = traps ? *traps + 1 : 0;
    if (count >= TRAPS_BEFORE_PATCH && (count & (count - 1)) == 0) {
        self->slot->unseen_traps = MIN(count, UINT8_MAX);
        ++*traps;
        return false;
    }
    int64_t result;
    if (!stub_shortcut(self, number, arguments, &result) &&
        !stub_recall_lookup(self, lookup, number, arguments, &result))
        return false;
    if (traps)
        ++*traps;
    *registers_result(&self->registers) = result;
    return true;
}

void stub_call(struct stub_thread *self, enum slot_event event)
{
    struct slot *slot = self->slot;
    uint64_t arguments[6];
    long number = (int)registers_syscall_number(&self->registers);
    registers_syscall_arguments(&self->registers, arguments);
    slot->call_count++;
    slot->trap_count += event == EVENT_TRAPPED_CALL;

    struct lookup lookup;
    lookup.path_words = 0;
    if (PUBLISHED->shortcuts &&
        serve_alone(self, event == EVENT_TRAPPED_CALL, &lookup, number, arguments))
        return;
    slot->window_count = 0;
    send_ahead(slot, number, arguments);
    converse(self, event);
    if (lookup.path_words)
        stub_cache_lookup(self, &lookup, (int64_t)*registers_result(&self->registers));
}

void stub_patched_call(struct stub_thread *self)
{
    self->frame = NULL;
    stub_call(self, EVENT_PATCHED_CALL);
}

void stub_patched_kicked(struct stub_thread *self)
{
    stub_cross(self, EVENT_KICKED);
}
