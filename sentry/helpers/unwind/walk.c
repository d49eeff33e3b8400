/* Driving libunwind over the guest. Where there are no tables it follows frame pointers. */
#include "unwind.h"

#include <dlfcn.h>
#include <libunwind.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* libunwind exports this for remote unwinders, and declares it only in a private header. */
int UNW_OBJ(dwarf_search_unwind_table)(unw_addr_space_t space, unw_word_t address,
                                       unw_dyn_info_t *table, unw_proc_info_t *procedure,
                                       int need_unwind_info, void *context);

/* The start of .eh_frame_hdr, in the one encoding that linkers write. */
struct table_header {
    uint8_t version, frame_encoding, count_encoding, table_encoding;
    int32_t frame;
    uint32_t count;
};
#define ENCODING_UNSIGNED_4 0x03
#define ENCODING_SIGNED_4_FROM_TABLE 0x3b
#define TABLE_ENTRY_BYTES 8

static unw_addr_space_t space;
/* NULL on a system without the C++ library. */
static char *(*demangle)(const char *name, char *buffer, size_t *length, int *status);

/* A static program has no table, so libunwind is shown one of a single entry, at no real address.
 */
#define SINGLE_ENTRY_ADDRESS (1UL << 63)
static unw_word_t single_entry;

static bool find_table(const struct remote_area *area, uint64_t address, uint64_t bias,
                       unw_dyn_remote_table_info_t *table)
{
    uint64_t start = image_unwind_table(area);
    if (!start) {
        uint64_t description = image_frame_description(area, address - bias);
        /* Both halves are distances from segbase: to the code, and to its description. */
        single_entry = (bias + description - area->start) << 32;
        *table = (unw_dyn_remote_table_info_t){
            .segbase = area->start, .table_data = SINGLE_ENTRY_ADDRESS, .table_len = 1};
        return description != 0;
    }
    struct table_header header;
    if (!remote_read(&header, bias + start, sizeof(header)))
        return false;
    *table = (unw_dyn_remote_table_info_t){.segbase = bias + start,
                                           .table_data = bias + start + sizeof(header),
                                           .table_len = (uint64_t)header.count * TABLE_ENTRY_BYTES /
                                                        sizeof(unw_word_t)};
    return header.count_encoding == ENCODING_UNSIGNED_4 &&
           header.table_encoding == ENCODING_SIGNED_4_FROM_TABLE;
}

static int find_procedure(UNUSED unw_addr_space_t own, unw_word_t address,
                          unw_proc_info_t *procedure, int need_unwind_info, void *context)
{
    const struct remote_area *area = remote_area(address);
    uint64_t bias;
    if (!area || !area->image || !image_bias(area, address, &bias))
        return -UNW_ENOINFO;
    unw_dyn_info_t table = {
        .start_ip = area->start, .end_ip = area->end, .format = UNW_INFO_FORMAT_REMOTE_TABLE};
    if (!find_table(area, address, bias, &table.u.rti))
        return -UNW_ENOINFO;
    return UNW_OBJ(dwarf_search_unwind_table)(space, address, &table, procedure, need_unwind_info,
                                              context);
}

static void release_procedure(UNUSED unw_addr_space_t own, UNUSED unw_proc_info_t *procedure,
                              UNUSED void *context)
{
}

static int no_registered_code(UNUSED unw_addr_space_t own, UNUSED unw_word_t *list,
                              UNUSED void *context)
{
    return -UNW_ENOINFO;
}

static int access_memory(UNUSED unw_addr_space_t own, unw_word_t address, unw_word_t *value,
                         int writing, UNUSED void *context)
{
    if (address == SINGLE_ENTRY_ADDRESS) {
        *value = single_entry;
        return 0;
    }
    return !writing && remote_read(value, address, sizeof(*value)) ? 0 : -UNW_EINVAL;
}

static int access_register(UNUSED unw_addr_space_t own, unw_regnum_t number, unw_word_t *value,
                           int writing, void *context)
{
    return !writing && registers_by_dwarf_number(context, number, value) ? 0 : -UNW_EBADREG;
}

void walk_start(void)
{
    unw_accessors_t accessors = {
        .find_proc_info = find_procedure,
        .put_unwind_info = release_procedure,
        .get_dyn_info_list_addr = no_registered_code,
        .access_mem = access_memory,
        .access_reg = access_register,
    };
    void *library = dlopen("libstdc++.so.6", RTLD_NOW);
    demangle = library ? dlsym(library, "__cxa_demangle") : NULL;
    space = unw_create_addr_space(&accessors, 0);
    /* Its cache goes by address, and each process has other code there. */
    if (!space || unw_set_caching_policy(space, UNW_CACHE_NONE) < 0)
        _exit(1);
}

/* As strace: the file, the function, and the address that addr2line takes. */
static void send_frame(uint64_t address, bool is_return)
{
    struct control_message message = {.kind = CONTROL_UNWIND_FRAME};
    uint64_t within = address - is_return; /* a function can end in a call */
    const struct remote_area *area = remote_area(within);
    uint64_t bias;
    uint64_t start;
    if (!area || !area->image || !image_bias(area, within, &bias)) {
        snprintf(message.text, sizeof(message.text), "? [0x%lx]", address);
    } else {
        const char *name = image_symbol(area, within - bias, &start);
        bool mangled = name && demangle && strncmp(name, "_Z", 2) == 0;
        char *plain = mangled ? demangle(name, NULL, NULL, NULL) : NULL;
        name = plain ? plain : name;
        snprintf(message.text, sizeof(message.text), "%.512s(%.300s+0x%lx) [0x%lx]",
                 image_path(area->image), name ? name : "", address - bias - (name ? start : 0),
                 address - bias);
        free(plain);
    }
    channel_send(&message);
}

/* After a call through a bad pointer, the caller's address is on top of the stack. */
static bool leave_bad_call(struct registers *registers)
{
    uint64_t caller;
    uint64_t target = *registers_program_counter(registers);
    if (remote_area(target) ||
        !remote_read(&caller, registers_return_slot(registers), sizeof(caller)))
        return false;
    send_frame(target, false);
    registers_return_to(registers, caller);
    return true;
}

void walk_stack(const struct registers *registers)
{
    struct registers first = *registers;
    size_t count = leave_bad_call(&first);
    unw_cursor_t cursor;
    if (unw_init_remote(&cursor, space, &first) < 0)
        return;
    unw_word_t address;
    while (count < UNWIND_FRAMES_MAX && unw_get_reg(&cursor, UNW_REG_IP, &address) == 0 &&
           address) {
        send_frame(address, count++ > 0);
        if (unw_step(&cursor) <= 0)
            break;
    }
}
