/* The entry points of the Java agent. */
package funcstat;

import com.sun.tools.attach.VirtualMachine;
import java.lang.instrument.Instrumentation;
import java.net.URL;
import java.net.URLClassLoader;

/** Makes regions of methods: at start-up with -javaagent, or later with java -jar. */
public final class Agent
{
	private static ClassLoader weavers;

	private Agent()
	{
	}

	public static void main(String[] arguments)
	{
		if (arguments.length != 2) {
			System.err.println(
				"Usage: java -jar funcstat.jar PID 'com.example.Parser.parse*,...'");
			System.exit(2);
		}
		try {
			VirtualMachine machine = VirtualMachine.attach(arguments[0]);

			machine.loadAgent(Region.jar().toString(), arguments[1]);
			machine.detach();
		} catch (Exception e) {
			System.err.println("funcstat: cannot attach to the JVM " + arguments[0] +
					   ": " + e.getMessage());
			System.exit(1);
		}
	}

	public static void premain(String globs, Instrumentation instrumentation)
	{
		agentmain(globs, instrumentation);
	}

	/* An exception from here would end a JVM that is starting. */
	public static synchronized void agentmain(String globs, Instrumentation instrumentation)
	{
		try {
			URL jar =
				Region.jar().resolveSibling("funcstat-weaver.jar").toUri().toURL();

			if (weavers == null)
				weavers = new URLClassLoader(new URL[] { jar }, null);
			weavers.loadClass("funcstat.weaver.Weaver")
				.getMethod("install", String.class, Instrumentation.class)
				.invoke(null, globs == null ? "" : globs, instrumentation);
		} catch (Exception | LinkageError e) {
			System.err.println("funcstat: the agent did not start: " +
					   (e.getCause() == null ? e : e.getCause()));
		}
	}
}
