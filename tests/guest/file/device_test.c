/* The devices of /dev, apart from terminals. */
#include "tests/guest/readiness.h"

#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

static char buffer[3 << 20];

static int open_device(const char *path, unsigned minor_number)
{
    struct stat status;
    int device = CHECK_OK(open(path, O_RDWR | O_TRUNC));
    CHECK_OK(fstat(device, &status));
    CHECK_EQUAL(status.st_mode, S_IFCHR | 0666);
    CHECK_EQUAL(status.st_rdev, makedev(1, minor_number));
    CHECK(!isatty(device));
    return device;
}

static size_t count_zeros(void)
{
    size_t zeros = 0;
    for (size_t i = 0; i < sizeof buffer; i++)
        zeros += buffer[i] == 0;
    return zeros;
}

TEST(null_takes_all_and_gives_nothing)
{
    int device = open_device("/dev/null", 3);
    CHECK_EQUAL(write(device, buffer, sizeof buffer), sizeof buffer);
    CHECK_EQUAL(read(device, buffer, 1), 0);
    CHECK_EQUAL(lseek(device, 10, SEEK_SET), 0);
    CHECK_EQUAL(events_now(device), POLLIN | POLLOUT);
    CHECK_FAILS(mmap(NULL, 1, PROT_READ, MAP_PRIVATE, device, 0), ENODEV);
}

TEST(zero_reads_and_maps_as_zeros)
{
    int device = open_device("/dev/zero", 5);
    memset(buffer, 1, sizeof buffer);
    CHECK_EQUAL(read(device, buffer, sizeof buffer), sizeof buffer);
    CHECK_EQUAL(count_zeros(), sizeof buffer);
    CHECK_FAILS(read(device, test_bad_address(), 1), EFAULT);

    char *shared = (char *)CHECK_OK(mmap(NULL, 1, PROT_READ | PROT_WRITE, MAP_SHARED, device, 0));
    pid_t child = CHECK_OK(fork());
    if (child == 0)
        _exit((*shared)++);
    CHECK_CHILD(child);
    CHECK_EQUAL(*shared, 1);
}

TEST(full_has_no_room)
{
    int device = open_device("/dev/full", 7);
    CHECK_FAILS(write(device, buffer, 1), ENOSPC);
    CHECK_EQUAL(read(device, buffer, 5), 5);
}

TEST(random_bytes_are_spread_evenly)
{
    int devices[] = {open_device("/dev/random", 8), open_device("/dev/urandom", 9)};
    for (int i = 0; i < 2; i++) {
        memset(buffer, 0, sizeof buffer);
        CHECK_EQUAL(read(devices[i], buffer, sizeof buffer), sizeof buffer);
        size_t zeros = count_zeros();
        CHECK(zeros > sizeof buffer / 300 && zeros < sizeof buffer / 200);
        send_text(devices[i], "seed");
    }
}

TEST(standard_names_lead_to_descriptors)
{
    CHECK_EQUAL(dup2(CHECK_OK(open("file", O_RDWR | O_CREAT, 0600)), 0), 0);
    send_text(0, "text");
    CHECK_STRING(read_once(CHECK_OK(open("/dev/stdin", O_RDONLY))), "text");
    CHECK_STRING(read_once(CHECK_OK(open("/dev/fd/0", O_RDONLY))), "text");
    CHECK_FAILS(open("/dev/fd/200", O_RDONLY), ENOENT);
}
