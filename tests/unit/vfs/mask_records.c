/* What a guest reads of a host directory under mask records, as include/wire/mask.h describes it.
 */
/* clang-format off */
#define MORE_RECORDS \
    {"mount", 5, {"/work", "host", "0", "", ""}}, \
    {"mount", 5, {"/through", "host", "1", "", ""}}, \
    {"mask", 2, {"/work", "*.env", "", ""}}, \
    {"unmask", 2, {"/work", "example/**", "", ""}}, \
    {"mask", 2, {"/work/", "live.env", "", ""}}, \
    {"mask", 2, {"/work/app", "token", "", ""}}, \
    {"mask", 2, {"/work", "id_[dr]sa", "", ""}}, \
    {"mask", 3, {"/work", ".npmrc", "credentials", ""}}, \
    {"mask", 3, {"/", "*.pem", "private-key", ""}}
/* clang-format on */
#include "tree.h"

#include "wire/mask.h"

#include <ftw.h>
#include <unistd.h>

static char top[] = P_tmpdir "/interpose-unit-XXXXXX";

static void start(void)
{
    ck_assert(mkdtemp(top) && chdir(top) == 0);
    ck_assert(!mkdir("app", 0700) && !mkdir("apple", 0700) && !mkdir("example", 0700));
    task.sources[0] = task.sources[1] = open(top, O_PATH);
    tree_start();
    become(0, UINT64_MAX); /* no capability lifts a mask */
}

static int remove_entry(const char *path, UNUSED const struct stat *status, UNUSED int type,
                        UNUSED struct FTW *walk)
{
    return remove(path);
}

static void stop(void)
{
    tree_stop();
    ck_assert_int_eq(nftw(top, remove_entry, 8, FTW_DEPTH | FTW_PHYS), 0);
}

FIXTURE(start, stop)

static void write_on_host(const char *path, const char *text)
{
    FILE *file = fopen(path, "w");
    ck_assert(file && fputs(text, file) >= 0 && fclose(file) == 0);
}

static const char *read_inside(const char *path)
{
    ck_assert_int_eq(vfs_change_directory("/work"), 0);
    return read_text(open_path(path, O_RDONLY));
}

static const char *seen(const char *path, const char *text)
{
    write_on_host(path, text);
    return read_inside(path);
}

TEST(the_last_record_that_matches_decides)
{
    ck_assert_str_eq(seen("app/test.env", "text"), "");
    ck_assert_str_eq(seen("example/test.env", "text"), "text");
    ck_assert_str_eq(seen("example/live.env", "text"), "");
}

TEST(a_record_holds_only_below_its_root)
{
    ck_assert_str_eq(seen("app/token", "text"), "");
    ck_assert_str_eq(seen("apple/token", "text"), "text");
}

TEST(a_pattern_with_brackets_masks_each_of_its_names)
{
    ck_assert_str_eq(seen("id_rsa", "text"), "");
    ck_assert_str_eq(seen("id_rsa.pub", "text"), "text");
}

TEST(a_stand_in_has_the_size_of_what_is_left)
{
    ck_assert_str_eq(seen(".npmrc", "_auth=abc\nfund=false\n"), "fund=false\n");
    ck_assert_uint_eq(status_of(".npmrc").stx_size, strlen("fund=false\n"));
}

TEST(a_pem_file_is_masked_if_it_holds_a_key_or_is_too_large_to_search)
{
    ck_assert_str_eq(seen("a.pem", "-----BEGIN CERTIFICATE-----"), "-----BEGIN CERTIFICATE-----");
    ck_assert_str_eq(seen("b.pem", "-----BEGIN EC PRIVATE KEY-----"), "");
    write_on_host("c.pem", "text");
    ck_assert_int_eq(truncate("c.pem", MASK_FILTER_BYTES_MAX + 1), 0);
    ck_assert_str_eq(read_inside("c.pem"), "");
    ck_assert_str_eq(read_inside("/through/c.pem"), "");
}

TEST(a_link_is_masked_by_its_own_name_or_by_its_targets)
{
    write_on_host("plain", "text");
    write_on_host("a.env", "text");
    ck_assert(symlink("plain", "link.env") == 0 && symlink("a.env", "link") == 0);
    ck_assert_str_eq(read_inside("link.env"), "");
    ck_assert_str_eq(read_inside("link"), "");
    ck_assert(S_ISREG(status_of("link.env").stx_mode));
}
