/* Which symptoms have one cause, so that one change mends them all. */
#pragma once

#include "report/analysis/rules/rule.h"

/* Takes those of the greatest saving's cause out of the symptoms, of which there is at least one.
 * The result is in falling order of saving. */
symptom_vec take_cause(symptom_vec *symptoms, enum scope scope);
