#include "smd/control/arguments.h"

#include "base/text.h"
#include "fabric/pkeys.h"

bool pkey_from_text(const char *text, uint16_t *pkey, struct error *error)
{
    uint64_t number = 0;
    bool good = text_to_number(text, &number) && number <= UINT16_MAX && number & PKEY_DEFAULT;

    *pkey = good ? number & PKEY_DEFAULT : 0;
    return good || fail(error, "'%.40s' is not a P_Key from 0x0001 to 0x7fff", text);
}
