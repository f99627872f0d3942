/* A strict model of the kernel's ib_umad, in place of libibumad's functions. It is a folder of its
 * own, since whatever links it loses the real library. Any thread may call it. */
#pragma once

#include <infiniband/umad.h>

#include "base/blob.h"

enum { MODEL_GUID = 0x77 };

/* What left the port: one MAD, or a whole RMPP transfer. The receiver owns `bytes`. */
struct model_send {
    ib_mad_addr_t to;
    struct blob *bytes;
    bool is_rmpp;
};

void model_reset(void);

/* A MAD from the wire. False if the kernel would keep it from every agent. */
bool model_arrive(const ib_mad_addr_t *from, const void *mad, size_t size);
/* False if nothing has been sent that has not been taken. An RMPP transfer stays in flight. */
bool model_take(struct model_send *send);
/* Ends every wait: requests and unfinished transfers come back as timed out. */
void model_expire(void);
/* How many requests have found their agent's limit reached, and had to wait before they left. */
size_t model_backlogged(void);

/* Makes model0 a multi-plane adapter, whose QP0 is on smi0, with a port for each plane. */
void model_set_planes(int planes);
void model_set_present(bool present);
void model_give_issm_to_another_sm(void);
bool model_is_sm(void);
/* The descriptor whose queue a class arrives on; -1 if it has no agent. */
int model_descriptor(unsigned class);
/* The first thing done that a real kernel would punish silently; empty if nothing was. */
const char *model_misuse(void);
