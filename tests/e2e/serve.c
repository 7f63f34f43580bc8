/* The Prometheus endpoint, on loopback. */
#include <arpa/inet.h>

#include "e2e/e2e.h"

/* Gives its port. */
static long serve(const char *name, const char *arguments)
{
	start("funcstat serve --listen 0 --ready-file %1$s.ready %2$s 2>%1$s.said", name,
	      arguments);
	await("test -e %s.ready", name);
	const char *url = strstr(read_file(text("%s.said", name)), "http://127.0.0.1:");

	assert_non_null(url);
	return strtol(url + strlen("http://127.0.0.1:"), NULL, 10);
}

/* The command outlives its calls, as the endpoint ends with it. */
static long serve_calls(const char *name, const char *mode)
{
	long port = serve(name, text("-e faults,task-clock ./faults:touch_some 'region:t*' -- sh "
				     "-c './faults %s; ./regions; touch %s.done; sleep 600'",
				     mode, name));

	await("test -e %s.done", name);
	return port;
}

static double ask(long port, const char *query)
{
	must("promtool query instant -o json http://127.0.0.1:%ld '%s'", port, query);
	return json_object_get_double(at(parse_lines(out), "0/0/value/1"));
}

TEST(prometheus_adds_up_two_instances)
{
	need_host();
	long first = serve_calls("a", "ramp"), second = serve_calls("b", "some 40");

	must("curl -sf --noproxy '*' http://127.0.0.1:%ld/metrics >page && promtool check metrics "
	     "<page",
	     first);
	assert_contains(read_file("page"), "funcstat_calls_total{function=\"touch \\\"3\\\"\",");
	must("echo '{ scrape_configs: [{ job_name: f, scrape_interval: 1s, static_configs: [{ "
	     "targets: [\"127.0.0.1:%ld\", \"127.0.0.1:%ld\"] }] }] }' >config",
	     first, second);
	start("prometheus --config.file=config --storage.tsdb.path=data "
	      "--web.listen-address=127.0.0.1:0 2>log");
	await("grep -o 'Listening on.*127.0.0.1:[0-9]*' log");
	long port = strtol(strrchr(out, ':') + 1, NULL, 10);

	await("promtool query instant http://127.0.0.1:%ld 'sum(up) == 2' | grep '=> 2'", port);
	assert_true(ask(port, "sum(funcstat_calls_total{function=\"touch_some\"})") == 220);
	assert_true(ask(port,
			"sum(funcstat_call_duration_seconds_count{function=~\"touch .*\"})") == 80);
	assert_int_equal(ask(port, "sum(funcstat_call_events_sum{function=\"touch_some\"})"),
			 20100 + 800);
	/* Of 1 to 200 and twenty of 40, the 110th is 90. */
	double median = ask(port, "histogram_quantile(0.5, sum by (le) "
				  "(funcstat_call_events_bucket{function=\"touch_some\"}))");

	assert_true(median > 89.99 && median < 90.01);
}

TEST(a_stalled_client_holds_nothing_up_and_nothing_can_be_written)
{
	need_host();
	long port = serve(
		"a", "-e time ./plain:leaf -- sh -c 'AWAIT=go ./plain 300; touch done; sleep 600'");
	struct sockaddr_in address = { AF_INET, htons(port), { htonl(INADDR_LOOPBACK) } };
	const char *requests[] = { "GET /metr", "GET /metrics HTTP/1.1\r\nHost: a\r\n\r\n" };
	char *curl = text("curl -s --noproxy '*' -w %%{http_code} http://127.0.0.1:%ld", port);
	int clients[2];

	/* One never ends its request, and the other never reads its many answers. */
	for (int i = 0; i < 2; i++) {
		clients[i] = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
		assert_int_equal(connect(clients[i], (struct sockaddr *)&address, sizeof(address)),
				 0);
		for (int n = 0; n < 1 + i * 1000; n++)
			send(clients[i], requests[i], strlen(requests[i]),
			     MSG_DONTWAIT | MSG_NOSIGNAL);
	}
	must("touch go");
	await("test -e done");
	await("%s/metrics | grep '^funcstat_calls_total.*} 300$'", curl);
	must("%1$s/metrics -X POST -d x; %1$s/other", curl);
	assert_contains(out, "\n405");
	assert_contains(out, "\n404");
	refuses(1, "Address already in use", text("serve --listen %ld leaf -- ./plain", port));
	refuses(1, "takes PORT or HOST:PORT", "serve --listen 99999 leaf -- ./plain");
	close(clients[0]);
	close(clients[1]);
}

