/* Ptys and their line discipline. */
#include "terminal_pair.h"

#include <sys/stat.h>
#include <sys/sysmacros.h>

static char buffer[8192];

TEST(a_fresh_master)
{
    struct stat status;
    unsigned number;
    master = CHECK_OK(posix_openpt(O_RDWR | O_NONBLOCK));
    CHECK_FAILS(read(master, buffer, 1), EAGAIN);
    CHECK_EQUAL(events_now(master), POLLOUT);
    CHECK_FAILS(open(ptsname(master), O_RDWR), EIO);
    CHECK_OK(unlockpt(master));
    slave = CHECK_OK(ioctl(master, TIOCGPTPEER, O_RDWR | O_NOCTTY));
    CHECK_STRING(ttyname(slave), ptsname(master));
    CHECK_OK(ioctl(master, TIOCGPTN, &number));
    CHECK_OK(fstat(slave, &status));
    CHECK_EQUAL(status.st_rdev, makedev(136, number));
    CHECK_EQUAL(status.st_uid, geteuid());
    CHECK_FAILS(ioctl(slave, TIOCGPTN, &number), ENOTTY);
    CHECK_FAILS(pwrite(slave, "x", 1, 0), ESPIPE);
    CHECK_FAILS(pwrite(master, "x", 1, 0), ESPIPE);
}

TEST(modes_in_every_layout)
{
    const unsigned get_with_speeds = 0x802c542a; /* TCGETS2, whose struct libc does not declare */
    uint32_t words[11];
    struct termio old;
    open_pair();
    CHECK_EQUAL(modes.c_iflag, ICRNL | IXON);
    CHECK_EQUAL(modes.c_oflag, OPOST | ONLCR);
    CHECK_EQUAL(modes.c_lflag, ISIG | ICANON | ECHO | ECHOE | ECHOK | ECHOCTL | ECHOKE | IEXTEN);
    cfsetspeed(&modes, B115200);
    apply_modes();
    CHECK_OK(ioctl(master, get_with_speeds, words));
    CHECK_EQUAL(words[10], 115200);
    CHECK_OK(ioctl(slave, TCGETA, &old));
    old.c_lflag = ECHO;
    CHECK_OK(ioctl(slave, TCSETA, &old));
    CHECK_OK(tcgetattr(master, &modes));
    CHECK_EQUAL(modes.c_lflag, ECHO);
    CHECK_FAILS(ioctl(slave, TCGETS, test_bad_address()), EFAULT);
}

/* A row changes the usual modes, types, and says what is read and what is echoed. */
static const struct {
    tcflag_t toggle_input, toggle_local;
    const char *typed, *read, *echo;
} lines[] = {
    {0, 0, "one\r", "one\n", "one\r\n"},
    {0, 0, "ab\177c\n", "ac\n", "ab\b \bc\r\n"},
    {0, 0, "\177\025a\n", "a\n", "a\r\n"},
    {0, 0, "a b- \027c\n", "a c\n", "a b- \b \b\b \b\b \bc\r\n"},
    {0, 0, "ab\025c\n", "c\n", "ab\b \b\b \bc\r\n"},
    {0, ECHOKE, "ab\025c\n", "c\n", "ab^U\r\nc\r\n"},
    {0, ECHOE, "ab\177\n", "a\n", "ab^?\r\n"},
    {0, ECHOPRT, "abc\177\177d\n", "ad\n", "abc\\cb/d\r\n"},
    {0, 0, "\001\177\n", "\n", "^A\b \b\b \b\r\n"},
    {0, 0, "abc\t\177\n", "abc\n", "abc\t\b\b\b\b\b\r\n"},
    {0, 0, "\026\003\026\na\n", "\003\na\n", "^\b^C^\b^Ja\r\n"},
    {0, 0, "ab\022\n", "ab\n", "ab^R\r\nab\r\n"},
    {0, 0, "ab\004", "ab", "ab"},
    {0, 0, "\004", "", ""},
    {0, ECHO | ECHONL, "secret\n", "secret\n", "\r\n"},
    {0, IEXTEN, "a\027\n", "a\027\n", "a^W\r\n"},
    {0, ISIG, "\003\n", "\003\n", "^C\r\n"},
    {0, NOFLSH, "a\003b\n", "ab\n", "a^Cb\r\n"},
    {IUTF8, 0, "a\303\251\177\n", "a\n", "a\303\251\b \b\r\n"},
    {IGNCR, 0, "a\r\n", "a\n", "a\r\n"},
    {INLCR, 0, "a\n\r", "a\r\n", "a^M\r\n"},
    {ISTRIP | IUCLC, 0, "\301\n", "a\n", "a\r\n"},
    {PARMRK, ECHO, "\377\n", "\377\377\n", ""},
    {0, ICANON, "\r", "\n", "\r\n"},
    {0, ICANON, "\177", "\177", "^?"},
};

