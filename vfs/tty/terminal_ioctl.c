/* A terminal's ioctls. As on Linux, modes and size are the slave's, whichever end is asked. */
#include "terminal.h"

#include "kernel/caller.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <signal.h>
#include <string.h>

#define EXTENDED_SPEEDS_START 15

static speed_t speed_of(tcflag_t code, speed_t other)
{
    static const speed_t speeds[] = {
        0,       50,      75,      110,     134,     150,     200,     300,
        600,     1200,    1800,    2400,    4800,    9600,    19200,   38400,
        57600,   115200,  230400,  460800,  500000,  576000,  921600,  1000000,
        1152000, 1500000, 2000000, 2500000, 3000000, 3500000, 4000000,
    };
    if (code == BOTHER)
        return other;
    return speeds[code & CBAUDEX ? (code & ~CBAUDEX) + EXTENDED_SPEEDS_START : code];
}

static bool has_usual_flow_keys(const struct termios2 *modes)
{
    return (modes->c_iflag & IXON) && modes->c_cc[VSTOP] == 023 && modes->c_cc[VSTART] == 021;
}

/* Unread input forgets its lines; going canonical, it becomes one finished line. */
static void regroup_input(struct terminal *terminal)
{
    struct terminal_line *line = &terminal->line;
    memset(line->ends_line, 0, sizeof line->ends_line);
    line->finished = line->tail;
    line->literal_next = line->erasing = false;
    if (terminal_has_local(terminal, ICANON) && !terminal_has_local(terminal, EXTPROC) &&
        line->head > line->tail) {
        line->ends_line[(line->head - 1) % TERMINAL_LINE_BYTES] = true;
        line->finished = line->head;
    }
}

static void keep_locked(struct termios2 *modes, const struct terminal *terminal)
{
    const struct termios2 *old = &terminal->modes;
    const struct termios *locked = &terminal->locked_modes;
    modes->c_iflag ^= (modes->c_iflag ^ old->c_iflag) & locked->c_iflag;
    modes->c_oflag ^= (modes->c_oflag ^ old->c_oflag) & locked->c_oflag;
    modes->c_cflag ^= (modes->c_cflag ^ old->c_cflag) & locked->c_cflag;
    modes->c_lflag ^= (modes->c_lflag ^ old->c_lflag) & locked->c_lflag;
    for (int key = 0; key < NCCS; key++)
        modes->c_cc[key] = locked->c_cc[key] ? old->c_cc[key] : modes->c_cc[key];
}

static void apply_modes(struct terminal *terminal, struct termios2 modes)
{
    keep_locked(&modes, terminal);
    modes.c_cflag = (modes.c_cflag & ~(CSIZE | PARENB)) | CS8 | CREAD;
    tcflag_t input_code = (modes.c_cflag >> IBSHIFT) & CBAUD;
    modes.c_ospeed = speed_of(modes.c_cflag & CBAUD, modes.c_ospeed);
    modes.c_ispeed = input_code ? speed_of(input_code, modes.c_ispeed) : modes.c_ospeed;
    struct termios2 old = terminal->modes;
    terminal->modes = modes;

    if ((old.c_lflag ^ modes.c_lflag) & (ICANON | EXTPROC))
        regroup_input(terminal);
    if ((old.c_iflag & IXON) && !(modes.c_iflag & IXON))
        terminal_set_stopped(terminal, false);
    if (has_usual_flow_keys(&old) != has_usual_flow_keys(&modes))
        terminal_report_status(terminal,
                               has_usual_flow_keys(&modes) ? TIOCPKT_DOSTOP : TIOCPKT_NOSTOP,
                               TIOCPKT_DOSTOP | TIOCPKT_NOSTOP);
    if ((old.c_lflag | modes.c_lflag) & EXTPROC)
        terminal_report_status(terminal, TIOCPKT_IOCTL, 0);
    if (memcmp(&old, &modes, sizeof(struct termios)) != 0)
        terminal_channel_claim(terminal);
    terminal_process_input(terminal);
    wait_queue_wake(&terminal->slave_queue, TERMINAL_READABLE | TERMINAL_WRITABLE);
}

static int get_old_modes(const struct termios2 *modes, guest_address argument)
{
    struct termio old;
    memset(&old, 0, sizeof old);
    old.c_iflag = modes->c_iflag;
    old.c_oflag = modes->c_oflag;
    old.c_cflag = modes->c_cflag;
    old.c_lflag = modes->c_lflag;
    old.c_line = modes->c_line;
    memcpy(old.c_cc, modes->c_cc, sizeof old.c_cc);
    return guest_write(argument, &old, sizeof old);
}

