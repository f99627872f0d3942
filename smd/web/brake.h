/* Checks passwords, and slows down whoever guesses them. Private to web/.
 *
 * Each pair of an address and a name has a line. After a few wrong passwords the line moves by one
 * password a second. A right one waits its turn too, since a prompt answer would tell a guesser all
 * that it wants to know. No name is ever locked, and no other address waits. */
#pragma once

#include "smd/control/accounts.h"

struct brake;

/* Borrows both. */
struct brake *brake_new(struct loop *loop, struct accounts *accounts);
/* Every guess that still waits is ended with VERDICT_STOPPING. Accepts NULL. */
void brake_free(struct brake *brake);

enum verdict { VERDICT_RIGHT, VERDICT_WRONG, VERDICT_CROWDED, VERDICT_STOPPING };
typedef void verdict_ready(void *context, enum verdict verdict);

/* Calls `done` once, perhaps at once. `caller` has its address, lives until then, and is filled in
 * if the password is right. The texts are copied. */
void brake_check(struct brake *brake, const char *name, const char *password, struct caller *caller,
                 verdict_ready *done, void *context);