TEST(line_editing)
{
    for (size_t i = 0; i < sizeof lines / sizeof *lines; i++) {
        open_pair();
        modes.c_iflag ^= lines[i].toggle_input;
        modes.c_lflag ^= lines[i].toggle_local;
        apply_modes();
        send_text(master, lines[i].typed);
        CHECK_STRING(read_once(slave), lines[i].read);
        CHECK_SHOWN(lines[i].echo);
        send_text(slave, ".");
        CHECK_SHOWN(".");
    }
}

TEST(output_processing)
{
    static const struct {
        tcflag_t flags;
        const char *written, *shown;
    } rows[] = {
        {OPOST | ONLCR, "a\nb\r\n", "a\r\nb\r\r\n"},
        {ONLCR, "a\n", "a\n"},
        {OPOST | OCRNL, "a\r", "a\n"},
        {OPOST | ONOCR, "\ra\r\rb", "a\rb"},
        {OPOST | XTABS | OLCUC, "abc\b\tx", "ABC\b      X"},
    };
    for (size_t i = 0; i < sizeof rows / sizeof *rows; i++) {
        open_pair();
        modes.c_oflag = rows[i].flags;
        apply_modes();
        send_text(slave, rows[i].written);
        CHECK_SHOWN(rows[i].shown);
    }
}

TEST(lines_are_read_one_at_a_time)
{
    open_pair();
    send_text(master, "one\ntwo\004part");
    CHECK_SHOWN("one\r\ntwopart");
    CHECK_EQUAL(bytes_waiting(slave), 7);
    CHECK_EQUAL(read(slave, buffer, 2), 2);
    CHECK_STRING(read_once(slave), "e\n");
    CHECK_STRING(read_once(slave), "two");
    CHECK_EQUAL(events_now(slave), POLLOUT);
    modes.c_lflag &= ~ICANON;
    apply_modes();
    CHECK_STRING(read_once(slave), "part");
}

TEST(a_long_line_is_cut_but_can_be_ended)
{
    open_pair();
    modes.c_lflag &= ~ECHO;
    apply_modes();
    memset(buffer, 'x', 5000);
    send_text(master, buffer);
    send_text(master, "\nnext\n");
    CHECK_EQUAL(read(slave, buffer, sizeof buffer), 4096);
    CHECK_EQUAL(buffer[4095], '\n');
    CHECK_STRING(read_once(slave), "next\n");
}

TEST(minimum_and_time)
{
    pid_t child;
    open_pair();
    cfmakeraw(&modes);
    modes.c_cc[VMIN] = 0;
    apply_modes();
    CHECK_STRING(read_once(slave), "");

    modes.c_cc[VTIME] = 1;
    apply_modes();
    int64_t start = milliseconds_at_last_tick();
    CHECK_STRING(read_once(slave), "");
    CHECK(milliseconds_now() - start >= 90);

    modes.c_cc[VMIN] = 3;
    apply_modes();
    send_text(master, "a");
    CHECK_STRING(read_once(slave), "a");

    modes.c_cc[VTIME] = 0;
    apply_modes();
    send_text(master, "ab");
    CHECK_EQUAL(events_now(slave), POLLOUT);
    ONCE_ASLEEP(child, send_text(master, "c"));
    CHECK_STRING(read_once(slave), "abc");
    CHECK_CHILD(child);
}

static void pass_bulk(int from, int to)
{
    enum {
        TOTAL = 40 * sizeof buffer,
    };
    pid_t child = CHECK_OK(fork());
    for (size_t done = 0; child == 0; done += sizeof buffer) {
        if (done == TOTAL)
            _exit(0);
        for (size_t i = 0; i < sizeof buffer; i++)
            buffer[i] = (char)((done + i) % 251);
        CHECK_EQUAL(write(from, buffer, sizeof buffer), sizeof buffer);
    }
    for (size_t done = 0; done < TOTAL;) {
        size_t count = CHECK_OK(read(to, buffer, sizeof buffer));
        for (size_t i = 0; i < count; i++)
            CHECK_EQUAL((unsigned char)buffer[i], done++ % 251);
    }
    CHECK_CHILD(child);
}

