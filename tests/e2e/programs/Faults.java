// The JVM checks for null and for stack overflow by letting the processor fault.
public class Faults {
	int value;

	static int read(Faults from) {
		return from.value;
	}

	static int descend(int depth) {
		return descend(depth + 1) + 1;
	}

	static void fault(int times) {
		for (int i = 0; i < times; i++) {
			try {
				read(null);
			} catch (NullPointerException expected) {
			}
		}
		try {
			descend(0);
		} catch (StackOverflowError expected) {
		}
	}

	public static void main(String[] arguments) throws Exception {
		for (int i = 0; i < 2; i++) {
			Thread thread = new Thread(() -> fault(Integer.MAX_VALUE));
			thread.setDaemon(true);
			thread.start();
		}
		fault(20000);
		if (arguments.length > 0) {
			java.lang.reflect.Field field = sun.misc.Unsafe.class.getDeclaredField("theUnsafe");
			field.setAccessible(true);
			((sun.misc.Unsafe) field.get(null)).putLong(0x40, 1);
		}
	}
}
