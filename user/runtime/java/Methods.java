/* The part of funcstat's own agent that is easier in Java. agent.c has the rest. */
package funcstat.weaver;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.File;
import java.io.IOException;
import java.nio.file.Files;
import java.util.Collections;
import java.util.function.ToLongFunction;
import java.util.zip.ZipEntry;
import java.util.zip.ZipFile;
import org.objectweb.asm.ClassWriter;
import org.objectweb.asm.Opcodes;

/** Makes regions of the methods that funcstat has named. */
final class Methods implements ToLongFunction<String>
{
	private static final String ENDING = ".class";

	private static String marks;

	/** The class whose native methods begin and end regions. */
	static byte[] marks(String name)
	{
		ClassWriter writer = new ClassWriter(0);
		int access = Opcodes.ACC_PUBLIC | Opcodes.ACC_STATIC | Opcodes.ACC_NATIVE;

		writer.visit(Opcodes.V11, Opcodes.ACC_PUBLIC | Opcodes.ACC_FINAL, marks = name,
			     null, "java/lang/Object", null);
		writer.visitMethod(access, "begin", "(J)V", null, null);
		writer.visitMethod(access, "end", "(J)V", null, null);
		return writer.toByteArray();
	}

	static byte[] weave(byte[] bytes)
	{
		return Classes.weave(bytes, marks, new Methods());
	}

	@Override public long applyAsLong(String name)
	{
		return region(name.getBytes(UTF_8));
	}

	/** Goes the way through JNI that a mark goes. */
	static void callIdle(int calls)
	{
		for (int i = 0; i < calls; i++)
			idle(i);
	}

	/* Spring Boot and servlet containers keep their classes in a folder of the archive. */
	private static boolean isWanted(String path)
	{
		return path.endsWith(ENDING) &&
			mayWant(path.substring(0, path.length() - ENDING.length())
					.replaceFirst("^(BOOT|WEB)-INF/classes/", "")
					.replace('/', '.')
					.getBytes(UTF_8));
	}

	private static void list(File file, String path) throws IOException
	{
		File[] children = file.listFiles();

		if (children == null && isWanted(path))
			weave(Files.readAllBytes(file.toPath()));
		for (int i = 0; children != null && i < children.length; i++)
			if (children[i].isFile() || !Files.isSymbolicLink(children[i].toPath()))
				list(children[i],
				     path + (path.isEmpty() ? "" : "/") + children[i].getName());
	}

	private static void listArchive(File file) throws IOException
	{
		try (ZipFile archive = new ZipFile(file)) {
			for (ZipEntry entry : Collections.list(archive.entries()))
				if (isWanted(entry.getName()))
					weave(archive.getInputStream(entry).readAllBytes());
		}
	}

	/** Names the methods of the class path, whether they are loaded or not. */
	static void listClassPath() throws IOException
	{
		for (String entry :
		     System.getProperty("java.class.path", "").split(File.pathSeparator)) {
			File file = new File(entry.isEmpty() ? "." : entry);

			if (file.isFile())
				listArchive(file);
			else
				list(file, "");
		}
	}

	private static native long region(byte[] name);

	private static native boolean mayWant(byte[] owner);

	private static native void idle(long region);
}
