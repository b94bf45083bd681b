/* Runs a program cell by cell, and fails the test if it breaks a rule of ir/nest.h. */
#ifndef KILN_TESTS_NESTS_EXECUTE_H
#define KILN_TESTS_NESTS_EXECUTE_H

#include "ir/nest.h"

/* Returns false for a bad index. Folds are sums, dots and maxima. */
bool execute(Job *job, const Program *program, void *const *arguments);

#endif
