/* Virtual machines that start, stop and move, and take over each other's functions. Partitions name
 * all but the last. */
#include "fabric/pkeys.h"
#include "tests/simulation/run.h"
#include "tests/support/vport_model.h"

uint64_t vm_guid(unsigned number)
{
    return 0x0200000000001000U + number;
}

static const struct vport_function *function_of(const struct vm *vm)
{
    return &vport_model_of(vm->host)->functions[vm->index];
}

static bool may_keep_lid(const struct run *run)
{
    return !run->was_recabled && !run->lmc_was_changed && !run->store_was_lost;
}

/* Any VM may have used the function before. */
static void start(struct run *run, struct vm *vm, const struct port *host)
{
    *vm = (struct vm){host, 1};
    while (function_of(vm)->state > PORT_DOWN)
        vm->index++;
    vport_model_start(host, vm->index, vm_guid((unsigned)(vm - run->vms)));
}

void change_vm(struct run *run)
{
    struct vm *vm = &run->vms[roll(run, VMS)];
    const struct port *host = host_port(run, roll(run, 2) ? "h1" : "h3");
    enum tally change = !vm->host          ? CHANGE_VM_START
                        : vm->host == host ? CHANGE_VM_STOP
                                           : CHANGE_VM_MOVE;

    note(run, change, port_label(run->world->hardware.fabric, host).text);
    if (vm->host)
        vport_model_stop(vm->host, vm->index);
    *vm = (struct vm){0};
    if (change != CHANGE_VM_STOP)
        start(run, vm, host);
    for (vm = run->vms; vm < run->vms + VMS; vm++)
        if (vm->host && !vm->lid && function_of(vm)->state == PORT_ACTIVE)
            vm->lid = function_of(vm)->lid;
}

static bool all_are_reachable(struct run *run, struct error *why)
{
    for (const struct vm *vm = run->vms; vm < run->vms + VMS; vm++) {
        if (!vm->host)
            continue;
        const struct vport_function *function = function_of(vm);
        if (function->state != PORT_ACTIVE ||
            hardware_forward(&run->world->hardware, host_port(run, "h0"), function->lid, false) !=
                vm->host)
            return fail(why, "VM %td cannot be reached", vm - run->vms);
        for (const struct vm *other = run->vms; other < vm; other++)
            if (other->host && function_of(other)->lid == function->lid)
                return fail(why, "two VMs have LID %u", function->lid);
    }
    return true;
}

static bool has_only_default_key(const uint16_t *pkeys)
{
    for (size_t i = 0; i < MODEL_VPORT_KEYS; i++)
        if (pkeys[i] & PKEY_DEFAULT && (pkeys[i] & PKEY_DEFAULT) != PKEY_DEFAULT)
            return false;
    return true;
}

bool vms_run(struct run *run, struct error *why)
{
    const struct vm *stranger = &run->vms[VMS - 1];

    if (!run->has_vms)
        return true;
    if (!checked(VMS_RUN, comes_true(run, all_are_reachable, why), why))
        return false;
    for (const struct vm *vm = run->vms; vm < run->vms + VMS; vm++)
        if (vm->lid && may_keep_lid(run) &&
            !checked(LIDS_STAY,
                     function_of(vm)->lid == vm->lid ||
                         fail(why, "that of VM %td did", vm - run->vms),
                     why))
            return false;
    return !stranger->host ||
           checked(STRANGER_GETS_NO_KEY,
                   (has_only_default_key(function_of(stranger)->pkeys) &&
                    has_only_default_key(function_of(stranger)->pkeys_at_activation)) ||
                       fail(why, "a VM did"),
                   why);
}
