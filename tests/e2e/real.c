/* Debian's own programs, with default options, against their output and their own counts. */
#include "e2e/servers.h"

static void check_whole(json_object *target, int calls)
{
	assert_calls(target, calls, calls);
	assert_int_equal(number(target, "cut_short"), 0);
}

TEST(real_sqlite)
{
	const char *job =
		"sqlite3 :memory: 'create table t(a integer primary key, b); with recursive n(i) "
		"as "
		"(select 1 union all select i + 1 from n where i < 300) insert into t select i, "
		"hex(i) from n; select count(*), max(b), total_changes() from t'";

	need_host();
	must("%s", job);
	char *alone = out;

	assert_string_equal(alone, "300|3939|300\n");
	/* The table's own entry is made and then filled in, and the recursion has a queue. */
	check_whole(
		row(measure("-i libsqlite3:sqlite3BtreeInsert -- %s", job), "sqlite3BtreeInsert"),
		2 * 300 + 2);
	json_object *run = measure("-i 'libsqlite3:*' -- %s", job);

	assert_string_equal(out, alone);
	check_whole(row(run, "sqlite3BtreeInsert"), 2 * 300 + 2);
	for (size_t i = 0; i < row_count(run); i++)
		assert_int_equal(number(run, text("targets/%zu/calls", i)),
				 number(run, text("targets/%zu/measured", i)));
	measure("-i --callees libsqlite3:sqlite3BtreeInsert -- %s", job);
	assert_contains(read_file("run.json"), "\"libsqlite3+0x");
}

TEST(real_redis)
{
	need_servers();
	pid_t server = start(SERVER "redis-server --port 0 --unixsocket socket --save '' >log");

	await(SERVER "redis-cli -s socket set key value | grep OK");
	pid_t funcstat = start_funcstat("getCommand getGenericCommand setCommand", server);

	must(SERVER "redis-cli -s socket -r 300 get key | uniq -c");
	assert_contains(out, " 300 value\n");
	json_object *run = stop_funcstat(funcstat), *get = row(run, "getCommand");

	must(SERVER "redis-cli -s socket info commandstats");
	assert_contains(out, "cmdstat_get:calls=300,");
	check_whole(get, 300);
	check_whole(row(run, "getGenericCommand"), 300);
	assert_calls(row(run, "setCommand"), 0, 0);
	/* It is one jump to the other. */
	assert_true(number(get, "events/time/self") < number(get, "events/time/sum"));
}

TEST(real_nginx_across_a_reload)
{
	need_servers();
	int port = configure_nginx();
	pid_t master = start(SERVER "nginx -p $PWD -e errors -c conf");
	char *requests =
		text("curl --noproxy '*' -s 'http://127.0.0.1:%d/page?[1-50]' | uniq -c", port);

	await("%s | grep '50 hello'", requests);
	await("test $(wc -l <access) -ge 50 && : >access");
	pid_t funcstat = start_funcstat(
		"--inherit ngx_http_process_request ngx_http_core_run_phases", master);

	must("%s", requests);
	assert_contains(out, " 50 hello\n");
	must("cat /proc/%d/task/%d/children >before; kill -HUP %d", master, master, master);
	await("for old in $(cat before); do test ! -e /proc/$old || exit 1; done");
	must("%s", requests);
	assert_contains(out, " 50 hello\n");
	await("test $(wc -l <access) = 100");
	json_object *run = stop_funcstat(funcstat), *request = row(run, "ngx_http_process_request");

	check_whole(request, 100);
	check_whole(row(run, "ngx_http_core_run_phases"), 100);
	assert_true(number(request, "events/time/self") < number(request, "events/time/sum"));
	assert_contains(read_file("said"), "2 measured processes ended during the run");
}

TEST(real_nginx_requests_from_creation_to_release)
{
	need_servers();
	int port = configure_nginx();
	pid_t master = start(SERVER "nginx -p $PWD -e errors -c conf");
	char *get = text("curl --noproxy '*' -s -o /dev/null http://127.0.0.1:%d", port);

	await("%s/page && test -s access && : >access", get);
	pid_t funcstat = start_funcstat(
		"--inherit ngx_http_create_request..ngx_http_free_request --key retval..arg0",
		master);

	must("for i in $(seq 20); do %s/page; done", get);
	await("test $(wc -l <access) = 20");
	json_object *run = stop_funcstat(funcstat);

	check_whole(at(run, "targets/0"), 20);
	assert_int_equal(number(run, "unbegun"), 0);
}

TEST(real_zlib_per_byte)
{
	need_host();
	json_object *run =
		measure("-i libz:deflate --per '*(u32 *)(arg0 + 8)' --by 'log2(*(u32 *)(arg0 + "
			"8))' -- /usr/bin/python3 -c "
			"'import zlib; [zlib.compress(bytes(n)) for n in (1000, 1001, 70000)]'");

	assert_int_equal(number(run, "targets/0/events/time/per_unit/units"), 2001);
	assert_int_equal(number(run, "targets/1/events/time/per_unit/units"), 70000);
}
UNDER_HOOKS(NULL, real_zlib_per_byte)

TEST(real_postgresql_with_its_backends)
{
	need_servers();
	must(POSTGRES "initdb -N -A trust --no-locale data");
	pid_t server = start(
		POSTGRES "postgres -D data -k $PWD -h '' -F -c autovacuum=off -c jit=off 2>log");

	await(POSTGRES "pgbench -i -q");
	pid_t funcstat = start_funcstat("--inherit heap_insert", server);

	must(POSTGRES "pgbench -n -c 4 -t 50");
	assert_contains(out, "transactions actually processed: 200/200");
	/* Each of its transactions adds one row to the history. */
	check_whole(row(stop_funcstat(funcstat), "heap_insert"), 200);
	must(POSTGRES "psql -Atc 'select count(*) from pgbench_history'");
	assert_string_equal(out, "200\n");
	funcstat = start_funcstat("--inherit usdt:postgresql:query__start..query__done", server);
	must("seq -f 'select %%g;' 30 | " POSTGRES "psql -At | tail -1");
	assert_string_equal(out, "30\n");
	check_whole(at(stop_funcstat(funcstat), "targets/0"), 30);
	funcstat = start_funcstat(
		"--inherit usdt:postgresql:query__start..query__done --min 50ms --by 'str(arg0)'",
		server);
	must(POSTGRES "psql -c 'select 1' -c 'select pg_sleep(0.1)'");
	check_whole(row_labelled(stop_funcstat(funcstat), "{'str(arg0)': 'select pg_sleep(0.1)'}"),
		    1);
	kill(server, SIGINT);
	assert_int_equal(finish(server), 0);
}

TEST(real_python)
{
	need_host();
	must("cp /usr/bin/python3 python; printf '#!./python\\nimport gc, os, zlib\\n"
	     "for i in range(40): gc.collect(); zlib.compress(bytes(i))\\n"
	     "print(sum(g[\"collections\"] for g in gc.get_stats()), flush=True); os._exit(0)\\n' "
	     ">job; chmod +x job");
	json_object *run = measure("-i usdt:python:gc__start..gc__done deflateEnd -- ./job");

	check_whole(row(run, "usdt:python:gc__start..gc__done"), (int)strtol(out, NULL, 10));
	check_whole(row(run, "deflateEnd"), 40);
}
