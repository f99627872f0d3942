/* The promise that a master which has been replaced stops writing. */
#include "fabric/directed.h"
#include "tests/support/world_internal.h"

/* A member that was cut off may still give its master up this long after the cable is back. */
enum { SPLIT_GRACE_MS = 2000 };
/* Two masters find each other by a trap, or else by the next light sweep. */
enum { MERGE_MS = 12000 };

void world_note_splits(struct world *world)
{
    for (size_t a = 1; a < world->site_count; a++) {
        struct dr_tree *tree = dr_tree_new(world->hardware.fabric, world->sites[a].hardware_port);
        struct dr_path path;

        for (size_t b = 0; b < a; b++)
            if (!dr_tree_path(tree, world->sites[b].hardware_port, &path))
                world->apart_at[a][b] = world->apart_at[b][a] = world->now;
        dr_tree_free(tree);
    }
}

/* Two masters are lawful only if a split parted those two, and until they have found each other. */
void world_check_right_to_write(struct world *world, const struct site *writer, millis term)
{
    for (const struct site *other = world->sites; other < world->sites + world->site_count;
         other++) {
        millis apart_at = world->apart_at[writer - world->sites][other - world->sites];

        if (term && other != writer && other->serving_since > term && site_is_awake(other) &&
            (other->serving_since > apart_at + SPLIT_GRACE_MS || world->now > apart_at + MERGE_MS))
            world_break(world, "broke promise 2, the fence: it wrote after it had been replaced",
                        writer);
    }
}
