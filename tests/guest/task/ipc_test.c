/* System V semaphores, message queues and shared memory. */
#include "tests/guest/privilege.h"
#include "tests/guest/readiness.h"

#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/msg.h>
#include <sys/sem.h>
#include <sys/shm.h>

#define PAGE 4096L

static int make_set(int count)
{
    return CHECK_OK(semget(IPC_PRIVATE, count, 0600));
}

static int change(int set, int number, int amount, int flags)
{
    return semop(set, &(struct sembuf){number, amount, flags}, 1);
}

static void await_count(int set, int command, int count)
{
    for (int waited = 0; semctl(set, 0, command) != count; waited++) {
        CHECK(waited < PATIENCE_MILLISECONDS);
        test_sleep_milliseconds(1);
    }
}

/* A child that makes one change, and exits with its errno. */
static pid_t change_in_child(int set, int amount, int flags)
{
    pid_t child = CHECK_OK(fork());
    if (child == 0)
        _exit(change(set, 0, amount, flags) < 0 ? errno : 0);
    return child;
}

static bool table_lists(const char *path, int id)
{
    char line[512];
    bool found = false;
    FILE *table = fopen(path, "r");
    CHECK(table && fgets(line, sizeof line, table));
    while (fgets(line, sizeof line, table)) {
        char *after_key;
        strtol(line, &after_key, 10);
        found |= strtol(after_key, NULL, 10) == id;
    }
    fclose(table);
    return found;
}

TEST(a_key_names_one_object)
{
    key_t key = 0x1e000000 + getpid();
    int set;
    while ((set = semget(key, 2, IPC_CREAT | IPC_EXCL | 0600)) < 0 && errno == EEXIST)
        key += 0x10000;
    CHECK_EQUAL(semget(key, 0, 0), CHECK_OK(set));
    CHECK_FAILS(semget(key, 2, IPC_CREAT | IPC_EXCL), EEXIST);
    CHECK_FAILS(semget(key, 3, 0), EINVAL);
    CHECK(table_lists("/proc/sysvipc/sem", set));
    CHECK_OK(semctl(set, 0, IPC_RMID));
    CHECK_FAILS(semget(key, 2, 0), ENOENT);
    int next = make_set(1);
    CHECK_FAILS(semctl(set, 0, GETVAL), EINVAL);
    CHECK_OK(semctl(next, 0, IPC_RMID));
    CHECK_FAILS(semget(IPC_PRIVATE, 0, 0600), EINVAL);
}

TEST(the_mode_guards_an_object)
{
    leave_root();
    struct semid_ds status;
    int set = CHECK_OK(semget(IPC_PRIVATE, 1, 0400));
    CHECK_OK(change(set, 0, 0, 0));
    CHECK_FAILS(change(set, 0, 1, 0), EACCES);
    CHECK_OK(semctl(set, 0, IPC_STAT, &status));
    CHECK_EQUAL(status.sem_perm.cuid, geteuid());
    status.sem_perm.mode = 0200;
    CHECK_OK(semctl(set, 0, IPC_SET, &status));
    CHECK_OK(change(set, 0, 1, 0));
    CHECK_FAILS(semctl(set, 0, GETVAL), EACCES);
    CHECK_OK(semctl(set, 0, IPC_RMID));
}

TEST(operations_happen_together_or_not_at_all)
{
    unsigned short values[2] = {1, 32767};
    int set = make_set(2);
    CHECK_OK(semctl(set, 0, SETALL, values));
    CHECK_FAILS(semop(set, (struct sembuf[]){{0, -1, 0}, {0, -1, IPC_NOWAIT}}, 2), EAGAIN);
    CHECK_FAILS(semop(set, (struct sembuf[]){{0, -1, 0}, {1, 1, 0}}, 2), ERANGE);
    CHECK_FAILS(change(set, 2, 1, 0), EFBIG);
    CHECK_FAILS(semop(set, test_bad_address(), 1), EFAULT);
    CHECK_FAILS(semctl(set, 0, SETVAL, 32768), ERANGE);
    CHECK_OK(semop(set, (struct sembuf[]){{0, -1, 0}, {0, 0, 0}, {1, -7, 0}}, 3));
    CHECK_OK(semctl(set, 0, GETALL, values));
    CHECK(values[0] == 0 && values[1] == 32760);
    CHECK_EQUAL(semctl(set, 1, GETPID), getpid());
    CHECK_OK(semctl(set, 0, IPC_RMID));
}

