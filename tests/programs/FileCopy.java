// Copies a file with one call, as most Java code does, and prints how many copies were whole.
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;

public class FileCopy {
  public static void main(String[] arguments) throws Exception {
    Path source = Files.write(Path.of("source"), new byte[24 << 20]);
    Path copy = Path.of("copy");
    int whole = 0;
    for (int round = 0; round < 20; ++round) {
      Files.deleteIfExists(copy);
      try (FileChannel from = FileChannel.open(source);
           FileChannel to =
               FileChannel.open(copy, StandardOpenOption.CREATE, StandardOpenOption.WRITE)) {
        if (from.transferTo(0, from.size(), to) == from.size()) ++whole;
      }
    }
    System.out.println(whole + " whole");
  }
}
