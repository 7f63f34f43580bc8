/* The HTTP server of `serve`, on libmicrohttpd. */
#include "cli/http.h"

#include <dlfcn.h>
#include <errno.h>
#include <microhttpd.h>
#include <netdb.h>
#include <string.h>

#include "support/diag.h"
#include "support/memory.h"
#include "support/numbers.h"
#include "support/system.h"

enum {
	MOST_CLIENTS = 1000,
	PATIENCE_SECONDS = 20
};

/* Linked in, it and its TLS libraries would add to each run's start, and to the mappings. */
#define MHD(function) ((typeof(&MHD_##function))dlsym(library, "MHD_" #function))

static const char refusal[] = "funcstat has only GET /metrics\n";
static void *library;

struct http {
	struct MHD_Daemon *daemon;
	void (*print)(void *context, FILE *page);
	void *context;
	char *url;
	struct MHD_Response *refusal, *page;
	uint64_t built_at;
};

static struct MHD_Response *respond_with(char *text, size_t size)
{
	struct MHD_Response *response =
		MHD(create_response_from_buffer)(size, text, MHD_RESPMEM_MUST_FREE);

	MHD(add_response_header)
	(response, "Content-Type", "text/plain; version=0.0.4; charset=utf-8");
	MHD(add_response_header)(response, "Allow", "GET, HEAD");
	return response;
}

/* All clients of one second share it, so those that never read cost no more than one does. */
static struct MHD_Response *current_page(struct http *http)
{
	char *text = NULL;
	size_t size;

	if (http->page && now_ns() - http->built_at < SECOND)
		return http->page;
	FILE *page = open_memstream(&text, &size);

	http->print(http->context, page);
	if (fclose(page))
		out_of_memory();
	MHD(destroy_response)(http->page);
	http->built_at = now_ns();
	return http->page = respond_with(text, size);
}

static enum MHD_Result answer(void *context, struct MHD_Connection *connection, const char *url,
			      const char *method, __attribute__((unused)) const char *version,
			      __attribute__((unused)) const char *data,
			      __attribute__((unused)) size_t *data_size,
			      __attribute__((unused)) void **state)
{
	struct http *http = context;
	unsigned status = strcmp(method, "GET") != 0 && strcmp(method, "HEAD") != 0
				  ? MHD_HTTP_METHOD_NOT_ALLOWED
			  : strcmp(url, "/metrics") ? MHD_HTTP_NOT_FOUND
						    : MHD_HTTP_OK;

	return MHD(queue_response)(connection, status,
				   status == MHD_HTTP_OK ? current_page(http) : http->refusal);
}

static int listen_at(const char *address)
{
	const char *colon = strrchr(address, ':'), *port = colon ? colon + 1 : address;
	bool bracketed = colon && *address == '[' && colon[-1] == ']';
	SCOPED char *host = colon && colon > address ? xstrndup(address + bracketed,
								colon - address - 2L * bracketed)
						     : xstrdup("127.0.0.1");
	struct addrinfo *found;
	uint64_t number;

	if (!parse_number(port, &number) || number > UINT16_MAX)
		return fail("--listen takes PORT or HOST:PORT, not '%s'", address);
	int error =
		getaddrinfo(host, port, &(struct addrinfo){ .ai_socktype = SOCK_STREAM }, &found);

	if (error)
		return fail("cannot listen on %s: %s", address, gai_strerror(error));
	int fd = socket(found->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);

	setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){ 1 }, sizeof(int));
	if (fd < 0 || bind(fd, found->ai_addr, found->ai_addrlen) || listen(fd, SOMAXCONN))
		fd = fail("cannot listen on %s: %s", address, strerror(errno));
	freeaddrinfo(found);
	return fd;
}

static char *url_of(int fd)
{
	struct sockaddr_storage address = {};
	socklen_t size = sizeof(address);
	char host[NI_MAXHOST] = "", port[NI_MAXSERV] = "";

	getsockname(fd, (struct sockaddr *)&address, &size);
	getnameinfo((struct sockaddr *)&address, size, host, sizeof(host), port, sizeof(port),
		    NI_NUMERICHOST | NI_NUMERICSERV);
	return formatted(address.ss_family == AF_INET6 ? "http://[%s]:%s/metrics"
						       : "http://%s:%s/metrics",
			 host, port);
}

struct http *http_open(const char *address, void (*print)(void *context, FILE *page), void *context)
{
	library = dlopen("libmicrohttpd.so.12", RTLD_NOW);
	int fd = library ? listen_at(address) : fail("serve needs libmicrohttpd: %s", dlerror());

	if (fd < 0)
		return NULL;
	struct http *http = xmalloc(sizeof(*http));

	*http = (struct http){ MHD(start_daemon)(MHD_USE_EPOLL, 0, NULL, NULL, answer, http,
						 MHD_OPTION_LISTEN_SOCKET, fd,
						 MHD_OPTION_CONNECTION_LIMIT, MOST_CLIENTS,
						 MHD_OPTION_CONNECTION_TIMEOUT, PATIENCE_SECONDS,
						 MHD_OPTION_END),
			       print, context, url_of(fd),
			       respond_with(xstrdup(refusal), strlen(refusal)) };
	if (http->daemon)
		return http;
	note("cannot serve on %s: %s", address, strerror(errno));
	http_close(http);
	return NULL;
}

const char *http_url(const struct http *http)
{
	return http->url;
}

int http_descriptor(const struct http *http)
{
	return MHD(get_daemon_info)(http->daemon, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd;
}

bool http_work(struct http *http)
{
	MHD_UNSIGNED_LONG_LONG wait;

	MHD(run)(http->daemon);
	return MHD(get_timeout)(http->daemon, &wait) == MHD_YES && !wait;
}

void http_close(struct http *http)
{
	if (http->daemon)
		MHD(stop_daemon)(http->daemon);
	MHD(destroy_response)(http->refusal);
	MHD(destroy_response)(http->page);
	free(http->url);
	free(http);
}
