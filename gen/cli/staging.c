#include "gen/cli/staging.h"

#include "gen/files/files.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static const int interrupts[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGPIPE};

static _Noreturn void fail_to_write(const Staging *staging, const char *name)
{
    fail(staging->job, NOWHERE, "cannot write %s: %s", name, strerror(errno));
}

/* `name` is what a failure speaks of. */
static const char *make_folder(Staging *staging, const char *parent, const char *name)
{
    /* A leading "./" keeps a tool from taking the path for an option. */
    char *folder = formatted(staging->job, "%s%s/.kiln-XXXXXX", *parent == '/' ? "" : "./", parent);
    PUSH(staging->job, staging->folders, folder);
    if (mkdtemp(folder)) return folder;
    staging->folders.count--; /* that name may be another program's */
    fail_to_write(staging, name);
}

static void write_text(const Staging *staging, const char *path, const char *name, const Text *text)
{
    FILE *file = fopen(path, "wbe");
    if (!file) fail_to_write(staging, name);
    bool whole = fwrite(text_string(text), 1, text->length, file) == text->length;
    if (fclose(file) != 0 || !whole) fail_to_write(staging, name);
}

const char *scratch_path(Staging *staging, const char *name)
{
    const char *parent = getenv("TMPDIR");
    if (!parent || !*parent) parent = P_tmpdir;
    if (!staging->scratch)
        staging->scratch =
            make_folder(staging, parent, formatted(staging->job, "temporary files in %s", parent));
    return formatted(staging->job, "%s/%s", staging->scratch, name);
}

const char *scratch_text(Staging *staging, const char *name, const Text *text)
{
    const char *path = scratch_path(staging, name);
    write_text(staging, path, formatted(staging->job, "the temporary file %s", path), text);
    return path;
}

const char *stage_output(Staging *staging, const char *name)
{
    Job *job = staging->job;
    struct stat status;
    bool exists = stat(name, &status) == 0;
    if (exists && S_ISDIR(status.st_mode)) fail(job, NOWHERE, "cannot write %s: it is a folder", name);
    Output output = {name};
    if (exists && !S_ISREG(status.st_mode)) {
        output.staged = scratch_path(staging, formatted(job, "output-%d", staging->outputs.count));
    } else {
        output.destination = exists ? realpath(name, NEW_ARRAY(job, char, PATH_MAX)) : name;
        if (!output.destination) fail_to_write(staging, name);
        const char *folder = make_folder(staging, folder_of(job, output.destination), name);
        output.staged = formatted(job, "%s/%s", folder, basename(name));
    }
    EACH(other, staging->outputs)
        if (output.destination && other->destination && strcmp(output.destination, other->destination) == 0)
            fail(job, NOWHERE, "%s is named for two outputs", name);
    PUSH(job, staging->outputs, output);
    return output.staged;
}

void stage_text(Staging *staging, const char *name, const Text *text)
{
    write_text(staging, stage_output(staging, name), name, text);
}

static int pending_interrupt(const Staging *staging)
{
    sigset_t pending;
    sigpending(&pending);
    for (int i = 0; i < COUNT_OF(interrupts); i++)
        if (sigismember(&pending, interrupts[i]) && sigismember(&staging->interrupts, interrupts[i]))
            return interrupts[i];
    return 0;
}

/* Copies come first, since they are what can still fail. */
static void commit(const Staging *staging)
{
    EACH(output, staging->outputs) {
        struct stat status;
        if (stat(output->staged, &status) != 0)
            fail(staging->job, NOWHERE, "nothing was made for %s", output->name);
        if (output->destination) continue;
        Text text = read_file(staging->job, NOWHERE, output->staged, (size_t)status.st_size);
        write_text(staging, output->name, output->name, &text);
    }
    if (pending_interrupt(staging)) fail(staging->job, NOWHERE, "interrupted");
    EACH(output, staging->outputs)
        if (output->destination && rename(output->staged, output->destination) != 0)
            fail_to_write(staging, output->name);
}

typedef struct {
    Staging staging;
    void (*work)(Staging *staging, void *data);
    void *data;
} Transaction;

static void work_and_commit(Job *job, void *data)
{
    (void)job;
    Transaction *transaction = data;
    transaction->work(&transaction->staging, transaction->data);
    commit(&transaction->staging);
}

/* nftw and opendir allocate, and this may follow a failure to. */
static void remove_tree(int parent, const char *name)
{
    if (unlinkat(parent, name, 0) == 0) return;
    int folder = openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW);
    if (folder < 0) return;
    _Alignas(struct dirent64) char entries[1024];
    for (ssize_t length; (length = getdents64(folder, entries, sizeof entries)) > 0;)
        for (const char *at = entries; at < entries + length; at += ((const struct dirent64 *)at)->d_reclen) {
            const char *inner = ((const struct dirent64 *)at)->d_name;
            if (strcmp(inner, ".") != 0 && strcmp(inner, "..") != 0) remove_tree(folder, inner);
        }
    close(folder);
    unlinkat(parent, name, AT_REMOVEDIR);
}

void with_staging(Job *job, void (*work)(Staging *staging, void *data), void *data)
{
    Transaction transaction = {{job}, work, data};
    Staging *staging = &transaction.staging;
    sigemptyset(&staging->interrupts);
    for (int i = 0; i < COUNT_OF(interrupts); i++) {
        struct sigaction action;
        sigaction(interrupts[i], NULL, &action);
        if (action.sa_handler != SIG_IGN) sigaddset(&staging->interrupts, interrupts[i]); /* mind nohup */
    }
    sigprocmask(SIG_BLOCK, &staging->interrupts, &staging->usual_mask);

    bool done = attempt(job, work_and_commit, &transaction);
    EACH(folder, staging->folders) remove_tree(AT_FDCWD, *folder);
    if (!done && pending_interrupt(staging)) fputs("error: interrupted; no file was changed\n", stderr);
    sigprocmask(SIG_SETMASK, &staging->usual_mask, NULL); /* a pending interrupt ends kiln here */
    if (!done) fail_again(job);
}
