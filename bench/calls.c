/*
 * Times one kind of call: bench_calls NAME SECONDS [CROWD] prints the mean nanoseconds for each.
 * Every result is checked, so that a sandbox cannot win by failing. The current directory must hold
 * the file DATA, of at least 1 MiB.
 */
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define DATA "one/two/data"
#define MISSING "one/two/missing"
#define PAGE 4096
#define FAULT_PAGES 256
#define REQUIRE(condition) ((condition) ? (void)0 : err(1, "%s", #condition))

static char buffer[1 << 20];
static size_t size;
static long crowd;
static int input, output;
static atomic_int turn;
static volatile sig_atomic_t handled;

static void call_getpid(void)
{
    REQUIRE(getpid() > 0);
}

static void stat_hit(void)
{
    struct stat status;
    REQUIRE(stat(DATA, &status) == 0);
}

static void stat_miss(void)
{
    struct stat status;
    REQUIRE(stat(MISSING, &status) < 0 && errno == ENOENT);
}

static void open_data(void)
{
    input = open(DATA, O_RDONLY);
    REQUIRE(input >= 0);
}

static void open_close(void)
{
    open_data();
    REQUIRE(close(input) == 0);
}

static void read_data(void)
{
    REQUIRE(pread(input, buffer, size, 0) == (ssize_t)size);
}

/* The child ends when this process does, since its input ends. */
static void start_echo(const int there[2], const int back[2])
{
    pid_t child = fork();
    REQUIRE(child >= 0);
    output = there[1];
    input = back[0];
    if (child > 0)
        return;
    close(output);
    while (read(there[0], buffer, 1) == 1 && write(back[1], buffer, 1) == 1)
        continue;
    _exit(0);
}

static void prepare_pipes(void)
{
    int there[2];
    int back[2];
    REQUIRE(pipe(there) == 0 && pipe(back) == 0);
    start_echo(there, back);
}

