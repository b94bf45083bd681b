/* The commands and options are two tables, from which come both the parsing and the help. */
#include "gen/cli/request.h"

#include <getopt.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

enum { GEN = 1, CHECK = 2, RUN = 4, BENCH = 8, EXPLAIN = 16, TUNE = 32 };
enum { RUNNERS = CHECK | RUN | BENCH | TUNE, ALL = RUNNERS | GEN | EXPLAIN };
enum { MAX_THREADS = 1024, USUAL_SECONDS = 60 };

typedef struct {
    int bit;
    const char *name;
    Command *command;
    const char *operands, *summary;
} CommandRow;

static const CommandRow commands[] = {
    {GEN, "gen", command_gen, "PLAN -o OUT", "Write OUT (.c .ll .s .o .a .so .f90) and a header beside it"},
    {CHECK, "check", command_check, "PLAN",
     "Compare every back end and target with the interpreter, bit for bit"},
    {RUN, "run", command_run, "PLAN KERNEL NAME=VALUE... -o OUT.npy...",
     "Run one kernel on .npy files and numbers"},
    {BENCH, "bench", command_bench, "PLAN", "Time each kernel against this machine's limits"},
    {EXPLAIN, "explain", command_explain, "PLAN", "Show the fusion, tiles, fold order, scratch and proof"},
    {TUNE, "tune", command_tune, "PLAN -o FILE",
     "Measure other schedules, and save the winners for --tuning"},
};

typedef enum {
    OPTION_OUTPUT,
    OPTION_DEFINE,
    OPTION_BACKEND,
    OPTION_TARGET,
    OPTION_TRIPLE,
    OPTION_ONLY,
    OPTION_PREFIX,
    OPTION_UNCHECKED,
    OPTION_DEPFILE,
    OPTION_THREADS,
    OPTION_TUNING,
    OPTION_RANDOM_SCHEDULE,
    OPTION_SECONDS,
    OPTION_JSON,
    OPTION_DUMP_AFTER,
    OPTION_HELP,
    OPTION_VERSION,
} Option;
enum { OPTION_COUNT = OPTION_VERSION + 1, FIRST_OPTION_CODE = 256 };

static const struct {
    char letter;
    const char *name, *value;
    int commands;
    const char *help;
} options[OPTION_COUNT] = {
    {'o', "output", "FILE", GEN | RUN | TUNE, "the output; run takes one for each result, then each Mut"},
    {'D', "define", "NAME=VALUE", ALL, "replace a top-level constant of the plan"},
    {0, "backend", "NAME", ALL, "c or llvm; check, run and bench also take tcc and interp"},
    {0, "target", "NAME,...", ALL, "native, x86-64, x86-64-v3, x86-64-v4, aarch64 or generic"},
    {0, "triple", "TRIPLE", GEN, "write an object for another system, through LLVM"},
    {0, "only", "KERNEL", ALL & ~RUN, "leave out the plan's other kernels"},
    {0, "prefix", "TEXT", ALL, "put TEXT before every generated name"},
    {0, "unchecked", NULL, ALL, "leave out the test for overlapping arguments"},
    {0, "depfile", "FILE", GEN, "list the files that were read, for Make or Ninja"},
    {0, "threads", "N", RUNNERS, "run on N threads; check takes a list, and defaults to 1,3"},
    {0, "tuning", "FILE", ALL & ~TUNE, "use the schedules that kiln tune saved"},
    {0, "random-schedule", "N", ALL & ~TUNE, "for testing: schedule at random, from the seed N"},
    {0, "seconds", "N", TUNE, "search for about so long in all; 60 by default"},
    {0, "json", NULL, BENCH, "print JSON"},
    {0, "dump-after", "PASS", EXPLAIN, "print the IR after a pass"},
    {'h', "help", NULL, ALL, "show this help"},
    {0, "version", NULL, ALL, "show the version, and the back ends that work here"},
};

static void print_help(Job *job, const CommandRow *row)
{
    if (row) {
        printf("Usage: kiln %s %s [OPTION]...\n\n%s.\n", row->name, row->operands, row->summary);
    } else {
        puts("Usage: kiln COMMAND PLAN [OPTION]...\n\n"
             "kiln turns a plan, NumPy code on fixed shapes, into specialised kernels.\n\nCommands:");
        for (int i = 0; i < COUNT_OF(commands); i++)
            printf("  %-9s%s\n", commands[i].name, commands[i].summary);
    }
    puts("\nOptions:");
    for (int i = 0; i < OPTION_COUNT; i++) {
        if (row && !(options[i].commands & row->bit)) continue;
        const char *letter = options[i].letter ? formatted(job, "-%c,", options[i].letter) : "";
        const char *name = formatted(job, "%s %s", options[i].name, options[i].value ? options[i].value : "");
        printf("  %-3s --%-19s%s\n", letter, name, options[i].help);
    }
    puts("\nExit status: 0; 1 for a wrong plan, file or result; 2 for a wrong command line.");
}

static void print_version(Job *job)
{
    printf("kiln %s\nback ends:", KILN_VERSION);
    for (int backend = 0; backend < BACKEND_INTERP; backend++)
        if (backend_is_present(job, (Backend)backend)) printf(" %s", backend_name((Backend)backend));
    putchar('\n');
}

static Backend backend_named(Job *job, const char *name)
{
    for (int backend = 0; backend < BACKEND_COUNT; backend++)
        if (strcmp(name, backend_name((Backend)backend)) == 0) return (Backend)backend;
    fail(job, NOWHERE, "unknown back end '%s': choose from c, llvm, tcc and interp", name);
}

static int thread_count(Job *job, const char *text)
{
    char *end = NULL;
    long count = strtol(text, &end, 10);
    if (*end || count < 1 || count > MAX_THREADS)
        fail(job, NOWHERE, "--threads takes a number from 1 to %d, not '%s'", MAX_THREADS, text);
    return (int)count;
}

