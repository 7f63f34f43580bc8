/* Matching and grouping of symbols, and names as text. */
#include "harness.h"

#include "binary/names.h"
#include "resolve/functions.h"

static enum match match(const char *text, const char *symbol)
{
	struct pattern pattern;

	pattern_init(&pattern, text);
	enum match result = pattern_match(&pattern, symbol);

	pattern_free(&pattern);
	return result;
}

TEST(names_match_in_any_of_their_forms)
{
	static const char push_back[] = "_ZNSt6vectorIiSaIiEE9push_backERKi";

	assert_int_equal(match(push_back, push_back), MATCH_EXACT);
	assert_int_equal(match("std::vector::push_back", push_back), MATCH_EXACT);
	assert_int_equal(
		match("std::vector<int, std::allocator<int> >::push_back(int const&)", push_back),
		MATCH_EXACT);
	assert_int_equal(match("*alloc*", push_back), MATCH_GLOB);
	assert_int_equal(match("push_back", push_back), MATCH_NONE);
	assert_int_equal(match("*Table*", "_Z4dump5Table"), MATCH_NONE);
	assert_int_equal(match("operator new", "_Znwm"), MATCH_EXACT);
	assert_int_equal(match("A::operator<", "_ZN1AltERKS_"), MATCH_EXACT);
	assert_int_equal(match("A::operator[]", "_ZN1AixEi"), MATCH_EXACT);
	assert_int_equal(match("name", "_Z4nameB5cxx11v"), MATCH_EXACT);
	assert_int_equal(match("app::run", "_ZN3app3run17h0123456789abcdefE"), MATCH_EXACT);
	assert_int_equal(match("app::run", "_RNvCs1234_3app3run"), MATCH_EXACT);
	assert_int_equal(match("main.Map", "main.Map[go.shape.int_0]"), MATCH_EXACT);
	assert_int_equal(match("tcp_[rs]e*", "tcp_sendmsg"), MATCH_GLOB);
}

TEST(clones_join_the_function_of_their_own_file)
{
	struct symbol all[] = {
		{ 0x100, 8, "f", .global = true },
		{ 0x110, 8, "f.part.0", .file = "a.c", .unit = 1 },
		{ 0x120, 8, "f.part.0.cold", .file = "a.c", .unit = 1 },
		{ 0x200, 8, "f", .file = "b.c", .unit = 2 },
		{ 0x210, 8, "f.constprop.0.isra.0", .file = "b.c", .unit = 2 },
		{ 0x300, 8, "fx.cold", .file = "b.c", .unit = 2 },
	};
	struct symbols symbols = { { all, ARRAY_SIZE(all) } };
	struct functions found = functions_find(&symbols, "f*");

	assert_int_equal(found.count, 2);
	assert_int_equal(found.at[0].pieces.count, 3);
	assert_int_equal(found.at[1].pieces.count, 2);
	assert_int_equal(found.at[1].pieces.at[1]->address, 0x210);
	functions_free(&found);
	assert_ptr_equal(symbols_at(&symbols, 0x117), &all[1]);
	assert_null(symbols_at(&symbols, 0x118));
}

static void check_text(char *actual, const char *expected)
{
	assert_string_equal(actual, expected);
	free(actual);
}

TEST(text_is_escaped_and_cut)
{
	check_text(text_for_terminal("é\n\033\177\302\233\342\200\250"),
		   "é\\x0a\\x1b\\x7f\\xc2\\x9b\\xe2\\x80\\xa8");
	check_text(text_as_utf8("\n\300\200\355\240\200\342\202"),
		   "\n\\xc0\\x80\\xed\\xa0\\x80\\xe2\\x82");
	check_text(text_fit("abcdefghij", 10), "abcdefghij");
	check_text(text_fit("abcdefghij", 7), "ab..hij");
}
