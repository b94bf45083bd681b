#include "gen/cli/tools.h"

#include "backends/c/c.h"

#include <spawn.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>
#include <wordexp.h>

static Strings tool_words(Job *job, const char *variable, const char *usual)
{
    const char *value = getenv(variable);
    wordexp_t expansion;
    if (wordexp(value ? value : "", &expansion, WRDE_NOCMD) != 0)
        fail(job, NOWHERE, "$%s is not a program and its arguments: %s", variable, value);
    Strings words = {0};
    for (size_t i = 0; i < expansion.we_wordc; i++)
        PUSH(job, words, formatted(job, "%s", expansion.we_wordv[i]));
    wordfree(&expansion);
    if (!words.count) PUSH(job, words, usual);
    return words;
}

bool compiler_is_present(Job *job)
{
    if (getenv("CC")) return true; /* if it does not work, the user wants to hear of it */
    const char *path = getenv("PATH");
    for (char *folders = formatted(job, "%s", path ? path : "/usr/bin"); folders;)
        if (access(formatted(job, "%s/cc", strsep(&folders, ":")), X_OK) == 0) return true;
    return false;
}

Strings compiler_command(Job *job, const char *argument, ...)
{
    Strings words = tool_words(job, "CC", "cc");
    bool has_level = false;
    EACH(word, words) has_level |= starts_with(*word, "-O");
    if (!has_level) PUSH(job, words, "-O2");
    PUSH(job, words, "-fPIC");
    va_list rest;
    va_start(rest, argument);
    for (; argument; argument = va_arg(rest, const char *)) PUSH(job, words, argument);
    va_end(rest);
    return words;
}

Strings archiver_command(Job *job, const char *archive, const char *object)
{
    Strings words = tool_words(job, "AR", "ar");
    const char *const arguments[] = {"rcsD", archive, object}; /* D leaves out dates and owners */
    for (int i = 0; i < COUNT_OF(arguments); i++) PUSH(job, words, arguments[i]);
    return words;
}

typedef struct {
    Strings words; /* ending in NULL */
    pid_t process; /* 0 unless it is running */
    int start_error, status;
} Child;

typedef LIST(Child) Children;

/* The tools' own temporary files go among ours, so none is left even if a tool is killed. */
static Strings tool_environment(Staging *staging)
{
    Strings environment = {0};
    for (char **entry = environ; *entry; entry++)
        if (!starts_with(*entry, "TMPDIR=")) PUSH(staging->job, environment, *entry);
    PUSH(staging->job, environment, formatted(staging->job, "TMPDIR=%s", scratch_path(staging, "")));
    PUSH(staging->job, environment, NULL);
    return environment;
}

/* In a process group of its own, so that its children can be stopped with it. */
static void start_child(const Staging *staging, Child *child, Strings environment)
{
    sigset_t mask = staging->usual_mask;
    sigaddset(&mask, SIGTTOU); /* that group may write to the terminal */
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGMASK);
    posix_spawnattr_setsigmask(&attributes, &mask);
    child->start_error = posix_spawnp(&child->process, child->words.at[0], NULL, &attributes,
                                      (char *const *)child->words.at, (char *const *)environment.at);
    if (child->start_error) child->process = 0;
    posix_spawnattr_destroy(&attributes);
}

static void wait_for_children(const sigset_t *awaited, Children children)
{
    int interrupt = 0;
    EACH(child, children)
        while (child->process && waitpid(child->process, &child->status, WNOHANG) == 0) {
            int received = sigwaitinfo(awaited, NULL);
            if (received <= 0 || received == SIGCHLD) continue;
            interrupt = received;
            for (const Child *rest = child; rest <= &LAST(children); rest++)
                if (rest->process) kill(-rest->process, SIGKILL);
        }
    if (interrupt) raise(interrupt); /* it stays pending until the staging ends */
}

void run_commands(Staging *staging, Commands commands)
{
    Job *job = staging->job;
    if (!commands.count) return;
    Strings environment = tool_environment(staging);
    Children children = {0};
    EACH(words, commands) {
        PUSH(job, *words, NULL);
        PUSH(job, children, (Child){*words});
    }
    sigset_t awaited = staging->interrupts;
    sigaddset(&awaited, SIGCHLD);
    sigprocmask(SIG_BLOCK, &awaited, NULL);
    EACH(child, children) start_child(staging, child, environment);
    wait_for_children(&awaited, children);

    EACH(child, children) {
        const char *tool = child->words.at[0];
        if (child->start_error)
            fail(job, NOWHERE, "cannot run %s: %s (set $CC or $AR, or choose another --backend)", tool,
                 strerror(child->start_error));
        if (WIFSIGNALED(child->status))
            fail(job, NOWHERE, "%s was ended by a signal: %s", tool, strsignal(WTERMSIG(child->status)));
        if (child->status)
            fail(job, NOWHERE, "%s failed with exit status %d", tool, WEXITSTATUS(child->status));
    }
}

void run_command(Staging *staging, Strings command)
{
    run_commands(staging, (Commands){&command, 1});
}

const char *scratch_c_source(Staging *staging, const char *stem, const Text *source, const Text *data)
{
    if (data->length) scratch_text(staging, formatted(staging->job, "%s.c" C_DATA_SUFFIX, stem), data);
    return scratch_text(staging, formatted(staging->job, "%s.c", stem), source);
}
