/* Extended attributes, as xattr(7) and setxattr(2) describe them. */
#include "tree.h"

#include <sys/xattr.h>

static struct dentry *dentry;

static void plant(void)
{
    tree_start();
    dentry = file_at(open_path("file", O_RDWR | O_CREAT))->dentry;
}

FIXTURE(plant, tree_stop)

static int set(const char *name, const char *value, int flags)
{
    return vfs_set_extended(dentry, name, value, value ? strlen(value) : 0, flags);
}

static const char *get(const char *name)
{
    static char text[64];
    const void *value;
    ssize_t length = vfs_get_extended(dentry, name, &value);
    if (length < 0)
        return strerrorname_np(-length);
    *(char *)mempcpy(text, value, length) = '\0';
    return text;
}

TEST(changing_one_attribute_leaves_those_around_it)
{
    ck_assert_int_eq(set("user.a", "first", 0), 0);
    ck_assert_int_eq(set("user.ab", "second", 0), 0);
    ck_assert_int_eq(set("user.c", "third", 0), 0);
    ck_assert_int_eq(set("user.ab", "2", 0), 0);
    ck_assert_int_eq(set("user.c", NULL, XATTR_REPLACE), 0);
    ck_assert_str_eq(get("user.a"), "first");
    ck_assert_str_eq(get("user.ab"), "2");
    ck_assert_str_eq(get("user.c"), "ENODATA");
}

TEST(an_empty_value_exists_for_create_and_replace)
{
    ck_assert_int_eq(set("user.a", "", XATTR_REPLACE), -ENODATA);
    ck_assert_int_eq(set("user.a", "", XATTR_CREATE), 0);
    ck_assert_int_eq(set("user.a", "x", XATTR_CREATE), -EEXIST);
    ck_assert_str_eq(get("user.a"), "");
}

TEST(trusted_attributes_are_hidden_from_an_ordinary_user)
{
    char names[64];
    become(ME, CAPABILITY(CAP_SYS_ADMIN));
    ck_assert_int_eq(set("trusted.a", "x", 0), 0);
    become(ME, 0);
    ck_assert_str_eq(get("trusted.a"), "ENODATA");
    ck_assert_int_eq(set("trusted.a", "y", 0), -EPERM);
    ck_assert_int_eq(set("other.a", "y", 0), -EOPNOTSUPP);
    ck_assert_uint_eq(vfs_list_extended(dentry, names), 0);
}

TEST(a_symlink_has_no_user_attributes)
{
    make_symlink("link", "file");
    dentry = file_at(open_path("link", O_PATH | O_NOFOLLOW))->dentry;
    ck_assert_int_eq(set("user.a", "x", 0), -EPERM);
    ck_assert_str_eq(get("user.a"), "ENODATA");
}
