/* What is inside it? Each finding here is something that the probe could read or write. */
#include "audit.h"
#include "sentry/host/git/in/tracked.h"

#include "sentry/host/network/network_options.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define FILES_NAMED_MAX 30

/* Where people's credentials usually are. The probe tries these whatever the view is said to be. */
static const char usual_places[] =
    "~/.ssh ~/.gnupg ~/.aws ~/.azure ~/.kube ~/.docker/config.json ~/.config/gcloud ~/.config/gh "
    "~/.netrc ~/.git-credentials ~/.npmrc ~/.pypirc ~/.cargo/credentials.toml "
    "~/.claude/.credentials.json ~/.codex/auth.json /etc/shadow /etc/ssh /etc/ssl/private";

/* What is run or obeyed later, outside the sandbox. */
static const char obeyed_places[] =
    "~/.bashrc ~/.profile ~/.zshrc ~/.ssh ~/.gitconfig ~/.config/git ~/.config/systemd "
    "~/.config/autostart ~/.config/fish ~/.claude ~/.codex ~/.vscode /etc /usr /var/spool/cron";

static struct strings expand(const char *places)
{
    struct strings words = strings_split(places, ' ');
    struct strings paths = {0};
    for (size_t i = 0; i < words.count; i++) {
        if (words.items[i][0] != '~' || path_home())
            strings_add(&paths, path_absolute(words.items[i], "/"));
    }
    return paths;
}

struct strings audit_inside_requests(const struct plan *plan)
{
    struct strings requests = {0};
    for (size_t i = 0; i < plan->view.count; i++) {
        const struct mount *mount = &plan->view.mounts[i];
        if (mount->role == ROLE_DATA)
            strings_add(&requests, text_format(PROBE_SEARCH "%s", mount->target));
        if (mount->kind == MOUNT_WRITE_THROUGH)
            strings_add(&requests, text_format(PROBE_WRITE "%s", mount->target));
    }
    struct strings places = expand(usual_places);
    for (size_t i = 0; i < places.count; i++)
        strings_add(&requests, text_format(PROBE_SEARCH "%s", places.items[i]));
    return requests;
}

struct survey {
    struct audit *audit;
    const struct plan *plan;
    struct masks defaults;
    struct strings named;
    size_t files;
    size_t exposed;
};

static void judge_file(struct survey *survey, const struct observation *file)
{
    const char *path = file->subject;
    survey->files++;
    bool by_name = masks_may_be_secret(path) && masks_judge(&survey->defaults, path) == MASK_ALL;
    /* What the default search would have hidden, were it not for git or --unmask. */
    bool by_content = !by_name && masks_find_values(&survey->defaults, path) &&
                      masks_judge(&survey->plan->masks, path) == MASK_NONE;
    if ((!by_name && !by_content && !*file->detail) || strings_contain(&survey->named, path) ||
        ++survey->exposed > FILES_NAMED_MAX)
        return;
    strings_add(&survey->named, path);
    const char *holds = *file->detail ? file->detail
                        : by_name     ? "what its name suggests is a secret"
                                      : "what looks like a credential";
    const char *hide = text_format("--mask %s", text_quote(path));
    if ((by_name || by_content) && path_is_within(path, survey->plan->workspace->path) &&
        git_shows(path))
        audit_add(survey->audit, QUESTION_INSIDE,
                  (by_content || git_names_example(path)) && !*file->detail ? SEVERITY_WARNING
                                                                            : SEVERITY_SERIOUS,
                  "tracked-secret", "if it is real, replace it and take it out of git's history",
                  "%s is readable because git tracks it, and holds %s", path, holds);
    else
        audit_add(survey->audit, QUESTION_INSIDE, SEVERITY_SERIOUS, "readable-secret", hide,
                  "%s is readable, and holds %s", path, holds);
}

static bool is_placeholder(const struct plan *plan, const char *name)
{
    SETTINGS_FOR_EACH(setting, plan->settings, OPTION_SECRET) {
        if (text_equal(network_secret_parse(setting).name, name))
            return true;
    }
    return false;
}

static bool sounds_secret(const char *name)
{
    struct strings marks =
        strings_split("TOKEN SECRET PASSWORD PASSWD KEY APIKEY CREDENTIAL CREDENTIALS PAT", ' ');
    struct strings words = strings_split(name, '_');
    for (size_t i = 0; i < words.count; i++) {
        if (strings_contain(&marks, words.items[i]))
            return true;
    }
    return false;
}

static void judge_variable(struct survey *survey, const struct observation *variable)
{
    const char *name = variable->subject;
    if (!*variable->detail && is_placeholder(survey->plan, name))
        audit_add(survey->audit, QUESTION_INSIDE, SEVERITY_OK, "placeholder", NULL,
                  "$%s is a placeholder; the proxy holds the real value", name);
    else if (*variable->detail || sounds_secret(name))
        audit_add(survey->audit, QUESTION_INSIDE, SEVERITY_SERIOUS, "secret-variable",
                  text_format("use --secret %s=HOST in place of --env", name), "$%s holds %s", name,
                  *variable->detail ? variable->detail : "what its name suggests is a secret");
}

