/*
 * interpose-probe is the guest of audit and doctor. It looks around and changes nothing.
 *
 * Each argument is a request's letter and a path. Each observation on standard output is three
 * strings that end in NUL: a kind, a subject and a detail.
 */
#pragma once

#define PROBE_SEARCH "s" /* the files at or below the path */
#define PROBE_WRITE "w"  /* whether the path could be written */

#define OBSERVATION_KERNEL "kernel"       /* its release */
#define OBSERVATION_VARIABLE "variable"   /* its name; the kind of credential in it, or "" */
#define OBSERVATION_FILE "file"           /* a file with content; as for a variable */
#define OBSERVATION_SOCKET "socket"       /* its path */
#define OBSERVATION_WRITABLE "writable"   /* the path */
#define OBSERVATION_CUT_SHORT "cut-short" /* a path with more than PROBE_FILES_MAX entries */

#define PROBE_FILES_MAX 100000
#define PROBE_FILE_BYTES 65536 /* of each file, only this much is read */
