#!/usr/bin/env bash
# Usage: survive.sh [NAME...]
# Runs Debian's programs with every function of theirs and of their libraries hooked. Each has to
# give the same output and status as alone, and to have had calls measured. Each runs
# once with all calls timed, and once with a budget.
set -euo pipefail

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
seq 20000 | awk '{ print $1 * 7919 % 10007, "line", $1 }' >lines
echo '#include <stdio.h>
int main(void) { int n = 0; for (int i = 0; i < 9; i++) n += printf("%d", i); return n; }' >a.c
echo 'let rec depth n = 1 + depth (n + 1)
let () = try print_int (depth 0) with Stack_overflow -> print_endline "caught"' >deep.ml
echo 'class A { static int deeper(int n) { return deeper(n + 1) + 1; }
public static void main(String[] words) {
System.out.println(java.util.stream.IntStream.range(0, 300000).parallel().mapToObj(i -> "a" + i).distinct().count());
try { deeper(0); } catch (StackOverflowError e) { System.out.println("caught"); } } }' >A.java

# The name, the file whose functions are hooked if it is not that program, and the job.
jobs() {
	cat <<'END'
bash||bash -c 'f() { (($1 < 2)) && echo $1 || echo $(($(f $(($1 - 1))) + 1)); }; f 20; trap "echo bye" EXIT; ulimit -v 200000; x=$(seq 9999); echo ${#x}; exit 3'
perl||perl -e 'my %h; $h{$_ % 97} .= $_ for 1..30000; eval { die "x\n" }; print $@, length(join "", sort values %h), "\n"; fork or exit; wait'
git||sh -c 'rm -rf r; git init -q r; cp lines r; cd r; git add .; git write-tree; sed -i /7/d lines; git diff --stat'
jq||jq -nc '[range(5000) | {a: (. % 7), b: tostring}] | group_by(.a) | map(length)'
xz||sh -c 'xz -T2 --block-size=64k <lines | xz -d | cksum'
node||node -e 'let n = 0; for (let i = 0; i < 2e5; i++) n += JSON.stringify([i]).length + ("a" + i).length; try { (function f() { f() })() } catch (e) { console.log(n, e.name) }'
ruby||ruby -e 'f = Fiber.new { 3.times { |i| Fiber.yield i } }; p [f.resume, f.resume], 4.times.map { |i| Thread.new { (1..9999).sum { |x| x * i } } }.map(&:value); def d = d; begin; d; rescue SystemStackError; p 1; end'
php||php -r '$f = new Fiber(function () { echo Fiber::suspend(1); }); $f->start(); $f->resume(2); echo md5(preg_replace("/(\d)\\1/", "x", file_get_contents("lines")));'
java|$(dirname $(realpath $(command -v java)))/../lib/server/libjvm.so|java A.java
gdb||gdb -batch -ex 'python print(6 * 7)' -ex 'break exit' -ex run -ex 'print 1 + 1' -ex 'print nothing' --args /bin/true
cc1|$(gcc -print-prog-name=cc1)|gcc -O2 -S -o - a.c
ocaml|$(command -v ocamlrun)|ocaml deep.ml
ocamlopt|libc|sh -c 'ocamlopt -o deep deep.ml && ./deep'
ffmpeg||ffmpeg -v error -f lavfi -i testsrc=d=1:s=160x120 -c:v libx264 -threads 2 -f framemd5 -
mariadbd||sh -c 'rm -rf db; mkdir db; echo "create database d; use d; create table t(a int primary key, b text); insert into t select seq, md5(seq) from seq_1_to_3000; select count(*), max(b) from t into outfile \"$PWD/db/out\";" | tr ";" "\n" | sed "s/.$/&;/" | mariadbd --no-defaults --bootstrap --user=$(id -un) --datadir=$PWD/db --lc-messages-dir=/usr/share/mysql 2>/dev/null; cat db/out'
python3|/usr/bin/python3|/usr/bin/python3 -c 'import asyncio, ctypes, multiprocessing as m; print(sum(m.Pool(2).map(abs, range(9999))), asyncio.run(asyncio.sleep(0, 1)), ctypes.CDLL(None).abs(-2))'
lua5.4||lua5.4 -e 'local c = coroutine.wrap(function() for i = 1, 3 do coroutine.yield(i) end end) print(c(), c(), pcall(error, "x"), #string.rep("ab", 9999):gsub("a", "cc"))'
luajit||luajit -e 'local s = 0 for i = 1, 3e6 do s = s + i % 7 end print(s, pcall(error, "x"))'
guile||guile -c '(display (call/cc (lambda (k) (let loop ((i 0) (l (list))) (if (> i 300000) (k (length l)) (loop (+ i 1) (cons i l)))))))'
tclsh||sh -c 'echo "coroutine c apply {{} {yield 1; return 2}}; puts [c]; puts [expr {3**200}]" | tclsh'
sbcl||sbcl --noinform --non-interactive --eval '(print (length (loop for i below 500000 collect (make-array 4))))'
gawk||gawk '{ n[$1 % 13] += length($0) } END { for (i = 0; i < 13; i++) print n[i] }' lines
sqlite3||sqlite3 :memory: 'with recursive n(i) as (select 1 union all select i + 1 from n where i < 9999) select count(distinct hex(i % 77)) from n'
openssl||openssl enc -aes-256-ctr -K 01 -iv 02 -a -in lines
zstd||sh -c 'zstd -T2 -9 <lines | zstd -d | cksum'
sort||sort --parallel=2 -S 200k -n lines
tar||sh -c 'tar --mtime=@0 -cz lines a.c | tar -tz'
make||make -s -j2 -f /dev/null --eval 'all: a b; @echo done' --eval 'a b:; @true'
vim||vim -u NONE -es -c '%s/\(\d\)\1/x/g' -c '1,50p' -c 'q!' lines
dot||sh -c 'echo "digraph { a -> b -> c -> a; b -> d }" | dot -Tplain'
clang||clang -O2 -S -o - a.c
rustc||sh -c 'echo "fn main() { println!(\"{}\", 1) }" | /usr/bin/rustc --emit=asm -o r.s - && cksum <r.s'
man||man -P cat 1 man
strace||sh -c 'strace -f -e trace=exit_group -qq sh -c "exit 4" 2>&1'
curl||curl -s file://$PWD/lines
qemu-system-x86_64||sh -c 'echo quit | qemu-system-x86_64 -sandbox on -display none -monitor stdio'
END
}