static double positive_number(Job *job, const char *option, const char *text)
{
    char *end = NULL;
    double number = strtod(text, &end);
    if (*end || !(number > 0 && number <= UINT32_MAX))
        fail(job, NOWHERE, "--%s takes a positive number below 2^32, not '%s'", option, text);
    return number;
}

static void apply_option(Job *job, Request *request, Option option, char *value)
{
    CompileOptions *compile = &request->options;
    switch (option) {
    case OPTION_OUTPUT: PUSH(job, request->outputs, value); break;
    case OPTION_DEFINE:
        if (!strchr(value, '=')) fail(job, NOWHERE, "-D takes NAME=VALUE, not '%s'", value);
        PUSH(job, compile->front.definitions, value);
        break;
    case OPTION_BACKEND:
        request->backends.count = 0;
        while (value) PUSH(job, request->backends, backend_named(job, strsep(&value, ",")));
        break;
    case OPTION_THREADS:
        request->threads.count = 0;
        while (value) PUSH(job, request->threads, thread_count(job, strsep(&value, ",")));
        break;
    case OPTION_TARGET: compile->targets = targets_parse(job, value); break;
    case OPTION_TRIPLE: request->triple = value; break;
    case OPTION_ONLY: compile->only = value; break;
    case OPTION_PREFIX: compile->prefix = value; break;
    case OPTION_UNCHECKED: compile->unchecked = true; break;
    case OPTION_DEPFILE: request->depfile = value; break;
    case OPTION_TUNING: request->tuning_file = value; break;
    case OPTION_RANDOM_SCHEDULE:
        compile->tuning = NEW(job, Tuning);
        compile->tuning->random = (uint64_t)ceil(positive_number(job, options[option].name, value));
        break;
    case OPTION_SECONDS: request->seconds = positive_number(job, options[option].name, value); break;
    case OPTION_JSON: request->json = true; break;
    case OPTION_DUMP_AFTER: compile->dump_after = value; break;
    case OPTION_HELP:
    case OPTION_VERSION: break;
    }
}

/* Applies the options, gathers the other words in order, and notes which options were given. */
static Strings read_options(Job *job, Request *request, int count, char **words, bool *given)
{
    struct option table[OPTION_COUNT + 1] = {0};
    for (int i = 0; i < OPTION_COUNT; i++)
        table[i] = (struct option){options[i].name, options[i].value ? required_argument : no_argument, NULL,
                                   options[i].letter ? options[i].letter : FIRST_OPTION_CODE + i};
    Strings operands = {0};
    for (int at = optind, code; (code = getopt_long(count, words, "-:o:D:h", table, NULL)) != -1;
         at = optind) {
        if (code == '?') fail(job, NOWHERE, "unknown option '%s'", words[at]);
        if (code == ':') fail(job, NOWHERE, "%s needs a value", words[at]);
        if (code == 1) PUSH(job, operands, optarg);
        for (int i = 0; i < OPTION_COUNT; i++) {
            if (table[i].val != code) continue;
            given[i] = true;
            apply_option(job, request, (Option)i, formatted(job, "%s", options[i].value ? optarg : ""));
        }
    }
    for (int at = optind; at < count; at++) PUSH(job, operands, words[at]); /* after "--" */
    return operands;
}

static const CommandRow *command_named(Job *job, const char *name)
{
    for (int i = 0; i < COUNT_OF(commands); i++)
        if (strcmp(name, commands[i].name) == 0) return &commands[i];
    fail(job, NOWHERE, "unknown command '%s': choose from gen, check, run, bench, explain and tune", name);
}

static void refuse_the_plan_as_output(Job *job, const Request *request, const char *path)
{
    struct stat plan, output;
    if (stat(request->plan, &plan) == 0 && stat(path, &output) == 0 && S_ISREG(plan.st_mode) &&
        plan.st_dev == output.st_dev && plan.st_ino == output.st_ino)
        fail(job, NOWHERE, "%s is the plan, so it cannot be an output", path);
}

void read_command_line(Job *job, Request *request, int count, char **words)
{
    bool given[OPTION_COUNT] = {0};
    request->seconds = USUAL_SECONDS;
    Strings operands = read_options(job, request, count, words, given);
    const CommandRow *row = operands.count ? command_named(job, operands.at[0]) : NULL;
    if (given[OPTION_HELP]) print_help(job, row);
    if (given[OPTION_VERSION]) print_version(job);
    if (given[OPTION_HELP] || given[OPTION_VERSION]) return;

    if (!row) fail(job, NOWHERE, "no command: choose from gen, check, run, bench, explain and tune");
    for (int i = 0; i < OPTION_COUNT; i++)
        if (given[i] && !(options[i].commands & row->bit))
            fail(job, NOWHERE, "kiln %s does not take --%s", row->name, options[i].name);
    if (row->bit == RUN ? operands.count < 3 : operands.count != 2)
        fail(job, NOWHERE, "expected: kiln %s %s", row->name, row->operands);
    if (row->bit != CHECK && (request->threads.count > 1 || request->backends.count > 1))
        fail(job, NOWHERE, "only kiln check takes a list of thread counts or back ends");
    if (given[OPTION_TUNING] && given[OPTION_RANDOM_SCHEDULE])
        fail(job, NOWHERE, "--tuning and --random-schedule exclude each other");
    request->command = row->command;
    request->plan = operands.at[1];
    EACH(output, request->outputs) refuse_the_plan_as_output(job, request, *output);
    if (request->depfile) refuse_the_plan_as_output(job, request, request->depfile);
    request->operands = (Strings){operands.at + 2, operands.count - 2};
}
