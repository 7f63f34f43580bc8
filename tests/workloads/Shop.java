package org.shop;

import com.sun.net.httpserver.HttpExchange;
import com.sun.net.httpserver.HttpServer;
import java.io.File;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.util.Arrays;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.TimeUnit;

/** Shop MODE: methods with known calls. */
public class Shop
{
	static volatile long sink;

	/** It is loaded only when the work begins. */
	static class Late
	{
		static int price(int item)
		{
			return item * 2;
		}
	}

	static void pause(long ms)
	{
		try {
			Thread.sleep(ms);
		} catch (InterruptedException e) {
			throw new IllegalStateException(e);
		}
	}

	static void save(int item)
	{
		pause(item == 99 ? 100 : 0);
	}

	static void checkout(int item)
	{
		sink = Late.price(item) + Late.price(item);
		save(item);
	}

	static void refuse(int item)
	{
		if (item % 2 == 1)
			throw new IllegalStateException();
	}

	static void shop()
	{
		String last = "";

		for (int item = 0; item < 100; item++) {
			checkout(item);
			try {
				refuse(item);
			} catch (IllegalStateException e) {
				last = Arrays.toString(e.getStackTrace());
			}
		}
		System.out.println(last);
	}

	static void await(String name) throws IOException
	{
		new File("started").createNewFile();
		while (!new File(name).exists())
			pause(5);
	}

	static void burn(long ms)
	{
		for (long end = System.nanoTime() + ms * 1000000; System.nanoTime() < end;)
			sink++;
	}

	/* While each of these sleeps, its carrier burns for the others. */
	static void doze()
	{
		save(0);
		pause(100);
		save(0);
	}

	static void virtual() throws Exception
	{
		var threads = (ExecutorService)
				      Executors.class.getMethod("newVirtualThreadPerTaskExecutor")
					      .invoke(null);

		for (int i = 0; i < 20; i++)
			threads.execute(Shop::doze);
		for (int i = 0; i < 4; i++)
			threads.execute(() -> burn(100));
		threads.shutdown();
		threads.awaitTermination(1, TimeUnit.MINUTES);
	}

	/* Its access log has each path, and the nanoseconds of its checkout. */
	static void handle(HttpExchange exchange) throws IOException
	{
		String path = exchange.getRequestURI().getPath();
		long start = System.nanoTime();

		checkout(Integer.parseInt(path.substring("/buy/".length())));
		System.out.println(path + " " + (System.nanoTime() - start));
		exchange.sendResponseHeaders(204, -1);
		exchange.close();
	}

	static void serve(int port) throws IOException
	{
		var server = HttpServer.create(
			new InetSocketAddress(InetAddress.getLoopbackAddress(), port), 0);

		server.createContext("/buy/", Shop::handle);
		server.setExecutor(Executors.newFixedThreadPool(4));
		server.start();
	}

	public static void main(String[] arguments) throws Exception
	{
		if (System.getenv("AWAIT") != null)
			await(System.getenv("AWAIT"));
		if (arguments[0].equals("virtual"))
			virtual();
		else if (arguments[0].equals("serve"))
			serve(Integer.parseInt(arguments[1]));
		else
			shop();
		if (arguments[0].equals("twice")) {
			await("again");
			shop();
		}
	}
}
