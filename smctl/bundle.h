/* The command "support-bundle". A bundle is the text of ibnetdiscover with everything else in
 * comments after it, so whatever reads a topology reads a bundle. */
#pragma once

#include "smctl/command.h"

int run_support_bundle(const struct invocation *invocation);