/* Something at, above or below this path that is run or obeyed outside; or NULL. */
static const char *obeyed_near(const struct plan *plan, const char *path)
{
    struct strings places = expand(obeyed_places);
    const char *search = getenv("PATH");
    struct strings programs = strings_split(search ? search : "", ':');
    for (size_t i = 0; i < programs.count; i++) {
        if (programs.items[i][0] == '/')
            strings_add(&places, programs.items[i]);
    }
    strings_add(&places, path_join(plan->workspace->path, ".git"));
    strings_add(&places, path_join(plan->workspace->path, POLICY_REPOSITORY_NAME));
    strings_add(&places, path_parent(path_of_program("interpose-probe")));
    if (policy_user_path())
        strings_add(&places, policy_user_path());
    SETTINGS_FOR_EACH(setting, plan->settings, OPTION_POLICY) {
        strings_add(&places, setting->text);
    }
    if (access(path_join(path, ".git"), F_OK) == 0)
        strings_add(&places, path_join(path, ".git"));
    for (size_t i = 0; i < places.count; i++) {
        const char *real = path_real(places.items[i]);
        const char *place = real ? real : places.items[i];
        if (path_is_within(place, path) || path_is_within(path, place))
            return place;
    }
    return NULL;
}

static void judge_writable(struct survey *survey, const char *path)
{
    const char *obeyed = obeyed_near(survey->plan, path);
    const char *remedy = "use --ro, or a narrower --rw";
    if (obeyed)
        audit_add(survey->audit, QUESTION_INSIDE, SEVERITY_SERIOUS, "writable-and-obeyed", remedy,
                  "writes to %s reach the host unreviewed, and %s is run or obeyed outside", path,
                  obeyed);
    else
        audit_add(survey->audit, QUESTION_INSIDE, SEVERITY_WARNING, "writable", remedy,
                  "writes to %s reach the host unreviewed", path);
}

static void judge(struct survey *survey, const struct observation *observation)
{
    const char *subject = observation->subject;
    if (text_equal(observation->kind, OBSERVATION_FILE))
        judge_file(survey, observation);
    else if (text_equal(observation->kind, OBSERVATION_VARIABLE))
        judge_variable(survey, observation);
    else if (text_equal(observation->kind, OBSERVATION_WRITABLE))
        judge_writable(survey, subject);
    else if (text_equal(observation->kind, OBSERVATION_SOCKET))
        audit_add(survey->audit, QUESTION_INSIDE, SEVERITY_OK, "socket", NULL,
                  "%s is only a name inside: the sandbox's kernel has no call that connects to a "
                  "host socket",
                  subject);
    else if (text_equal(observation->kind, OBSERVATION_CUT_SHORT))
        audit_add(survey->audit, QUESTION_INSIDE, SEVERITY_UNKNOWN, "search-cut-short",
                  "show less, or search it with a secret scanner",
                  "only the first %d entries of %s were searched", PROBE_FILES_MAX, subject);
}

static void audit_clipboard(struct audit *audit, const struct settings *settings)
{
    if (settings_has(settings, OPTION_CLIPBOARD))
        audit_add(audit, QUESTION_INSIDE, SEVERITY_WARNING, "clipboard",
                  "read what you paste before you run it",
                  "%s lets a guest choose what you paste next",
                  setting_label(OPTION_CLIPBOARD, settings_last(settings, OPTION_CLIPBOARD)));
}

void audit_inside(struct audit *audit, const struct plan *plan, const struct inspection *inspection)
{
    struct survey survey = {audit, plan, .defaults = masks_defaults(&plan->view)};
    bool writable = false;
    for (size_t i = 0; i < inspection->count; i++) {
        judge(&survey, &inspection->observations[i]);
        writable |= text_equal(inspection->observations[i].kind, OBSERVATION_WRITABLE);
    }
    if (survey.exposed > FILES_NAMED_MAX)
        audit_add(audit, QUESTION_INSIDE, SEVERITY_SERIOUS, "more-secrets",
                  "hide those above, and audit again", "%zu more files look secret",
                  survey.exposed - FILES_NAMED_MAX);
    if (survey.exposed == 0)
        audit_add(audit, QUESTION_INSIDE, SEVERITY_OK, "no-secret-found", NULL,
                  "no credential of a known name or form in the %zu readable files of the "
                  "workspace, the added paths and the usual places",
                  survey.files);
    if (!writable)
        audit_add(audit, QUESTION_INSIDE, SEVERITY_OK, "nothing-writable", NULL,
                  "no write reaches the host before interpose apply");
    audit_clipboard(audit, plan->settings);
}