TEST(raw_mode_passes_every_byte_both_ways)
{
    open_pair();
    cfmakeraw(&modes);
    apply_modes();
    pass_bulk(master, slave);
    pass_bulk(slave, master);
}

TEST(output_can_be_stopped)
{
    open_pair();
    CHECK_OK(fcntl(slave, F_SETFL, O_NONBLOCK));
    send_text(master, "\023a\n");
    await_events(slave, POLLIN);
    CHECK_FAILS(write(slave, "x", 1), EAGAIN);
    send_text(master, "\021");
    CHECK_SHOWN("a\r\n");
    CHECK_OK(tcflow(slave, TCOOFF));
    CHECK_EQUAL(events_now(slave), POLLIN);
    CHECK_OK(tcflow(slave, TCOON));
    CHECK_OK(tcflow(slave, TCIOFF));
    CHECK_SHOWN("\023");
}

TEST(input_can_be_flushed)
{
    open_pair();
    send_text(master, "lost\n");
    await_events(slave, POLLIN);
    CHECK_OK(tcflush(slave, TCIFLUSH));
    send_text(master, "lost too\n");
    await_events(slave, POLLIN);
    CHECK_OK(tcsetattr(slave, TCSAFLUSH, &modes));
    send_text(master, "kept\n");
    CHECK_STRING(read_once(slave), "kept\n");
    CHECK_FAILS(tcflush(slave, 3), EINVAL);
}

TEST(packet_mode_reports_status)
{
    open_pair();
    CHECK_OK(ioctl(master, TIOCPKT, &(int){1}));
    CHECK_OK(tcflush(slave, TCIOFLUSH));
    CHECK_EQUAL(events_now(master), POLLIN | POLLOUT | POLLPRI);
    CHECK_EQUAL(*read_once(master), TIOCPKT_FLUSHREAD | TIOCPKT_FLUSHWRITE);
    send_text(slave, "x");
    CHECK_EQUAL(read(master, buffer, sizeof buffer), 2);
    CHECK(memcmp(buffer, "\0x", 2) == 0);
}

TEST(the_master_outlasts_its_slaves)
{
    open_pair();
    send_text(slave, "last");
    close(slave);
    CHECK_STRING(read_once(master), "last");
    CHECK_FAILS(read(master, buffer, 1), EIO);
    CHECK_EQUAL(events_now(master), POLLOUT | POLLHUP);
    CHECK_OK(open(ptsname(master), O_RDWR | O_NOCTTY));
    CHECK_EQUAL(events_now(master), POLLOUT);
}

TEST(closing_the_master_hangs_up)
{
    open_pair();
    send_text(master, "lost\n");
    close(master);
    CHECK_EQUAL(events_now(slave), POLLIN | POLLOUT | POLLERR | POLLHUP);
    CHECK_STRING(read_once(slave), "");
    CHECK_FAILS(write(slave, "x", 1), EIO);
    CHECK_FAILS(tcgetattr(slave, &modes), EIO);
}

TEST(locked_modes_stay)
{
    struct termios locked = {.c_lflag = ECHO};
    open_pair();
    CHECK_OK(ioctl(slave, TIOCGLCKTRMIOS, buffer));
    if (ioctl(slave, TIOCSLCKTRMIOS, &locked) < 0) {
        CHECK_EQUAL(errno, EPERM);
        test_skip("needs root");
    }
    modes.c_lflag &= ~(ECHO | ISIG);
    CHECK_OK(ioctl(slave, TCSETS, &modes));
    CHECK_OK(tcgetattr(slave, &modes));
    CHECK_EQUAL(modes.c_lflag & (ECHO | ISIG), ECHO);
}

TEST(the_soft_carrier_is_clocal)
{
    open_pair();
    CHECK_OK(ioctl(slave, TIOCSSOFTCAR, &(int){1}));
    CHECK_OK(tcgetattr(slave, &modes));
    CHECK(modes.c_cflag & CLOCAL);
}
