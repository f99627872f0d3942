/* A port on the kernel's ib_umad, or on ibsim. It reopens itself if the device comes and goes. */
#pragma once

#include "base/loop.h"
#include "smd/mad/adapter.h"
#include "smd/mad/port.h"

/* `loop` is a libuv loop. IsSM is not raised yet. A failure says what to do. */
struct mad_port *umad_port_open(struct loop *loop, const struct adapter_port *adapter,
                                struct error *error);
/* For the end of the process: the descriptors stay open until it exits, because ibsim crashes on
 * a MAD for a closed one (__receiver, in umad2sim.c). */
void umad_port_free(struct mad_port *port);
