/* sendfile, copy_file_range, splice, tee and vmsplice. */
#include "files.h"

#include <sys/sendfile.h>
#include <sys/socket.h>
#include <sys/uio.h>

#define LARGE (1L << 20)

TEST(sendfile_moves_one_offset)
{
    int from = open_with("from", "abcdef");
    int to = open_with("to", "");
    off_t offset = 4;
    CHECK_EQUAL(sendfile(to, from, &offset, 100), 2);
    CHECK_EQUAL(offset, 6);
    CHECK_EQUAL(sendfile(to, from, NULL, 3), 3);
    CHECK_STRING(next_text(from), "def");
    CHECK_EQUAL(sendfile(to, from, NULL, 3), 0);
    CHECK_STRING(text_of("to"), "efabc");
    CHECK_FAILS(sendfile(to, from, &(off_t){-1}, 1), EINVAL);
    CHECK_FAILS(sendfile(to, from, test_bad_address(), 1), EFAULT);
    CHECK_FAILS(sendfile(CHECK_OK(open("to", O_RDONLY)), from, NULL, 1), EBADF);
    CHECK_FAILS(sendfile(CHECK_OK(open("to", O_WRONLY | O_APPEND)), from, NULL, 1), EINVAL);
    CHECK_FAILS(sendfile(to, CHECK_OK(open(".", O_RDONLY)), NULL, 1), EINVAL);
}

TEST(sendfile_leaves_what_a_full_socket_did_not_take)
{
    int from = open_with("from", "");
    CHECK_OK(ftruncate(from, 16 * LARGE));
    int ends[2];
    CHECK_OK(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends));
    ssize_t sent = CHECK_OK(sendfile(ends[0], from, NULL, 16 * LARGE));
    CHECK(sent > 0 && sent < 16 * LARGE);
    CHECK_FAILS(sendfile(ends[0], from, NULL, LARGE), EAGAIN);
    CHECK_EQUAL(lseek(from, 0, SEEK_CUR), sent);
}

TEST(copying_ranges)
{
    int from = open_with("from", "abcdef");
    int to = open_with("to", "0123");
    off64_t source = 1, target = 2;
    CHECK_EQUAL(copy_file_range(from, &source, to, &target, 100, 0), 5);
    CHECK(source == 6 && target == 7);
    CHECK_EQUAL(copy_file_range(from, NULL, to, NULL, 1, 0), 1);
    CHECK_STRING(text_of("to"), "a1bcdef");
    CHECK_FAILS(copy_file_range(from, &(off64_t){0}, from, &(off64_t){2}, 3, 0), EINVAL);
    CHECK_EQUAL(copy_file_range(from, &(off64_t){0}, from, &(off64_t){3}, 3, 0), 3);
    CHECK_STRING(text_of("from"), "abcabc");
    CHECK_FAILS(copy_file_range(from, NULL, to, NULL, 1, 1), EINVAL);
    CHECK_FAILS(copy_file_range(CHECK_OK(open(".", O_RDONLY)), NULL, to, NULL, 1, 0), EISDIR);
}

TEST(a_large_copy_is_exact)
{
    static unsigned written[LARGE / sizeof(unsigned)], got[LARGE / sizeof(unsigned)];
    for (size_t i = 0; i < LARGE / sizeof(unsigned); i++)
        written[i] = i;
    int from = open_with("from", "");
    int to = open_with("to", "");
    CHECK_EQUAL(pwrite(from, written, LARGE, 0), LARGE);
    while (CHECK_OK(copy_file_range(from, NULL, to, NULL, SSIZE_MAX / 2, 0)))
        continue;
    CHECK_EQUAL(open_status(to).st_size, LARGE);
    CHECK_EQUAL(pread(to, got, LARGE, 0), LARGE);
    CHECK(memcmp(written, got, LARGE) == 0);
}

TEST(splice_through_two_pipes)
{
    int from = open_with("from", "abcdef");
    int to = open_with("to", "");
    int first[2], second[2];
    CHECK_OK(pipe(first));
    CHECK_OK(pipe(second));
    off64_t offset = 2;
    CHECK_FAILS(splice(first[0], NULL, to, NULL, 1, SPLICE_F_NONBLOCK), EAGAIN);
    CHECK_EQUAL(splice(from, &offset, first[1], NULL, 100, 0), 4);
    CHECK_EQUAL(offset, 6);
    CHECK_EQUAL(tee(first[0], second[1], 2, 0), 2);
    CHECK_EQUAL(splice(first[0], NULL, second[1], NULL, 100, 0), 4);
    CHECK_EQUAL(splice(second[0], NULL, to, NULL, 100, 0), 6);
    CHECK_STRING(text_of("to"), "cdcdef");
    CHECK_FAILS(splice(from, NULL, to, NULL, 1, 0), EINVAL);
    CHECK_FAILS(splice(first[0], NULL, first[1], NULL, 1, 0), EINVAL);
    CHECK_FAILS(splice(first[0], &offset, to, NULL, 1, 0), ESPIPE);
    CHECK_FAILS(splice(first[1], NULL, to, NULL, 1, 0), EBADF);
    CHECK_FAILS(tee(from, first[1], 1, 0), EINVAL);
    CHECK_OK(close(first[1]));
    CHECK_EQUAL(splice(first[0], NULL, to, NULL, 1, 0), 0);
}

TEST(vmsplice_goes_both_ways)
{
    int ends[2];
    CHECK_OK(pipe(ends));
    char bytes[8] = "";
    CHECK_EQUAL(vmsplice(ends[1], (struct iovec[]){{"ab", 2}, {"cd", 2}}, 2, 0), 4);
    CHECK_EQUAL(vmsplice(ends[0], &(struct iovec){bytes, sizeof(bytes)}, 1, 0), 4);
    CHECK_STRING(bytes, "abcd");
    CHECK_FAILS(vmsplice(open_with("a", ""), &(struct iovec){bytes, 1}, 1, 0), EBADF);
}