# Each file that has a name for any function.
targets_of() {
	local file

	[[ $1 == /* ]] || { echo "$1:*" && return; }
	for file in "$1" $(ldd "$1" | awk '$3 ~ /^\// { print $3 }'); do
		! funcstat list "$file:*" >/dev/null 2>&1 || echo "$file:*"
	done
}

survives() {
	local file=$1 job=$2 alone=0 hooked targets calls budget

	mapfile -t targets < <(targets_of "$file")
	bash -c "exec $job" >alone 2>/dev/null </dev/null || alone=$?
	for budget in '' --max-overhead=10%; do
		rm -f run.json
		hooked=0
		bash -c "exec funcstat stat --hook $budget --json -o run.json \"\$@\" -- $job" - "${targets[@]}" \
			>hooked 2>said </dev/null || hooked=$?
		calls=$(jq '[.targets[].measured] | add' run.json) || calls=0
		printf '%s' "$([[ -n $budget ]] || jq -j '"\(.targets | length) functions"' run.json), $calls timed, status $hooked"
		[[ -s alone && $alone == "$hooked" && $calls -gt 0 ]] && cmp alone hooked || return 1
	done
	echo
}

failed=0
while IFS='|' read -r name file job; do
	[[ $# == 0 || " $* " == *" $name "* ]] || continue
	file=$(eval echo "${file:-$(realpath "$(command -v "$name")")}")
	start=$SECONDS
	printf '%s: ' "$name"
	survives "$file" "$job" || { tail -5 said && failed=$((failed + 1)); }
	((SECONDS - start < 10)) || echo "  in $((SECONDS - start)) s"
done < <(jobs)
echo "$failed failed"
((failed == 0))
