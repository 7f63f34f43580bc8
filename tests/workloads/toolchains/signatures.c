/*
 * signatures SEED: prints a program whose functions have random signatures. Each line that begins
 * with "//" has a function, one of its values, what that is, and whether every build must know it.
 */
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

enum {
	FUNCTIONS = 60,
	MOST_PARAMETERS = 9,
	SCALARS = 7
};

/* The first are scalars. The others are structs with members of these types. */
static const char *const types[][4] = { { "signed char" },
					{ "unsigned short" },
					{ "int" },
					{ "long" },
					{ "unsigned long" },
					{ "float" },
					{ "double" },
					{ "int" },
					{ "int", "int" },
					{ "long", "long" },
					{ "double", "long" },
					{ "int", "float", "long" },
					{ "signed char", "unsigned short", "int" },
					{ "float", "float" },
					{ "long", "long", "long" } };

enum kind {
	GLOBAL,
	STATIC,
	INLINED,
	WINDOWS,
	KINDS
};

enum use {
	USED,
	UNUSED,
	OVERWRITTEN,
	USES
};

static const char *const attributes[] = { "__attribute__((noinline))",
					  "static __attribute__((noinline))",
					  "static inline __attribute__((always_inline))",
					  "__attribute__((noinline, ms_abi))" };

static int below(int count)
{
	return (int)(random() % count);
}

static int any_type(void)
{
	return below(2) ? below(SCALARS) : below(sizeof(types) / sizeof(*types));
}

static int value_of(int parameter, int member)
{
	return 1 + parameter * 10 + member;
}

static const char *access_to(int type, int member)
{
	return type < SCALARS ? "" : (const char *[]){ ".a", ".b", ".c" }[member];
}

static void print_types(void)
{
	for (size_t type = 0; type < sizeof(types) / sizeof(*types); type++) {
		printf("typedef %s", type < SCALARS ? types[type][0] : "struct {");
		for (int m = 0; type >= SCALARS && types[type][m]; m++)
			printf(" %s %c;", types[type][m], 'a' + m);
		printf("%s t%zu;\n", type < SCALARS ? "" : " }", type);
	}
}

/* `zero` keeps the compiler from knowing it. */
static void print_value(int type, int parameter)
{
	const char *unknown = below(4) ? "zero + " : "";

	printf("(t%d){", type);
	for (int m = 0; types[type][m]; m++)
		printf(" %s%d,", unknown, value_of(parameter, m));
	printf(" }");
}

static void print_expected(int function, const char *name, int type, int parameter, bool needed)
{
	for (int m = 0; types[type][m]; m++)
		if (types[type][m][0] != 'f' && types[type][m][0] != 'd')
			printf("//f%d %s%s %d %d\n", function, name, access_to(type, m),
			       value_of(parameter, m), needed);
}

static void print_function(int function)
{
	int count = 1 + below(MOST_PARAMETERS), result = any_type(), of[MOST_PARAMETERS];
	enum kind kind = below(2) ? GLOBAL : below(KINDS);

	printf("%s t%d f%d(", attributes[kind], result, function);
	for (int i = 0; i < count; i++)
		printf("%st%d p%d", i ? ", " : "", of[i] = any_type(), i);
	printf(")\n{\n");
	for (int i = 0; i < count; i++) {
		enum use use = below(2) ? USED : below(USES);
		char name[16];

		snprintf(name, sizeof(name), "p%d", i);
		print_expected(function, name, of[i], i,
			       kind == GLOBAL && use == USED && of[i] < SCALARS);
		for (int m = 0; use != UNUSED && types[of[i]][m]; m++) {
			if (use == OVERWRITTEN)
				printf("p%d%s = %s;\n", i, access_to(of[i], m),
				       below(2) ? "zero" : "127");
			printf("sink = p%d%s;\n", i, access_to(of[i], m));
		}
	}
	print_expected(function, "retval", result, MOST_PARAMETERS, kind == GLOBAL);
	printf("sink = 0;\nreturn ");
	print_value(result, MOST_PARAMETERS);
	printf(";\n}\n__attribute__((noinline)) void call%1$d(void)\n{\nsink = f%1$d(", function);
	for (int i = 0; i < count; i++) {
		printf(i ? ", " : "");
		print_value(of[i], i);
	}
	printf(")%s;\n}\n", access_to(result, 0));
}

int main(int argc, char **argv)
{
	srandom(argc > 1 ? strtol(argv[1], NULL, 10) : 1);
	print_types();
	printf("volatile long sink;\nvolatile int zero;\n");
	for (int function = 0; function < FUNCTIONS; function++)
		print_function(function);
	printf("int main(void)\n{\n");
	for (int function = 0; function < FUNCTIONS; function++)
		printf("call%d();\n", function);
	printf("}\n");
}
