#ifndef KILN_GEN_EXPLAIN_H
#define KILN_GEN_EXPLAIN_H

#include "ir/module.h"
#include "ir/nest.h"
#include "ir/verify.h"

/* Says in words how a kernel runs on one target, and where its time goes. */
void explain(Text *out, const Kernel *kernel, const Program *scheduled, const Function *function,
             const Proof *proof);

#endif
