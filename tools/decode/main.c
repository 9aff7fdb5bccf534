#include <errno.h>
#include <unistd.h>

#include "tools/console/console.h"
#include "tools/decode/options.h"

enum {
    EXIT_GAPS = 3
};

static const struct view *const views[] = {
    &view_summary, &view_report, &view_calls, &view_flow, &view_script,
    &view_packets, &view_export, &view_top,   &view_time, &view_extract,
};

struct command {
    const struct view *view;
    bool view_named;
    void *view_options;
    struct job job;
};

static const struct view *view_named(const char *name)
{
    for (size_t i = 0; i < HT_LENGTH(views); i++)
        if (strcmp(views[i]->name, name) == 0)
            return views[i];
    return NULL;
}

static void check(const struct command *command, const struct argp_state *state)
{
    const struct view *view = command->view;
    const struct job *job = &command->job;

    if (!command->view_named && view_named(job->paths[0]) && access(job->paths[0], F_OK))
        argp_error(state, "the view comes first: decode %s [OPTIONS] [INPUT]", job->paths[0]);
    if (arrlenu(job->paths) > 1 && !command->view_named && access(job->paths[0], F_OK))
        argp_error(state, "there is no view named \"%s\"", job->paths[0]);
    if (arrlenu(job->paths) > 1 && !view->takes_many)
        argp_error(state, "%s takes one input; report and export take several", view->name);
    if (job->json && !view->takes_json)
        argp_error(state, "%s has no --json; summary and report have", view->name);
    if (job->function && !view->takes_function)
        argp_error(state, "%s cannot select by --function", view->name);
}

static error_t parse(int key, HT_UNUSED char *text, struct argp_state *state)
{
    struct command *command = state->input;

    if (key == ARGP_KEY_INIT) {
        state->child_inputs[0] = &command->job;
        if (command->view->argp)
            state->child_inputs[2] = command->view_options;
    } else if (key == ARGP_KEY_SUCCESS) {
        check(command, state);
    } else {
        return ARGP_ERR_UNKNOWN;
    }
    return 0;
}

static char *describe_views(void)
{
    char *text =
        ht_copy_string("Turns Arm CoreSight and Intel PT trace, and perf's samples, into answers. "
                       "INPUT is a perf.data file or folder (the default is perf.data), - for a "
                       "pipe, an Arm snapshot folder, or a bare dump with --raw.\n\n"
                       "Views (one may be the first argument; see \"decode VIEW --help\"):");

    for (size_t i = 0; i < HT_LENGTH(views); i++) {
        HT_AUTO_FREE char *before = text;
        text = ht_format("%s\n  %-8s %s", before, views[i]->name, views[i]->purpose);
    }
    return text;
}

static void parse_command(int argc, char **argv, struct command *command)
{
    const struct view *named = argc > 1 ? view_named(argv[1]) : NULL;
    const struct view *view = named ?: &view_summary;
    HT_AUTO_FREE char *name = ht_format("decode%s%s", named ? " " : "", named ? named->name : "");
    HT_AUTO_FREE char *purpose = named ? ht_format("Shows %s.", view->purpose) : describe_views();
    const struct argp_child children[] = {
        {.argp = &job_argp}, {.argp = &console_argp}, {.argp = view->argp}, {0}};
    const struct argp argp = {
        .parser = parse,
        .args_doc = view->takes_many ? "[INPUT...]" : "[INPUT]",
        .doc = purpose,
        .children = children,
    };
    char *const program = program_invocation_short_name;

    *command = (struct command){view, named, ht_allocate(1, view->options_size), {.json = false}};
    argp_program_version = "decode (hwtrace) " HT_VERSION;
    argp_err_exit_status = HT_ERROR_USAGE;
    argv[command->view_named] = name;
    argp_parse(&argp, argc - command->view_named, argv + command->view_named, 0, NULL, command);
    program_invocation_short_name = program;
}

int main(int argc, char **argv)
{
    static char buffer[1 << 16];
    struct command command;
    struct ht_error err = {0};
    struct job *job = &command.job;

    parse_command(argc, argv, &command);
    if (!isatty(STDOUT_FILENO))
        setvbuf(stdout, buffer, _IOFBF, sizeof(buffer));
    job->notices = console_notices();

    bool shown = command.view->show(job, command.view_options, &err);
    if (fflush(stdout) || ferror(stdout))
        shown = ht_fail(&err, "cannot write the output: %m");

    const int status = !shown ? console_fail(&err) : job->strict && job->gaps ? EXIT_GAPS : 0;
    ht_notices_free(job->notices);
    job_release_options(job);
    free(command.view_options);
    return status;
}
