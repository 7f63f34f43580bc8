/* Python's functions by name, in Debian 12's Python 3.11 and Debian 13's 3.13. */
#include "e2e/agents.h"

#define OLD "$SERVERS/../bookworm/usr/bin/python3"
#define NEW "$SERVERS/../trixie/usr/bin/python3"
#define EACH_PYTHON(python) EACH_OF (python, OLD, NEW)

static void open_shop(void)
{
	need_host();
	must("cp $SOURCE/tests/workloads/shop.py . && chmod 777 .");
}

static void assert_shops(json_object *run, int count)
{
	assert_calls(row(run, "shop.Cart.checkout"), 100 * count, 100 * count);
	assert_calls(row(run, "shop.price"), 200 * count, 200 * count);
	assert_calls(row(run, "shop.refuse"), 100 * count, 100 * count);
	assert_calls(row(run, "shop.items"), 3 * count, 3 * count);
	assert_calls(row(run, "shop.deliver"), 2 * count, 2 * count);
}

TEST(python_functions_are_measured_in_threads_children_and_late_modules)
{
	open_shop();
	EACH_PYTHON(python)
	{
		must("%s shop.py everywhere", *python);
		char *plain = text("%s", out);
		json_object *run = measure("--tree 'py:shop.*' py:colorsys.rgb_to_hsv -- %s -I -X "
					   "dev shop.py everywhere",
					   *python);

		assert_string_equal(out, plain);
		assert_shops(run, 3);
		assert_calls(row(run, "colorsys.rgb_to_hsv"), 1, 1);
		assert_calls(node(run, "shop.shop;shop.Cart.checkout;shop.save"), 200, 200);
		assert_contains(err, "each resume of a generator or a coroutine is a call");
		assert_int_equal(!strstr(err, "all of the program is slowed"),
				 !strstr(*python, "bookworm"));
	}
}

TEST(python_needs_no_root_and_goes_with_counters_and_filters)
{
	open_shop();
	must("cp $(which funcstat) . && " NOBODY
	     "./funcstat hist py:__main__.save --min 90ms -- /usr/bin/python3 -S shop.py shop");
	assert_contains(out, "__main__.save: 1 call");
	json_object *save =
		row(measure("-e task-clock py:shop.save --skip 99 -- " NEW " shop.py shop"),
		    "shop.save");

	assert_calls(save, 1, 1);
	assert_true(number(save, "events/task-clock/sum") < number(save, "events/time/sum") / 2);
	assert_calls(row(measure("py:shop.save -D 1000s -- " NEW " shop.py shop"), "shop.save"), 0,
		     0);
	must("funcstat top --batch py:shop.save -- " NEW " shop.py shop");
	assert_contains(out, "shop.save");
	must("funcstat compare -r 2 py:shop.price --old \"" OLD " shop.py shop\" --new \"" NEW
	     " shop.py shop\"");
	assert_contains(out, "shop.price");
}

static int64_t instructions_of(json_object *run, const char *name)
{
	return number(row(run, name), "events/instructions:u/p50");
}

/* With its way to the agent, the empty function takes hundreds of instructions. */
ARM64_TEST(counters_leave_out_the_way_to_an_agent)
{
	need(has_exact_pmu(), "an exact PMU");
	const char *events = "-e instructions:u", *python = "python3 -S nests.py";
	int64_t raw = instructions_of(measure("%s --raw py:nests.empty -- %s", events, python),
				      "nests.empty"),
		alone = instructions_of(measure("%s py:nests.outer -- %s", events, python),
					"nests.outer");
	json_object *runs[] = { measure("%s 'py:nests.*' -- %s", events, python),
				measure("%s 'py:nests.*' -p %d --ready-file ready", events,
					start_waiting("%s", python)) };

	for (size_t i = 0; i < 2; i++) {
		assert_calls(row(runs[i], "nests.leaf"), 5000, 5000);
		assert_in_range(instructions_of(runs[i], "nests.empty"), 0, raw / 5);
		assert_in_range(instructions_of(runs[i], "nests.outer"), alone * 3 / 4,
				alone * 5 / 4);
	}
}

