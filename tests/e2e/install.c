/* What is installed, and who may run it. */
#include <linux/capability.h>

#include "e2e/e2e.h"

#define MAKE "MAKEFLAGS= make -s -C $SOURCE OUT=$(realpath --relative-to=$SOURCE $STAGE/..) "
#define PRELUDE "PATH=$STAGE/bin:$PATH; "

TEST(install_and_uninstall_keep_to_their_folder)
{
	need_host();
	must(MAKE "install DESTDIR=\"$PWD/a root\" PREFIX=/opt/f");
	must("'a root/opt/f/bin/funcstat' --version; cat 'a root/opt/f/lib/pkgconfig/funcstat.pc'");
	assert_contains(out, "funcstat 0.");
	assert_contains(out, "\nprefix=/opt/f\n");
	must(MAKE "uninstall DESTDIR=\"$PWD/a root\" PREFIX=/opt/f && find 'a root' ! -type d");
	assert_string_equal(out, "");
}

TEST(the_package_runs_outside_the_checkout)
{
	need_host();
	must(MAKE
	     "deb DEB=$PWD/deb DEB_FILE=$PWD/f.deb && dpkg -x f.deb root && dpkg -f f.deb Depends");
	assert_contains(out, "libbpf1");
	must("root/usr/bin/funcstat stat --json -e time leaf -- ./plain");
	assert_calls(row(parse_report(out), "leaf"), 100, 100);
}

static char *complete_in_bash(const char *line)
{
	must(PRELUDE "bash -c '. $STAGE/share/bash-completion/completions/funcstat; COMP_LINE=$0; "
		     "COMP_POINT=${#0}; _funcstat; printf \"%%s\\n\" \"${COMPREPLY[@]}\"' "
		     "'funcstat %s' | sort",
	     line);
	return out;
}

/* In a real terminal, with the matches written to a file as zsh adds them. */
static char *complete_in_zsh(const char *line)
{
	static int turn;
	char *tmux = text("tmux -S socket%d -f /dev/null", turn++);
	FILE *setup = fopen(".zshrc", "w");

	fputs("fpath=($STAGE/share/zsh/site-functions $fpath); autoload compinit; compinit -u\n"
	      "compadd() {\n local -a matched\n builtin compadd -O matched \"$@\"\n print -rl -- "
	      "$matched >>matches; builtin compadd \"$@\"\n}\n"
	      "finish() { touch finished; exit }; zle -N finish; bindkey '^B' finish\n"
	      "zle-line-init() touch prompt; zle -N zle-line-init\n",
	      setup);
	fclose(setup);
	unlink("matches");
	must(PRELUDE "rm -f finished prompt; ZDOTDIR=$PWD %s new-session -d -x 200 -y 200 'zsh -d'",
	     tmux);
	await("test -e prompt");
	must("%s send-keys 'funcstat %s' Tab C-b", tmux, line);
	await("test -e finished");
	must("grep . matches | sort -u");
	return out;
}

TEST(help_man_page_and_completion_agree)
{
	need_host();
	must("funcstat --help | sed -n '/^Commands:/,/^$/s/^  \\([a-z]*\\) .*/\\1/p' | sort");
	char *commands = out, *all = "";

	assert_string_equal(complete_in_bash(""), commands);
	assert_string_equal(complete_in_zsh(""), commands);
	must("MANWIDTH=1000 man --warnings -E ascii -l $STAGE/share/man/man1/funcstat.1 >manual && "
	     "sed -n '/^COMMANDS/,/^[A-Z]/s/^ \\{5,7\\}\\([a-z][a-z]*\\).*/\\1/p' manual | sort");
	assert_string_equal(err, "");
	assert_string_equal(out, commands);
	for (char *command; (command = strsep(&commands, "\n")) && *command;) {
		must("funcstat %s --help | sed -n '/^Options/,$s/^ .... \\(--[a-z-]*\\).*/\\1/p' | "
		     "sort",
		     command);
		char *options = out;

		assert_contains(options, "--help\n");
		assert_string_equal(complete_in_bash(text("%s --", command)), options);
		assert_string_equal(complete_in_zsh(text("%s --", command)), options);
		all = text("%s%s", all, options);
	}
	must("echo '%s' | grep . | sort -u", all);
	all = out;
	must("sed -n '/^OPTIONS/,/^[A-Z]/s/^ \\{5,7\\}\\(-., \\)\\?\\(--[a-z-]*\\).*/\\2/p' manual "
	     "| sort");
	assert_string_equal(out, all);
}

