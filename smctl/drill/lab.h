/* ibsim and a cluster, in a scratch folder. Nothing in it can reach a real port. */
#pragma once

#include <jansson.h>

#include "smctl/drill/cast.h"
#include "smctl/drill/process.h"
#include "smctl/drill/relay.h"

struct lab_member {
    char name[8];
    const struct port *port;
    pid_t pid;
    pid_t armed_pid; /* the process that was last given a crash point */
    bool is_opensm, frozen, isolated;
    struct held_port stream, http;
    pid_t relays[MEMBERS]; /* from this member to each */
    unsigned relay_ports[MEMBERS];
};

struct lab {
    struct cast cast;
    const text_list *smd_flags; /* for every member; borrowed */
    bool serves_http;
    char *folder, *smctl;
    char password[17]; /* of the page's user "admin" */
    pid_t simulator, background;
    unsigned marks;
    struct lab_member members[MEMBERS];
};

/* Set `cast`, `smd_flags` and `serves_http`, and zero the rest. Close it even after a failure. */
bool lab_open(struct lab *lab, struct error *error);
/* With `keep`, the folder and its logs stay. */
void lab_close(struct lab *lab, bool keep);

/* In the lab's folder. The caller frees it. */
char *lab_path(const struct lab *lab, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
/* The text of a file in the folder, or an empty one. The caller frees it. */
char *lab_read(const struct lab *lab, const char *name);
bool lab_write(const struct lab *lab, const char *name, const char *mode, const char *text,
               struct error *error);
void lab_remove(const struct lab *lab, const char *name);

/* Types a line at ibsim's console, and returns once it has acted. */
bool lab_console(struct lab *lab, const char *line, struct error *error);

/* Starts a launch whose command, once the caller adds it, runs on that node of the fabric. */
struct launch lab_launch_on(const struct lab *lab, const struct port *node, const char *output);
/* The loader only warns about a missing preload, and a program without --simulated would then
 * use the real fabric. So ask this before launching one. */
bool lab_preload_works(const struct lab *lab, const struct port *node, struct error *error);
/* Runs a launch to its end. The caller frees `*output`. Returns the exit status. */
int lab_run(const struct lab *lab, struct launch *launch, char **output);

/* `flags` ends with NULL, and overrides the lab's own. */
void lab_start_smd(struct lab *lab, struct lab_member *member, char *const *flags);
bool lab_start_opensm(struct lab *lab, struct lab_member *member, char *const *flags,
                      struct error *error);
/* The caller owns the result, which is NULL if the member does not answer. */
json_t *lab_status(const struct lab *lab, const struct lab_member *member, struct error *error);