/* Under 3.11 that is so too if the calls inside are not measured. */
TEST(a_function_with_many_calls_inside_has_their_noise)
{
	need_host();
	json_object *run = measure("'py:nests.*' -- " NEW " nests.py");
	int64_t of_leaf = number(row(run, "nests.leaf"), "events/time/noise_below");

	assert_true(number(row(run, "nests.outer"), "events/time/noise_below") > 10 * of_leaf);
	json_object *outer = row(measure("py:nests.outer -- " OLD " nests.py"), "nests.outer");

	assert_true(number(outer, "events/time/noise_below") >
		    20 * number(outer, "events/time/floor"));
}

TEST(python_has_trees_of_slow_calls_and_explanations)
{
	open_shop();
	EACH_PYTHON(python)
	{
		assert_slow_checkout(trace("--min 90ms py:shop.Cart.checkout --inside "
					   "py:shop.price --inside py:shop.save -- %s shop.py shop",
					   *python),
				     "shop.price", "shop.save");
		assert_explained(
			text("py:shop.Cart.checkout --inside 'py:shop.*' -- %s shop.py shop",
			     *python),
			"blocked in shop.save, called from shop.Cart.checkout");
	}
}

TEST(python_names_are_listed_and_mistakes_explained)
{
	open_shop();
	must("funcstat list 'py:shop.s[ae]*' py:json.dumps -- " NEW " shop.py shop");
	assert_string_equal(
		out, "py:json.dumps\npy:shop.save\npy:shop.serve\npy:shop.serve.<locals>.buy\n");
	refuses(1, "Did you mean shop.Cart.checkout?",
		"stat py:shop.Cart.chekout -- " OLD " shop.py shop >/dev/null");
	refuses(1, "In Python, name a function as in py:", "stat checkout -- " NEW " shop.py shop");
	refuses(1, "started no Python interpreter", "stat py:shop.save -- true");
	refuses(2, "only one of java:, py: and region:", "stat py:a java:b -- true");
	pid_t target = start_waiting(NEW " shop.py shop");

	must("funcstat list 'py:*.price' -p %d", target);
	assert_string_equal(out, "py:shop.price\n");
	refuses(1, "no function of shop matches 'py:shop.prize'. Did you mean shop.price",
		text("stat py:shop.prize -p %d", target));
	refuses(1, "asyncio.runners.run?", text("stat py:asyncio.run -p %d -d 0.1", target));
	refuses(1, "is no JVM", text("stat java:a.b -p %d", target));
}

static void measure_running(const char *command, bool contained)
{
	must("rm -f ready started");
	pid_t target = start_waiting("%s shop.py shop >printed", command),
	      python = contained ? only_child(target) : target;
	json_object *run = measure("--by pid 'py:shop.*' -p %d --ready-file ready", python);

	assert_int_equal(finish(target), 0);
	assert_shops(run, 1);
	assert_int_equal(number(row(run, "shop.price"), "pid"), python);
	assert_contains(read_file("printed"), "ValueError: 99");
}

TEST(a_running_python_is_entered_also_in_a_container)
{
	open_shop();
	measure_running(OLD, false);
	measure_running(IN_CONTAINER NEW, true);
	measure_running("env RENUMBER=1 " NEW, false);
	measure_running(NOBODY "/usr/bin/python3", false);
}

static bool has_arena(pid_t pid)
{
	return strstr(read_file(text("/proc/%d/maps", pid)), "funcstat-regions");
}

