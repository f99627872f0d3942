/* Private to sweep/. */
#pragma once

#include "smd/sweep/pass.h"

/* The port will not take that block of its GUID table, so the aliases in it are withdrawn. */
void aliases_on_refused(struct pass *pass, const struct port *end, unsigned block);
