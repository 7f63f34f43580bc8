/* Chooses the methods to mark, as their classes are loaded. */
package funcstat.weaver;

import funcstat.Region;
import java.lang.instrument.ClassFileTransformer;
import java.lang.instrument.Instrumentation;
import java.security.ProtectionDomain;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.regex.Pattern;

/** Chooses the methods whose "package.Class.method" matches a glob. */
public final class Weaver implements ClassFileTransformer
{
	private static final List<Pattern> GLOBS = new CopyOnWriteArrayList<>();

	public static void install(String globs, Instrumentation instrumentation)
	{
		if (globs.isEmpty())
			throw new IllegalArgumentException(
				"name the methods: -javaagent:funcstat.jar=GLOB,...");
		if (GLOBS.isEmpty())
			instrumentation.addTransformer(new Weaver(), true);
		for (String glob : globs.split(","))
			GLOBS.add(Pattern.compile(Pattern.quote(glob.trim())
							  .replace("*", "\\E.*\\Q")
							  .replace("?", "\\E.\\Q")));
		for (Class<?> loaded : instrumentation.getAllLoadedClasses()) {
			try {
				if (instrumentation.isModifiableClass(loaded) &&
				    mayMatch(loaded.getClassLoader(), loaded.getName()))
					instrumentation.retransformClasses(loaded);
			} catch (Exception | LinkageError e) {
				complain(loaded.getName(), e);
			}
		}
	}

	private static void complain(String name, Throwable cause)
	{
		System.err.println("funcstat: no regions in " + name + ": " + cause);
	}

	/* The JDK's own classes are left alone, as the weaver runs on them. */
	private static boolean mayMatch(ClassLoader loader, String name)
	{
		if (loader == null || loader == Weaver.class.getClassLoader() ||
		    name.startsWith("funcstat."))
			return false;
		for (Pattern glob : GLOBS) {
			var matcher = glob.matcher(name + ".");

			if (matcher.matches() || matcher.hitEnd())
				return true;
		}
		return false;
	}

	private static boolean matches(String method)
	{
		for (Pattern glob : GLOBS)
			if (glob.matcher(method).matches())
				return true;
		return false;
	}

	@Override
	public byte[] transform(ClassLoader loader, String path, Class<?> old,
				ProtectionDomain domain, byte[] bytes)
	{
		if (path == null || !mayMatch(loader, path.replace('/', '.')))
			return null;
		try {
			return Classes.weave(bytes, "funcstat/Region",
					     name -> matches(name) ? Region.named(name).handle : 0);
		} catch (RuntimeException e) {
			complain(path, e);
			return null;
		}
	}
}