TEST(clients_of_one_second_share_a_page)
{
	need_host();
	long port = serve("a", "-e time ./plain:leaf -- ./plain slowly");
	int64_t began = now();

	/* Each page has its own length of the run. */
	must("curl -s --noproxy '*' 'http://127.0.0.1:%ld/metrics?[1-200]' | grep "
	     "^funcstat_observed | "
	     "tee all | sort -u | wc -l",
	     port);
	assert_in_range(strtol(out, NULL, 10), 1, 1 + (now() - began) / 1000000000);
	must("test $(wc -l <all) = 200");
}

TEST(labels_and_a_minimum_reach_the_metrics)
{
	need_host();
	long port = serve(
		"a", "-e faults --min faults=151 --by process,cpu ./faults:touch_some -- sh -c "
		     "'taskset 1 ./faults ramp; sleep 600'");

	await("curl -s --noproxy '*' http://127.0.0.1:%ld/metrics | tee page | grep "
	      "'^funcstat_calls_total{.*,process=\"faults [0-9]*\",cpu=\"0\"} 50$'",
	      port);
	must("promtool check metrics <page");
}

TEST(hooks_are_served_while_the_command_runs)
{
	need_host();
	long port =
		serve("a", "--hook --by thread ./plain:leaf -- sh -c './plain 100 2; sleep 600'");

	await("curl -s --noproxy '*' http://127.0.0.1:%ld/metrics | "
	      "grep -cE '^funcstat_calls_total.*thread=.*} (100|200)$' | grep -x 2",
	      port);
}

TEST(values_are_labels_for_prometheus)
{
	need_host();
	long port = serve(
		"s",
		"./given-O2:handle --by 'str(note),log2(request->id),request->id,(request->id)' -- "
		"sh -c './given-O2; touch done; sleep 600'");

	await("test -e done");
	must("curl -sf --noproxy '*' http://127.0.0.1:%ld/metrics >page && promtool check metrics "
	     "<page",
	     port);
	assert_contains(
		read_file("page"),
		",str_note=\"a "
		"\\\"note\\\"\\\\x0a\\\\x1b<b>\",log2_request_id=\"8\",key3=\"8\",key4=\"8\"} 1\n");
}

TEST(no_counter_falls_when_a_fiber_returns)
{
	need_host();
	long port = serve("s", "-e time ./sleeper:doze -- ./sleeper");
	const char *scrape = "curl -sf --noproxy '*' http://127.0.0.1:%ld/metrics | sed "
			     "'s/function.*sleeper\",*//' >page && grep -F '%s' page";

	await(scrape, port, "{reason=\"unwound\"} 1");
	must("touch wake");
	await(scrape, port, "funcstat_resumed_calls_total{} 1");
	assert_contains(read_file("page"), "{reason=\"unwound\"} 1\n");
	assert_contains(read_file("page"), "funcstat_calls_total{} 2\n");
}

static void await_metric(long port, const char *name, int value)
{
	await("curl -sf --noproxy '*' http://127.0.0.1:%ld/metrics | tee page | grep '^%s.* %d$'",
	      port, name, value);
}

/* In each step the command waits for the file "step", which is made once the probes are in. */
TEST(a_deployment_is_followed_by_its_path)
{
	need_host();
	must("mkdir 1 2; cp plain 1/app; ln -s 1 current; mkfifo step; gcc -w -O0 -D_GNU_SOURCE -o "
	     "2/app $SOURCE/tests/workloads/plain.c");
	long port = serve("s", "-e time current/app:leaf -- sh -c 'while read n; do "
			       "current/app $n; done <>step'");
	const char *deployments[] = { "ln -sfn 2 current", "cp plain new && mv new 2/app",
				      ("cat 2/app >old && gcc -w -Os -D_GNU_SOURCE -o new "
				       "$SOURCE/tests/workloads/plain.c && cat new >2/app") };

	must("echo 1 >step");
	await_metric(port, "funcstat_calls_total", 1);
	for (int i = 0, calls = 1; i < 3; i++) {
		must("%s", deployments[i]);
		await_metric(port, "funcstat_reattachments_total", i + 1);
		must("echo %d >step", 10 << i);
		await_metric(port, "funcstat_calls_total", calls += 10 << i);
	}
	must("promtool check metrics <page && test $(grep -c ^funcstat_calls_total page) = 1");
	assert_contains(read_file("page"), ",figure=\"p99\"} 0\n");
}
