/* Finds where the functions end whose symbols have no size, as those of assembly often do. */
#pragma once

#include "binary/object.h"

/* Gives those symbols a size: that of their unwind entry, or as far as their control flow goes. */
void extents_complete(struct object *object);
