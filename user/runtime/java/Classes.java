/* Rewrites one class file. */
package funcstat.weaver;

import java.util.function.ToLongFunction;
import org.objectweb.asm.ClassReader;
import org.objectweb.asm.ClassVisitor;
import org.objectweb.asm.ClassWriter;
import org.objectweb.asm.MethodVisitor;
import org.objectweb.asm.Opcodes;

/** Wraps those of a class's methods in regions that have one. */
final class Classes extends ClassVisitor
{
	private static final int UNWOVEN =
		Opcodes.ACC_ABSTRACT | Opcodes.ACC_NATIVE | Opcodes.ACC_BRIDGE;
	private static final int VERSION_AT = 7;

	private final String marks;
	private final ToLongFunction<String> regions;
	private String owner;
	private boolean frames, woven;

	private Classes(ClassWriter writer, String marks, ToLongFunction<String> regions)
	{
		super(Opcodes.ASM9, writer);
		this.marks = marks;
		this.regions = regions;
	}

	/**
	 * Gives null if no method has a region. {@code marks} is the class that has begin and end,
	 * and
	 * {@code regions} gives the handle for a method's name, or 0.
	 */
	static byte[] weave(byte[] bytes, String marks, ToLongFunction<String> regions)
	{
		byte[] known = bytes.clone();

		/* ASM refuses versions that are newer than itself, and copies what it does not
		 * know. */
		known[VERSION_AT] = (byte)Math.min(bytes[VERSION_AT] & 0xff, Opcodes.V17);
		ClassReader reader = new ClassReader(known);
		ClassWriter writer = new ClassWriter(reader, 0);
		Classes visitor = new Classes(writer, marks, regions);

		reader.accept(visitor, 0);
		if (!visitor.woven)
			return null;
		byte[] result = writer.toByteArray();

		result[VERSION_AT] = bytes[VERSION_AT];
		return result;
	}

	@Override
	public void visit(int version, int access, String name, String signature, String parent,
			  String[] interfaces)
	{
		owner = name.replace('/', '.');
		frames = (version & 0xffff) >= Opcodes.V1_6;
		super.visit(version, access, name, signature, parent, interfaces);
	}

	@Override
	public MethodVisitor visitMethod(int access, String name, String type, String signature,
					 String[] exceptions)
	{
		MethodVisitor method = super.visitMethod(access, name, type, signature, exceptions);
		/* No handler may cover a constructor before it calls super(). */
		long region = (access & UNWOVEN) != 0 || name.startsWith("<")
				      ? 0
				      : regions.applyAsLong(owner + "." + name);

		woven |= region != 0;
		return region == 0 ? method : new Marker(method, marks, region, frames);
	}
}
