/* Debian's own programs with every function hooked, against their output and against probes. */
#include "e2e/servers.h"

/* Gives the run, once it has checked that 97% of each glob's matches were hooked. */
static json_object *checked_run(const char *said)
{
	for (const char *at = said; (at = strstr(at, "left out "));) {
		char *rest;
		long refused = strtol(at + strlen("left out "), &rest, 10);

		assert_true(refused * 100 <= 3 * strtol(rest + strlen(" of "), NULL, 10));
		at = rest;
	}
	assert_lacks(said, "could not be hooked");
	assert_lacks(said, "did not reach");
	return parse_report(read_file("run.json"));
}

/* The job has to do the same each time, and to call at least so many of the functions. */
static void compare(const char *glob, const char *job, size_t least)
{
	need_host();
	must("%s", job);
	char *alone = out;

	measure("--hook -i -e time '%s' -- %s", glob, job);
	assert_string_equal(out, alone);
	json_object *run = checked_run(err);

	/* A job may look at its environment, and at whether standard error has been written to. */
	must("echo >&2; LD_PRELOAD= ASAN_OPTIONS=detect_leaks=0 FUNCSTAT_HOOKS=1:1 funcstat stat "
	     "--json -o "
	     "run.json -i --return sites -e time '%s' -- %s",
	     glob, job);
	assert_in_range(assert_same_calls(run, parse_report(read_file("run.json"))), least,
			SIZE_MAX);
	json_object *sampled =
		measure("--hook --max-overhead 1%% -i -e time '%s' -- %s", glob, job);

	assert_string_equal(out, alone);
	assert_in_range(assert_same_calls(sampled, run), least, SIZE_MAX);
	EACH_OF (options, "--tree", "--max-overhead 10%") {
		measure("--hook %s -e time '%s' 'libc:*' -- %s", *options, glob, job);
		assert_string_equal(out, alone);
		checked_run(err);
	}
}

#define SQLITE                                                                                     \
	"sqlite3 :memory: 'create table t(a integer primary key, b); create index i on t(b); "     \
	"with recursive n(i) as (select 1 union all select i + 1 from n where i < 300) "           \
	"insert into t select i, hex(i) from n; select count(*), max(b), avg(a) from t'"

TEST(all_of_sqlite_hooked)
{
	compare("libsqlite3:*", SQLITE, 400);
}

TEST(all_of_libstdcxx_hooked)
{
	compare("libstdc++:*", "./cxx", 10);
}

TEST(all_of_libcrypto_hooked)
{
	must("seq 20000 >text");
	compare("libcrypto:*", "openssl dgst -sha256 -hmac key text", 200);
	must("funcstat stat --hook -o report 'libcrypto:*' 'libssl:*' -- sh -c 'openssl genrsa "
	     "-out key "
	     "2048 && openssl dgst -sign key -out sign text && openssl enc -aes-256-cbc -pbkdf2 -k "
	     "a "
	     "<text >secret'");
	must("openssl dgst -prverify key -signature sign text && openssl enc -d -aes-256-cbc "
	     "-pbkdf2 "
	     "-k a <secret | cmp - text");
}

TEST(all_of_a_rust_program_hooked)
{
	compare("./panics:*", "./panics", 50);
}

TEST(all_of_python_hooked)
{
	need_host();
	setenv("PYTHONHASHSEED", "1", true);
	must("cp /usr/bin/python3 python; echo 'def f(n): return n if n < 2 else f(n - 1) + f(n - "
	     "2)\n"
	     "try: {}[1]\nexcept KeyError: print(f(12), sorted({str(i): i for i in range(50)}))' "
	     ">job");
	compare("./python:*", "./python -S job", 300);
	unsetenv("PYTHONHASHSEED");
}

TEST(all_of_libc_hooked)
{
	must("seq 300 >text");
	compare("libc:*", "sort --parallel=1 -S 1M -r text", 30);
}