static void prepare_sockets(void)
{
    int ends[2];
    REQUIRE(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
    start_echo(ends, (int[]){ends[1], ends[0]});
}

static void ping_pong(void)
{
    REQUIRE(write(output, buffer, 1) == 1 && read(input, buffer, 1) == 1);
}

static void pass_turn(int other)
{
    turn = other;
    REQUIRE(syscall(SYS_futex, &turn, FUTEX_WAKE_PRIVATE, 1) >= 0);
    while (turn == other)
        REQUIRE(syscall(SYS_futex, &turn, FUTEX_WAIT_PRIVATE, other, NULL) == 0 || errno == EAGAIN);
}

static void *return_turns(void *unused)
{
    for (;;)
        pass_turn(0);
    return unused;
}

static void prepare_futex(void)
{
    pthread_t thread;
    REQUIRE(pthread_create(&thread, NULL, return_turns, NULL) == 0);
}

static void futex_round(void)
{
    pass_turn(1);
}

static void map_and_touch(size_t pages, size_t touched)
{
    char *memory =
        mmap(NULL, pages * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    REQUIRE(memory != MAP_FAILED);
    for (size_t page = 0; page < touched; page++)
        ((volatile char *)memory)[page * PAGE] = 1;
    REQUIRE(munmap(memory, pages * PAGE) == 0);
}

static void map_unmap(void)
{
    map_and_touch(16, 0);
}

static void fault_pages(void)
{
    map_and_touch(FAULT_PAGES, FAULT_PAGES);
}

static void on_signal(int number)
{
    handled = number;
}

static void prepare_signal(void)
{
    REQUIRE(signal(SIGUSR1, on_signal) != SIG_ERR);
}

static void signal_self(void)
{
    handled = 0;
    REQUIRE(raise(SIGUSR1) == 0 && handled == SIGUSR1);
}

static void *do_nothing(void *unused)
{
    return unused;
}

static void create_thread(void)
{
    pthread_t thread;
    REQUIRE(pthread_create(&thread, NULL, do_nothing, NULL) == 0);
    REQUIRE(pthread_join(thread, NULL) == 0);
}

static void run_child(const char *program)
{
    pid_t child = fork();
    if (child == 0)
        _exit(program ? execl(program, program, NULL) : 0);
    int status;
    REQUIRE(child > 0 && waitpid(child, &status, 0) == child && status == 0);
}

static void fork_only(void)
{
    run_child(NULL);
}

static void fork_exec(void)
{
    run_child("/bin/true");
}

/* They end when this process does, since their input ends. */
static void start_sleepers(void)
{
    int ends[2];
    REQUIRE(pipe(ends) == 0);
    for (long i = 0; i < crowd; i++) {
        pid_t child = fork();
        REQUIRE(child >= 0);
        if (child == 0)
            _exit(close(ends[1]) < 0 || read(ends[0], buffer, 1) != 0);
    }
}

static void open_watched_pipe(int ends[2])
{
    struct epoll_event event = {.events = EPOLLIN};
    REQUIRE(pipe(ends) == 0 && epoll_ctl(input, EPOLL_CTL_ADD, ends[0], &event) == 0);
}

static void open_descriptors(void)
{
    struct rlimit limit;
    REQUIRE(getrlimit(RLIMIT_NOFILE, &limit) == 0);
    limit.rlim_cur = limit.rlim_max;
    input = epoll_create1(0);
    REQUIRE(input >= 0 && setrlimit(RLIMIT_NOFILE, &limit) == 0);
    for (long i = 0; i < crowd; i += 2)
        open_watched_pipe((int[2]){0});
}

static void use_new_pipe(void)
{
    int ends[2];
    struct epoll_event event;
    open_watched_pipe(ends);
    REQUIRE(write(ends[1], buffer, 1) == 1 && epoll_wait(input, &event, 1, -1) == 1);
    REQUIRE(close(ends[0]) == 0 && close(ends[1]) == 0);
}

static const struct row {
    const char *name;
    void (*once)(void);
    void (*prepare)(void);
    size_t size;
    unsigned events; /* in one run of once, if there are several */
} rows[] = {
    {"getpid", .once = call_getpid},
    {"stat-hit", .once = stat_hit},
    {"stat-miss", .once = stat_miss},
    {"open-close", .once = open_close},
    {"read-1", read_data, open_data, .size = 1},
    {"read-4k", read_data, open_data, .size = 4 << 10},
    {"read-64k", read_data, open_data, .size = 64 << 10},
    {"read-1m", read_data, open_data, .size = 1 << 20},
    {"pipe", ping_pong, .prepare = prepare_pipes},
    {"socket", ping_pong, .prepare = prepare_sockets},
    {"futex", futex_round, .prepare = prepare_futex},
    {"mmap", .once = map_unmap},
    {"page-fault", fault_pages, .events = FAULT_PAGES},
    {"signal", signal_self, .prepare = prepare_signal},
    {"thread", .once = create_thread},
    {"fork", .once = fork_only},
    {"fork-exec", .once = fork_exec},
    {"processes", fork_only, .prepare = start_sleepers},
    {"descriptors", use_new_pipe, .prepare = open_descriptors},
};

static double now(void)
{
    struct timespec time;
    REQUIRE(clock_gettime(CLOCK_MONOTONIC, &time) == 0);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

/* Batches grow, so that reading the clock costs next to nothing. */
static double seconds_each(const struct row *row, double seconds)
{
    double start = now();
    double elapsed;
    unsigned long done = 0;
    do {
        for (unsigned long goal = done + done / 4 + 1; done < goal; done++)
            row->once();
        elapsed = now() - start;
    } while (elapsed < seconds);
    return elapsed / (double)done / (row->events ? row->events : 1);
}

int main(int count, char **arguments)
{
    for (size_t i = 0; count >= 3 && i < sizeof(rows) / sizeof(rows[0]); i++) {
        const struct row *row = &rows[i];
        if (strcmp(row->name, arguments[1]) != 0)
            continue;
        double seconds = strtod(arguments[2], NULL);
        size = row->size;
        crowd = count > 3 ? strtol(arguments[3], NULL, 10) : 0;
        if (row->prepare)
            row->prepare();
        seconds_each(row, seconds / 10);
        printf("%.2f ns\n", seconds_each(row, seconds) * 1e9);
        return 0;
    }
    errx(2, "usage: bench_calls NAME SECONDS [CROWD]; bench/run --list gives the names");
}
