/* The LLVM back end. libLLVM is loaded by the first call that needs it; if it is missing, or kiln was
 * built without it, that call fails and says what to install. */
#ifndef KILN_BACKENDS_LLVM_LLVM_H
#define KILN_BACKENDS_LLVM_LLVM_H

#include "backends/loaded.h"

typedef enum { EMIT_LLVM_IR, EMIT_ASSEMBLY, EMIT_OBJECT } Emission;

/* The bytes of a .ll, .s or .o file that defines what the module's header declares, constants included.
 * With no triple it is for this system, on the architecture of the module's targets. */
Text emit_through_llvm(Job *job, const Module *module, Emission emission, const char *triple);

/* The names of every target that a triple's processors can run, for when the user chose none. */
const char *targets_of_triple(Job *job, const char *triple);

/* Loads LLVM to find out. */
bool llvm_is_available(void);

#endif
