#include "smd/config/opensm_conf.h"

#include <ctype.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <stdio.h>

#include "base/text.h"
#include "routing/routing.h"
#include "smd/config/opensm_names.h"

enum { MOST_OPTIONS = 2048, LONGEST_NAME = 64 };

struct opensm_option *opensm_option(const opensm_options *options, const char *name)
{
    EACH(option, *options)
        if (strcmp(option->name, name) == 0)
            return option;
    return NULL;
}

static char *value_of(struct span rest)
{
    rest = span_trim(rest);
    if (rest.length && *rest.at == '=')
        rest = span_trim((struct span){rest.at + 1, rest.length - 1});
    if (rest.length >= 2 && strchr("\"'", *rest.at) && rest.at[rest.length - 1] == *rest.at)
        rest = (struct span){rest.at + 1, rest.length - 2};
    return span_is(rest, "(null)") ? xstrdup("") : span_copy(rest);
}

bool opensm_conf_parse(const struct scan *scan, opensm_options *options)
{
    size_t lines = 0;

    for (struct span rest = span_of(scan->text); rest.length;) {
        struct span line = span_take_line(&rest);

        if (!line.length)
            continue;
        struct span name = span_take(&line, " \t=");
        if (++lines > MOST_OPTIONS)
            return scan_fail(scan, name.at, "the limit is %d settings", MOST_OPTIONS);
        if (!name.length || name.length > LONGEST_NAME)
            return scan_fail(scan, name.at, "expected a setting's name, and then its value");
        struct opensm_option option = {span_copy(name), value_of(line), name.at};
        for (char *letter = option.name; *letter; letter++)
            *letter = (char)tolower((unsigned char)*letter);
        struct opensm_option *earlier = opensm_option(options, option.name);
        if (earlier && opensm_repeats_for_each_sl(option.name)) {
            char *joined = xasprintf("%s, %s", earlier->value, option.value);

            free(option.value);
            option.value = joined;
        }
        if (earlier) {
            free(earlier->name);
            free(earlier->value);
            *earlier = option;
        } else {
            PUSH(*options, option);
        }
    }
    return true;
}

void opensm_options_clear(opensm_options *options)
{
    EACH(option, *options) {
        free(option->name);
        free(option->value);
    }
    free(options->items);
}

bool opensm_text_matches(const char *text, const char *patterns)
{
    char *any = xasprintf("@(%s)", patterns);
    bool found = fnmatch(any, text, FNM_EXTMATCH | FNM_CASEFOLD) == 0;

    free(any);
    return found;
}

bool opensm_value_matches(const struct opensm_option *option, const char *patterns)
{
    char decimal[24];
    uint64_t number;

    if (!option || !text_to_number(option->value, &number))
        return option && opensm_text_matches(option->value, patterns);
    snprintf(decimal, sizeof(decimal), "%" PRIu64, number);
    return opensm_text_matches(decimal, patterns);
}

static bool option_matches(const opensm_options *options, const char *name, const char *pattern)
{
    return opensm_value_matches(opensm_option(options, name), pattern);
}

static bool turns_adaptive_off(const opensm_options *options)
{
    return option_matches(options, "ar_mode", "0") ||
           option_matches(options, "adv_routing_engine", "none");
}

/* NVIDIA's Dragonfly+ engines are adaptive, though their names do not say so. */
static const char *our_engine(const char *name, bool may_adapt)
{
    name = opensm_text_matches(name, "dfp?(2)") ? "ar_dfp" : name;
    return opensm_text_matches(name, "ar_*") &&
                   !(may_adapt && routing_check_chain(name, &(struct error){0}))
               ? name + strlen("ar_")
               : name;
}

char *opensm_engines(const opensm_options *options, bool *some_are_lost)
{
    const struct opensm_option *chain = opensm_option(options, "routing_engine");
    char *kept = NULL;
    size_t size;
    FILE *out = open_memstream(&kept, &size);

    *some_are_lost = false;
    for (struct span rest = span_of(chain ? chain->value : ""); rest.length;) {
        char *name = span_copy(span_take(&rest, ", \t"));
        const char *ours = our_engine(name, !turns_adaptive_off(options));

        if (*ours && routing_check_chain(ours, &(struct error){0}))
            fprintf(out, "%s%s", ftell(out) ? "," : "", ours);
        else if (*ours && strcasecmp(ours, "no_fallback") != 0)
            *some_are_lost = true;
        free(name);
    }
    fclose(out);
    return kept;
}

static void add_loss(losses *found, struct loss loss)
{
    EACH(other, *found)
        if (strcmp(other->name, loss.name) == 0)
            return;
    PUSH(*found, loss);
}

losses opensm_losses(const opensm_options *options)
{
    /* NVIDIA's switches for features are 0 to leave alone, 1 for off and 2 for on. */
    static const struct {
        const char *setting, *value, *name, *meaning;
    } features[] = {
        {"routing_engine", "*ar_@(dor|torus|minhop)*", "adaptive-routing",
         "smd's engine of that name is static"},
        {"sharp_enabled", "2", "sharp", "smd does not enable in-network reduction"},
        {"mlnx_congestion_control", "2", "congestion-control",
         "smd has only the standard's scheme, not NVIDIA's"},
        {"m_key_per_port", "TRUE", "per-port-keys",
         "smd has one M_Key, and cannot open those ports"},
        {"@(vs|cc|n2n)_key_enable", "2", "vendor-keys", "smd does not manage them"},
        {"@(topo|rch)_policy_file", "?*", "routing-chains", "one engine routes the whole fabric"},
        {"enhanced_qos_policy_file", "?*", "enhanced-qos", "smd sets no rate limit on a port"},
        {"tenants_policy_enabled", "TRUE", "tenants", "only partitions keep hosts apart"},
        {"sa_enhanced_trust_model", "TRUE", "sa-trust", "SA follows the standard's rules of trust"},
        {"service_name2key_map_file", "?*", "service-keys", "service names are not bound to keys"},
    };
    const struct opensm_option *engine = opensm_option(options, "routing_engine");
    losses found = {0};
    bool lacks_engine = false;

    EACH(option, *options) {
        for (size_t i = 0; i < COUNT_OF(features); i++)
            if (opensm_text_matches(option->name, features[i].setting) &&
                opensm_value_matches(option, features[i].value))
                add_loss(&found, (struct loss){features[i].name, features[i].meaning, option});
    }
    char *kept = opensm_engines(options, &lacks_engine);
    if (option_matches(options, "adv_routing_engine", "ar_*") && !turns_adaptive_off(options) &&
        !routing_chain_is_adaptive(kept))
        add_loss(&found, (struct loss){"adaptive-routing", "only smd's ar_ engines are adaptive",
                                       opensm_option(options, "adv_routing_engine")});
    free(kept);
    if (lacks_engine)
        add_loss(&found, (struct loss){"routing-engine", "smd lacks one of these engines", engine});
    return found;
}
