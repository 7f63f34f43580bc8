import java.util.Arrays;

/** Calls WAY: prints ns for a compiled call of leaf(), or the median inside work(). */
public class Calls
{
	static final int CALLS = 1000000, WORKS = 100000;
	static volatile long sink;

	static void leaf(long value)
	{
		sink = value;
	}

	static long work()
	{
		long start = System.nanoTime(), x = start;

		for (int i = 0; i < 8000; i++)
			x = x * 6364136223846793005L + (x >>> 29);
		sink = x;
		return System.nanoTime() - start;
	}

	static double calls()
	{
		long start = System.nanoTime();

		for (int i = 0; i < CALLS; i++)
			leaf(i);
		return (double)(System.nanoTime() - start) / CALLS;
	}

	public static void main(String[] arguments)
	{
		double[] figures = new double[arguments[0].equals("calls") ? 9 : WORKS];

		for (int i = 0; i < figures.length; i++)
			figures[i] = figures.length == WORKS ? work() : calls();
		Arrays.sort(figures);
		System.out.println(figures[figures.length / 2]);
	}
}