TEST(completion_knows_events_and_functions)
{
	need_host();
	assert_string_equal(complete_in_bash("stat -e time,page-f"), "time,page-faults\n");
	assert_string_equal(complete_in_zsh("stat -e time,page-f"), "page-faults\n");
	assert_string_equal(complete_in_bash("hist --raw ./plain:from_"),
			    "from_left\nfrom_right\n");
	assert_string_equal(complete_in_zsh("hist --raw ./plain:from_"), "from_left\nfrom_right\n");
	assert_string_equal(complete_in_bash(text("top -p %d own_ret", start_waiting("./plain"))),
			    "own_return_address\n");
}

TEST(the_command_runs_as_another_user)
{
	if (getenv("FUNCSTAT_GUEST"))
		must("mkdir -p /etc; echo nobody:x:65534:65534::/nonexistent:/bin/sh >/etc/passwd");
	must("mkdir own; cp plain regions own; chmod 755 . own own/*");
	json_object *run = measure("--user nobody -e faults:u own/plain:leaf region:outer -- sh -c "
				   "'id -u; id -G; echo $HOME; own/plain; own/regions'");

	assert_string_equal(out, "65534\n65534\n/nonexistent\n");
	assert_calls(row(run, "leaf"), 100, 100);
	assert_calls(row(run, "outer"), 20, 20);
	refuses(1, "no user named 'no-one'", "stat --user no-one leaf -- ./plain");
}

#define BIT(capability) (1UL << CAP_##capability)

static int run_with(unsigned long capabilities, const char *arguments)
{
	return sh("./with_capabilities %lx funcstat stat --json -e faults %s", capabilities,
		  arguments);
}

static pid_t start_target_at_paranoia(int level)
{
	need_guest();
	must("chmod 755 .; echo %d >/proc/sys/kernel/perf_event_paranoid", level);
	pid_t target = start("./plain slowly >/dev/null");

	await("grep -q plain /proc/%d/comm", target);
	return target;
}

/* As Debian sets it up. This is the systemd unit's set. */
TEST(one_capability_stands_in_for_root_and_no_other_does)
{
	char *by_pid = text("-n 5 leaf -p %d", start_target_at_paranoia(3));

	assert_int_equal(run_with(BIT(SYS_ADMIN), "leaf k:vfs_write -- ./plain"), 0);
	assert_calls(row(parse_report(out), "leaf"), 100, 100);
	assert_int_equal(run_with(BIT(SYS_ADMIN), "-n 5 ./plain:leaf"), 0);
	assert_calls(row(parse_report(out), "leaf"), 5, 5);
	assert_int_equal(run_with(BIT(SYS_ADMIN), by_pid), 1);
	assert_contains(err, "no permission");
	assert_int_equal(run_with(BIT(SYS_ADMIN) | BIT(SYS_PTRACE), by_pid), 0);
	assert_calls(row(parse_report(out), "leaf"), 5, 5);
	assert_int_equal(run_with(BIT(CHECKPOINT_RESTORE) * 2 - 1 - BIT(SYS_ADMIN), by_pid), 1);
	assert_contains(err, "kernel.perf_event_paranoid");
}

TEST(narrower_capabilities_do_where_the_kernel_allows)
{
	char *by_pid = text("-n 5 leaf -p %d", start_target_at_paranoia(2));
	unsigned long narrow = BIT(BPF) | BIT(PERFMON);

	assert_int_equal(run_with(narrow, "k:vfs_write -- ./syscalls 9"), 0);
	assert_calls(row(parse_report(out), "vfs_write"), 9, 9);
	assert_int_equal(run_with(BIT(BPF), "k:vfs_write -d 1"), 1);
	assert_int_equal(run_with(BIT(PERFMON), "k:vfs_write -d 1"), 1);
	if (!has("uprobe-multi")) {
		assert_int_equal(run_with(narrow | BIT(SYS_PTRACE), by_pid), 1);
		assert_contains(err, "no permission");
		return;
	}
	assert_int_equal(run_with(narrow | BIT(SYS_PTRACE), by_pid), 0);
	assert_calls(row(parse_report(out), "leaf"), 5, 5);
}
