/* A diagnosis in words: what a link did, and what to do about it. The caller frees each text. */
#pragma once

#include "smd/telemetry/diagnosis.h"

/* One sentence, which starts with the link's name and its worst symptom. */
char *suspect_describe(const struct suspect *suspect);
char *suspect_advise(const struct suspect *suspect);