static int read_old_modes(struct termios2 *modes, guest_address argument)
{
    const tcflag_t high = 0xffff0000;
    struct termio old;
    if (guest_read(&old, argument, sizeof old) < 0)
        return -EFAULT;
    modes->c_iflag = (modes->c_iflag & high) | old.c_iflag;
    modes->c_oflag = (modes->c_oflag & high) | old.c_oflag;
    modes->c_cflag = (modes->c_cflag & high) | old.c_cflag;
    modes->c_lflag = (modes->c_lflag & high) | old.c_lflag;
    modes->c_line = old.c_line;
    memcpy(modes->c_cc, old.c_cc, sizeof old.c_cc);
    return 0;
}

/* size tells the three layouts apart. A pty has no output in transit to wait for. */
static int set_modes(struct terminal *terminal, guest_address argument, size_t size, bool flush)
{
    int error = terminal_check_foreground(terminal, SIGTTOU);
    struct termios2 modes = terminal->modes;
    if (!error)
        error = size == sizeof(struct termio) ? read_old_modes(&modes, argument)
                                              : guest_read(&modes, argument, size);
    if (error)
        return error;
    if (flush)
        terminal_discard_input(terminal);
    apply_modes(terminal, modes);
    return 0;
}

static int flush_queues(struct terminal *terminal, bool master, uint64_t which)
{
    if (which > TCIOFLUSH)
        return -EINVAL;
    if (which != TCOFLUSH && master)
        terminal_consume_output(terminal, terminal->output.length);
    if (which != TCOFLUSH && !master)
        terminal_discard_input(terminal);
    if (which != TCIFLUSH && master)
        byte_ring_free(&terminal->arrived);
    if (which != TCIFLUSH && !master)
        terminal_discard_output(terminal);
    return 0;
}

/* Gives one byte to the slave or to the master, as if the other had written it. */
static int inject(struct terminal *terminal, bool to_slave, unsigned char byte)
{
    struct byte_ring *ring = to_slave ? &terminal->arrived : &terminal->output;
    if (ring->length < (to_slave ? TERMINAL_ARRIVED_MAX : TERMINAL_OUTPUT_MAX) &&
        !byte_ring_add(ring, &byte, 1))
        return -ENOMEM;
    if (to_slave)
        terminal_process_input(terminal);
    else
        terminal_notify_master(terminal);
    return 0;
}

static int control_flow(struct terminal *terminal, bool master, uint64_t action)
{
    if (action == TCIOFF || action == TCION) {
        cc_t key = terminal->modes.c_cc[action == TCIOFF ? VSTOP : VSTART];
        return key ? inject(terminal, master, key) : 0;
    }
    if (action != TCOOFF && action != TCOON)
        return -EINVAL;
    if (!master && terminal->stopped_by_program != (action == TCOOFF)) {
        terminal->stopped_by_program = action == TCOOFF;
        terminal_set_stopped(terminal, action == TCOOFF);
    }
    return 0;
}

/* The requests that a background process may not make. */
static int change_line(struct terminal *terminal, bool master, unsigned request, uint64_t argument)
{
    int error = master ? 0 : terminal_check_foreground(terminal, SIGTTOU);
    int discipline;
    if (error)
        return error;
    switch (request) {
    case TCFLSH:
        return flush_queues(terminal, master, argument);
    case TCXONC:
        return control_flow(terminal, master, argument);
    case TIOCSETD:
        if (guest_read(&discipline, argument, sizeof discipline) < 0)
            return -EFAULT;
        return discipline == N_TTY ? 0 : -EINVAL;
    default:
        return 0; /* a pty has no break to send */
    }
}

static int put_int(guest_address argument, int value)
{
    return guest_write(argument, &value, sizeof value);
}

static int get_switch(guest_address argument, bool *on)
{
    int value;
    if (guest_read(&value, argument, sizeof value) < 0)
        return -EFAULT;
    *on = value != 0;
    return 0;
}

static long open_peer(const struct terminal *terminal, int flags)
{
    SCOPED_FILE *file = NULL;
    int error = terminal_open_peer(terminal, flags, &file);
    return error ? error : descriptor_install(file, flags & O_CLOEXEC);
}

static long master_ioctl(struct terminal *terminal, unsigned request, guest_address argument)
{
    switch (request) {
    case TIOCGPTN:
        return put_int(argument, terminal->number);
    case TIOCSPTLCK:
        return get_switch(argument, &terminal->locked);
    case TIOCGPTLCK:
        return put_int(argument, terminal->locked);
    case TIOCPKT:
        terminal->packet_status = terminal->packet_mode ? terminal->packet_status : 0;
        return get_switch(argument, &terminal->packet_mode);
    case TIOCGPKT:
        return put_int(argument, terminal->packet_mode);
    case TIOCGPTPEER:
        return open_peer(terminal, argument);
    case TIOCSIG:
        if (argument != SIGINT && argument != SIGQUIT && argument != SIGTSTP)
            return -EINVAL;
        terminal_signal_foreground(terminal, argument);
        return 0;
    default:
        return -ENOTTY;
    }
}

