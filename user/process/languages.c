/* Tells a JVM and a Python by their objects. */
#include "process/languages.h"

#include "support/text.h"

const struct language_words languages[LANGUAGES] = {
	[LANGUAGE_NONE] = { "region:" },
	[LANGUAGE_JAVA] = { "java:", "Java", "JVM", "method", "class",
			    "java:com.example.Shop.checkout" },
	[LANGUAGE_PYTHON] = { "py:", "Python", "Python interpreter", "function", "module",
			      "py:app.views.index" },
};

bool program_runs(const struct program *program, enum language language)
{
	EACH (object, program->objects) {
		const char *file = lbasename((*object)->path);

		/* A launcher loads the JVM only later. */
		if (language == LANGUAGE_JAVA
			    ? !strcmp(file, "libjvm.so") ||
				      (!program->pid && !strcmp(file, "libjli.so"))
			    : (object == program->objects.at || starts_with(file, "libpython")) &&
				      symbols_named(object_symbols(*object), "Py_IsInitialized"))
			return true;
	}
	return false;
}
