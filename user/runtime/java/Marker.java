/* The bytecode that wraps one method in a region. */
package funcstat.weaver;

import org.objectweb.asm.Label;
import org.objectweb.asm.MethodVisitor;
import org.objectweb.asm.Opcodes;

/** Begins a region as a method does, and ends it when the method returns or throws. */
final class Marker extends MethodVisitor
{
	private final Label body = new Label();
	private final String marks;
	private final long region;
	private final boolean frames;

	Marker(MethodVisitor method, String marks, long region, boolean frames)
	{
		super(Opcodes.ASM9, method);
		this.marks = marks;
		this.region = region;
		this.frames = frames;
	}

	private void mark(String edge)
	{
		super.visitLdcInsn(region);
		super.visitMethodInsn(Opcodes.INVOKESTATIC, marks, edge, "(J)V", false);
	}

	@Override public void visitCode()
	{
		super.visitCode();
		mark("begin");
		super.visitLabel(body);
	}

	@Override public void visitInsn(int opcode)
	{
		if (opcode >= Opcodes.IRETURN && opcode <= Opcodes.RETURN)
			mark("end");
		super.visitInsn(opcode);
	}

	/* The handler comes last, so the method's own are tried first. */
	@Override public void visitMaxs(int stack, int locals)
	{
		Label handler = new Label();

		super.visitTryCatchBlock(body, handler, handler, null);
		super.visitLabel(handler);
		if (frames)
			super.visitFrame(Opcodes.F_FULL, 0, new Object[0], 1,
					 new Object[] { "java/lang/Throwable" });
		mark("end");
		super.visitInsn(Opcodes.ATHROW);
		super.visitMaxs(Math.max(stack, 1) + 2, locals);
	}
}
