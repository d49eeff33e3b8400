/* What the tests of the file calls share. */
#pragma once

#include "tests/guest/harness.h"

#include <fcntl.h>
#include <limits.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#define OTHER_ID 65534

static inline void put_text(int descriptor, const char *text)
{
    CHECK_EQUAL(write(descriptor, text, strlen(text)), strlen(text));
}

/* A new file with this text, open for reading and writing at its start. */
static inline int open_with(const char *path, const char *text)
{
    int file = CHECK_OK(open(path, O_RDWR | O_CREAT | O_TRUNC, 0644));
    CHECK_EQUAL(pwrite(file, text, strlen(text), 0), strlen(text));
    return file;
}

static inline void make_file(const char *path, const char *text)
{
    CHECK_OK(close(open_with(path, text)));
}

/* What one read gives; valid until the next call. */
static inline const char *next_text(int descriptor)
{
    static char text[PATH_MAX];
    text[CHECK_OK(read(descriptor, text, sizeof(text) - 1))] = '\0';
    return text;
}

static inline const char *text_of(const char *path)
{
    int file = CHECK_OK(open(path, O_RDONLY));
    const char *text = next_text(file);
    close(file);
    return text;
}

static inline struct stat status_of(const char *path)
{
    struct stat status;
    CHECK_OK(lstat(path, &status));
    return status;
}

static inline struct stat open_status(int descriptor)
{
    struct stat status;
    CHECK_OK(fstat(descriptor, &status));
    return status;
}

/* The path of a descriptor in /proc; valid until the next call. */
static inline const char *path_of(int descriptor)
{
    static char path[32];
    snprintf(path, sizeof(path), "/proc/self/fd/%d", descriptor);
    return path;
}

/* Root passes every permission check, so it becomes somebody else. */
static inline void be_ordinary(void)
{
    if (geteuid() != 0)
        return;
    CHECK_OK(chown(".", OTHER_ID, OTHER_ID));
    CHECK_OK(setegid(OTHER_ID));
    CHECK_OK(seteuid(OTHER_ID));
}

/* Runs the statements in a child, and checks that it passed. */
#define IN_CHILD(...) \
    do { \
        pid_t child_ = CHECK_OK(fork()); \
        if (child_ == 0) { \
            __VA_ARGS__; \
            _exit(0); \
        } \
        CHECK_EQUAL(test_wait(child_), 0); \
    } while (0)
