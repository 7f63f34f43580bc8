/* Shortens long names, such as those of C++ templates, and keeps what tells them apart. */
#pragma once

#include "profile/profile.h"

/* `rival` is the other name that begins most like it, or NULL. The caller frees the result. */
char *name_shorten(const char *name, const char *rival, int width);

/* Gives whichever of the two begins more like the name, without being the same. */
const char *name_rival(const char *name, const char *best, const char *other);

/* A subject's name among those of a profile. */
char *name_among(const struct profile *profile, const struct subject *subject, int width);
