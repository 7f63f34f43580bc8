import funcstat.Region;
import java.io.File;
import java.lang.management.ManagementFactory;
import java.nio.MappedByteBuffer;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;

/** Work MODE: blocks and methods with known page faults and calls. */
public class Work
{
	static final int PAGE = 4096, PAGES = 7, ROUNDS = 100;

	static MappedByteBuffer freshPages(int count) throws Exception
	{
		Path path = Files.write(Path.of("pages"), new byte[count * PAGE]);

		try (var file = FileChannel.open(path, StandardOpenOption.READ,
						 StandardOpenOption.WRITE,
						 StandardOpenOption.DELETE_ON_CLOSE)) {
			return file.map(FileChannel.MapMode.PRIVATE, 0, count * PAGE);
		}
	}

	static void touch(Region region, MappedByteBuffer pages, int round)
	{
		try (var r = region.enter()) {
			for (int i = 0; i < PAGES; i++)
				pages.put((round * PAGES + i) * PAGE, (byte)1);
		}
	}

	static void block() throws Exception
	{
		var threads = (com.sun.management.ThreadMXBean)ManagementFactory.getThreadMXBean();
		MappedByteBuffer pages = freshPages((ROUNDS + 1) * PAGES);
		Region region = Region.named("block \u00e9\ud83d\ude00");

		touch(Region.named("warm-up"), pages, ROUNDS);
		long before = threads.getCurrentThreadAllocatedBytes();

		for (int round = 0; round < ROUNDS; round++)
			touch(region, pages, round);
		long garbage = threads.getCurrentThreadAllocatedBytes() - before;

		System.out.println(garbage + " " + Region.value(1));
	}

	static long stepDown(long n)
	{
		return n == 0 ? 0 : 1 + stepDown(n - 1);
	}

	static void stepOrThrow(int n)
	{
		try {
			if (n % 2 == 0)
				throw new ArithmeticException();
		} catch (ArithmeticException e) {
			if (n % 4 == 0)
				throw new IllegalStateException();
		}
	}

	static void methods()
	{
		long sum = 0;

		for (int i = 0; i < ROUNDS; i++) {
			sum += stepDown(4);
			try {
				stepOrThrow(i);
			} catch (IllegalStateException e) {
				sum += 1000;
			}
		}
		System.out.println(sum);
	}

	public static void main(String[] arguments) throws Exception
	{
		if (arguments[0].equals("late")) {
			methods();
			new File("started").createNewFile();
			while (!new File("ready").exists())
				Thread.sleep(5);
		}
		if (arguments[0].equals("block"))
			block();
		else
			methods();
	}
}