static pid_t start_hooked(const char *environment, const char *program, const char *arguments)
{
	return start("%s funcstat stat --hook --json -o run.json '%s:*' 'libc:*' -- %s >log 2>said",
		     environment, program, arguments);
}

static json_object *report_of(pid_t funcstat)
{
	assert_int_equal(finish(funcstat), 0);
	return checked_run(read_file("said"));
}

TEST(all_of_redis_hooked)
{
	need_servers();
	pid_t funcstat = start_hooked(SERVER, "usr/bin/redis-server",
				      "redis-server --port 0 --unixsocket socket --save ''");

	await(SERVER "redis-cli -s socket set key value | grep OK");
	must(SERVER "redis-benchmark -s socket -n 2000 -q");
	must(SERVER "redis-cli -s socket eval 'return redis.pcall(\"get\", \"key\")' 0");
	assert_string_equal(out, "value\n");
	must(SERVER "redis-cli -s socket bgsave");
	await("test -s dump.rdb");
	must(SERVER "redis-cli -s socket info commandstats");
	assert_contains(out, "cmdstat_get:calls=2001,");
	must(SERVER "redis-cli -s socket shutdown nosave");
	assert_calls(row(report_of(funcstat), "getCommand"), 2001, 2001);
}

TEST(all_of_nginx_hooked)
{
	need_servers();
	char *requests = text("curl --noproxy '*' -s 'http://127.0.0.1:%d/page?[1-50]' | uniq -c",
			      configure_nginx());
	pid_t funcstat = start_hooked(SERVER, "usr/sbin/nginx", "nginx -p $PWD -e errors -c conf");

	await("%s | grep '50 hello'", requests);
	must("kill -HUP $(cat pid); %s", requests);
	assert_contains(out, " 50 hello\n");
	must("kill -QUIT $(cat pid)");
	json_object *request = row(report_of(funcstat), "ngx_http_process_request");

	must("wc -l <access");
	assert_calls(request, strtol(out, NULL, 10), strtol(out, NULL, 10));
}

TEST(all_of_postgresql_hooked_with_no_root)
{
	need_servers();
	must(POSTGRES "initdb -N -A trust --no-locale data; cp \"$(which funcstat)\" usr/bin");
	pid_t funcstat =
		start_hooked(POSTGRES, "usr/bin/postgres",
			     "postgres -D data -k $PWD -h '' -F -c autovacuum=off -c jit=off");

	await(POSTGRES "pg_isready");
	must(POSTGRES "pgbench -i -q");
	must(POSTGRES "pgbench -n -c 4 -t 50");
	assert_contains(out, "transactions actually processed: 200/200");
	must(POSTGRES "psql -At -c 'select 1 / 0' -c 'do $$ begin perform pg_sleep(0) from "
		      "generate_series(1, 7); end $$' -qc 'select count(*) from pgbench_history'");
	assert_string_equal(out, "200\n");
	must("kill -INT $(head -1 data/postmaster.pid)");
	assert_calls(row(report_of(funcstat), "pg_sleep"), 7, 7);
}

/* `make soak` has all the others. */
TEST(five_unlike_programs_survive_with_all_their_functions_hooked)
{
	need_host();
	must("$SOURCE/tests/survive.sh bash perl git jq xz");
	assert_contains(out, "xz: ");
}

TEST(runtimes_that_would_die_of_a_hook_are_refused)
{
	need_host();
	must("echo 'void caml_call_gc(void) {} int main(void) {}' | gcc -o ocaml -xc -; "
	     "echo 'void Builtins_Add(void) {} int main(void) {}' | gcc -o v8 -xc -");
	refuses(1, "native OCaml watches the end of its stack", "stat --hook main -- ./ocaml");
	refuses(1, "V8 runs a copy of its builtins", "stat --hook Builtins_Add -- ./v8");
	assert_calls(row(measure("--hook main -- ./v8"), "main"), 1, 1);
	must("funcstat stat main -- ./ocaml");
	assert_lacks(out, "--hook");
}