static int set_size(struct terminal *terminal, guest_address argument)
{
    struct winsize size;
    int error = guest_read(&size, argument, sizeof size);
    if (!error)
        terminal_resize(terminal, &size);
    return error;
}

/* As with dev.tty.legacy_tiocsti at 0. The byte stays within the guest's own pty. */
static int simulate_input(struct terminal *terminal, bool master, guest_address argument)
{
    unsigned char byte;
    if (!credentials_capable(caller->credentials(), CAP_SYS_ADMIN))
        return -EIO;
    return guest_read(&byte, argument, 1) < 0 ? -EFAULT : inject(terminal, !master, byte);
}

static int lock_modes(struct terminal *terminal, guest_address argument)
{
    struct termios locked;
    if (!credentials_capable(caller->credentials(), CAP_SYS_ADMIN))
        return -EPERM;
    if (guest_read(&locked, argument, sizeof locked) < 0)
        return -EFAULT;
    terminal->locked_modes = locked;
    return 0;
}

static int set_soft_carrier(struct terminal *terminal, guest_address argument)
{
    bool on;
    if (get_switch(argument, &on) < 0)
        return -EFAULT;
    terminal->modes.c_cflag = (terminal->modes.c_cflag & ~CLOCAL) | (on ? CLOCAL : 0);
    return 0;
}

static long mode_ioctl(struct terminal *terminal, unsigned request, guest_address argument)
{
    switch (request) {
    case TCGETS:
        return guest_write(argument, &terminal->modes, sizeof(struct termios));
    case TCGETS2:
        return guest_write(argument, &terminal->modes, sizeof(struct termios2));
    case TCGETA:
        return get_old_modes(&terminal->modes, argument);
    case TCSETS:
    case TCSETSW:
    case TCSETSF:
        return set_modes(terminal, argument, sizeof(struct termios), request == TCSETSF);
    case TCSETS2:
    case TCSETSW2:
    case TCSETSF2:
        return set_modes(terminal, argument, sizeof(struct termios2), request == TCSETSF2);
    case TCSETA:
    case TCSETAW:
    case TCSETAF:
        return set_modes(terminal, argument, sizeof(struct termio), request == TCSETAF);
    case TIOCGLCKTRMIOS:
        return guest_write(argument, &terminal->locked_modes, sizeof terminal->locked_modes);
    case TIOCSLCKTRMIOS:
        return lock_modes(terminal, argument);
    case TIOCGSOFTCAR:
        return put_int(argument, (terminal->modes.c_cflag & CLOCAL) != 0);
    case TIOCSSOFTCAR:
        return set_soft_carrier(terminal, argument);
    case TIOCGWINSZ:
        return guest_write(argument, &terminal->size, sizeof terminal->size);
    case TIOCSWINSZ:
        return set_size(terminal, argument);
    case TIOCEXCL:
    case TIOCNXCL:
        terminal->exclusive = request == TIOCEXCL;
        return 0;
    case TIOCGEXCL:
        return put_int(argument, terminal->exclusive);
    case TIOCGETD:
        return put_int(argument, N_TTY);
    case TIOCGDEV:
        return put_int(argument, terminal_device(terminal));
    default:
        return -ENOTTY;
    }
}

long terminal_ioctl(struct file *file, unsigned request, guest_address argument)
{
    struct terminal *terminal = file->object;
    bool master = terminal_file_is_master(file);
    if (terminal->hung_up)
        return request == TIOCSPGRP ? -ENOTTY : -EIO;
    switch (request) {
    case FIONREAD:
        terminal_expect_input(file);
        return put_int(argument, master ? MIN(terminal->output.length, TERMINAL_LINE_BYTES - 1)
                                        : terminal_input_length(terminal));
    case TIOCOUTQ:
        return put_int(argument, 0);
    case TIOCSTI:
        return simulate_input(terminal, master, argument);
    case TIOCSCTTY:
    case TIOCNOTTY:
    case TIOCSPGRP:
    case TIOCGPGRP:
    case TIOCGSID:
        return terminal_job_ioctl(file, request, argument);
    case TCFLSH:
    case TCXONC:
    case TIOCSETD:
    case TCSBRK:
    case TCSBRKP:
    case TIOCSBRK:
    case TIOCCBRK:
        return change_line(terminal, master, request, argument);
    default:
        break;
    }
    long result = mode_ioctl(terminal, request, argument);
    if (result != -ENOTTY)
        return result;
    if (master)
        return master_ioctl(terminal, request, argument);
    return request == TIOCGPTPEER ? -EIO : -ENOTTY;
}
