/* Shortens long names, such as those of C++ templates, and keeps what tells them apart. */
#pragma once

/* `rival` is the other name that begins most like it, or NULL. The caller frees the result. */
char *name_shorten(const char *whole, const char *rival, int width);
