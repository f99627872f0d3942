/* The stored book of which port holds which LID. */
#pragma once

#include "fabric/lids.h"
#include "sync/replica.h"

/* The caller frees `items`. */
lid_book lid_records_read(const struct replica *replica);
/* What lid_records_put must be given, in order, to book the LIDs of `topology` and to drop the
 * claims of absent ports that those displace. The caller frees `items`. */
lid_book lid_book_changes(const lid_book *book, const struct topology *topology,
                          const struct vports *vports);
/* Books one claim; LID 0 drops the port's. */
void lid_records_put(struct replica *replica, struct lid_claim claim);