TEST(sleepers_are_served_in_order)
{
    int set = make_set(1);
    pid_t first = change_in_child(set, -1, 0);
    await_count(set, GETNCNT, 1);
    pid_t second = change_in_child(set, -1, 0);
    await_count(set, GETNCNT, 2);
    CHECK_OK(change(set, 0, 1, 0));
    CHECK_FAILS(change(set, 0, -1, IPC_NOWAIT), EAGAIN);
    CHECK_CHILD(first);
    CHECK_OK(semctl(set, 0, IPC_RMID));
    CHECK_EQUAL(WEXITSTATUS(test_wait(second)), EIDRM);
}

TEST(a_brief_zero_is_seen)
{
    int set = make_set(1);
    CHECK_OK(change(set, 0, 1, 0));
    pid_t child = change_in_child(set, 0, 0);
    await_count(set, GETZCNT, 1);
    CHECK_OK(change(set, 0, -1, 0));
    CHECK_OK(change(set, 0, 1, 0));
    CHECK_CHILD(child);
    CHECK_OK(semctl(set, 0, IPC_RMID));
}

TEST(a_wait_ends_at_a_timeout_or_any_handler)
{
    pid_t child;
    int set = make_set(1);
    CHECK_FAILS(semtimedop(set, &(struct sembuf){0, -1, 0}, 1, &(struct timespec){0, 5000000}),
                EAGAIN);
    count_signal(SIGUSR1, SA_RESTART);
    ONCE_ASLEEP(child, await_count(set, GETNCNT, 1), kill(getppid(), SIGUSR1));
    CHECK_FAILS(change(set, 0, -1, 0), EINTR);
    CHECK_CHILD(child);
    CHECK_EQUAL(semctl(set, 0, GETNCNT), 0);
    CHECK_OK(semctl(set, 0, IPC_RMID));
}

static void *raise_with_undo(void *set)
{
    CHECK_OK(change(*(int *)set, 0, 3, SEM_UNDO));
    return NULL;
}

TEST(undo_waits_for_the_whole_process)
{
    int set = make_set(1);
    CHECK_OK(change(set, 0, 10, SEM_UNDO));
    pid_t child = CHECK_OK(fork());
    if (child == 0) {
        pthread_t thread;
        pthread_create(&thread, NULL, raise_with_undo, &set);
        pthread_join(thread, NULL);
        CHECK_EQUAL(semctl(set, 0, GETVAL), 13);
        raise(SIGKILL);
    }
    CHECK_EQUAL(test_wait(child), SIGKILL);
    CHECK_EQUAL(semctl(set, 0, GETVAL), 10);
    CHECK_OK(semctl(set, 0, IPC_RMID));
}

TEST(setting_a_value_cancels_its_undo)
{
    int set = make_set(1);
    pid_t child = CHECK_OK(fork());
    if (child == 0)
        _exit(change(set, 0, 2, SEM_UNDO) || semctl(set, 0, SETVAL, 5));
    CHECK_CHILD(child);
    CHECK_EQUAL(semctl(set, 0, GETVAL), 5);
    CHECK_OK(semctl(set, 0, IPC_RMID));
}

static struct {
    long type;
    char text[64];
} letter;

static int post(int queue, long type, const char *text, int flags)
{
    letter.type = type;
    return msgsnd(queue, &letter, snprintf(letter.text, sizeof letter.text, "%s", text), flags);
}

static const char *collect(int queue, long type, size_t room, int flags)
{
    letter.text[CHECK_OK(msgrcv(queue, &letter, room, type, flags))] = 0;
    return letter.text;
}

TEST(messages_are_chosen_by_type)
{
    struct msqid_ds status;
    int queue = CHECK_OK(msgget(IPC_PRIVATE, 0600));
    const char *texts[] = {"3 a", "2 b", "1 c", "1 d", "4 e"};
    for (int i = 0; i < 5; i++)
        CHECK_OK(post(queue, texts[i][0] - '0', texts[i], 0));
    CHECK_FAILS(post(queue, 0, "", 0), EINVAL);
    CHECK_OK(msgctl(queue, IPC_STAT, &status));
    CHECK(status.msg_qnum == 5 && status.msg_cbytes == 15 && status.msg_lspid == getpid());
    CHECK(table_lists("/proc/sysvipc/msg", queue));
    CHECK_STRING(collect(queue, -2, 9, 0), "1 c");
    CHECK_STRING(collect(queue, 3, 9, MSG_EXCEPT), "2 b");
    CHECK_STRING(collect(queue, 4, 9, 0), "4 e");
    CHECK_FAILS(msgrcv(queue, &letter, 9, 4, IPC_NOWAIT), ENOMSG);
    CHECK_FAILS(msgrcv(queue, &letter, 1, 0, 0), E2BIG);
    CHECK_STRING(collect(queue, 0, 1, MSG_NOERROR), "3");
    CHECK_OK(msgctl(queue, IPC_RMID, NULL));
}

