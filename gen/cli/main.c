/* The `kiln` command: one job, in which the command line is read and then obeyed. */
#include "gen/cli/request.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { EXIT_USAGE = 2 };

typedef struct {
    int count;
    char **words;
    Request request;
    bool right;
} Session;

static void obey(Job *job, void *data)
{
    Session *session = data;
    Request *request = &session->request;
    request->misused = true;
    read_command_line(job, request, session->count, session->words);
    request->misused = false;
    session->right = !request->command || request->command(job, request);
    if (fflush(stdout) != 0 || ferror(stdout))
        fail(job, NOWHERE, "cannot write to standard output: %s", strerror(errno));
}

int main(int count, char **words)
{
    signal(SIGXFSZ, SIG_IGN); /* a size limit then fails a write, as a full disk does */
    signal(SIGCHLD, SIG_DFL); /* if our parent ignored it, no compiler could be waited for */
    Job job = {0};
    Session session = {count, words};
    bool done = attempt(&job, obey, &session);
    if (!done) fprintf(stderr, "%s\n", job_error(&job));
    bool misused = session.request.misused && !job.out_of_memory;
    job_free(&job);
    if (misused) {
        fputs("Try 'kiln --help'.\n", stderr);
        return EXIT_USAGE;
    }
    return done && session.right ? EXIT_SUCCESS : EXIT_FAILURE;
}
