/* Serves one page, from the caller's own loop. It never waits for a client. */
#pragma once

#include <stdbool.h>
#include <stdio.h>

struct http;

/* The address is PORT, HOST:PORT or [HOST]:PORT. Reports why, if it returns NULL. */
struct http *http_open(const char *address, void (*print)(void *context, FILE *page),
		       void *context);
/* The URL of the page, with the port that the kernel chose for 0. */
const char *http_url(const struct http *http);
/* Becomes readable when there is something for http_work() to do. */
int http_descriptor(const struct http *http);
/* Returns true if it has more to do at once. */
bool http_work(struct http *http);
void http_close(struct http *http);
