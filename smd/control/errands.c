#include "smd/control/errands.h"

#include <utlist.h>

#include "base/alloc.h"

struct errand {
    struct errands *errands; /* NULL once it is abandoned */
    callback *work;
    errand_done *done;
    void *context;
    struct errand *prev, *next;
};

struct errands {
    struct loop *loop;
    struct errand *line; /* the worker has the first */
};

static void do_work(void *context)
{
    struct errand *errand = context;

    errand->work(errand->context);
}

static void on_worked(void *context)
{
    struct errand *errand = context;
    struct errands *errands = errand->errands;

    if (errands) {
        DL_DELETE(errands->line, errand);
        if (errands->line)
            loop_offload(errands->loop, do_work, on_worked, errands->line);
    }
    errand->done(errand->context, !errands);
    free(errand);
}

void errands_add(struct errands *errands, callback *work, errand_done *done, void *context)
{
    struct errand *errand = NEW(struct errand);

    *errand = (struct errand){errands, work, done, context};
    DL_APPEND(errands->line, errand);
    if (errands->line == errand)
        loop_offload(errands->loop, do_work, on_worked, errand);
}

struct errands *errands_new(struct loop *loop)
{
    return xmemdup(&(struct errands){loop}, sizeof(struct errands));
}

void errands_free(struct errands *errands)
{
    struct errand *errand, *next;

    if (!errands)
        return;
    DL_FOREACH_SAFE(errands->line, errand, next) {
        errand->errands = NULL;
        if (errand != errands->line)
            on_worked(errand);
    }
    free(errands);
}