TEST(a_busy_python_runs_on_as_it_was_after_each_run_and_after_a_kill)
{
	open_shop();
	EACH_PYTHON(python)
	{
		EACH_OF (mode, "spin", "joined") {
			must("rm -f ready started stop");
			pid_t target = start("%s shop.py %s >printed", *python, *mode);

			await("test -e started");
			pid_t funcstat =
				start("funcstat stat py:shop.price -p %d --ready-file ready 2>said",
				      target);

			await("test -e ready");
			assert_true(has_arena(target));
			refuses(1, "another funcstat is measuring it",
				text("stat py:shop.price -p %d", target));
			kill(funcstat, SIGKILL);
			finish(funcstat);
			await("! grep -q funcstat-regions /proc/%d/maps", target);
			assert_true(number(row(measure("'py:shop.wrapped*' -p %d -n 1000", target),
					       "shop.wrapped.<locals>.wrapper"),
					   "measured") == 1000);
			await("! grep -q funcstat-regions /proc/%d/maps", target);
			must("touch stop");
			assert_int_equal(finish(target), 0);
			assert_string_equal(read_file("printed"), "False 0 0.005\n");
		}
	}
}

TEST(python_goes_with_a_delay_and_with_serve)
{
	open_shop();
	int port = free_port();
	assert_int_equal(
		sh("funcstat stat --json -o run.json -D 300ms -n 1000 py:shop.price -- " NEW
		   " shop.py spin"),
		128 + SIGTERM);
	assert_int_equal(number(row(parse_report(read_file("run.json")), "shop.price"), "measured"),
			 1000);
	must("rm -f started");
	pid_t target = start("env AWAIT=go " NEW " shop.py stay >printed");

	await("test -e started");
	start("funcstat serve py:shop.price --listen %d -p %d --ready-file ready", port, target);
	await("test -e ready");
	must("touch go");
	await("curl --noproxy '*' -s 127.0.0.1:%d/metrics | grep 'calls_total.*shop.price.* 200$'",
	      port);
}

/* The first to begin sleeps for 50 ms and ends first. Paired by name alone, it would take none. */
TEST(greenlets_are_not_taken_for_each_other)
{
	open_shop();
	EACH_PYTHON(python)
	{
		json_object *visit = row(measure("'py:*.visit' -- %s shop.py switch", *python),
					 "shop.switch.<locals>.visit");

		assert_calls(visit, 2, 1);
		assert_true(number(visit, "events/time/min") >= 49000000);
	}
}

static int64_t logged(void)
{
	must("grep -c '^/buy' access || true");
	return strtol(out, NULL, 10);
}

TEST(gunicorns_workers_have_the_requests_of_its_access_log)
{
	open_shop();
	EACH_PYTHON(python)
	{
		int port = free_port();
		char *get = text("curl --noproxy '*' -s 'http://127.0.0.1:%d/buy", port);
		pid_t master = start("%s -m gunicorn -w 2 --threads %d --max-requests 70 -b "
				     "127.0.0.1:%d --access-logfile access "
				     "--access-logformat '%%(U)s %%(D)s' 'shop:serve()' 2>log",
				     *python, strstr(*python, "trixie") ? 1 : 3, port);

		await("%s/1' | grep thanks && test $(wc -w </proc/%d/task/%d/children) = 2", get,
		      master, master);
		await("test -s access");
		pid_t funcstat = start_funcstat("--inherit 'py:shop.*.buy' py:shop.save", master);
		int64_t before = logged();

		/* Workers are replaced meanwhile. */
		must("for i in $(seq 0 199); do until %s/'$i | grep -q thanks; do :; done; done",
		     get);
		await("test $(grep -c ^/buy access) -ge %ld", before + 200);
		json_object *run = stop_funcstat(funcstat),
			    *buy = row(run, "shop.serve.<locals>.buy");

		assert_calls(buy, logged() - before, logged() - before);
		must("awk '$2 > most { most = $2 } END { print most }' access");
		assert_in_range(number(buy, "events/time/max"), 99000000,
				1000 * strtol(out, NULL, 10));
		must("%s/1' | grep thanks", get);
		kill(master, SIGINT);
		finish(master);
		must("rm access ready && ! grep -i 'traceback\\|warn' log");
	}
}
