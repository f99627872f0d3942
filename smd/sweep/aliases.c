#include "smd/sweep/pass.h"

void aliases_plan(struct pass *pass)
{
}