TEST(a_queue_makes_both_sides_wait)
{
    struct msqid_ds status;
    pid_t child;
    int queue = CHECK_OK(msgget(IPC_PRIVATE, 0600));
    ONCE_ASLEEP(child, CHECK_OK(post(queue, 1, "full", 0)), CHECK_OK(post(queue, 2, "mine", 0)));
    CHECK_STRING(collect(queue, 2, 9, 0), "mine");
    CHECK_CHILD(child);

    CHECK_OK(msgctl(queue, IPC_STAT, &status));
    status.msg_qbytes = 4;
    CHECK_OK(msgctl(queue, IPC_SET, &status));
    CHECK_FAILS(post(queue, 1, "x", IPC_NOWAIT), EAGAIN);
    ONCE_ASLEEP(child, CHECK_STRING(collect(queue, 0, 9, 0), "full"));
    CHECK_OK(post(queue, 1, "next", 0));
    CHECK_CHILD(child);
    ONCE_ASLEEP(child, CHECK_OK(msgctl(queue, IPC_RMID, NULL)));
    CHECK_FAILS(post(queue, 1, "x", 0), EIDRM);
    CHECK_CHILD(child);
}

static char *attach(int segment, void *address, int flags)
{
    return (char *)CHECK_OK(shmat(segment, address, flags));
}

static int attachments(int segment)
{
    struct shmid_ds status;
    return shmctl(segment, IPC_STAT, &status) < 0 ? -1 : (int)status.shm_nattch;
}

TEST(a_segment_keeps_its_bytes_between_processes)
{
    int segment = CHECK_OK(shmget(IPC_PRIVATE, 100, 0600));
    pid_t child = CHECK_OK(fork());
    if (child == 0) {
        memcpy(attach(segment, NULL, 0) + PAGE - 5, "kept", 5);
        _exit(0);
    }
    CHECK_CHILD(child);
    CHECK_EQUAL(attachments(segment), 0);
    CHECK(table_lists("/proc/sysvipc/shm", segment));
    char *bytes = attach(segment, NULL, SHM_RDONLY);
    CHECK_OK(shmctl(segment, IPC_RMID, NULL));
    CHECK_STRING(bytes + PAGE - 5, "kept");
    CHECK_FAILS(mprotect(bytes, PAGE, PROT_WRITE), EACCES);
    CHECK_FAILS(shmget(IPC_PRIVATE, 0, 0600), EINVAL);
}

TEST(a_removed_segment_goes_with_its_last_mapping)
{
    int segment = CHECK_OK(shmget(IPC_PRIVATE, PAGE, 0600));
    char *first = attach(segment, NULL, 0);
    CHECK_OK(shmctl(segment, IPC_RMID, NULL));
    char *second = attach(segment, NULL, 0);
    pid_t child = CHECK_OK(fork());
    if (child == 0)
        _exit(attachments(segment) != 4);
    CHECK_CHILD(child);
    CHECK_OK(shmdt(first));
    CHECK_FAILS(shmdt(first), EINVAL);
    CHECK_EQUAL(attachments(segment), 1);
    CHECK_OK(munmap(second, PAGE));
    CHECK_FAILS(attachments(segment), EINVAL);
}

TEST(a_segment_is_placed_where_asked_and_detached_in_pieces)
{
    int segment = CHECK_OK(shmget(IPC_PRIVATE, 3 * PAGE, 0600));
    char *place = test_bad_address();
    attach(segment, NULL, 0);
    CHECK_OK(shmctl(segment, IPC_RMID, NULL));
    CHECK_FAILS(shmat(segment, place, 0), EINVAL);
    CHECK_FAILS(shmat(segment, place + 1, SHM_REMAP), EINVAL);
    CHECK(attach(segment, place + 1, SHM_REMAP | SHM_RND) == place);
    CHECK_OK(mprotect(place + PAGE, PAGE, PROT_READ));
    CHECK_FAILS(shmdt(place + PAGE), EINVAL);
    CHECK_OK(shmdt(place));
    CHECK_EQUAL(attachments(segment), 1);
    CHECK_FAILS(mprotect(place + 2 * PAGE, PAGE, PROT_READ), ENOMEM);
    CHECK_OK(mprotect(place + 3 * PAGE, PAGE, PROT_READ));
}
