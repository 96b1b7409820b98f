import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

// Builds, groups and sorts small objects. The argument is the number of rounds.
public class Objects {
  record Item(int id, String name) {}

  static int work(int round) {
    Map<Integer, List<Item>> groups = new HashMap<>();
    for (int id = 0; id < 100000; id++) {
      Item item = new Item(id, "item " + id * 7919 % 100003 + " of " + round);
      groups.computeIfAbsent(id % 97, key -> new ArrayList<>()).add(item);
    }
    groups.values().forEach(group -> group.sort(Comparator.comparing(Item::name)));
    return groups.get(0).get(0).id();
  }

  public static void main(String[] arguments) {
    int sum = 0;
    for (int round = 0; round < Integer.parseInt(arguments[0]); round++) sum += work(round);
    System.out.println(sum);
  }
}
