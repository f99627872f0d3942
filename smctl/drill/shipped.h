/* The scenarios of deploy/drills, which the build puts into smctl. A NULL name ends them. */
#pragma once

extern const struct shipped_drill {
    const char *name, *text;
} shipped_drills[];
