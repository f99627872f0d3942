/* How the election's times follow from poll_ms and takeover_ms. The model in tests/proof/ includes
 * this file too, so it holds only macros. */
#pragma once

/* How long a master may write after it last heard its own port. What is left of the takeover time
 * covers the poll that was under way, and clocks that run apart. */
#define LEASE_WITHIN(takeover) (3 * (takeover) / 5)

/* In poll intervals. */
#define SHORTEST_TAKEOVER 10
#define LOST_POLLS 4     /* so many polls may go unanswered although the master still writes */
#define LONGEST_GAP 2    /* a longer gap between events is a stall of this member's own */
#define SETTLING_POLLS 2 /* by then, what another SM had already decided shows in its answers */

/* In takeover times: how long a better candidate may leave the fabric without a master. */
#define WAIT_FOR_STANDBY 2
#define WAIT_FOR_DISCOVERY 30
