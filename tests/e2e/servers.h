/* Debian's servers, unpacked but not installed. */
#pragma once

#include <netinet/in.h>
#include <sys/socket.h>

#include "e2e/e2e.h"

static inline int free_port(void)
{
	struct sockaddr_in address = { AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
	socklen_t size = sizeof(address);
	int fd = socket(AF_INET, SOCK_STREAM, 0);

	assert_int_equal(bind(fd, (struct sockaddr *)&address, size), 0);
	getsockname(fd, (struct sockaddr *)&address, &size);
	close(fd);
	return ntohs(address.sin_port);
}

/* A copy, which other users can read and which no other process runs. */
#define SERVER                                                                                     \
	"env LD_LIBRARY_PATH=$PWD/usr/lib/x86_64-linux-gnu PATH=$PWD/usr/bin:$PWD/usr/sbin:$PATH "

static inline void need_servers(void)
{
	need_host();
	must("chmod 777 . && cp -r $SERVERS/usr . && chmod -R a+rX usr && ln -sr "
	     "usr/lib/postgresql/*/bin/* usr/bin");
}

#define POSTGRES                                                                                   \
	SERVER "PGHOST=$PWD PGUSER=nobody PGDATABASE=postgres setpriv --reuid nobody --regid "     \
	       "nogroup --clear-groups "

/* Writes "conf" and "page", and gives the port. */
static inline int configure_nginx(void)
{
	int port = free_port();

	must("echo hello >page; echo 'daemon off; pid pid; worker_processes 2; events {} http { "
	     "access_log "
	     "access; client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .; "
	     "uwsgi_temp_path .; "
	     "scgi_temp_path .; server { listen 127.0.0.1:%d; root .; } }' >conf",
	     port);
	return port;
}
