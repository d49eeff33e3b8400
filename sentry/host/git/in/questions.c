/* See questions.h. The sentry may have been taken over: an answer tells it nothing it cannot see.
 */
#include "questions.h"

#include "follow.h"
#include "mirror.h"
#include "tracked.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

/* What one worker leaves for the next. */
struct memory {
    bool answer;
    bool has_followed;
    bool has_complained;
    uint64_t followed; /* the host's stamp then */
};

struct questions {
    const struct plan *plan;
    const struct git_place *place;
    int answers[2];
    pid_t worker;
    int worker_end; /* a pipe that closes when it exits */
    struct memory *memory;
};

struct questions *questions_open(const struct plan *plan, const struct git_place *place)
{
    struct questions *questions = allocate(1, sizeof(*questions));
    *questions = (struct questions){plan, place, .worker_end = -1};
    questions->memory = mmap(NULL, sizeof(struct memory), PROT_READ | PROT_WRITE,
                             MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (questions->memory == MAP_FAILED || pipe2(questions->answers, O_CLOEXEC) < 0 ||
        fcntl(questions->answers[1], F_SETFL, O_NONBLOCK) < 0)
        fail("cannot prepare the sandbox: %m");
    return questions;
}

int questions_channel(const struct questions *questions)
{
    return questions ? questions->answers[0] : -1;
}

static bool follow(const struct questions *questions)
{
    struct memory *memory = questions->memory;
    struct stamp host = mirror_stamp_host(questions->place);
    if (memory->has_followed && memory->followed == host.hash)
        return false;
    memory->answer = true; /* in case this is cut short */
    const struct plan *plan = questions->plan;
    int result = base_follow(questions->place, &plan->masks, plan->view.git_ignore_file);
    memory->has_followed = result != FOLLOWING_POSTPONED && !host.is_recent;
    memory->followed = host.hash;
    if (result < 0 && !memory->has_complained)
        notice("cannot show the repository as it is now: %s", error_message());
    memory->has_complained |= result < 0;
    return result < 0 || result == FOLLOWING_CHANGED;
}

static bool is_tracked(const struct plan *plan, const char *path)
{
    const char *parent = path[0] == '/' ? path_real(path_parent(path)) : NULL;
    return parent && text_equal(path_join(parent, path_name(path)), path) &&
           path_is_within(path, plan->workspace->path) && git_shows(path);
}

/* Nothing of the supervisor's may be run at exit, such as restoring its terminal. */
static void print_in_worker(const char *message, bool fatal)
{
    dprintf(STDERR_FILENO, "interpose: %s%s\n", text_escape(message),
            isatty(STDERR_FILENO) ? "\r" : "");
    if (fatal)
        _exit(EXIT_REFUSED);
}

_Noreturn static void work(const struct questions *questions, const struct control_message *message,
                           int end)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    close_range(STDERR_FILENO + 1, end - 1, 0);
    close_range(end + 1, ~0U, 0);
    messages_divert(print_in_worker);
    questions->memory->answer = message->kind == CONTROL_FOLLOW_QUERY
                                    ? questions->place && follow(questions)
                                    : is_tracked(questions->plan, message->text);
    _exit(0);
}

static void send_answer(const struct questions *questions)
{
    /* Only a sentry that asks without listening can fill the pipe. */
    UNUSED ssize_t written = write(questions->answers[1], &questions->memory->answer, 1);
}

void questions_take(struct questions *questions, const struct control_message *message)
{
    if (!questions || questions->worker)
        return;
    questions->memory->answer = false;
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0) {
        send_answer(questions);
        return;
    }
    questions->worker = fork();
    if (questions->worker == 0)
        work(questions, message, ends[1]);
    close(ends[1]);
    questions->worker_end = ends[0];
}

int questions_descriptor(const struct questions *questions)
{
    return questions ? questions->worker_end : -1;
}

void questions_answer(struct questions *questions)
{
    if (questions->worker > 0)
        waitpid(questions->worker, NULL, 0);
    send_answer(questions);
    close(questions->worker_end);
    questions->worker = 0;
    questions->worker_end = -1;
}

void questions_abandon(struct questions *questions)
{
    if (!questions || questions->worker <= 0)
        return;
    kill(questions->worker, SIGKILL);
    questions_answer(questions);
}
