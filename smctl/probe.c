/* The report of `smctl probe`, for people. */
#include <string.h>

#include "smctl/command.h"

static void show_device(json_t *device)
{
    json_t *reply;
    size_t index;

    printf("  %-7s  %s (%s %s:%s%s%s): %s\n", text_at(device, "verdict"), text_at(device, "name"),
           text_at(device, "type"), text_at(device, "vendor"), text_at(device, "device"),
           *text_at(device, "firmware") ? ", firmware " : "", text_at(device, "firmware"),
           text_at(device, "text"));
    if (strcmp(text_at(device, "verdict"), "fails") != 0)
        return;
    json_array_foreach(json_object_get(device, "replies"), index, reply)
        if (*text_at(reply, "data"))
            printf("           %s %s: %s\n", text_at(reply, "attribute"),
                   text_at(reply, "modifier"), text_at(reply, "data"));
}

void show_probe(json_t *result)
{
    json_t *check, *device;
    size_t index, device_index;

    printf("smd %s, on %lld switches and %lld adapter ports. The probe wrote nothing.\n",
           text_at(result, "version"), number_at(result, "switches"),
           number_at(result, "adapter_ports"));
    json_array_foreach(json_object_get(result, "checks"), index, check) {
        json_t *devices = json_object_get(check, "devices");

        printf("\n%s: %s\n  %s\n", text_at(check, "name"), text_at(check, "verdict"),
               text_at(check, "expectation"));
        if (!json_array_size(devices))
            puts("  No device here could show it.");
        json_array_foreach(devices, device_index, device)
            show_device(device);
    }
    puts("\nTo report this, send the output of `smctl probe --json`. It holds no key.");
}
