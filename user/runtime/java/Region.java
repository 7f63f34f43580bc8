/* libfuncstat's regions, for Java programs. */
package funcstat;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.IOException;
import java.net.URI;
import java.nio.file.Path;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;

/** A named block of code: {@code try (var r = region.enter()) { ... }}. */
public final class Region implements AutoCloseable
{
	/** What {@link #value} gives for an event that was not read. */
	public static final long UNKNOWN = -1;

	private static final Map<String, Region> KNOWN = new ConcurrentHashMap<>();

	static
	{
		System.load(jar().resolveSibling("libfuncstat-jni.so").toString());
	}

	/** For the agent's code, with {@link #begin} and {@link #end}. */
	public final long handle;

	private Region(String name)
	{
		handle = create(name.getBytes(UTF_8));
	}

	/** The region of that name. It lasts as long as the program, so keep it in a field. */
	public static Region named(String name)
	{
		return KNOWN.computeIfAbsent(name, Region::new);
	}

	/** Begins it on this thread. It allocates nothing. */
	public Region enter()
	{
		begin(handle);
		return this;
	}

	@Override public void close()
	{
		end(handle);
	}

	/** Measures every region from now on, with events such as "cycles,page-faults". */
	public static void start(String events)
	{
		String error = tryStart(events.getBytes(UTF_8));

		if (error != null)
			throw new IllegalStateException(error);
	}

	public static native void stop();

	/** Writes what has been measured since {@link #start}, for {@code funcstat report}. */
	public static void save(String path) throws IOException
	{
		String error = trySave(path.getBytes(UTF_8));

		if (error != null)
			throw new IOException(error);
	}

	/**
	 * A count of the region that this thread ended last. Event 0 is its time in nanoseconds.
	 */
	public static native long value(int event);

	public static native void begin(long handle);

	public static native void end(long handle);

	/* The boot class loader gives a class no code source. */
	static Path jar()
	{
		String url = Region.class.getResource("Region.class").toString();

		return Path.of(URI.create(url.substring("jar:".length(), url.lastIndexOf("!/"))));
	}

	private static native long create(byte[] name);

	private static native String tryStart(byte[] events);

	private static native String trySave(byte[] path);
}
