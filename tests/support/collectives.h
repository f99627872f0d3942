/* Jobs for test fabrics, and what their collectives get from the installed tables, by means that
 * share nothing with routing/. */
#pragma once

#include "routing/jobs.h"

/* Fills the fabric with jobs of one rail, from 8 hosts up to a quarter of it, or all of `size`
 * hosts if that is not 0. They take neighbouring hosts, or else runs of four. All are JOB_WAITING.
 */
routed_jobs test_jobs(const struct topology *fabric, bool scattered, size_t size, uint64_t seed);

/* The mean over the jobs' ports, when all run at once and each is at a step of its own. */
struct job_shares test_shares(const struct topology *fabric, const routed_jobs *jobs);

/* Takes out that many in a hundred of the cables between switches, and returns the fabric. */
struct topology *test_cut_cables(struct topology *fabric, unsigned percent, uint64_t seed);
