/* The clients' thread's own copy of the cluster's users and tokens, by which the fronts tell who is
 * calling without asking the member's loop. */
#pragma once

#include "smd/config/http_files.h"
#include "smd/control/users.h"

struct accounts;

/* Before the thread of `loop` starts. It follows `sources` for as long as the member lives, and is
 * freed after it. */
struct accounts *accounts_new(struct loop *loop, struct user_sources *sources,
                              const struct settings *settings);
/* Accepts NULL. */
void accounts_free(struct accounts *accounts);
/* On the member's loop: from the next request on, the files' users are those of `settings`. */
void accounts_follow_settings(struct accounts *accounts, const struct settings *settings);

/* The rest is for the clients' thread. Each that takes a caller fills in who it is, and its role,
 * only if the credential is good. */

/* The highest role that anyone could show a credential for. */
enum user_role accounts_highest_role(const struct accounts *accounts);

/* `name` is NULL, or must be that of the token's user. */
bool accounts_check_token(const struct accounts *accounts, const char *name, const char *token,
                          struct caller *caller);

/* It is quick, and so knows a hashed password only once accounts_learn has been told it. */
bool accounts_check_password(const struct accounts *accounts, const char *name,
                             const char *password, struct caller *caller);
/* Copies of the hashes of that name whose passwords are not yet known. The caller clears them. */
text_list accounts_unknown_hashes(const struct accounts *accounts, const char *name);
void accounts_learn(struct accounts *accounts, const char *name, const char *hash,
                    const char *password);

/* Copies of the names that start with %. The caller clears them. */
text_list accounts_unix_groups(const struct accounts *accounts);
/* The role is the login's own; or else the highest among `groups`; or else socket_role. */
void accounts_check_login(const struct accounts *accounts, const char *login, text_list groups,
                          struct caller *caller);
