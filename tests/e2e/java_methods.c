/* Java's methods by name. */
#include "e2e/agents.h"

#define SHOP "org.shop.Shop"
#define JAVA_21 "$SERVERS/../trixie/usr/lib/jvm/java-21-*/bin/java"

static void open_shop(const char *release)
{
	need_host();
	must("javac --release %s -d . $SOURCE/tests/workloads/Shop.java && chmod 777 .", release);
}

static void assert_shop(json_object *run)
{
	assert_calls(row(run, SHOP ".checkout"), 100, 100);
	assert_calls(row(run, SHOP "$Late.price"), 200, 200);
	assert_calls(row(run, SHOP ".refuse"), 100, 100);
}

TEST(java_methods_are_measured_with_no_root_and_their_mistakes_explained)
{
	open_shop("11");
	must("java " SHOP " shop");
	char *plain = text("%s", out);

	must("cp $(which funcstat) . && " NOBODY
	     "./funcstat stat --tree --json -o run.json 'java:org.shop.*' -- java -Xcheck:jni " SHOP
	     " shop");
	assert_string_equal(out, plain);
	json_object *run = parse_report(read_file("run.json"));

	assert_shop(run);
	assert_calls(node(run, SHOP ".main;" SHOP ".shop;" SHOP ".checkout;" SHOP ".save"), 100,
		     100);
	assert_slow_checkout(
		trace("--min 90ms java:" SHOP
		      ".checkout --inside 'java:*.price' --inside 'java:*.save' -- java " SHOP
		      " shop"),
		SHOP "$Late.price", SHOP ".save");
	assert_explained("java:" SHOP ".checkout --inside 'java:*.save' -- java " SHOP " shop",
			 "blocked in " SHOP ".save, called from " SHOP ".checkout");
	must("funcstat top --batch java:" SHOP ".save -- java " SHOP " shop");
	assert_contains(out, SHOP ".save");
	must("funcstat compare -r 2 java:" SHOP ".refuse --old 'java " SHOP
	     " shop' --new 'java -Xint " SHOP " shop'");
	assert_contains(out, SHOP ".refuse");
	must("funcstat list 'java:*.p*e' -- java " SHOP " shop");
	assert_string_equal(out, "java:" SHOP "$Late.price\njava:" SHOP ".pause\n");
	refuses(1,
		"no method of " SHOP " matches 'java:" SHOP ".chekout'. Did you mean " SHOP
		".checkout?",
		"stat java:" SHOP ".chekout -- java " SHOP " shop >/dev/null");
	refuses(1, "Did you mean " SHOP ".save?",
		"stat java:org.shop.Shpo.save -- java " SHOP " shop >/dev/null");
	refuses(1, "In Java, name a method as in java:", "stat checkout -- java " SHOP " shop");
}

/* The JVM logs each time that a class is replaced. */
static void await_replacements(int count)
{
	await("test $(grep -c 'name=" SHOP ",' replaced) = %d", count);
}

TEST(a_running_jvm_is_entered_and_restored_also_in_a_container_and_after_a_kill)
{
	open_shop("11");
	must("java " SHOP " shop");
	/* The JVM forgets the file of a frame that was running as its class was replaced. */
	char *plain = text("%.*s", (int)(strstr(out, SHOP ".main") - out), out);

	EACH_OF (java, "java", IN_CONTAINER JAVA_21) {
		must("rm -f ready started again go");
		pid_t target = start("env AWAIT=go %s -Xlog:redefine+class+load:replaced " SHOP
				     " twice >printed 2>warned",
				     *java);

		await("test -e started && rm started");
		pid_t jvm = **java == 'j' ? target : only_child(target),
		      funcstat = start(
			      "funcstat stat java:" SHOP ".refuse -p %d --ready-file ready", jvm);

		await("test -e ready && rm ready");
		refuses(1, "another funcstat is measuring it",
			text("stat java:" SHOP ".save -p %d", jvm));
		kill(funcstat, SIGKILL);
		finish(funcstat);
		await_replacements(2);
		await("! grep -q funcstat-regions /proc/%d/maps", jvm);
		funcstat = start_funcstat("'java:org.shop.*'", jvm);
		await("touch go && test -e started");
		assert_shop(stop_funcstat(funcstat));
		await_replacements(4);
		must("touch again");
		assert_int_equal(finish(target), 0);
		char *printed = read_file("printed");

		assert_contains(printed, text("\n%s", plain));
		assert_memory_equal(printed, plain, strlen(plain));
	}
}

TEST(a_jvm_that_forbids_it_is_not_signalled)
{
	open_shop("11");
	pid_t target = start_waiting("java -XX:+DisableAttachMechanism " SHOP " shop >printed");

	refuses(1, "It can still be measured as a command",
		text("stat java:" SHOP ".save -p %d", target));
	must("touch ready");
	assert_int_equal(finish(target), 0);
	assert_lacks(read_file("printed"), "thread dump");
}

TEST(a_virtual_thread_keeps_its_calls_and_is_not_charged_for_others)
{
	open_shop("11");
	json_object *run = measure("--tree -e task-clock java:" SHOP ".doze java:" SHOP
				   ".save java:" SHOP ".burn -- " JAVA_21 " " SHOP " virtual"),
		    *doze = row(run, SHOP ".doze");

	assert_calls(doze, 20, 20);
	assert_calls(node(run, SHOP ".doze;" SHOP ".save"), 40, 40);
	assert_calls(node(run, SHOP ".burn"), 4, 4);
	assert_true(number(doze, "events/time/min") >= 99000000);
	assert_int_equal(number(doze, "events/task-clock/count"), 20);
	assert_true(number(doze, "events/task-clock/p50") <
		    number(row(run, SHOP ".burn"), "events/task-clock/p50") / 4);
	json_object *rows = trace("java:" SHOP ".doze --inside java:" SHOP ".save -- " JAVA_21
				  " " SHOP " virtual");

	for (int i = 0; i < 20; i++)
		assert_int_equal(json_object_array_length(at(rows, text("%d/calls", i))), 2);
}

/* The server's own class is in a module of the JDK. */
TEST(a_java_server_has_the_requests_of_its_access_log)
{
	open_shop("11");
	int port = free_port(), metrics = free_port();
	char *get = text("curl --noproxy '*' -sf 'http://127.0.0.1:%d/buy", port);
	pid_t server = start("java " SHOP " serve %d >access", port);

	await("%s/1'", get);
	pid_t funcstat = start_funcstat(
		"java:" SHOP ".checkout 'java:sun.net.httpserver.ExchangeImpl.sendResponseHeaders'",
		server);

	must("%s/[0-199]' && %s/1'", get, get);
	json_object *run = stop_funcstat(funcstat), *checkout = row(run, SHOP ".checkout");

	assert_calls(checkout, 201, 201);
	assert_int_equal(
		number(row(run, "sun.net.httpserver.ExchangeImpl.sendResponseHeaders"), "calls"),
		201);
	must("tail -n +2 access | awk '{ n++ } $2 > most { most = $2 } END { print most, n }'");
	assert_contains(out, " 201\n");
	assert_in_range(number(checkout, "events/time/max"), 99000000, strtol(out, NULL, 10));
	must("rm ready");
	start("funcstat serve java:" SHOP ".checkout --listen %d -p %d --ready-file ready", metrics,
	      server);
	await("test -e ready");
	must("%s/[1-7]' && curl --noproxy '*' -s 127.0.0.1:%d/metrics | grep "
	     "'calls_total.*checkout'",
	     get, metrics);
	assert_contains(out, "} 7\n");
}
