/* What a profile says of a target, whichever back end measures it. */
#pragma once

#include "profile/profile.h"
#include "sites/target.h"

/* Its `probe` is the back end's to fill in. */
struct subject subject_of_target(const struct target *target, uint32_t order);
struct subject subject_copy(const struct subject *from, uint32_t order);
